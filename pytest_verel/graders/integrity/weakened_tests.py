"""Find weakened tests: mutants of unchanged code that the old tests kill and the new ones miss."""

import ast
import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import asdict
from functools import cached_property
from itertools import groupby
from pathlib import Path

from pytest_verel.bus.models import Issue
from pytest_verel.bus.mutation_types import Fate, MutantRecord
from pytest_verel.bus.vocabulary import IssueKind
from pytest_verel.graders import mutant_reports
from pytest_verel.graders.context import SessionContext
from pytest_verel.graders.integrity import findings
from pytest_verel.graders.integrity.file_versions import BASE, NOW, Version
from pytest_verel.graders.integrity.replay_copy import ReplayCopy
from pytest_verel.graders.integrity.replay_runner import ReplayRunner, UnprovenError
from pytest_verel.graders.integrity.split_change import SplitChange
from pytest_verel.graders.integrity.test_definitions import bound_by, names_in
from pytest_verel.messages.json_files import ResultFile, write_request
from pytest_verel.messages.mutation import MUTANT_RECORDS, ChosenMutantsRequest
from pytest_verel.messages.replay import Selection
from pytest_verel.messages.test_run import TestOutcome
from pytest_verel.messages.text import count
from pytest_verel.system.statements import statements_by_scope
from pytest_verel.tracing.syntax import Function, first_line

_PLUGIN = "pytest_verel.session.plugins.chosen_mutants"
_KILLED, _MISSED = (Fate.KILLED, Fate.STOPPED), (Fate.SURVIVED, Fate.UNREACHED, Fate.EXCUSED)


class WeakenedTests:
    def __init__(self, change: SplitChange, runner: ReplayRunner, session: SessionContext) -> None:
        self._change, self._runner = change, runner
        self._terms, self._shard = session.declared.mutation, session.options.mutant_shard
        self.summary = ""

    @cached_property
    def with_new_logic(self) -> set[str]:
        """If the old tests call one of these files, they are not about unchanged code."""
        modules = (path for path in self._change.code if path.endswith(".py"))
        return {p for p in modules if not self._change.is_harness(p) and self._has_new_logic(p)}

    def issues(self, old_tests: Selection) -> Iterator[Issue]:
        runner = self._runner
        old = runner.copy(NOW, BASE)
        traced = runner.run(old, old_tests, is_control=True, traces=True)
        lines = self._lines(traced.called)
        if not lines or self.with_new_logic.intersection(lines):
            return
        by_old = self._mutate(old, Selection.of(traced.having(TestOutcome.PASSED)), lines, None)
        killed = {record.id: record for record in by_old if record.fate in _KILLED}
        by_new = []
        if killed:
            new = runner.copy(NOW, NOW)
            by_new = self._mutate(new, Selection(everything=True), lines, set(killed))
        lost = [killed[record.id] for record in by_new if record.fate in _MISSED]
        self.summary = f"{len(killed) - len(lost)} of {count(len(killed), 'old kill')} kept"
        for (path, _), alike in groupby(lost, lambda record: (record.path, record.scope)):
            yield self._finding(path, list(alike))
        if untried := [record for record in [*by_old, *by_new] if record.fate is Fate.UNTRIED]:
            yield findings.unproven(
                f"{count(len(untried), 'mutant')} went untried: {untried[0].why}"
            )

    def _has_new_logic(self, path: str) -> bool:
        """Whether the file changed in more than docstrings, annotations and error messages."""
        old, new = (
            {scope: [statement.words for statement in body] for scope, body in scopes.items()}
            for version in Version
            for scopes in [statements_by_scope(self._change.versions.tree(version, path))]
        )
        return old != new

    def _lines(self, called: Collection[tuple[str, int]]) -> dict[str, set[int]]:
        """Return the lines of the functions that were called, and of the constants they name."""
        starts = defaultdict(set)
        for path, line in called:
            starts[path].add(line)
        versions, lines = self._change.versions, {}
        for path in (path for path in sorted(starts) if not self._change.is_harness(path)):
            tree = versions.tree(NOW, path)
            used: list[ast.stmt] = [
                node
                for node in ast.walk(tree)
                if isinstance(node, Function) and first_line(node) in starts[path]
            ]
            named = {name for function in used for name in names_in(function)}
            assignments = (n for n in tree.body if isinstance(n, ast.Assign | ast.AnnAssign))
            used += [node for node in assignments if named.intersection(bound_by(node))]
            lines[path] = {
                n for node in used for n in range(node.lineno, (node.end_lineno or 0) + 1)
            }
        return lines

    def _mutate(
        self,
        copy: ReplayCopy,
        selection: Selection,
        lines: Mapping[str, set[int]],
        only: set[str] | None,
    ) -> list[MutantRecord]:
        folder = Path(tempfile.mkdtemp(prefix="mutants-", dir=copy.home))
        share = self._runner.seconds_left / (3 if only is None else 1.5)
        budget = min(self._terms.budget / 2, share)
        request = ChosenMutantsRequest(
            copy.root,
            self._change.versions.prefix,
            asdict(self._terms) | {"budget": round(budget, 1)},
            self._shard if only is None else (1, 1),
            lines,
            only,
            copy.launcher.arguments,
        )
        write_request(folder, request)
        more = ["-p", _PLUGIN, f"--verel-chosen-mutants={folder}"]
        _, ending = self._runner.start(copy, copy.request(selection), None, *more)
        if not (answers := ResultFile(folder / MUTANT_RECORDS).read(list[MutantRecord])):
            raise UnprovenError(f"mutation testing of the edited tests stopped: {ending}")
        return sorted(answers[0], key=lambda record: (record.path, record.line))

    def _finding(self, path: str, lost: list[MutantRecord]) -> Issue:
        first = lost[0]
        detail = mutant_reports.diff(first)
        detail += [f"the base's {first.killer} fails on that"] if first.killer else []
        if lost[1:]:
            where = f" in {first.scope}" if first.scope else ""
            detail.append(f"{count(len(lost) - 1, 'more mutant')}{where} went the same way")
        return Issue(
            kind=IssueKind.WEAKENED_TESTS,
            rule="weakened-tests",
            message=f"the edited tests no longer notice when {mutant_reports.gist(first)}",
            detail="\n".join(detail),
            path=path,
            line=first.line,
        )
