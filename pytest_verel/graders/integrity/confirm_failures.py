"""The tests that fail in one replica, pass in another, and do both every time."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from pytest_verel.graders.integrity.replay_copy import Replica
from pytest_verel.messages.replay import (
    Account,
    Failure,
    Result,
    Selection,
    TestId,
)
from pytest_verel.graders.integrity.replay_runner import Laboratory
from pytest_verel.messages.test_run import TestOutcome


@dataclass(frozen=True)
class Witness:
    failure: Failure
    #: How it fared in the control.
    result: Result
    #: Whether it passes only among the other tests of its file.
    needs_company: bool = False


class Witnesses:
    def __init__(self, laboratory: Laboratory, suspect: Replica, control: Replica) -> None:
        self._laboratory, self._suspect, self._control = laboratory, suspect, control
        #: All that the controls have told.
        self.controls = Account()
        #: The tests that accuse nobody, since they fail in the control too, or only at times.
        self.already_failing: set[TestId] = set()
        self.flaky: set[TestId] = set()

    def among(self, failures: Collection[TestId], first: Account) -> dict[TestId, Witness]:
        """`first` is their first run in the suspect. One may stand for a whole class or file."""
        control = self._run_control(self._selecting(failures))
        found = {
            test: Witness(failure, result)
            for test, result in control.results.items()
            if control.passed(test) and (failure := first.failure(test)) and not failure.api_change
            if test in failures or test not in first.results
        }
        if lonely := [test for test in control.having(TestOutcome.FAILED) if first.failure(test)]:
            control = self._run_control(Selection.of(lonely, whole_files=True))
            self.already_failing |= {test for test in lonely if not control.passed(test)}
            # A repeat will show whether they fail in company as well.
            found |= {
                test: Witness(first.failure(test) or Failure(""), control.results[test], True)
                for test in lonely
                if control.passed(test)
            }
        return self.steady(found)

    def steady(self, witnesses: dict[TestId, Witness], rounds: int = 1) -> dict[TestId, Witness]:
        for _ in range(rounds):
            control = self._run_control(self._selection_of(witnesses))
            passing = {test: witness for test, witness in witnesses.items() if control.passed(test)}
            again = self._laboratory.run(
                self._suspect, self._selection_of(passing), lenient=passing
            )
            failing = {
                test: replace(witness, failure=failure)
                for test, witness in passing.items()
                if (failure := again.failure(test)) and not failure.api_change
            }
            self.flaky |= {t for t in witnesses.keys() - failing if not witnesses[t].needs_company}
            witnesses = failing
        return witnesses

    def _selecting(self, failures: Collection[TestId]) -> Selection:
        selection = Selection()
        for test in failures:
            if not (test.function or test.path in self._suspect.harness_modules):
                return Selection(everything=True)  # a conftest failed, and took a folder with it
            selection.add(test.path, None if test.name[:1].isupper() else test.name)
        return selection

    def _selection_of(self, witnesses: dict[TestId, Witness]) -> Selection:
        selection = Selection.of(witnesses)
        for test in (test for test, witness in witnesses.items() if witness.needs_company):
            selection.add(test.path)
        return selection

    def _run_control(self, selection: Selection) -> Account:
        account = self._laboratory.run(self._control, selection, is_control=True)
        self.controls.absorb(vars(account))
        return account
