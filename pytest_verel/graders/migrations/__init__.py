"""`migrations`: models that have no migration, and histories with two heads.

`discover.py` finds the Django sites and Alembic environments. `runner.py` has `child/` ask each
framework, confined and in a copy. `postgres.py` supplies a server where Alembic needs one, and
`grader.py` words the answers.
"""
