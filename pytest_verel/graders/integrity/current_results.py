"""The outcomes of the current tests on the current code."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

from pytest_verel.graders.context import SessionContext
from pytest_verel.graders.integrity.file_versions import BASE, NOW
from pytest_verel.graders.integrity.match_rows import renamed
from pytest_verel.graders.integrity.replay_runner import ReplayRunner
from pytest_verel.messages.replay import ReplayedTest, ReplayFailure, ReplayResults, Selection
from pytest_verel.messages.test_id import TestId
from pytest_verel.messages.test_run import TestOutcome

_FAILURE = ReplayFailure("it fails")


@dataclass(frozen=True)
class CurrentResults:
    outcomes: Mapping[TestId, TestOutcome]
    #: Whether the session collected the project's whole suite, and ran it to the end.
    is_whole: bool
    quarantined: Collection[TestId]

    @classmethod
    def of(cls, session: SessionContext) -> "CurrentResults":
        run = session.results
        is_whole = not (session.departures or run.stopped_by or run.tally.unfinished)
        is_whole &= all(failure.phase != "collect" for failure in run.failures)
        outcomes = {TestId.parse(test): outcome for test, outcome in run.tally.outcomes.items()}
        return cls(outcomes, is_whole, set(map(TestId.parse, session.quarantined)))

    @cached_property
    def rows(self) -> dict[TestId, ReplayedTest]:
        """The tests that ran, as a replay would report them."""
        rows, places = {}, Counter[TestId]()
        for test, outcome in self.outcomes.items():
            if outcome is not TestOutcome.NOT_RUN:
                failure = _FAILURE if outcome is TestOutcome.FAILED else None
                rows[test] = ReplayedTest(outcome, failure, position=places[test.without_row])
            places[test.without_row] += 1
        return rows

    def having(self, *outcomes: TestOutcome) -> list[TestId]:
        return [test for test, outcome in self.outcomes.items() if outcome in outcomes]

    def is_reported(self, test: TestId) -> bool:
        """Whether another report already says that the test fails."""
        is_held = test in self.quarantined or test.without_row in self.quarantined
        return is_held or self.outcomes.get(test) is TestOutcome.FAILED

    def results(self, selection: Selection, runner: ReplayRunner) -> ReplayResults:
        """Return their results. Those that the session left out, as a shard does, run in a copy."""
        own = {test: row for test, row in self.rows.items() if test in selection}
        results = ReplayResults()
        if not self.is_whole:
            results = renamed(runner.run(runner.copy(NOW, NOW), selection, is_control=True), own)
        results.tests |= own
        return results


def failing_on_base(now: ReplayResults, runner: ReplayRunner) -> dict[TestId, ReplayedTest]:
    """Return the tests that pass now and fail on the base's code, with their results there."""
    if not (passing := list(now.having(TestOutcome.PASSED))):
        return {}
    on_base = renamed(runner.run(runner.copy(BASE, NOW), Selection.of(passing)), now.tests)
    return {
        test: on_base.tests.get(test, ReplayedTest(TestOutcome.FAILED, failure))
        for test, failure in on_base.failures(passing).items()
    }
