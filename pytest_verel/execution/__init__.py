"""Runs code that nobody wrote: old tests on new code, mutants, a model's patch, a trial revert.

`project_copy.py` makes the copy that it runs in, and `launcher.py` starts pytest there.
`confinement.py` decides what that process may change and reach, and `child/` applies it.
"""
