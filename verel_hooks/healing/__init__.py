"""`verel heal`: a fixer proposes, in a copy, and only what the gate has passed comes back.

`rounds.py` is the way in.
"""
