"""Find the pragmas that a change adds to keep its own new logic from mutation testing."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress

from pytest_verel.bus.debt import find_debt
from pytest_verel.bus.models import Issue
from pytest_verel.bus.vocabulary import IssueKind, Severity
from pytest_verel.graders.finding_context import FindingContext
from pytest_verel.graders.mutant_reports import product_code
from pytest_verel.graders.mutation.generate import MutantGenerator
from pytest_verel.graders.mutation.pragmas import PRAGMA, pragma_lines
from pytest_verel.graders.mutation.project_names import ProjectNames
from pytest_verel.graders.mutation.targets import is_excluded
from pytest_verel.graders.workspace import Workspace
from pytest_verel.messages.text import count
from pytest_verel.system import source
from pytest_verel.system.changed_lines import Written, find_written, old_modules


def requests(workspace: Workspace) -> Iterator[Issue]:
    """Yield a request for each. One on code that would have no mutants anyway asks for nothing."""
    exclude = workspace.table.get("exclude", ())
    product = product_code(workspace)
    paths = (path for path in workspace.changed if not is_excluded(workspace.local(path), exclude))
    now = {path: product.text(path) for path in paths if path in product}
    if not (workspace.since and any(map(PRAGMA.search, now.values()))):
        return
    before = old_modules(workspace.checkout, workspace.since, now)
    added, changed = _added(workspace, before, now), find_written(before, now)
    names = ProjectNames(product)
    for path in sorted({pragma.path or "" for pragma in added}):
        lines = [pragma.line or 0 for pragma in added if pragma.path == path]
        spared = _mutants(path, _without(now[path], lines), changed[path], names)
        spared -= _mutants(path, now[path], changed[path], names)
        # A pragma reaches down from its line, or stands at the end of a long statement.
        owners = (max((n for n in lines if n <= at), default=lines[0]) for at in spared.elements())
        for line, number in Counter(owners).items():
            yield Issue(
                kind=IssueKind.WAIVER,
                rule="pragma",
                severity=Severity.WARNING,
                message=f"this new pragma keeps {count(number, 'mutant')} of new logic untried",
                path=path,
                line=line,
            )


def _added(workspace: Workspace, before: Mapping[str, str], now: Mapping[str, str]) -> list[Issue]:
    """A pragma whose line only moved, or was lightly edited, is not new."""
    old_code = FindingContext(workspace.root, lambda path: before.get(path, ""))
    code, pragmas = FindingContext(workspace.root), _pragmas(now)
    old = [*map(old_code.in_context, _pragmas(before))]
    known = find_debt([*map(code.in_context, pragmas)], old, code.lacks)
    return [pragma for position, pragma in enumerate(pragmas) if position not in known]


def _pragmas(texts: Mapping[str, str]) -> list[Issue]:
    readable = (path for path, text in texts.items() if PRAGMA.search(text) and source.parse(text))
    return [Issue(message="", path=p, line=n) for p in readable for n in pragma_lines(texts[p])]


def _without(text: str, pragmas: list[int]) -> str:
    lines = text.split("\n")
    for number in pragmas:
        lines[number - 1] = re.sub(r"(?i)pragma(?=[:\s]?\s*no)", "comment", lines[number - 1])
    return "\n".join(lines)


def _mutants(path: str, text: str, changed: Written, names: ProjectNames) -> Counter[int]:
    """Count them by line, less those for another platform, which no test has to reach."""
    with suppress(RecursionError):
        if module := source.parse(text):
            found = MutantGenerator(path, 0, text, module, changed, names).mutants
            return Counter(mutant.line for mutant in found if not mutant.optional)
    return Counter()
