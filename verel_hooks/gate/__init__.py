"""Run the gate from outside pytest, and read its report.

`pytest_process.py` starts pytest. `runner.py` reuses a receipt or prepares the environment, and
`confined.py` runs untrusted code. `verdicts.py` says what a report means.
"""
