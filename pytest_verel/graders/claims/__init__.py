"""`spec` and `invariants`: a model turns claims into checks, and running them decides.

A claim is a criterion of a ticket, or a rule of the project.
"""
