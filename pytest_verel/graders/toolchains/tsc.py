"""Types, by the TypeScript compiler."""

import re
from collections.abc import Iterator
from pathlib import Path

from pytest_verel.bus.models import Issue, Suite
from pytest_verel.bus.vocabulary import IssueKind
from pytest_verel.errors import ToolError
from pytest_verel.graders import external_programs
from pytest_verel.graders.grader import Scan
from pytest_verel.graders.tool import no_result
from pytest_verel.graders.workspace import Workspace
from pytest_verel.system.source import read_text

_ARGUMENTS = ["--noEmit", "--pretty", "false", "--listFiles"]
_ERROR = re.compile(r"(?m)^(?:(.+?)\((\d+),\d+\): )?error (TS\d+): (.*)((?:\n +.*)*)")


def scan(workspace: Workspace) -> Scan:
    arguments = [*_ARGUMENTS, *workspace.terms.get("args", ())]
    folders = external_programs.folders_with(workspace, ["tsconfig.json"])
    projects = [*dict.fromkeys(file for folder in folders for file in _projects(folder))]
    issues: dict[str, Issue] = {}  # projects can share a file
    listed: set[str | None] = set()
    for project in projects:
        output = _check(project, arguments, workspace)
        issues |= {issue.model_dump_json(): issue for issue in _issues(output, project, workspace)}
        if _ERROR.search(output):
            _refuse_bad_syntax(project, arguments, workspace)
        listed.update(workspace.locate(line, project.parent) for line in output.splitlines())
    if not (scanned := [path for path in workspace.files if path in listed]):
        raise ToolError("it checked no file of the project")
    suite = Suite(tool="tsc", arguments=arguments, files=workspace.digests(projects))
    return Scan([*issues.values()], scanned, scanned, suite)


def _projects(folder: Path) -> list[Path]:
    """One that only refers to others has no files, and would always pass."""
    text = read_text(main := folder / "tsconfig.json")
    if not re.search(r'"files"\s*:\s*\[\s*\]', text) or '"include"' in text:
        return [main]
    named = (folder / path for path in re.findall(r'"path"\s*:\s*"([^"]+)"', text))
    return [(path / main.name if path.is_dir() else path).resolve() for path in named] or [main]


def _check(project: Path, arguments: list[str], workspace: Workspace) -> str:
    folder = project.parent
    command = [external_programs.find("tsc", folder, workspace.environ), "--project", project.name]
    # Or an incremental project would leave its notes in the checkout.
    command += ["--incremental", "--tsBuildInfoFile", str(workspace.scratch / "tsbuildinfo")]
    finished = workspace.run([*command, *arguments], cwd=folder)
    (workspace.scratch / "tsbuildinfo").unlink(missing_ok=True)
    if bool(finished.returncode) != bool(_ERROR.search(finished.stdout)):
        raise no_result(finished.returncode, finished.stdout + finished.stderr)
    return finished.stdout


def _refuse_bad_syntax(project: Path, arguments: list[str], workspace: Workspace) -> None:
    """With one such error it checks no types at all, so that error must never pass as debt."""
    output = _check(project, [*arguments, "--listFilesOnly"], workspace)
    if first := next(_issues(output, project, workspace), None):
        place = f"{first.path or 'a file outside the project'}:{first.line or 1}"
        raise ToolError(f"it checks no types past a syntax error: {place}: {first.message}")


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
