"""Find the current tests that replace a broken old one: they pass now, and fail on the base."""

from collections import defaultdict
from itertools import chain

from pytest_verel.graders.integrity.affected_tests import AffectedTests
from pytest_verel.graders.integrity.common_causes import common_causes
from pytest_verel.graders.integrity.confirm_failures import BrokenTests
from pytest_verel.graders.integrity.current_results import CurrentResults, failing_on_base
from pytest_verel.graders.integrity.explain_hidden import HidingExplainer
from pytest_verel.graders.integrity.file_versions import BASE, NOW
from pytest_verel.graders.integrity.match_tests import TestMatcher
from pytest_verel.graders.integrity.replay_runner import ReplayRunner
from pytest_verel.messages.replay import ReplayResults, Selection
from pytest_verel.messages.test_id import TestId


class ReplacementTests:
    def __init__(
        self,
        affected: AffectedTests,
        runner: ReplayRunner,
        current: CurrentResults,
        broken: BrokenTests,
    ) -> None:
        self._change, self._runner, self._broken = affected.change, runner, broken
        self._matcher = TestMatcher(affected, runner.copy(NOW, BASE).api.renamed)
        alike = {old: self._matcher.candidates(old) for old in by_function(broken)}
        self._candidates = {old: Selection.of(tests) for old, tests in alike.items()}
        self._now = current.results(Selection.of(chain(*alike.values())), runner)
        self.explainer = HidingExplainer(affected, self._matcher, self._now)
        self.on_base = failing_on_base(self._now, runner)
        #: Every test that `find` saw stand in for an old one, which may have been split.
        self.successors: set[TestId] = set()

    def find(self, controls: ReplayResults) -> dict[TestId, TestId]:
        """Map each broken test to its replacement. `controls` has every row of the old tests."""
        found: dict[TestId, TestId] = {}
        for old, rows in by_function(self._broken).items():
            failed = {test: rows[test].result for test in rows}
            siblings = [row for test, row in controls.tests.items() if test.without_row == old]
            own = {new: row for new, row in self.on_base.items() if new in self._candidates[old]}
            found |= self._matcher.replacements(failed, own, siblings)
            test, row = next(iter(failed.items()))
            self.successors.update(n for n in own if self._matcher.replaces(test, row, n, own[n]))
        unmatched = (old for old in self._broken if old not in found)
        possible = {old: tests for old in unmatched if (tests := self._possible(old))}
        if possible:
            found |= common_causes(
                self._change, self._runner, possible, controls.tests, self._now.tests
            )
        self.successors.update(found.values())
        return found

    def _possible(self, old: TestId) -> list[TestId]:
        forms, candidates = self.explainer.current_forms(old), self._candidates[old.without_row]
        return [
            new
            for new, result in self.on_base.items()
            if new in candidates and result.failure and not result.failure.api_change
            if all(map(self._now.passed, forms)) and self._matcher.may_replace(old, new, forms)
        ]


def by_function(broken: BrokenTests) -> dict[TestId, BrokenTests]:
    grouped: dict[TestId, BrokenTests] = defaultdict(dict)
    # Look-alikes in different files are numbered in this order, which a waiver relies on.
    for test in sorted(broken, key=lambda test: test.path.split("/")):
        grouped[test.without_row][test] = broken[test]
    return grouped
