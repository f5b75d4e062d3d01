"""Did the change hide its own failure? `docs/guide/integrity.md` describes each check.

`grader` runs the checks: `replay`, `weakened_tests`, `special_casing`, `observe_old_tests` and
`suppressions`.

`split_change` sorts the changed files into code and harness (tests, their helpers and data, and
pytest's settings). A `replay_copy` takes each of the two from the base or from the working tree,
and `replay_runner` runs pytest in it, with `session/plugins/replay.py` as its plugin.

`observe_old_tests` serves `special_inputs` and `swallowed_errors`. They choose what to watch with
`new_conditions` and `new_handlers`, `instrument` rewrites that code for a copy, and
`observed_runs` reads what it reports.

`run_alone` is no check. Test selection asks it whether a failing test can pass by itself.

An old test is one of the base's. A control runs tests on their own version of the code.
"""
