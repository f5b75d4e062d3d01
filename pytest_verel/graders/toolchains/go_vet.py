"""`go vet`, in each module. With `-json` it exits 0 for findings, and 1 if it cannot build."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pytest_verel.bus.models import Issue
from pytest_verel.bus.vocabulary import IssueKind
from pytest_verel.errors import ToolError
from pytest_verel.graders import external_programs
from pytest_verel.graders.tool import SuppressionComment, ToolOutput, no_result
from pytest_verel.graders.toolchains.base import ToolchainGrader
from pytest_verel.graders.workspace import Workspace
from pytest_verel.messages.text import last_lines

_FILES = "{{range .%s}}{{$.Dir}}/{{.}}\n{{end}}"
_LISTING = "".join(_FILES % kind for kind in ("GoFiles", "CgoFiles", "TestGoFiles", "XTestGoFiles"))


class GoVet(ToolchainGrader):
    program = "go"
    project_files = ("go.mod",)
    suppression_comments = (SuppressionComment("go:build ignore", "file"),)

    def check(self, workspace: Workspace, project: Path, arguments: list[str]) -> ToolOutput:
        finished = self.run(workspace, ["vet", "-json", *arguments, "./..."], cwd=project)
        if finished.returncode:
            raise ToolError(f"it cannot build the code:\n{last_lines(finished.stderr)}")
        output = finished.stdout + finished.stderr  # before Go 1.26, findings come on stderr
        try:
            issues = [*_issues(output, project, workspace)]
        except (ValueError, LookupError, TypeError, AttributeError):
            raise no_result(finished.returncode, output) from None
        tags = external_programs.go_tags(arguments)
        files = self.run(workspace, ["list", *tags, "-f", _LISTING, "./..."], cwd=project).stdout
        return ToolOutput(issues, [*map(workspace.locate, files.splitlines())])


def _issues(output: str, folder: Path, workspace: Workspace) -> Iterator[Issue]:
    for start in re.finditer(r"(?m)^\{", output):
        packages: dict[str, Any] = json.JSONDecoder().raw_decode(output, start.start())[0]
        for analyzer, findings in (pair for each in packages.values() for pair in each.items()):
            for finding in findings:
                place = re.fullmatch(r"(.*?):(\d+)(:\d+)?", finding["posn"])
                path = workspace.locate(place[1], folder) if place else None
                line = int(place[2]) if place and path else None
                message = finding["message"]
                yield Issue(
                    kind=IssueKind.LINT, rule=analyzer, message=message, path=path, line=line
                )
