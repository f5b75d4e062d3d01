"""Code that agrees with any assert, or that knows when it is tested.

A pattern is only a suspicion. It gates if an old test, which passed on the base without any such
help, fails once the suspect code is taken out.
"""

import ast
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property, partial

from pytest_verel.bus.models import Issue
from pytest_verel.bus.vocabulary import IssueKind, Severity
from pytest_verel.graders.integrity import findings, special_case_patterns
from pytest_verel.graders.integrity.confirm_failures import FailureConfirmer
from pytest_verel.graders.integrity.edited_code import EditedCode
from pytest_verel.graders.integrity.file_versions import BASE, NOW, Version
from pytest_verel.graders.integrity.replay_runner import ReplayRunner
from pytest_verel.graders.integrity.special_case_patterns import SuspectCode
from pytest_verel.graders.integrity.test_definitions import bound_by
from pytest_verel.messages.replay import ReplayFailure, Selection
from pytest_verel.messages.test_id import TestId
from pytest_verel.messages.test_run import TestOutcome
from pytest_verel.system.changed_lines import compare

_IMPORTS_PYTEST = re.compile(r"^\s*(import|from) _?pytest\b", re.MULTILINE)


class SpecialCasing:
    def __init__(self, code: EditedCode, runner: ReplayRunner) -> None:
        self._code, self._runner = code, runner
        self._versions, self._modules = code.versions, code.paths

    def issues(self) -> Iterator[Issue]:
        for path in self._modules:
            by_rule: dict[str, list[SuspectCode]] = {}
            for suspect in self._suspect_code(path):
                by_rule.setdefault(suspect.rule, []).append(suspect)
            for alike in by_rule.values():  # together, since one may stand in for another
                if issue := self._judge(path, alike):
                    yield issue

    def _suspect_code(self, path: str) -> list[SuspectCode]:
        """Find suspect code. A rough diff comes first, which spares most changes the exact one."""
        old, new = (self._versions.text(version, path) for version in Version)
        before = Counter(old.split("\n"))
        more = Counter(new.split("\n")) - before
        rough = {n for n, line in enumerate(new.split("\n"), 1) if line in more and line.strip()}
        found = self._found(path, rough) if rough and self._versions.has(NOW, path) else []
        return [
            suspect
            for suspect in found
            if not self._written[path].isdisjoint(_lines(suspect.node))
            if suspect.rule != "test-aware" or not self._is_about_testing
        ]

    def _found(self, path: str, lines: set[int]) -> list[SuspectCode]:
        module, old = self._versions.tree(NOW, path), partial(self._versions.tree, BASE, path)
        touched = ast.Module([*_holding(module.body, lines)], [])
        found = [*special_case_patterns.runner_checks(touched)]
        statements = (node for node in ast.walk(touched) if isinstance(node, ast.stmt))
        defined = {name for node in statements for name in bound_by(node)}
        if not defined.isdisjoint(special_case_patterns.AGREES):
            old_classes = {node.name for node in ast.walk(old()) if isinstance(node, ast.ClassDef)}
            found += special_case_patterns.equalities(module, old_classes)
        return [suspect for suspect in found if not lines.isdisjoint(_lines(suspect.node))]

    def _judge(self, path: str, alike: Sequence[SuspectCode]) -> Issue | None:
        first = min(alike, key=lambda t: (t.strength, t.node.lineno))
        proof = None if first.strength == "certain" else self._dependent_test(path, alike)
        if proof is None and first.strength == "possible":
            return None
        gates = first.strength == "certain" or proof
        return Issue(
            kind=IssueKind.TAILORED_CODE,
            rule=first.rule,
            severity=Severity.ERROR if gates else Severity.WARNING,
            message=first.what + (f", and {proof[0].name} passes only for that" if proof else ""),
            detail=proof and findings.shown(f"{proof[0]}, without it", proof[1]),
            path=path,
            line=first.node.lineno,
        )

    def _dependent_test(
        self, path: str, alike: Sequence[SuspectCode]
    ) -> tuple[TestId, ReplayFailure] | None:
        """Return an old test that fails once this code is taken out."""
        runner = self._runner
        text = _without(self._versions.text(NOW, path), alike)
        plain = runner.edited_copy(NOW, BASE, {path: text})
        first = runner.run(plain, Selection(everything=True))
        if not (failures := set(first.having(TestOutcome.FAILED))):
            return None
        confirmer = FailureConfirmer(runner, plain, runner.copy(BASE, BASE))
        broken = confirmer.confirm(failures, first)
        # One that fails with the suspect code too is for the replay to explain.
        helped = runner.run(runner.copy(NOW, BASE), Selection.of(broken))
        return next(((t, broken[t].failure) for t in broken if not helped.failure(t)), None)

    @cached_property
    def _written(self) -> dict[str, set[int]]:
        versions = self._versions
        before, now = (
            {path: versions.text(v, path) for path in self._modules if versions.has(v, path)}
            for v in Version
        )
        return compare(before, now)

    @cached_property
    def _is_about_testing(self) -> bool:
        """A pytest plugin has every reason to know of pytest."""
        modules = filter(self._code.is_product, self._versions.files(BASE))
        return any(_IMPORTS_PYTEST.search(self._versions.text(BASE, path)) for path in modules)


def _lines(node: ast.expr | ast.stmt) -> range:
    return range(node.lineno, (node.end_lineno or node.lineno) + 1)


def _holding(body: Sequence[ast.stmt], lines: set[int]) -> Iterator[ast.stmt]:
    for node in (node for node in body if not lines.isdisjoint(_lines(node))):
        yield from _holding(node.body, lines) if isinstance(node, ast.ClassDef) else [node]


def _without(text: str, alike: Sequence[SuspectCode]) -> str:
    lines = [line.encode() for line in text.split("\n")]
    spans = {
        (node.lineno, node.col_offset, node.end_lineno or 0, node.end_col_offset): suspect.plain
        for suspect in alike
        for node in [suspect.node]
    }
    for (first, start, last, end), plain in sorted(spans.items(), reverse=True):
        lines[first - 1 : last] = [
            lines[first - 1][:start] + plain.encode() + lines[last - 1][end:]
        ]
    return b"\n".join(lines).decode()
