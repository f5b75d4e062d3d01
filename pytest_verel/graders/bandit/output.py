"""Read bandit's result and its log. It exits 0 for a file that it could not scan."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from subprocess import CompletedProcess
from typing import Literal

from pydantic import BaseModel

from pytest_verel.bus.models import Issue
from pytest_verel.bus.vocabulary import Confidence, IssueKind, Severity
from pytest_verel.errors import ToolError, ToolRefusedError
from pytest_verel.graders.cache import FileResult
from pytest_verel.graders.tool import Locate, from_json, no_result
from pytest_verel.messages.text import last_lines
from pytest_verel.system import source
from pytest_verel.system.paths import is_test

_QUOTES_A_SECRET = frozenset({"B105", "B106", "B107"})
_ERROR_LINE = re.compile(r"^\[\w+\]\s+ERROR\s+(.*)$", re.MULTILINE)
_CRASHED_CHECK = re.compile(r"internal error running: (\w+) on file (.+?) at line (\d{1,9})")
_Rank = Literal["UNDEFINED", "LOW", "MEDIUM", "HIGH"]


class _BanditIssue(BaseModel):
    filename: str
    line_number: int
    test_id: str
    issue_text: str
    issue_severity: _Rank
    issue_confidence: _Rank


class _Unread(BaseModel):
    filename: str
    reason: str


class _Metrics(BaseModel):
    nosec: int = 0
    skipped_tests: int = 0


class _BanditReport(BaseModel):
    results: list[_BanditIssue]
    errors: list[_Unread]
    #: Of each file that it opened.
    metrics: dict[str, _Metrics]


def read_output(
    finished: CompletedProcess[str], written: str, root: Path, locate: Locate
) -> dict[str, FileResult]:
    status, log = finished.returncode, finished.stderr
    if status == 2 and (complaints := _ERROR_LINE.findall(log)):
        said = last_lines("\n".join(complaints))
        raise ToolRefusedError(f"it cannot use its configuration: {said}")
    result = from_json(_BanditReport, written)
    if result is None or status not in ((0, 1) if result.results else (0,)):
        raise no_result(status, finished.stdout + log)

    by_path = defaultdict(list)
    for issue in [
        *(_issue(found, locate(found.filename)) for found in result.results if _matters(found)),
        *(_unread(error, root, locate(error.filename)) for error in result.errors),
        *_crashed_checks(log, locate),
    ]:
        by_path[issue.path].append(issue)
    hidden = {
        locate(name): seen.nosec + seen.skipped_tests
        for name, seen in result.metrics.items()
        if name != "_totals"
    }
    return {
        path or "": FileResult(by_path[path], suppressed=hidden.get(path, 0))
        for path in {*hidden, *by_path}
    }


def _matters(finding: _BanditIssue) -> bool:
    return not (finding.test_id == "B101" and is_test(finding.filename))  # "assert used"


def _issue(finding: _BanditIssue, path: str | None) -> Issue:
    confidence = Confidence(finding.issue_confidence.lower().replace("undefined", "low"))
    if finding.issue_severity not in ("MEDIUM", "HIGH"):
        severity = Severity.INFO
    else:
        severity = Severity.WARNING if confidence is Confidence.LOW else Severity.ERROR
    is_secret = finding.test_id in _QUOTES_A_SECRET
    return Issue(
        kind=IssueKind.SECURITY,
        rule=finding.test_id,
        severity=severity,
        confidence=confidence,
        message="Possible hardcoded password" if is_secret else finding.issue_text,
        path=path,
        line=finding.line_number,
    )


def _unread(error: _Unread, root: Path, path: str | None) -> Issue:
    """Report a file that bandit could not scan. We find the line, since bandit gives none."""
    syntax = source.syntax_error(root / path) if path else None
    return Issue(
        kind=IssueKind.SYNTAX_ERROR if syntax else IssueKind.TOOL_ERROR,
        rule="not-scanned",
        message=f"bandit cannot scan this file: {syntax.msg if syntax else error.reason}",
        path=path,
        line=(syntax.lineno or None) if syntax else None,
    )


def _crashed_checks(log: str, locate: Locate) -> Iterator[Issue]:
    for line in _ERROR_LINE.findall(log):
        if crash := _CRASHED_CHECK.search(line):
            check, filename, number = crash.groups()
            yield Issue(
                kind=IssueKind.TOOL_ERROR,
                rule="crashed-check",
                message=f"bandit's check {check} crashed on this line",
                path=locate(filename),
                line=int(number),
            )
        elif not re.search("Exception occurred when executing tests|--debug", line):  # in `errors`
            raise ToolError(f"bandit logged an error: {line}")
