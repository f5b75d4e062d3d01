"""All the code that runs inside a pytest: the gate's hooks, the recorder and the fixtures.

It needs only the standard library and pytest, and Python 3.10. `engine_client.py` is its one way to
the rest of the package.
"""
