"""Mutation testing inside the running session: would the tests notice a bug in the change?

1. Before the tests, `targets`, `generate` and `operators` make the mutants. `exemptions`,
   `declarations`, `tuning`, `droppable_calls` and `equivalents` say which would be worth no test.
2. While the tests run, `session/mutation_hooks.py` traces which test reaches which mutant.
3. Afterwards, `run_mutants` takes each mutant in turn. `select_tests` picks its tests, and
   `check_mutant` runs them in trials, `likely_killers` first. A trial is a fork (`fork_runner`), or
   a new pytest on a copy of the project (`subprocess_runner`).

A fork starts from the latest point at which the mutated code has yet to run: after a warm-up
(`warm_ups`, `warm_forks`), after collection, or before the changed files are imported.

A trial without a mutant is a control. A mutant is killed only if its control passes.
"""
