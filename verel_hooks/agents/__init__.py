"""The gate in a coding agent's path. `hooks.py` is the way in."""
