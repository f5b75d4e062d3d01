"""Work out from its text what a coding agent's tool call would do.

`tool_effects.py` is the entry point. This is a guard rail, not a sandbox: it cannot see in scripts.
"""
