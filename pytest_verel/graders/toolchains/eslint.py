"""Lint, by ESLint, with the project's own settings."""

from collections.abc import Collection, Sequence
from subprocess import CompletedProcess

from pydantic import BaseModel

from pytest_verel.bus.models import Issue
from pytest_verel.bus.vocabulary import IssueKind, Severity
from pytest_verel.graders.tool import Locate, SuppressionComment, ToolOutput, from_json, no_result
from pytest_verel.graders.toolchains.base import ToolchainGrader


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

    def read_output(self, finished: CompletedProcess[str], locate: Locate) -> ToolOutput:
        files = from_json(list[_File], finished.stdout)
        if files is None or finished.returncode not in (0, 1):
            raise no_result(finished.returncode, finished.stderr)
        linted = {locate(file.filePath): file.messages for file in files}
        return ToolOutput([_issue(p, each) for p in linted for each in linted[p]], linted.keys())

    def merge(self, outputs: Sequence[ToolOutput], scanned: Collection[str]) -> list[Issue]:
        """Take each file's issues from its innermost project. Drop the files that git ignores."""
        last = {path: output for output in outputs for path in output.checked if path in scanned}
        return [i for output in outputs for i in output.issues if last.get(i.path) is output]


def _issue(path: str | None, message: _Message) -> Issue:
    return Issue(
        kind=IssueKind.SYNTAX_ERROR if message.fatal else IssueKind.LINT,
        rule=message.ruleId,
        severity=Severity.ERROR if message.severity > 1 else Severity.WARNING,
        message=message.message,
        path=path,
        line=message.line or None,
    )
