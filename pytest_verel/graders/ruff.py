"""Lint, by ruff, with the project's own settings."""

import json
import re
from typing import Any

from pytest_verel.bus.models import Issue
from pytest_verel.bus.prose import last_lines
from pytest_verel.bus.vocabulary import GraderKind, IssueKind, Severity
from pytest_verel.errors import ToolError, ToolRefusedError
from pytest_verel.graders.grader import Adapter, Scan
from pytest_verel.graders.project import Workspace
from pytest_verel.graders.tool import Tool, batches

RUFF = Tool("ruff")
_ARGUMENTS = [
    "check",
    *("--no-fix", "--no-fix-only"),  # either setting would rewrite files and report nothing
    "--no-cache",  # it passes an edit that keeps a file's size and time
    "--force-exclude",
    *("--extend-select", "E902"),  # else a file that cannot be read is only a warning
    *("--output-format", "json"),
    "--verbose",  # the log alone says which files were linted: --show-files lists more
]
_SETTINGS_FILES = ("pyproject.toml", "ruff.toml", ".ruff.toml")
_LINTED = re.compile(r"\[DEBUG\] Checking: (.+)$", re.MULTILINE)
_GAVE_UP = re.compile(r"(?:Failed to lint|Panicked while linting) (.+?): ")
_LOG_LINE = re.compile(r"^\[[^\n]*\[(DEBUG|INFO|WARN)\].*$", re.MULTILINE)
_SEVERITIES = {"info": Severity.INFO, "warning": Severity.WARNING}


def scan(workspace: Workspace) -> Scan:
    findings, log = _lint(workspace, ["."])
    for targets in batches(_passed_over(workspace, _files_in(log, _LINTED, workspace))):
        more_findings, more_log = _lint(workspace, targets)
        findings, log = findings + more_findings, log + more_log

    found = (_issue(finding, workspace.locate(finding["filename"])) for finding in findings)
    # A file that is no input is ignored, or was just written by a running test.
    issues = [issue for issue in found if issue.path in workspace.inputs]
    missed = _files_in(log, _GAVE_UP, workspace) | {i.path for i in issues if i.rule == "E902"}
    tried = _files_in(log, _LINTED, workspace) | missed
    scope = [path for path in workspace.files if path in tried]

    settings = [workspace.root / path for path in workspace.files if path.endswith(_SETTINGS_FILES)]
    settings += [
        folder / name for folder in workspace.checkout.upwards() for name in _SETTINGS_FILES
    ]
    suite = RUFF.suite(_ARGUMENTS, workspace.digests(settings))
    return Scan(issues, [path for path in scope if path not in missed], scope, suite)


def _passed_over(workspace: Workspace, linted: set[str | None]) -> list[str]:
    """The committed files that ruff's walk skips, because an ignore file names them."""
    rest = {p for p in workspace.files if p.endswith((".py", ".pyi")) and p not in linted}
    if rest and not linted:  # either its settings exclude them all, or its log has changed
        listed = RUFF.run(workspace, ["check", "--show-files", "."]).stdout.splitlines()
        if not rest.isdisjoint(map(workspace.locate, listed)):
            raise ToolError("its log names no file, so there is no proof that it linted any")
    repository = workspace.original.repository
    if not (rest and repository):
        return []
    ignored = repository.listing("ls-files", "--cached", "--ignored", "--exclude-standard")
    return [workspace.local(path) for path in ignored if path in rest]


def _files_in(log: str, pattern: re.Pattern[str], workspace: Workspace) -> set[str | None]:
    return set(map(workspace.locate, pattern.findall(log)))


def _lint(workspace: Workspace, targets: list[str]) -> tuple[list[dict[str, Any]], str]:
    finished = RUFF.run(workspace, [*_ARGUMENTS, *targets])
    said = _LOG_LINE.sub("", finished.stderr)
    if finished.returncode == 2 and "ruff failed" in said:
        causes = last_lines(said.partition("ruff failed")[2], 20).replace("  Cause: ", "")
        raise ToolRefusedError(f"it cannot use its configuration: {causes}")
    try:
        findings = json.loads(finished.stdout)
    except ValueError:
        findings = None
    consistent = finished.returncode == 0 or (finished.returncode == 1 and findings)
    if not (isinstance(findings, list) and consistent and "[DEBUG]" in finished.stderr):
        raise RUFF.failure(finished.returncode, finished.stdout[:500] + said)
    return findings, finished.stderr


def _issue(finding: dict[str, Any], path: str | None) -> Issue:
    rule = finding["code"] or finding.get("name") or "invalid-syntax"
    message, line = finding["message"], (finding.get("location") or {}).get("row")
    if finding.get("cell"):  # a notebook's rows count from the cell, so no editor could find them
        message, line = f"cell {finding['cell']}, line {line}: {message}", None
    return Issue(
        kind=IssueKind.SYNTAX_ERROR if rule in ("invalid-syntax", "E902") else IssueKind.LINT,
        rule=rule,
        severity=_SEVERITIES.get(finding.get("severity", ""), Severity.ERROR),
        message=message,
        path=path,
        line=line,
    )


ADAPTER = Adapter("ruff", GraderKind.LINT, scan, debt=True, beside_tests=True)
