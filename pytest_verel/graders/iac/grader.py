"""The `iac` grader."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pytest_verel.bus.digests import digest, sha256
from pytest_verel.bus.models import Issue, Suite
from pytest_verel.bus.optional_graders import IAC
from pytest_verel.bus.vocabulary import GraderKind, IssueKind
from pytest_verel.errors import ToolError
from pytest_verel.graders.grader import Scan
from pytest_verel.graders.iac import manifests, plans, pod_security, removals
from pytest_verel.graders.iac.engine import rules
from pytest_verel.graders.iac.resources import Resource, Trail
from pytest_verel.graders.workspace import Workspace
from pytest_verel.messages.text import count, some_of
from pytest_verel.system import input_limits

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
        never_debt += removals.issues(found, path)
        files[path or file.name] = sha256(content)
        resources += found
    for path, gone in removals.from_manifests(given["manifests"], workspace).items():
        never_debt += removals.issues(gone, path)
        resources += gone
    if not (resources or planned or workspace.is_copy):
        raise ToolError(f"there is no Kubernetes object in {some_of(given['manifests'])}")
    scanned = files.keys() & workspace.inputs
    return Scan(
        in_git,
        scanned,
        scanned,
        Suite(tool=IAC, files=files),
        [*removals.notes(resources)],
        f"{count(len(resources), 'resource')} in {count(len(files), 'file')}",
        never_debt=never_debt,
    )


def _manifests(name: str, workspace: Workspace) -> list[Path]:
    if not (place := workspace.folder / name).is_dir():
        return [] if workspace.is_copy and not place.exists() else [place]
    return sorted(
        file for file in place.rglob("*") if manifests.is_in(place, file) and file.is_file()
    )


def _content(file: Path, workspace: Workspace) -> bytes:
    try:
        return input_limits.TOOL_OUTPUT.read(file)
    except OSError as error:
        name = workspace.locate(str(file)) or file
        raise ToolError(f"cannot read {name}: {error.strerror}") from None


def _issues(resource: Resource, path: str | None) -> Iterator[Issue]:
    before, now = (_violations(resource, each) for each in (resource.before, resource.values))
    for (rule, message), trail in now.items():
        yield Issue(
            kind=IssueKind.SECURITY,
            rule=rule,
            message=f"{resource.address} {message}",
            detail="apply what it depends on first, or accept this" if rule == _UNKNOWN else None,
            path=path,
            line=resource.line_of(trail),
            source=GraderKind.IAC,
            new=rule == _UNKNOWN or (rule, message) not in before,
        )


def _violations(resource: Resource, values: Any) -> dict[tuple[str, str], Trail]:
    """Return a rule and a message for each part that breaks one, and where that part is."""
    found: dict[tuple[str, str], Trail] = {}
    if values:
        kind, before = resource.type, resource.before
        # These ask what an object lacks, which its patch cannot tell.
        of_whole = () if resource.is_patch else rules()
        of_rules = (each for rule in of_whole for each in rule.violations(kind, values, before))
        for each in (*of_rules, *pod_security.violations(kind, values)):
            # The grant is part of its name, or debt and waivers would cover any later grant too.
            grant = f"{each.message} (grant {digest(each.gist)[:10]})"
            name = (each.rule, grant) if each.is_certain else (_UNKNOWN, _CANNOT_TELL)
            found.setdefault(name, each.trail)
    return found
