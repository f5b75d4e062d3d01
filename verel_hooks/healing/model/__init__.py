"""The fixer that asks a model. `fixer.py` talks to it, in the words of `prompt.py`."""
