"""Did the change hide its own failure? `docs/guide/integrity.md` describes each check.

`sides` splits the change into code and harness (tests, helpers, data, pytest's settings), and a
`replica` is a copy of the project that takes each half from the base or from today. `laboratory`
runs pytest in one, with `understudy` as its plugin. `replay`, `suppressions`, `tailoring` and
`weakening` are the checks, and `grader` runs them.
"""
