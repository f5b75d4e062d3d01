"""The `iac` grader."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from pytest_verel.bus.digests import digest, sha256
from pytest_verel.bus.models import Issue, Suite
from pytest_verel.bus.optional import IAC
from pytest_verel.bus.vocabulary import IssueKind, Severity
from pytest_verel.errors import ToolError
from pytest_verel.graders.grader import Scan
from pytest_verel.graders.iac import manifests, plans
from pytest_verel.graders.iac.engine import rules
from pytest_verel.graders.iac.resources import Resource
from pytest_verel.graders.workspace import Workspace
from pytest_verel.messages.text import count, some_of
from pytest_verel.system import limits

_UNKNOWN = "known-after-apply"
_CANNOT_TELL = "grants what cannot be known until it is applied"


def scan(workspace: Workspace) -> Scan:
    """Check plans and manifests. A plan's debt comes from `before`, and not from the base."""
    given = {key: workspace.table.get(key, ()) for key in ("plans", "manifests")}
    if not any(given.values()):
        raise ToolError("it has nothing to check: name `plans` or `manifests` in [tool.verel.iac]")
    planned = [] if workspace.is_copy else [workspace.folder / name for name in given["plans"]]
    declared = [file for name in given["manifests"] for file in _manifests(name, workspace)]
    in_git, never_debt = list[Issue](), list[Issue]()
    files, resources = {}, []
    for file in dict.fromkeys([*planned, *declared]):
        path, content = workspace.locate(str(file)), _content(file, workspace)
        found = (plans if file in planned else manifests).read(path or file.name, content)
        issues = in_git if file not in planned and path in workspace.inputs else never_debt
        issues += (issue for each in found for issue in _issues(each, path))
        files[path or file.name] = sha256(content)
        resources += found
    if not (resources or planned or workspace.is_copy):
        raise ToolError(f"there is no Kubernetes object in {some_of(given['manifests'])}")
    scanned = files.keys() & workspace.inputs
    return Scan(
        in_git,
        scanned,
        scanned,
        Suite(tool=IAC, files=files),
        [*_losses(resources)],
        f"{count(len(resources), 'resource')} in {count(len(files), 'file')}",
        never_debt=never_debt,
    )


def _manifests(name: str, workspace: Workspace) -> list[Path]:
    if not (place := workspace.folder / name).is_dir():
        return [] if workspace.is_copy and not place.exists() else [place]
    files = (file for file in place.rglob("*") if file.suffix.lower() in manifests.ENDINGS)
    hidden = ("node_modules", ".git", ".venv", ".verel", ".terraform")
    return sorted(
        f for f in files if f.is_file() and {*f.relative_to(place).parts}.isdisjoint(hidden)
    )


def _content(file: Path, workspace: Workspace) -> bytes:
    try:
        return limits.TOOL_OUTPUT.read(file)
    except OSError as error:
        name = workspace.locate(str(file)) or file
        raise ToolError(f"cannot read {name}: {error.strerror}") from None


def _issues(resource: Resource, path: str | None) -> Iterator[Issue]:
    before = _violations(resource, resource.before)
    for rule, message in _violations(resource, resource.values):
        yield Issue(
            kind=IssueKind.SECURITY,
            rule=rule,
            message=f"{resource.address} {message}",
            detail="apply what it depends on first, or accept this" if rule == _UNKNOWN else None,
            path=path,
            new=rule == _UNKNOWN or (rule, message) not in before,
        )
    if resource.fate:
        message = f"{resource.address} will be {resource.fate}"
        yield Issue(
            kind=IssueKind.DESTRUCTION,
            rule=resource.fate,
            severity=Severity.INFO,
            message=message,
            path=path,
        )


def _violations(resource: Resource, values: Any) -> list[tuple[str, str]]:
    """A rule and a message for each part that breaks one."""
    found = []
    for rule in rules() if values else ():
        for part, is_sure in rule.parts(resource.type, values):
            # The grant is part of its name, or debt and waivers would cover any later grant too.
            grant = f"{rule.message} (grant {digest(rule.gist(part, values))[:10]})"
            found.append((rule.id, grant) if is_sure else (_UNKNOWN, _CANNOT_TELL))
    return [*dict.fromkeys(found)]


def _losses(resources: Sequence[Resource]) -> Iterator[str]:
    for fate in ("destroyed", "replaced"):
        if addresses := [resource.address for resource in resources if resource.fate == fate]:
            yield f"to be {fate}: {some_of(addresses, 20)}"
