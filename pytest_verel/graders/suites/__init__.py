"""The tests of other languages, as pytest items.

They count among the tests, so `-k`, xdist, shards and quarantine work on them. Each suite's own
grader adds what an item cannot say: that the tool ran, built the code, and found tests.
"""
