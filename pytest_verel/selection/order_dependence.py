"""Which tests pass only after others, through something that the record cannot see.

Such a test fails when it is selected, for no fault of the change. So a test that newly fails is
tried alone on an earlier commit. If it fails there too, all tests run, and that run decides.
"""

from collections.abc import Callable, Collection, Mapping

from pytest_verel.messages.test_id import TestId
from pytest_verel.messages.test_run import TestOutcome
from pytest_verel.selection.fingerprints import Fingerprints
from pytest_verel.selection.record import Record
from pytest_verel.selection.selector import Selection

#: It was seen to pass alone. Or it fails, and there is no more to find out until it passes.
_ALONE, _FAILING = "alone", "failing"
#: It waits for a run of all tests, since it failed alone, or failed out of its turn.
_DOUBTED, _MISPLACED = "doubted", "misplaced"
_NEEDS_OTHERS = "needs others"
_WANT_ALL = (_DOUBTED, _MISPLACED, _NEEDS_OTHERS)
_BY_OUTCOME_ALONE = {TestOutcome.PASSED: _ALONE, TestOutcome.FAILED: _DOUBTED}
#: If more test functions fail, the change has broken something, and they can wait.
_MOST_TRIED = 10

#: Runs tests by themselves on a commit. It leaves out those that it cannot run.
RunAlone = Callable[[str, list[str]], Mapping[str, TestOutcome]]


class OrderDependence:
    def __init__(self, last: Record, now: Fingerprints) -> None:
        edited = {path for path, old in last.modules.items() if old.sha256 != now.content(path)}
        #: Whoever edits a test that needs others may have mended it.
        self.known = {
            test: mark
            for test, mark in last.order_dependence.items()
            if not (mark == _NEEDS_OTHERS and last.tests[test].file in edited)
        }
        self._commit = last.commit
        #: The tests that ran after all others, although a full run may have them earlier.
        self.ran_late: set[str] = set()

    def why_all(self, chosen: Collection[str]) -> str | None:
        wanting = (test for test in sorted(self.known.keys() & chosen) if self._wants_all(test))
        return next((f"{test} may pass only after other tests" for test in wanting), None)

    def take_in(self, outcomes: Mapping[str, TestOutcome], *, ran_all: bool) -> None:
        for test, outcome in outcomes.items():
            was = self.known.get(test)
            if outcome is TestOutcome.FAILED:
                if ran_all and was not in (_ALONE, _NEEDS_OTHERS):
                    self.known[test] = _FAILING
                elif test in self.ran_late and was != _NEEDS_OTHERS:
                    self.known[test] = _MISPLACED
            elif outcome is TestOutcome.PASSED and was == _DOUBTED:
                self.known[test] = _NEEDS_OTHERS
            elif outcome is not TestOutcome.NOT_RUN and was in (_FAILING, _DOUBTED, _MISPLACED):
                del self.known[test]

    def doubts(self, failed: Collection[str], choice: Selection, run_alone: RunAlone) -> list[str]:
        """Return the failures that only a run of all tests can judge."""
        fresh = sorted({*failed} - self.known.keys())
        old = [t for t in fresh if t in choice.why and choice.why[t] not in choice.outside]
        if len({TestId.parse(test).without_row for test in old}) <= _MOST_TRIED:
            alone = run_alone(self._commit, old) if old and self._commit else {}
            for test in fresh:
                outcome = alone.get(test, TestOutcome.NOT_RUN)
                self.known[test] = _BY_OUTCOME_ALONE.get(outcome, _FAILING)
        return sorted(filter(self._wants_all, failed))

    def _wants_all(self, test: str) -> bool:
        return self.known.get(test) in _WANT_ALL
