"""Run a plan of tasks on DBOS. A task is done only when the gate passes on its work.

`python_api.py` reads a plan, and `submit.py` submits and watches it. A `worker.py` runs the
workflows: `run_workflow.py` decides what comes next, and `run_job.py` does all that touches git.
"""
