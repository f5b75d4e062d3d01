"""The types of the dictionaries that the API returns and `--json` prints: one for each schema."""

from collections.abc import Callable
from typing import Any, TypedDict, TypeVar, cast

from pytest_verel.bus import error_as_dict
from pytest_verel.outputs.report_json import IssueJson, ReportJson
from verel_hooks.project.result_entries import (
    CanaryRunJson,
    DecisionJson,
    FailureJson,
    FindingJson,
    FleetRepoJson,
    FleetTaskJson,
    HealRoundJson,
    LogEntryJson,
    ModelUsageJson,
    SkillJson,
)


class Result(TypedDict, total=False):
    """Every result has these two. Check `error` first: if it is set, the rest may be missing."""

    schema: str
    error: str | None


class PrecommitResult(ReportJson):
    #: None if there was no project to grade.
    verdict: str | None  # type: ignore[misc]
    passed: bool
    reused: bool


class PushedCommitResult(PrecommitResult):
    commit: str | None


class PrepushResult(Result):
    passed: bool
    verdict: str | None
    reasons: list[str]
    runs: list[PushedCommitResult]


class VerifyResult(Result):
    valid: bool
    flaw: str | None
    reason: str
    receipt: str | None
    key_id: str | None
    public_verifiable: bool | None
    verdict: str | None
    stage: str | None
    complete: bool | None
    project: str | None
    differences: dict[str, list[str]]
    line_ends: list[str]
    predicate: dict[str, Any] | None


class LogResult(Result):
    intact: bool
    path: str | None
    problems: list[str]
    entries: list[LogEntryJson]


class GraderResult(Result):
    name: str
    verdict: str
    complete: bool
    summary: str
    issues: list[IssueJson]
    notes: list[str]
    claims: list[dict[str, str]]


class HookResult(Result):
    outcome: str
    reason: str
    output: dict[str, Any]


class DecisionsResult(Result):
    path: str
    decisions: list[DecisionJson]


class HealResult(Result):
    healed: bool
    terminated_on: str
    reason: str
    applied: bool
    files: list[str]
    patch: str
    patch_file: str | None
    rounds: list[HealRoundJson]
    confinement: list[str]
    failures: list[FindingJson]
    #: The changed files that the failure reached, and that the patch does not touch.
    left_alone: list[str]
    #: What else a reader of the patch should know, such as gaps in its tests.
    notes: list[str]
    usage: ModelUsageJson


class RollbackResult(Result):
    outcome: str
    reason: str
    commit: str
    revert: str | None
    evidence: list[FindingJson]
    runs: list[CanaryRunJson]
    confinement: list[str]


class InitResult(Result):
    written: bool
    diff: str
    hooks: list[str]
    notes: list[str]


class InstallResult(Result):
    hooks: list[str]


class DoctorResult(Result):
    healthy: bool
    checks: list[dict[str, str]]


class WaiverResult(Result, total=False):
    file: str
    #: `accept` sets `waivers`, and `waiver` to the first of them.
    waiver: dict[str, str]
    waivers: list[dict[str, str]]
    quarantine: dict[str, str]


class FailuresResult(Result):
    path: str
    failures: list[FailureJson]


class FleetResult(Result):
    run: str
    state: str
    passed: bool
    reason: str
    tasks: list[FleetTaskJson]
    repos: list[FleetRepoJson]


class FleetPlanResult(Result):
    plan: str


class SkillBuildResult(Result):
    outcome: str
    admitted: bool
    skill: SkillJson | None
    failures: list[str]


class SkillRunResult(Result):
    result: Any
    raised: str | None


class SkillShowResult(Result):
    skill: SkillJson
    source: str


class SkillListResult(Result):
    skills: list[SkillJson]


class SkillPublishResult(Result):
    name: str
    digest: str
    key_id: str


class SkillTransferResult(SkillListResult):
    tried: int
    survived: int
    rate: float | None


_Result = TypeVar("_Result", bound=Result)
_Method = TypeVar("_Method", bound=Callable[..., Result])


# To a type checker a TypedDict is no `dict`, which is what `error_as_dict` takes.
def as_result(name: str, work: Callable[[], _Result]) -> _Result:
    return cast(_Result, error_as_dict.as_result(name, lambda: dict(work())))


def returning_results(prefix: str) -> Callable[[_Method], _Method]:
    return cast(Callable[[_Method], _Method], error_as_dict.returning_results(prefix))
