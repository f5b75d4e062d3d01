"""Tests that grew weaker while their code stood still: the mutants that only the old ones kill."""

import ast
import pickle
import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from pytest_verel.bus.models import Issue
from pytest_verel.bus.mutants import Errand, Fate, MutantRecord, MutationTerms
from pytest_verel.bus.vocabulary import IssueKind
from pytest_verel.graders import mutant_reports
from pytest_verel.graders.integrity import findings
from pytest_verel.graders.integrity.affected_tests import Scope
from pytest_verel.graders.integrity.file_versions import BASE, NOW, Version
from pytest_verel.graders.integrity.replay_copy import Replica
from pytest_verel.messages.replay import Selection
from pytest_verel.graders.integrity.replay_runner import Laboratory, UnprovenError
from pytest_verel.graders.integrity.split_change import Sides
from pytest_verel.graders.integrity.test_definitions import bound_by, names_in
from pytest_verel.messages.test_run import TestOutcome
from pytest_verel.messages.text import count
from pytest_verel.system.statements import Function, first_line, statements_by_scope

#: By name, since graders do not import each other.
_PLUGIN = "pytest_verel.graders.mutation.chosen_mutants"
_KILLED = (Fate.KILLED, Fate.STOPPED)


class Weakening:
    def __init__(
        self,
        sides: Sides,
        scope: Scope,
        laboratory: Laboratory,
        terms: MutationTerms,
        shard: tuple[int, int],
    ) -> None:
        self._sides, self._scope, self._laboratory = sides, scope, laboratory
        self._terms, self._shard = terms, shard
        self.summary = ""

    def issues(self, suspects: Selection) -> Iterator[Issue]:
        laboratory = self._laboratory
        old = laboratory.replica(NOW, BASE)
        survey = laboratory.run(old, suspects, is_control=True, traces=True)
        lines = self._lines(survey.called)
        if not lines or any(
            self._has_new_logic(path) for path in self._sides.code if path in lines
        ):
            return
        by_old = self._mutate(old, Selection.of(survey.having(TestOutcome.PASSED)), lines, None)
        killed = {record.id: record for record in by_old if record.fate in _KILLED}
        by_new = []
        if killed:
            today = laboratory.replica(NOW, NOW)
            by_new = self._mutate(today, Selection(everything=True), lines, set(killed))
        lost = [
            killed[r.id] for r in by_new if r.fate in (Fate.SURVIVED, Fate.UNREACHED, Fate.EXCUSED)
        ]
        self.summary = f"{len(killed) - len(lost)} of {count(len(killed), 'old kill')} kept"
        for (path, _), alike in groupby(lost, lambda record: (record.path, record.scope)):
            yield self._finding(path, list(alike))
        if untried := [record for record in [*by_old, *by_new] if record.fate is Fate.UNTRIED]:
            yield findings.unproven(
                f"{count(len(untried), 'mutant')} went untried: {untried[0].why}"
            )

    def _has_new_logic(self, path: str) -> bool:
        """Docstrings, annotations and the wording of errors aside."""
        old, new = (
            {scope: [statement.words for statement in body] for scope, body in scopes.items()}
            for version in Version
            for scopes in [statements_by_scope(self._sides.versions.tree(version, path))]
        )
        return old != new

    def _lines(self, called: Collection[tuple[str, int]]) -> dict[str, set[int]]:
        """Those of the functions that were called, and of the constants that these name."""
        starts = defaultdict(set)
        for path, line in called:
            starts[path].add(line)
        versions, lines = self._sides.versions, {}
        for path in (path for path in sorted(starts) if not self._sides.is_harness(path)):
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
        replica: Replica,
        selection: Selection,
        lines: Mapping[str, set[int]],
        only: set[str] | None,
    ) -> list[MutantRecord]:
        laboratory = self._laboratory
        folder = Path(tempfile.mkdtemp(prefix="errand-", dir=replica.home))
        budget = min(self._terms.budget / 2, laboratory.seconds_left / (3 if only is None else 1.5))
        errand = Errand(
            replica.root,
            self._sides.versions.prefix,
            replace(self._terms, budget=round(budget, 1)),
            self._shard if only is None else (1, 1),
            lines,
            only,
            replica.launcher.arguments,
        )
        (folder / Errand.ASKED).write_bytes(pickle.dumps(errand))
        more = ["-p", _PLUGIN, f"--verel-errand={folder}"]
        _, ending = laboratory.start(
            replica, laboratory.order(replica, selection), patience=None, more=more
        )
        if not (folder / Errand.ANSWERED).exists():
            raise UnprovenError(f"mutation testing of the edited tests stopped: {ending}")
        records: list[MutantRecord] = pickle.loads((folder / Errand.ANSWERED).read_bytes())  # nosec B301
        return sorted(records, key=lambda record: (record.path, record.line))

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
