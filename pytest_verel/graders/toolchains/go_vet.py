"""`go vet`, in each module. With `-json` it exits 0 for findings, and 1 if it cannot build."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pytest_verel.bus.models import Issue, Suite
from pytest_verel.bus.vocabulary import IssueKind
from pytest_verel.errors import ToolError
from pytest_verel.graders import external_programs
from pytest_verel.graders.grader import Scan
from pytest_verel.graders.tool import no_result
from pytest_verel.graders.workspace import Workspace
from pytest_verel.messages.text import last_lines

_FILES = "{{range .%s}}{{$.Dir}}/{{.}}\n{{end}}"
_LISTING = "".join(_FILES % kind for kind in ("GoFiles", "CgoFiles", "TestGoFiles", "XTestGoFiles"))


def scan(workspace: Workspace) -> Scan:
    given = workspace.terms.get("args", [])
    folders = external_programs.folders_with(workspace, ["go.mod"])
    issues: dict[str, Issue] = {}  # a package is vetted with its tests, and without
    listed: set[str | None] = set()
    for folder in folders:
        go = external_programs.find("go", folder, workspace.environ)
        finished = workspace.run([go, "vet", "-json", *given, "./..."], cwd=folder)
        if finished.returncode:
            raise ToolError(f"it cannot build the code:\n{last_lines(finished.stderr)}")
        try:  # before Go 1.26, they come on stderr
            found = [*_issues(finished.stdout + finished.stderr, folder, workspace)]
        except (ValueError, LookupError, TypeError, AttributeError):
            raise no_result(finished.returncode, finished.stdout + finished.stderr) from None
        issues |= {issue.model_dump_json(): issue for issue in found}
        tags = external_programs.go_tags(given)
        files = workspace.run([go, "list", *tags, "-f", _LISTING, "./..."], cwd=folder).stdout
        listed.update(map(workspace.locate, files.splitlines()))
    if not (scanned := [path for path in workspace.files if path in listed]):
        raise ToolError("it vetted no file of the project")
    modules = workspace.digests(folder / "go.mod" for folder in folders)
    return Scan(
        [*issues.values()], scanned, scanned, Suite(tool="go", arguments=given, files=modules)
    )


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
