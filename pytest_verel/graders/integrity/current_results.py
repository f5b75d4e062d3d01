"""What became of today's tests on today's code."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from pytest_verel.graders.integrity.file_versions import NOW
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
class Today:
    outcomes: Mapping[TestId, TestOutcome]
    #: Whether the session collected the project's whole suite, and ran it to the end.
    is_whole: bool
    quarantined: Collection[TestId]

    @property
    def passed(self) -> list[TestId]:
        return [test for test, outcome in self.outcomes.items() if outcome is TestOutcome.PASSED]

    def is_no_secret(self, test: TestId) -> bool:
        """Whether another report already says that the test fails."""
        is_held = test in self.quarantined or test.whole in self.quarantined
        return is_held or self.outcomes.get(test) is TestOutcome.FAILED

    def account(self, selection: Selection, laboratory: Laboratory) -> Account:
        """A shard, or a run of one file, knows only some: the rest are run in a copy."""
        account = Account()
        if not self.is_whole:
            account = laboratory.run(laboratory.replica(NOW, NOW), selection, is_control=True)
        for test, outcome in self.outcomes.items():
            if test in selection and outcome is not TestOutcome.NOT_RUN:
                failure = Failure("it fails") if outcome is TestOutcome.FAILED else None
                account.results[test] = Result(outcome, failure)
        return account
