"""Types, by the TypeScript compiler."""

import re
from collections.abc import Iterator
from pathlib import Path

from pytest_verel.bus.models import Issue
from pytest_verel.bus.vocabulary import IssueKind
from pytest_verel.errors import ToolError
from pytest_verel.graders.tool import SuppressionComment, ToolOutput, no_result
from pytest_verel.graders.toolchains.base import ToolchainGrader
from pytest_verel.graders.workspace import Workspace
from pytest_verel.system.source import read_text

_ERROR = re.compile(r"(?m)^(?:(.+?)\((\d+),\d+\): )?error (TS\d+): (.*)((?:\n +.*)*)")


class Tsc(ToolchainGrader):
    program = "tsc"
    arguments = ("--noEmit", "--pretty", "false", "--listFiles")
    project_files = ("tsconfig.json",)
    settings_files = ("tsconfig*.json",)
    suppression_comments = (SuppressionComment("@ts-(?:ignore|nocheck|expect-error)"),)

    def projects(self, workspace: Workspace) -> list[Path]:
        """Return settings files rather than folders, since one folder can have several."""
        folders = super().projects(workspace)
        return [*dict.fromkeys(file for folder in folders for file in _projects(folder))]

    def settings_of(self, project: Path) -> list[Path]:
        return [project]

    def check(self, workspace: Workspace, project: Path, arguments: list[str]) -> ToolOutput:
        output = self._compile(workspace, project, arguments)
        if issues := [*_issues(output, project, workspace)]:
            # After a syntax error tsc checks no types at all, so one must never pass as debt.
            syntax = self._compile(workspace, project, [*arguments, "--listFilesOnly"])
            if first := next(_issues(syntax, project, workspace), None):
                place = f"{first.path or 'a file outside the project'}:{first.line or 1}"
                raise ToolError(f"it checks no types past a syntax error: {place}: {first.message}")
        return ToolOutput(
            issues, [workspace.locate(f, project.parent) for f in output.splitlines()]
        )

    def _compile(self, workspace: Workspace, project: Path, arguments: list[str]) -> str:
        state = workspace.scratch / "tsbuildinfo"  # which would otherwise go into the checkout
        own = ["--project", project.name, "--incremental", "--tsBuildInfoFile", str(state)]
        finished = self.run(workspace, [*own, *arguments], cwd=project.parent)
        state.unlink(missing_ok=True)
        if bool(finished.returncode) != bool(_ERROR.search(finished.stdout)):
            raise no_result(finished.returncode, finished.stdout + finished.stderr)
        return finished.stdout


def _projects(folder: Path) -> list[Path]:
    """Follow a project that only refers to others: it has no files, and would always pass."""
    text = read_text(main := folder / "tsconfig.json")
    if not re.search(r'"files"\s*:\s*\[\s*\]', text) or '"include"' in text:
        return [main]
    named = (folder / path for path in re.findall(r'"path"\s*:\s*"([^"]+)"', text))
    return [(path / main.name if path.is_dir() else path).resolve() for path in named] or [main]


def _issues(output: str, project: Path, workspace: Workspace) -> Iterator[Issue]:
    for file, line, code, message, rest in _ERROR.findall(output):
        if not file or file.endswith(".json"):
            raise ToolError(f"it refuses {workspace.locate(str(project))}: {code}: {message}")
        yield Issue(
            kind=IssueKind.TYPE_ERROR,
            rule=code,
            message=message,
            detail=rest.strip("\n") or None,
            path=(path := workspace.locate(file, project.parent)),
            line=int(line) if path else None,
        )
