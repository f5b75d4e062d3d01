"""The action gateway: it stands between an agent and its tools.

A safe action passes. A consequential one needs a passing gate. An irreversible one needs that too,
and is a dry run until a person approves. Unknown means consequential, and a denial always wins.
"""
