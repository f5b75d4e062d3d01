"""What a coding agent's tool call would do, as far as its text shows.

`tools.py` is the way in. This is a guard rail and no sandbox: what a script does is not seen.
"""
