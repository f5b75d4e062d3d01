"""Explain a rewritten expectation to a person: the old values, the new ones, and their cause.

The old test runs on both versions of the code with its checks recorded. Whatever a check is, the
operand that differs between the two runs is the value that changed.
"""

import ast
import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cached_property

from pytest_verel.bus.rewrites import Rewrite, ValueChange
from pytest_verel.graders.integrity.affected_tests import AffectedTests
from pytest_verel.graders.integrity.changed_values import ChangedValues
from pytest_verel.graders.integrity.confirm_failures import BrokenTests, selection_of
from pytest_verel.graders.integrity.expected_literals import rewritten_literals
from pytest_verel.graders.integrity.file_versions import BASE, NOW, Version
from pytest_verel.graders.integrity.find_causes import Changes, affordable_trials, find_causes
from pytest_verel.graders.integrity.match_rows import Rows
from pytest_verel.graders.integrity.recorded_runs import RecordedRuns, Recording
from pytest_verel.graders.integrity.replacement_tests import by_function
from pytest_verel.graders.integrity.replay_runner import ReplayRun, ReplayRunner
from pytest_verel.graders.integrity.source_hunks import Hunk, SourceHunks
from pytest_verel.graders.integrity.value_differences import Differences
from pytest_verel.messages.replay import Selection
from pytest_verel.messages.test_id import TestId
from pytest_verel.messages.text import clip
from pytest_verel.system.masking import Redactor

_MAX_VALUES = 50


class Rewrites:
    def __init__(self, affected: AffectedTests, runner: ReplayRunner) -> None:
        self._affected, self._change, self._runner = affected, affected.change, runner
        self._redactor = Redactor.of(os.environ)
        self._differences = Differences(self._redactor)

    def by_execution(
        self,
        broken: BrokenTests,
        replaced: Mapping[TestId, TestId],
        on_base: Rows,
        other_rows: Collection[TestId],
    ) -> dict[TestId, Rewrite]:
        """Explain each old function. `on_base` has the results of the tests that replace them."""
        rows = {test: each.result for test, each in broken.items()}
        old = Recording(NOW, BASE, rows, selection_of(broken), other_rows)
        slowest = max(row.seconds for row in rows.values())
        with closing(RecordedRuns(self._change, self._runner, slowest)) as runs:
            after, before = runs.run([old, replace(old, code=BASE)])
            compared = self._compare(rows, before, after)
            is_sound = all(map(before.passed, rows)) and compared.keys() == rows.keys()
            if other_rows and not (is_sound and all(c.has_failed for c in compared.values())):
                old = replace(old, left_out=())  # a row may depend on those before it
                after, before = runs.run([old, replace(old, code=BASE)])
                compared = self._compare(rows, before, after)

            def without(groups: Sequence[Sequence[Hunk]]) -> list[Changes]:
                trials = [replace(old, edits=self._hunks.undone(group)) for group in groups]
                results = runs.run(trials) if runs.has_time else []
                return [_changes(self._compare(rows, before, run)) for run in results]

            successors = ReplayRun()
            if wanted := [replaced[t] for t, each in compared.items() if each.needs_new_checks]:
                (successors,) = runs.run([Recording(BASE, NOW, on_base, Selection.of(wanted))])
            changes = {t: set[ValueChange]() for t in by_function(broken)} | _changes(compared)
            hunks, runner = self._ranked(changes, after), self._runner
            most = affordable_trials(runs.run_seconds, runner.suite_seconds)
            causes = find_causes(hunks, changes, without, runner.jobs, most)

        rewrites = {}
        for function, own in by_function(broken).items():
            new, values = replaced[next(iter(own))], list[ValueChange]()
            for test in (test for test in own if test in compared):
                successor = successors.tests.get(replaced[test])
                values += _in_row(test, compared[test].found(successor.checks if successor else ()))
            if not all(test in compared and compared[test].is_complete for test in own):
                values = [*self._data_edits(function), *values]
                values += self._edits(function, new) + ([] if values else [*self._failures(own)])
            rewrites[function] = self._rewrite(function, values, causes[function])
        return rewrites

    def by_reading(self, old: TestId, new: TestId) -> Rewrite | None:
        """Explain a test whose old form cannot run, if it spells out another value than it did."""
        was, now = self._with_tables(BASE, old), self._with_tables(NOW, new)
        found = rewritten_literals(was, now)
        if not (values := [value for each in found for value in self._differences.in_line(*each)]):
            return None
        causes = find_causes(self._ranked([old], ReplayRun()), {old: {*values}}, lambda groups: [])
        return self._rewrite(old, values, dict.fromkeys(causes[old], False))

    def _compare(
        self, rows: Rows, before: ReplayRun, after: ReplayRun
    ) -> dict[TestId, ChangedValues]:
        return {
            test: ChangedValues(self._differences, before.tests.get(test, row), after.tests[test])
            for test, row in rows.items()
            if test in after.tests
        }

    def _with_tables(self, version: Version, test: TestId) -> ast.Module:
        module = self._affected.module(version, test.path)
        unit = module.function(test.function)
        return ast.Module(module.with_tables(unit) if unit else [], [])

    def _rewrite(
        self, test: TestId, values: list[ValueChange], causes: Mapping[Hunk, bool]
    ) -> Rewrite:
        hunks = [self._hunks.as_cause(hunk, is_proven=proven) for hunk, proven in causes.items()]
        return Rewrite(str(test.without_row), [*dict.fromkeys(values)], 0, hunks).shortened(
            _MAX_VALUES
        )

    def _failures(self, rows: BrokenTests) -> Iterator[ValueChange]:
        """Say what the replay itself saw, since the recording saw nothing."""
        for test, broken in rows.items():
            failure = broken.failure
            old, new = failure.values or ("passing", failure.message.partition("\n")[0])
            yield from _in_row(
                test, self._differences.in_line(failure.statement or test.name, old, new)
            )

    def _data_edits(self, test: TestId) -> Iterator[ValueChange]:
        """Contrast the versions of the text files that it may compare with, as `filecmp` does."""
        for path in self._affected.data_of(test):
            old, new = (self._change.versions.text(version, path) for version in Version)
            if old and new and "\0" not in old + new:
                yield from self._differences.in_text(path, old, new)

    def _edits(self, old: TestId, new: TestId) -> list[ValueChange]:
        """Contrast the lines that the test has lost with those that it has gained."""
        units = self._affected.function(BASE, old), self._affected.function(NOW, new)
        was, now = (ast.unparse(unit.node).split("\n") if unit else [] for unit in units)
        gone, came = (
            "\n".join(a for a in own if a not in other).strip()
            for own, other in [(was, now), (now, was)]
        )
        return self._differences.in_line("the test", gone, came) if gone and came else []

    def _ranked(self, tests: Collection[TestId], run: ReplayRun) -> list[Hunk]:
        """Put first the hunks in the functions that the tests call or name."""
        hunks, versions = self._hunks, self._change.versions
        edited = {hunk.path for hunk in hunks.all}
        called = {(p, hunks.outline(p).scope(line)) for p, line in run.called if p in edited}
        units = filter(None, (self._affected.function(BASE, test) for test in tests))
        named = {word for unit in units for word in unit.words}
        return sorted(
            hunks.all,
            reverse=True,
            key=lambda hunk: (
                versions.has(BASE, hunk.path) and versions.has(NOW, hunk.path),
                (hunk.path, hunk.scope) in called or hunk.scope.rpartition(".")[2] in named,
                not hunk.scope,
                hunk.path in run.imported,
            ),
        )

    @cached_property
    def _hunks(self) -> SourceHunks:
        return SourceHunks(self._change, self._redactor)


def _changes(compared: Mapping[TestId, ChangedValues]) -> dict[TestId, set[ValueChange]]:
    changes: dict[TestId, set[ValueChange]] = {}
    for test, values in compared.items():
        found = [*values.found()] or [ValueChange("", "passing", "failing")] * values.has_failed
        changes.setdefault(test.without_row, set()).update(_in_row(test, found))
    return changes


def _in_row(test: TestId, values: Iterable[ValueChange]) -> list[ValueChange]:
    row = f"{clip(test.row[:-1], 60)}] " if test.row else ""
    return [replace(value, subject=row + value.subject) for value in values]
