"""Did the change hide its own failure? `docs/guide/integrity.md` describes each check.

`grader` runs the four checks: `replay`, `weakened_tests`, `special_casing` and `suppressions`.

`split_change` sorts the changed files into code and harness (tests, their helpers and data, and
pytest's settings). A `replay_copy` takes each of the two from the base or from the working tree,
and `replay_runner` runs pytest in it, with `session/plugins/replay.py` as its plugin.

An old test is one of the base's. A control runs tests on their own version of the code.
"""
