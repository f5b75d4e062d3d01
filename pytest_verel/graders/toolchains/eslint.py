"""Lint, by ESLint, with the project's own settings."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path
from subprocess import CompletedProcess

from pydantic import BaseModel

from pytest_verel.bus.models import Issue
from pytest_verel.bus.vocabulary import IssueKind, Severity
from pytest_verel.graders.tool import Locate, SuppressionComment, ToolOutput, from_json, no_result
from pytest_verel.graders.toolchains.base import ToolchainGrader
from pytest_verel.graders.workspace import Workspace


class _Message(BaseModel):
    message: str
    severity: int
    ruleId: str | None = None
    line: int | None = None
    fatal: bool = False


class _File(BaseModel):
    filePath: str
    messages: list[_Message]


class ESLint(ToolchainGrader):
    program = "eslint"
    arguments = ("--format", "json")
    default_args = (".",)
    project_files = (
        *(f"eslint.config.{ending}" for ending in ("js", "mjs", "cjs", "ts", "mts", "cts")),
        *(f".eslintrc{ending}" for ending in ("", ".js", ".cjs", ".json", ".yaml", ".yml")),
    )
    settings_files = ("eslint.config.*", ".eslint?*")
    suppression_comments = (SuppressionComment("eslint-disable"),)

    def check(self, workspace: Workspace, project: Path, arguments: list[str]) -> ToolOutput:
        if not (limits := re.findall(r"--max-warnings[= ](\d+)", " ".join(arguments))):
            return super().check(workspace, project, arguments)
        # With `--quiet` it still counts the warnings, but does not say which they are.
        output = super().check(workspace, project, [a for a in arguments if a != "--quiet"])
        warnings = [issue for issue in output.issues if issue.severity is Severity.WARNING]
        if len(warnings) > int(limits[-1]):  # its status cannot tell us, if there is an old error
            _make_errors(warnings)
        elif "--quiet" in arguments:
            for issue in warnings:
                issue.severity = Severity.INFO
        return output

    def read_output(self, finished: CompletedProcess[str], locate: Locate) -> ToolOutput:
        files = from_json(list[_File], finished.stdout)
        if files is None or finished.returncode not in (0, 1):
            raise no_result(finished.returncode, finished.stderr)
        linted = {locate(file.filePath): file.messages for file in files}
        issues = [_issue(path, message) for path in linted for message in linted[path]]
        if finished.returncode and not issues:
            raise no_result(finished.returncode, finished.stderr)
        if finished.returncode and all(issue.severity is Severity.WARNING for issue in issues):
            _make_errors(issues)
        return ToolOutput(issues, linted.keys())

    def merge(self, outputs: Sequence[ToolOutput], scanned: Collection[str]) -> list[Issue]:
        """Take each file's issues from its innermost project. Drop the files that git ignores."""
        last = {path: output for output in outputs for path in output.checked if path in scanned}
        return [i for output in outputs for i in output.issues if last.get(i.path) is output]


def _make_errors(warnings: Sequence[Issue]) -> None:
    for issue in warnings:
        issue.severity, issue.detail = Severity.ERROR, "there are more warnings than ESLint allows"


def _issue(path: str | None, message: _Message) -> Issue:
    return Issue(
        kind=IssueKind.SYNTAX_ERROR if message.fatal else IssueKind.LINT,
        rule=message.ruleId,
        severity=Severity.ERROR if message.severity > 1 else Severity.WARNING,
        message=message.message,
        path=path,
        line=message.line or None,
    )
