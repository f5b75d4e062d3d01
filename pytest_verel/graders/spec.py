"""How a grader is described to the engine. Hooks read this, so it imports little."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from typing import TYPE_CHECKING, Any

from pytest_verel.bus.vocabulary import BEFORE_MERGE, GraderKind, Stage
from pytest_verel.errors import SettingsError, ToolError
from pytest_verel.system.schema import Table

if TYPE_CHECKING:
    from pytest_verel.bus.models import Issue, Shortfall
    from pytest_verel.graders.context import GraderContext
    from pytest_verel.graders.grader import Scan
    from pytest_verel.graders.tool import ToolGrader
    from pytest_verel.graders.workspace import Workspace


def _unprepared(workspace: "Workspace") -> "Scan":
    raise ToolError("it has not been prepared")


@dataclass(frozen=True, eq=False)
class GraderSpec:
    name: str
    kind: GraderKind
    scan: "Callable[[Workspace], Scan]" = _unprepared
    _: KW_ONLY
    #: Called before the tests, for a grader that needs more than a workspace. It returns the
    #: fields to fill in: `scan`, and perhaps `progress`, `left_out` or `starts_early`.
    prepare: "Callable[[GraderContext], dict[str, Any]] | None" = None
    #: Imports and returns the adapter, if this grader runs a tool.
    tool: "Callable[[], ToolGrader] | None" = None
    stages: Collection[Stage] = BEFORE_MERGE
    #: For a tool that runs where the project uses it: what it does. One that has `stages` is
    #: brought to a project that has no tool for that job.
    job: str | None = None
    #: The keys that `[tool.verel.NAME]` may have.
    table: Table | None = None
    #: A project that has that table gets the grader in `pre-merge`.
    joins_by_table: bool = False
    #: Given its name and two versions of that table, it says how the second asks less, if it does.
    loosening: Callable[[str, Mapping[str, Any], Mapping[str, Any]], str | None] | None = None
    #: Finds the places where the change excuses its code from this grader.
    requests: "Callable[[Workspace], Iterable[Issue]] | None" = None
    #: The `dest` of the pytest option that adds it to a run.
    flag: str | None = None
    #: The grader that it takes the place of, when the policy names it.
    replaces: str | None = None
    #: Findings that the base has too are debt.
    debt: bool = False
    #: Runs in another process while the tests run.
    beside_tests: bool = False
    #: Depends on nothing but the files and Python's packages, so the base's answer can be kept.
    cacheable: bool = False
    #: Waits until nothing else of ours is running.
    alone: bool = False
    #: Whether it can start straight after the tests, beside the graders that come before it. It is
    #: given a function that waits until those have finished.
    starts_early: Callable[[Callable[[], object]], bool] | None = None
    #: Judges the change, so it needs a base that can be seen.
    compares: bool = False
    #: Judges the tests, so it needs them to pass.
    mutates: bool = False
    #: Runs the tests again, confined, so the session must note which servers they use.
    reruns_tests: bool = False
    #: Gives an opinion, which is never required: a model that is down must not fail the gate.
    only_advises: bool = False
    #: Its tests count among the session's, so it cannot be advisory.
    adds_tests: bool = False
    #: Its claims are shown as test items, so it runs straight after the tests.
    has_claims: bool = False
    #: How many of how many steps are done, while `scan` is at work.
    progress: Callable[[], tuple[int, int] | None] | None = None
    #: What of its own the caller's choice of tests has left out.
    left_out: "Callable[[], Iterable[Shortfall]] | None" = None

    def prepared(self, context: "GraderContext") -> "GraderSpec":
        return replace(self, **self.prepare(context)) if self.prepare else self


def check_name(name: object) -> None:
    if not re.fullmatch(r"[a-z][a-z0-9_-]*", str(name), re.IGNORECASE):
        raise SettingsError(f"the grader {name!r} needs a name of letters, digits, - and _")
