"""`lock-files`: a `uv.lock` or `poetry.lock` that no longer fits what the project declares."""

import json
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from pytest_verel.bus.digests import digest
from pytest_verel.bus.models import Issue, Suite
from pytest_verel.bus.unverified import NOT_RUN, unverified
from pytest_verel.bus.vocabulary import Action, IssueKind
from pytest_verel.errors import SettingsError, ToolError
from pytest_verel.graders.grader import Scan
from pytest_verel.graders.lock_files.poetry import PoetryLock
from pytest_verel.graders.lock_files.uv import UvLock
from pytest_verel.graders.workspace import Workspace
from pytest_verel.messages.text import some_of
from pytest_verel.system.paths import is_shipped, lies_in

_KINDS: dict[str, type[UvLock | PoetryLock]] = {"uv.lock": UvLock, "poetry.lock": PoetryLock}


def scan(workspace: Workspace) -> Scan:
    issues, undone, notes, paths = [], [], [], [*_lock_files(workspace)]
    for path in paths:
        file = workspace.root / path
        try:
            lock = _KINDS[file.name](file)
        except SettingsError as error:
            issues.append(_issue(path, f"{file.name} cannot be checked", str(error)))
            continue
        try:
            if why := lock.why_stale(workspace):
                # With the digest, neither debt nor a waiver covers a further edit.
                declared = json.dumps(lock.declared(), sort_keys=True, default=str)
                about = f"(dependencies {digest(declared)[:8]})"
                issues.append(_issue(path, f"{file.name} is out of date {about}", why))
        except ToolError as error:
            if any(workspace.locate(str(each)) in workspace.changed_inputs for each in lock.files):
                undone.append(unverified(NOT_RUN, f"{path} could not be checked", str(error)))
            else:
                notes.append(f"{path} could not be checked, but the change leaves it alone")
    summary = some_of(paths) or "the project has no uv.lock or poetry.lock"
    return Scan(issues, paths, paths, Suite(tool="lock-files"), notes, summary, never_debt=undone)


def _lock_files(workspace: Workspace) -> Iterator[str]:
    """Yield those in the project, and those above it, as at the root of a workspace."""
    prefix = workspace.checkout.prefix
    for path in sorted(path for path in workspace.inputs if path.endswith(".lock")):
        file = PurePosixPath(path)
        is_inside = lies_in(path, prefix) and is_shipped(workspace.local(path))
        is_near = is_inside or lies_in(prefix, str(file.parent))
        has_project = str(file.with_name("pyproject.toml")) in workspace.inputs
        if file.name in _KINDS and is_near and has_project:
            yield path


def _issue(path: str, message: str, why: str) -> Issue:
    file = Path(path)
    where = f" in {file.parent}" if file.parent.name else ""
    return Issue(
        kind=IssueKind.LINT,
        rule="stale-lock",
        message=message,
        detail=f"{why}\nrun `{file.stem} lock`{where}, and commit {file.name}",
        path=path,
        action=Action.REGEN_LOCKFILE,
    )
