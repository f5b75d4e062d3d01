"""Skills: small functions that a model writes, and that are trusted once they pass test cases.

`python_api.py` is the entry point. Memory records which skill a name means and whether it is
verified. The code is a file named by its digest, and runs only in the sandbox.
"""
