"""What the two mutation graders share: the files that they take, and how they report."""

import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from pytest_verel.bus.models import Issue
from pytest_verel.bus.mutation_types import Fate, MutantRecord
from pytest_verel.bus.vocabulary import IssueKind, Severity
from pytest_verel.graders.workspace import Workspace
from pytest_verel.messages.text import clip, count
from pytest_verel.system.product_code import ProductCode
from pytest_verel.system.source import read_text

MOST_TESTS_NAMED = 3
_MAX_DIFF_LINES = 6


def product_code(workspace: Workspace) -> ProductCode:
    root, prefix = workspace.root, workspace.checkout.prefix
    return ProductCode(workspace.files, lambda path: read_text(root / path), prefix)


def summary(records: Sequence[MutantRecord]) -> str:
    fates = Counter(record.fate for record in records if record.operator)
    if not fates:
        return "the change has no mutants"
    killed = fates[Fate.KILLED] + fates[Fate.STOPPED]
    total = fates.total() - fates[Fate.EXCUSED] - fates[Fate.OTHER_SHARD]
    others = {
        Fate.SURVIVED: "survived",
        Fate.UNREACHED: "unreached",
        Fate.UNTRIED: "untried",
        Fate.EXCUSED: "more cannot run here",
        Fate.OTHER_SHARD: "more in other shards",
    }
    parts = [f"{killed} of {count(total, 'mutant')} killed"]
    parts[0] += f" ({fates[Fate.STOPPED]} by a limit)" if fates[Fate.STOPPED] else ""
    return ", ".join(parts + [f"{fates[f]} {words}" for f, words in others.items() if fates[f]])


def issues(records: Sequence[MutantRecord], *, whole_suite: bool = True) -> list[Issue]:
    """Report survivors and unreached code. They only warn if some tests did not run."""
    ordered = sorted(records, key=lambda record: (record.path, record.line))
    gaps = [*_survivors(ordered), *_unreached(ordered)]
    for gap in gaps:
        gap.severity = Severity.ERROR if whole_suite else Severity.WARNING
    return [*gaps, *_untried(ordered)]


def gist(record: MutantRecord) -> str:
    return f"`{_brief(record.before)}` becomes `{_brief(record.after)}`"


def diff(record: MutantRecord) -> list[str]:
    return [*_diff("-", record.before), *_diff("+", record.after)]


def _survivors(records: Sequence[MutantRecord]) -> Iterator[Issue]:
    survivors = (record for record in records if record.fate is Fate.SURVIVED)
    for (path, line), (first, *others) in groupby(survivors, lambda r: (r.path, r.line)):
        detail = diff(first)
        detail += [f"still green: {test}" for test in first.tests]
        if rest := first.tests_run - len(first.tests):
            detail[-1] += f", and {count(rest, 'more test')}"
        if others:
            detail.append(f"this line has {count(len(others), 'more survivor')}")
        yield Issue(
            kind=IssueKind.SURVIVING_MUTANT,
            rule="survived",
            message=f"the tests still pass when {gist(first)}",
            detail="\n".join(detail),
            path=path,
            line=line,
        )


def _unreached(records: Sequence[MutantRecord]) -> Iterator[Issue]:
    blocks: list[list[MutantRecord]] = []
    is_open = False
    for record in (r for r in records if r.fate not in (Fate.OTHER_SHARD, Fate.EXCUSED)):
        if record.fate is not Fate.UNREACHED:
            is_open = False
        elif (
            is_open and record.path == blocks[-1][0].path and record.line <= blocks[-1][0].block_end
        ):
            blocks[-1].append(record)
        else:
            blocks.append([record])
            is_open = True
    for first, last in ((block[0], block[-1]) for block in blocks):
        yield Issue(
            kind=IssueKind.UNTESTED_CODE,
            rule="no-tests",
            message=f"no test reaches this changed code{first.scope and f' in {first.scope}'}",
            detail=f"lines {first.line} to {last.line}" if last.line > first.line else None,
            path=first.path,
            line=first.line,
        )


def _untried(records: Sequence[MutantRecord]) -> Iterator[Issue]:
    reasons = Counter(record.why for record in records if record.fate is Fate.UNTRIED)
    for why, number in reasons.items():
        yield Issue(
            kind=IssueKind.MISSING_EVIDENCE,
            rule="untried",
            severity=Severity.WARNING,
            message=f"{count(number, 'mutant')} went untried: {why}",
        )


def _diff(sign: str, lines: Sequence[str]) -> list[str]:
    shown = textwrap.dedent("\n".join(lines)).splitlines()
    cut = ["..."] if shown[_MAX_DIFF_LINES:] else []
    return [f"{sign} {line}" for line in shown[:_MAX_DIFF_LINES] + cut]


def _brief(lines: Sequence[str]) -> str:
    return clip(" ".join(line.strip() for line in lines), 120)
