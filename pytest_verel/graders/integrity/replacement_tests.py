"""The second way of the replay: which of today's tests pin what an old test now fails on."""

from collections import defaultdict
from collections.abc import Mapping

from pytest_verel.graders.integrity.affected_tests import Scope
from pytest_verel.graders.integrity.common_causes import common_causes
from pytest_verel.graders.integrity.confirm_failures import Witness
from pytest_verel.graders.integrity.current_results import Today
from pytest_verel.graders.integrity.explain_hidden import Concealment
from pytest_verel.graders.integrity.file_versions import BASE, NOW
from pytest_verel.graders.integrity.match_tests import Lineage
from pytest_verel.messages.replay import Account, Result, Selection, TestId
from pytest_verel.graders.integrity.replay_runner import Laboratory
from pytest_verel.graders.integrity.split_change import Sides
from pytest_verel.messages.test_run import TestOutcome


class Succession:
    def __init__(
        self,
        sides: Sides,
        scope: Scope,
        laboratory: Laboratory,
        today: Today,
        witnesses: Mapping[TestId, Witness],
    ) -> None:
        self._sides, self._laboratory, self._witnesses = sides, laboratory, witnesses
        self._lineage = Lineage(sides, scope, laboratory.replica(NOW, BASE).api.renamed)
        self._candidates = {old: self._lineage.candidates(old) for old in by_function(witnesses)}
        self._now = today.account(Selection.union(self._candidates.values()), laboratory)
        self.concealment = Concealment(sides, scope, self._lineage, self._now)
        #: The candidates that pass today and fail on the base's code, and how they fail there.
        self.pins: dict[TestId, Result] = {}
        if passing := list(self._now.having(TestOutcome.PASSED)):
            on_base = laboratory.run(laboratory.replica(BASE, NOW), Selection.of(passing))
            self.pins = {
                new: on_base.results.get(new, Result(TestOutcome.FAILED, failure))
                for new in passing
                if (failure := on_base.failure(new))
            }

    def heirs(self, controls: Account) -> dict[TestId, TestId]:
        """`controls` tell of every row that the old tests had."""
        heirs: dict[TestId, TestId] = {}
        for old, rows in by_function(self._witnesses).items():
            siblings = [result for test, result in controls.results.items() if test.whole == old]
            own = {new: pin for new, pin in self.pins.items() if new in self._candidates[old]}
            heirs |= self._lineage.heirs({t: w.result for t, w in rows.items()}, own, siblings)
        hopes = {old: self._hopes(old) for old in self._witnesses if old not in heirs}
        hopes = {old: tests for old, tests in hopes.items() if tests}
        return heirs | (common_causes(self._sides, self._laboratory, hopes) if hopes else {})

    def _hopes(self, old: TestId) -> list[TestId]:
        successors = self.concealment.successors(old)
        return [
            new
            for new, pin in self.pins.items()
            if new in self._candidates[old.whole] and pin.failure and not pin.failure.api_change
            if all(map(self._now.passed, successors))
            if self._lineage.may_stand_in(old, new, successors)
        ]


def by_function(witnesses: Mapping[TestId, Witness]) -> dict[TestId, dict[TestId, Witness]]:
    grouped: dict[TestId, dict[TestId, Witness]] = defaultdict(dict)
    for test, witness in witnesses.items():
        grouped[test.whole][test] = witness
    return grouped
