"""Decide a verdict again from the artifacts of CI jobs.

`attest.py` signs one run under the base's policy, and `merge.py` joins the runs of shards.
"""
