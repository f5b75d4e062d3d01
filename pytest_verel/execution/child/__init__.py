"""The part of confinement that runs inside the confined process.

It uses only the standard library and relative imports, since `startup/sitecustomize.py` loads it by
its path into any Python that a test starts.
"""
