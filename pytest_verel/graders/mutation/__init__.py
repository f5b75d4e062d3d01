"""Mutation testing inside the running session: would the tests notice a bug in the change?

Before the tests, `sites` and `operators` make the mutants. During them, `tracker` learns which
test reaches which. Afterwards `campaign` has `examiner` try each one on a bench: in a fork of the
session as it was after collection (`forks`), or in a fresh pytest on a copy (`fresh`).

xdist workers and fresh processes import parts of this package, so this file imports nothing.
"""
