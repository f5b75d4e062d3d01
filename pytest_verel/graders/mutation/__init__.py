"""Mutation testing inside the running session: would the tests notice a bug in the change?

1. Before the tests, `targets`, `generate` and `operators` make the mutants. `exemptions`,
   `declarations`, `tuning`, `upkeep` and `equivalents` say which would be worth no test.
2. While the tests run, `session/mutation_hooks.py` traces which test reaches which mutant.
3. Afterwards, `run_mutants` takes each mutant in turn. `select_tests` picks its tests, and
   `check_mutant` runs them in trials: in a fork of the session as it was after collection
   (`fork_runner`), or in a new pytest on a copy of the project (`subprocess_runner`).

A trial without a mutant is a control. A mutant is killed only if its control passes.
"""
