"""Repair a failing gate (`verel heal`, `verel loop`), or revert a commit (`verel rollback`).

`rounds.py` is the loop. One of `fixers.py` edits a copy from `copies.py`, `reject_patch.py` looks
for cheating, and `apply_patch.py` writes a patch that has passed the gate.
"""
