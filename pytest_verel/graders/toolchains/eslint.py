"""Lint, by ESLint, with the project's own settings."""

from pydantic import BaseModel

from pytest_verel.bus.models import Issue, Suite
from pytest_verel.bus.vocabulary import IssueKind, Severity
from pytest_verel.errors import ToolError
from pytest_verel.graders import external_programs
from pytest_verel.graders.grader import Scan
from pytest_verel.graders.tool import from_json, no_result
from pytest_verel.graders.workspace import Workspace

_SETTINGS = [
    *(f"eslint.config.{ending}" for ending in ("js", "mjs", "cjs", "ts", "mts", "cts")),
    *(f".eslintrc{ending}" for ending in ("", ".js", ".cjs", ".json", ".yaml", ".yml")),
]


class _Message(BaseModel):
    message: str
    severity: int
    ruleId: str | None = None
    line: int | None = None
    fatal: bool = False


class _File(BaseModel):
    filePath: str
    messages: list[_Message]


def scan(workspace: Workspace) -> Scan:
    arguments = ["--format", "json", *workspace.terms.get("args", ["."])]
    folders = external_programs.folders_with(workspace, _SETTINGS)
    results: dict[str | None, list[_Message]] = {}
    for folder in folders:  # the innermost comes last, and has the last word on its files
        command = [external_programs.find("eslint", folder, workspace.environ), *arguments]
        finished = workspace.run(command, cwd=folder)
        files = from_json(list[_File], finished.stdout)
        if files is None or finished.returncode not in (0, 1):
            raise no_result(finished.returncode, finished.stderr)
        results |= {workspace.locate(file.filePath): file.messages for file in files}
    # It lints what git ignores, such as a build.
    if not (scanned := [path for path in workspace.files if path in results]):
        raise ToolError("it linted no file of the project")
    issues = [_issue(path, message) for path in scanned for message in results[path]]
    settings = workspace.digests(folder / name for folder in folders for name in _SETTINGS)
    return Scan(issues, scanned, scanned, Suite(tool="eslint", arguments=arguments, files=settings))


def _issue(path: str, message: _Message) -> Issue:
    return Issue(
        kind=IssueKind.SYNTAX_ERROR if message.fatal else IssueKind.LINT,
        rule=message.ruleId,
        severity=Severity.ERROR if message.severity > 1 else Severity.WARNING,
        message=message.message,
        path=path,
        line=message.line or None,
    )
