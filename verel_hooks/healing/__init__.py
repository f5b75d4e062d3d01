"""Repair a failing gate (`verel heal`, `verel loop`), or revert a commit (`verel rollback`).

`rounds.py` is the loop, and `remedies.py` has what it may try. A command (`fixers.py`) or a model
(`model/`) edits a copy from `copies.py`. The model is shown the code that `suspects.py` chooses,
from what `rerun.py` saw and `evidence.py` keeps.
`trial.py` gates the patch, and `apply_patch.py` writes one that has passed.
"""
