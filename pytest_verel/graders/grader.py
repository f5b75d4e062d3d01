"""What a grader finds, and the public `Grader`, which wraps a check that a user wrote."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path

from pytest_verel.bus.models import Issue, Suite
from pytest_verel.bus.policy import parse_stage
from pytest_verel.bus.vocabulary import BEFORE_MERGE, GraderKind
from pytest_verel.errors import SettingsError, ToolError
from pytest_verel.graders.spec import GraderSpec, check_name
from pytest_verel.graders.workspace import Project, Workspace
from pytest_verel.messages.text import unknown
from pytest_verel.system.paths import relative


@dataclass(frozen=True)
class Scan:
    """The result of running one grader on one copy of the project."""

    issues: Sequence[Issue]
    #: The files that were really checked.
    scanned: Collection[str]
    #: The files that should have been. A changed file outside it is listed as excluded.
    scope: Collection[str]
    suite: Suite = field(default_factory=Suite)
    notes: Sequence[str] = ()
    #: What was checked, where a count of files would not say it.
    summary: str = ""
    #: The rules of style that the project never asked for: they are only the tool's defaults.
    default_style_rules: Collection[str | None] = ()
    #: Findings in what the base has no version of, such as a plan or a server. None becomes debt.
    never_debt: Sequence[Issue] = ()
    #: Each PNG that it took, by what it shows.
    screenshots: Mapping[str, bytes] = field(default_factory=dict)


@dataclass(frozen=True)
class Grader:
    """A check of your own. Return a list of these from `pytest_verel_graders`.

    `check` is called after the tests with the `Project`, and returns or yields its issues.
    """

    name: str
    check: Callable[[Project], Iterable[Issue]]
    _: KW_ONLY
    kind: GraderKind | str = GraderKind.OTHER
    #: The stages that it belongs to. With none, it runs only when the policy names it.
    stages: Collection[str] = BEFORE_MERGE
    #: Check the base too, and let the findings that it already had pass as debt.
    debt: bool = False


def adapt(grader: object) -> GraderSpec:
    """Turn whatever a hook returned into a `GraderSpec`, or say what is wrong with it."""
    if not isinstance(grader, Grader) or not callable(grader.check):
        raise SettingsError(f"pytest_verel_graders gave {grader!r}, not a Grader(name, check)")
    check_name(grader.name)
    if grader.kind not in list(GraderKind):
        raise SettingsError(unknown("kind", str(grader.kind), (kind.value for kind in GraderKind)))
    stages = [grader.stages] if isinstance(grader.stages, str) else grader.stages
    return GraderSpec(
        grader.name,
        GraderKind(grader.kind),
        lambda workspace: _scan_with(grader, workspace),
        stages=[parse_stage(stage) for stage in stages],
        debt=grader.debt,
    )


def _scan_with(grader: Grader, workspace: Workspace) -> Scan:
    files_read: set[str] = set()
    found: object = grader.check(Project(workspace, files_read))
    if isinstance(found, Issue | str | dict) or not isinstance(found, Iterable):
        raise ToolError(f"its check returned {found!r}, not a list of issues (empty if clean)")
    issues = []
    for issue in found:
        if not isinstance(issue, Issue):
            raise ToolError(f"its check gave {issue!r}, which is no Issue")
        path = issue.path and relative(Path(workspace.root, issue.path), workspace.root)
        issues.append(issue.model_copy(update={"path": path, "new": True}))
    return Scan(issues, files_read, files_read, Suite(tool=grader.name))
