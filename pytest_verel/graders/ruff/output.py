"""Read what ruff printed: its findings, and from its log the files that it linted."""

import re
from dataclasses import dataclass, field
from subprocess import CompletedProcess

from pydantic import BaseModel

from pytest_verel.bus.models import Issue
from pytest_verel.bus.vocabulary import IssueKind, Severity
from pytest_verel.errors import ToolRefusedError
from pytest_verel.graders.tool import Locate, from_json, no_result
from pytest_verel.messages.text import last_lines

_LINTED = re.compile(r"\[DEBUG\] Checking: (.+)$", re.MULTILINE)
_GAVE_UP = re.compile(r"(?:Failed to lint|Panicked while linting) (.+?): ")
_LOG_LINE = re.compile(r"^\[[^\n]*\[(DEBUG|INFO|WARN)\].*$", re.MULTILINE)
_SEVERITIES = {"info": Severity.INFO, "warning": Severity.WARNING}
_CANNOT_READ = "E902"
_NOT_UTF_8 = "ruff reads only UTF-8, whatever a file declares. Save it as that, or exclude it."


@dataclass
class RuffOutput:
    issues: list[Issue] = field(default_factory=list)
    linted: set[str | None] = field(default_factory=set)
    given_up: set[str | None] = field(default_factory=set)

    def add(self, other: "RuffOutput") -> None:
        self.issues += other.issues
        self.linted |= other.linted
        self.given_up |= other.given_up


class _Location(BaseModel):
    row: int


class _RuffMessage(BaseModel):
    filename: str
    code: str | None
    name: str | None = None
    severity: str | None = None
    message: str
    location: _Location | None = None
    cell: int | None = None


def read_output(finished: CompletedProcess[str], locate: Locate) -> RuffOutput:
    log, status = finished.stderr, finished.returncode
    said = _LOG_LINE.sub("", log)
    if status == 2 and "ruff failed" in said:
        causes = last_lines(said.partition("ruff failed")[2], 20).replace("  Cause: ", "")
        raise ToolRefusedError(f"it cannot use its configuration: {causes}")
    findings = from_json(list[_RuffMessage], finished.stdout)
    if findings is None or status not in ((0, 1) if findings else (0,)) or "[DEBUG]" not in log:
        raise no_result(status, finished.stdout[:500] + said)
    issues = [_issue(finding, locate(finding.filename)) for finding in findings]
    unread = {issue.path for issue in issues if issue.rule == _CANNOT_READ}
    linted, given_up = ({*map(locate, pattern.findall(log))} for pattern in (_LINTED, _GAVE_UP))
    return RuffOutput(issues, linted, given_up | unread)


def _issue(finding: _RuffMessage, path: str | None) -> Issue:
    rule = finding.code or finding.name or "invalid-syntax"
    message, line = finding.message, finding.location.row if finding.location else None
    if finding.cell:  # a notebook's rows count from the cell, so no editor could find them
        message, line = f"cell {finding.cell}, line {line}: {message}", None
    return Issue(
        kind=IssueKind.SYNTAX_ERROR if rule in ("invalid-syntax", _CANNOT_READ) else IssueKind.LINT,
        rule=rule,
        severity=_SEVERITIES.get(finding.severity or "", Severity.ERROR),
        message=message,
        detail=_NOT_UTF_8 if rule == _CANNOT_READ and "UTF-8" in message else None,
        path=path,
        line=line,
    )
