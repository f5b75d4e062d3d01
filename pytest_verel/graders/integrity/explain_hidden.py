"""How a change kept an old test's failure from showing, in words for a reviewer."""

import ast

from pytest_verel.graders.integrity.affected_tests import Scope
from pytest_verel.graders.integrity.file_versions import BASE, NOW, Version
from pytest_verel.graders.integrity.findings import Place
from pytest_verel.graders.integrity.match_tests import Lineage
from pytest_verel.messages.replay import Account, TestId
from pytest_verel.graders.integrity.split_change import Sides
from pytest_verel.graders.integrity.test_definitions import Unit
from pytest_verel.messages.test_run import TestOutcome
from pytest_verel.messages.text import some_of
from pytest_verel.system.statements import Function


class Concealment:
    def __init__(self, sides: Sides, scope: Scope, lineage: Lineage, now: Account) -> None:
        """`now` tells how the possible successors fare today."""
        self._sides, self._scope, self._lineage, self._now = sides, scope, lineage, now

    def fails_openly(self, old: TestId) -> bool:
        return any(map(self._now.failure, [old, *self.successors(old)]))

    def place(self, test: TestId) -> Place:
        for heir in [test, *self.successors(test)]:
            if unit := self._unit(NOW, heir):
                return Place(heir.path, unit.node.lineno)
        return Place(test.path, None)

    def how(self, old: TestId) -> str:
        successors = self.successors(old)
        outcomes = {self._now.results[test].outcome for test in successors}
        own = self._now.results[old].outcome if old in self._now.results else None
        if own in (TestOutcome.SKIPPED, TestOutcome.XFAILED) or (
            outcomes and TestOutcome.PASSED not in outcomes
        ):
            is_xfail = TestOutcome.XFAILED in outcomes
            return "marks it as expected to fail" if is_xfail else "skips it"
        was, now = self._unit(BASE, old), self._unit(NOW, successors[0] if successors else old)
        if not successors:
            return self._without_successor(old, was, now)
        if old.row and own is None:
            return "drops that row"
        if was and now and was.shape == now.shape:
            return f"makes it pass by editing {self._supporting_files(old)}"
        is_renamed = successors[0].whole != old.whole
        what = f"replaces it by {successors[0].function}" if is_renamed else "edits it"
        return f"{what}, which leaves the new behaviour unchecked"

    def _without_successor(self, old: TestId, was: Unit | None, now: Unit | None) -> str:
        if now:
            edited = old.path if was and was.shape != now.shape else self._supporting_files(old)
            return f"keeps it from running by editing {edited}"
        for path in (path for path in self._sides.harness if was and path.endswith(".py")):
            for unit in self._scope.module(NOW, path):
                is_new = unit.key not in self._scope.module(BASE, path).units
                if is_new and was and _body(unit) == _body(was):
                    return f"turns it into {path}::{unit.key}, which pytest does not collect"
        return "deletes it" if self._sides.versions.has(NOW, old.path) else "deletes its file"

    def successors(self, old: TestId) -> list[TestId]:
        heirs = [new for new in self._now.results if self._lineage.is_renamed(old, new)]
        return sorted(heirs, key=lambda new: new.whole != old.whole)

    def _supporting_files(self, test: TestId) -> str:
        sides = self._sides
        shared = [path for path in sides.harness if not sides.is_test_file(path)]
        own = [test.path] if test.path in sides.harness else []
        return some_of([*sides.settings, *shared, *own] or sides.harness, 3)

    def _unit(self, version: Version, test: TestId) -> Unit | None:
        is_there = test.path.endswith(".py") and self._lineage.exists(version, test)
        return self._scope.module(version, test.path).function(test.function) if is_there else None


def _body(unit: Unit) -> list[str] | None:
    return [ast.dump(step) for step in unit.node.body] if isinstance(unit.node, Function) else None
