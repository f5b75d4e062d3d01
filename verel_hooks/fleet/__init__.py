"""Tasks that are done only when our own gate passes, on DBOS.

`library.py` reads a plan, submits it and watches. A `worker.py` takes workflows from DBOS's queues:
`conducting.py` is a run's, which decides what is next, and `jobs.py` holds all that touches git.
"""
