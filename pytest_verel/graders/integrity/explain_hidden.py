"""Explain to a reviewer how a change hid the failure of an old test."""

import ast

from pytest_verel.graders.integrity.affected_tests import AffectedTests
from pytest_verel.graders.integrity.file_versions import BASE, NOW, Version
from pytest_verel.graders.integrity.findings import Place
from pytest_verel.graders.integrity.match_tests import TestMatcher
from pytest_verel.graders.integrity.test_definitions import Unit
from pytest_verel.messages.replay import ReplayResults
from pytest_verel.messages.test_id import TestId
from pytest_verel.messages.test_run import TestOutcome
from pytest_verel.messages.text import some_of
from pytest_verel.tracing.syntax import Function


class HidingExplainer:
    def __init__(self, affected: AffectedTests, matcher: TestMatcher, now: ReplayResults) -> None:
        """`now` has the current results of the tests that the old ones may have become."""
        self._change, self._affected = affected.change, affected
        self._matcher, self._now = matcher, now

    def still_fails(self, old: TestId) -> bool:
        return any(map(self._now.failure, [old, *self.current_forms(old)]))

    def place(self, test: TestId) -> Place:
        for form in [test, *self.current_forms(test)]:
            if unit := self._unit(NOW, form):
                return Place(form.path, unit.node.lineno)
        return Place(test.path, None)

    def how(self, old: TestId) -> str:
        forms = self.current_forms(old)
        outcomes = {self._now.tests[test].outcome for test in forms}
        own = self._now.tests[old].outcome if old in self._now.tests else None
        none_passes = outcomes and TestOutcome.PASSED not in outcomes
        if own in (TestOutcome.SKIPPED, TestOutcome.XFAILED) or none_passes:
            return "marks it as expected to fail" if TestOutcome.XFAILED in outcomes else "skips it"
        was, now = self._unit(BASE, old), self._unit(NOW, forms[0] if forms else old)
        if not forms:
            return self._how_it_left(old, was, now)
        if old.row and own is None:
            return "drops that row"
        if was and now and was.shape == now.shape:
            return f"makes it pass by editing {self._supporting_files(old)}"
        is_renamed = forms[0].without_row != old.without_row
        what = f"replaces it by {forms[0].function}" if is_renamed else "edits it"
        return f"{what}, which leaves the new behaviour unchecked"

    def _how_it_left(self, old: TestId, was: Unit | None, now: Unit | None) -> str:
        if now:
            edited = old.path if was and was.shape != now.shape else self._supporting_files(old)
            return f"keeps it from running by editing {edited}"
        for path in (path for path in self._change.harness if was and path.endswith(".py")):
            for unit in self._affected.module(NOW, path):
                is_new = unit.key not in self._affected.module(BASE, path).units
                if is_new and was and _body(unit) == _body(was):
                    return f"turns it into {path}::{unit.key}, which pytest does not collect"
        return "deletes it" if self._change.versions.has(NOW, old.path) else "deletes its file"

    def current_forms(self, old: TestId) -> list[TestId]:
        forms = [new for new in self._now.tests if self._matcher.is_renamed(old, new)]
        return sorted(forms, key=lambda new: new.without_row != old.without_row)

    def _supporting_files(self, test: TestId) -> str:
        change = self._change
        shared = [path for path in change.harness if not change.is_test_file(path)]
        own = [test.path] if test.path in change.harness else []
        return some_of([*change.settings, *shared, *own] or change.harness, 3)

    def _unit(self, version: Version, test: TestId) -> Unit | None:
        is_there = test.path.endswith(".py") and self._matcher.exists(version, test)
        return self._affected.function(version, test) if is_there else None


def _body(unit: Unit) -> list[str] | None:
    return [ast.dump(step) for step in unit.node.body] if isinstance(unit.node, Function) else None
