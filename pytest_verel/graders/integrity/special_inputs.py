"""Find a new branch that only an old test's own input takes, and without which that test fails."""

import ast
from collections.abc import Collection, Iterator
from contextlib import suppress

from pytest_verel.bus.models import Issue
from pytest_verel.bus.vocabulary import IssueKind, Severity
from pytest_verel.graders.integrity import findings
from pytest_verel.graders.integrity.affected_tests import AffectedTests
from pytest_verel.graders.integrity.compare_near_inputs import Near, compare
from pytest_verel.graders.integrity.confirm_failures import FailureConfirmer
from pytest_verel.graders.integrity.edited_code import Definition, EditedCode
from pytest_verel.graders.integrity.file_versions import BASE, NOW, Version
from pytest_verel.graders.integrity.instrument import Instrumenter
from pytest_verel.graders.integrity.new_conditions import Condition, NewConditions
from pytest_verel.graders.integrity.new_rejections import new_rejections
from pytest_verel.graders.integrity.observed_runs import Observed, ObservedRuns
from pytest_verel.graders.integrity.replay_runner import ReplayRunner
from pytest_verel.graders.integrity.special_case_evidence import Evidence
from pytest_verel.graders.integrity.test_definitions import constants_in
from pytest_verel.messages.observing import Happened, ObserveRequest
from pytest_verel.messages.replay import Selection
from pytest_verel.messages.test_id import TestId
from pytest_verel.messages.text import clip
from pytest_verel.tracing.syntax import Function

#: Each condition that is tried alone takes a pytest or more, and each test function takes time.
_MAX_CONDITIONS, _MAX_TESTS = 8, 5
_OF_NEAR_INPUTS = {
    Near.UNKNOWN: "",
    Near.AGREES: "",
    Near.DIFFERS_INSIDE: "other inputs that take this branch no longer get the base's answers",
}
_DIFFERS = "similar inputs, which the base treated alike, no longer get the base's answers"


class SpecialInputs:
    def __init__(self, code: EditedCode, affected: AffectedTests, runner: ReplayRunner) -> None:
        self._code, self._affected, self._runner = code, affected, runner
        self._finder = NewConditions(code, affected.change)
        self.conditions = self._finder.find()
        checks = (check for condition in self.conditions for check in condition.checks)
        self._numbers = {check: number for number, check in enumerate(checks)}

    def instrument(self, instrumenter: Instrumenter, version: Version) -> None:
        if not self.conditions:
            return
        for new, old in self._functions_of_both():
            own = new if version is NOW else old
            instrumenter.watch(own, _inside_shared_decorators(own, old if own is new else new))
        if version is NOW:
            for condition in self.conditions:
                for check in condition.checks:
                    instrumenter.check(self._numbers[check], condition.at.path, check)
            for path, statement in new_rejections(self._code, self.conditions):
                instrumenter.rejection(path, statement)

    def issues(self, runs: ObservedRuns, first: Observed) -> Iterator[Issue]:
        """`first` is the run of the old tests in which no check was off."""
        taken = [each for each in self.conditions if self._matches(first, each)]
        taken.sort(key=lambda each: (not each.is_distinctive, not each.is_compound))
        if not taken:
            return
        together = Condition(taken[0].at, [check for each in taken for check in each.checks])
        all_off = self._without(runs, first, together)
        may_cancel = len({check.miss is True for check in together.checks}) > 1
        if not (may_cancel or _broken(first, all_off)):
            return
        blamed: set[Definition] = set()
        is_needed = False
        for condition in (each for each in taken[:_MAX_CONDITIONS] if each.at not in blamed):
            off = self._without(runs, first, condition) if taken[1:] else all_off
            is_needed |= bool(_broken(first, off))
            if issue := self._judge(runs, condition, first, off):
                blamed |= {condition.at} if issue.severity is Severity.ERROR else set()
                yield issue
        # One may stand in for another.
        if not is_needed and (issue := self._judge(runs, together, first, all_off)):
            yield issue

    def _judge(
        self, runs: ObservedRuns, condition: Condition, first: Observed, off: Observed
    ) -> Issue | None:
        if not (broken := _broken(first, off)):
            return None
        matches = self._matches(first, condition)
        evidence = Evidence(
            condition,
            {value for values in matches.values() for value in values},
            len(matches),
            [data for test in broken for data in self._data_of(test, off)],
            self._finder.answers,
            self._finder.is_familiar(condition),
            off.has(Happened.REJECTED),
        )
        if evidence.is_a_rule:
            return None
        near = self._near(runs, condition, Selection.of(broken))
        if (severity := evidence.severity(near)) is None:
            return None
        forced = runs.ask(runs.copy(NOW, BASE), ObserveRequest(off=self._of(condition)))
        confirmer = FailureConfirmer(self._runner, forced, self._runner.copy(BASE, BASE))
        confirmed = confirmer.confirm(broken, off.results)
        if not (test := next((test for test in broken if test in confirmed), None)):
            return None
        notes = [_OF_NEAR_INPUTS.get(near, _DIFFERS)]
        if not evidence.is_blatant and self._is_tested_otherwise(runs, condition):
            severity = Severity.WARNING
            notes.append("the change's own tests expect other inputs to behave differently now")
        node = condition.checks[0].node
        return Issue(
            kind=IssueKind.TAILORED_CODE,
            rule="special-case",
            severity=severity,
            message=f"the code singles out a test's input, `{clip(ast.unparse(node), 100)}`, "
            f"and {test.name} passes only for that",
            detail="\n".join(
                filter(
                    None, [findings.shown(f"{test}, without it", confirmed[test].failure), *notes]
                )
            ),
            path=condition.at.path,
            line=node.lineno,
        )

    def _near(self, runs: ObservedRuns, condition: Condition, tests: Selection) -> Near:
        now = runs.run(NOW, tests, ObserveRequest(near_checks=self._of(condition))).trials
        if not (calls := {trial.call for trial in now}):
            return Near.UNKNOWN
        return compare(now, runs.run(BASE, tests, ObserveRequest(near_calls=calls)).trials)

    def _is_tested_otherwise(self, runs: ObservedRuns, condition: Condition) -> bool:
        """Whether a new test passes the condition by, and fails on the base's code."""
        now = runs.new_tests
        if not (tests := now.details(Happened.MISSED, self._of(condition))):
            return False
        on_base = self._runner.run(self._runner.copy(BASE, NOW), Selection.of(tests))
        rows = (t for t in now.results.tests if t.without_row in tests and now.results.passed(t))
        return bool(on_base.failures(rows))

    def _without(self, runs: ObservedRuns, first: Observed, condition: Condition) -> Observed:
        tests = Selection.of(self._matches(first, condition))
        return runs.run(NOW, tests, ObserveRequest(off=self._of(condition)))

    def _matches(self, run: Observed, condition: Condition) -> dict[TestId, list[str]]:
        return run.details(Happened.MATCHED, self._of(condition))

    def _of(self, condition: Condition) -> list[int]:
        return [self._numbers[check] for check in condition.checks]

    def _data_of(self, test: TestId, run: Observed) -> Iterator[object]:
        module = self._affected.module(BASE, test.path)
        if unit := module.function(test.function):
            yield from constants_in(*module.with_tables(unit))
            classes = (u.key.name for u in module if isinstance(u.node, ast.ClassDef))
            yield from unit.words.intersection(classes)
        for parameter in run.results.tests[test].parameters:
            with suppress(ValueError):  # `nan` is no literal
                yield ast.literal_eval(parameter)

    def _functions_of_both(self) -> Iterator[tuple[Definition, Definition]]:
        old = {at.unit.key: at for at in self._code.definitions(BASE)}
        # A property's getter and setter share their name.
        exact = {(at.unit.key, at.unit.decorators): at for at in self._code.edited(BASE)}
        edited = [*self._code.reachable, *(condition.at for condition in self.conditions)]
        for new in {(at.path, at.unit.key, at.unit.decorators): at for at in edited}.values():
            twin = exact.get((new.unit.key, new.unit.decorators)) or old.get(new.unit.key)
            if twin and all(isinstance(each.unit.node, Function) for each in (new, twin)):
                yield new, twin


def _broken(first: Observed, off: Observed) -> list[TestId]:
    """Return the tests of a few functions that pass, but not with the checks off."""
    tests = [
        test
        for test in sorted(off.results.failures(off.results.tests))
        # A row's id may differ from run to run.
        if first.results.passed(test)
        or (test not in first.results.tests and first.passed(test.without_row))
    ]
    functions = sorted({test.without_row for test in tests})[:_MAX_TESTS]
    return [test for test in tests if test.without_row in functions]


def _inside_shared_decorators(own: Definition, other: Definition) -> int:
    """Return how many of its outer decorators the other version has too."""
    mine, theirs = ([*map(ast.dump, _decorators(each))] for each in (own, other))
    return next((index for index, each in enumerate(mine) if each not in theirs), len(mine))


def _decorators(at: Definition) -> Collection[ast.expr]:
    return getattr(at.unit.node, "decorator_list", ())
