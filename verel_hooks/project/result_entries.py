"""The types of the dictionaries that lie inside the API's results."""

from typing import Any, TypedDict


class LogEntryJson(TypedDict):
    """A receipt in the log. One that has a `flaw` may lack the rest."""

    sequence: int | None
    time: str | None
    verdict: str | None
    stage: str | None
    complete: bool | None
    isolation: str | None
    key_id: str | None
    flaw: str | None


DecisionJson = TypedDict(
    "DecisionJson",
    {
        "version": int,
        "time": str,
        "class": str | None,
        "tool": str,
        "outcome": str,
        "reason": str,
        "agent": str,
        "session": str,
        "subject": str,
    },
    total=False,
)


class FindingJson(TypedDict):
    grader: str
    message: str
    fingerprint: str
    kind: str
    rule: str | None
    path: str | None
    line: int | None
    locator: str | None
    detail: str | None
    action: str
    lessons: list[dict[str, Any]]


class HealRoundJson(TypedDict):
    action: str
    outcome: str
    note: str


class ModelUsageJson(TypedDict):
    calls: int
    prompt_tokens: int
    reply_tokens: int
    #: Whether some tokens are our estimate, since the model gave no count.
    is_estimate: bool


class CanaryRunJson(TypedDict):
    commit: str
    verdict: str
    reasons: list[str]


class FailureJson(TypedDict):
    status: str
    grader: str
    rule: str | None
    path: str | None
    message: str
    times: int
    test: str | None
    first_seen: str
    last_seen: str
    fixed_on: str | None
    fixed_after: str | None


class FleetJobJson(TypedDict):
    state: str
    reason: str
    findings: str
    commit: str | None
    verdict: str | None
    evidence: str | None
    conflicts: list[str]
    reused_from: str | None
    attempts: int
    worker: str | None
    branch: str | None
    receipt: str | None


class FleetTaskJson(FleetJobJson):
    id: str
    repo: str | None


class FleetRepoJson(TypedDict):
    repo: str
    start: str
    land: str | None
    joined: FleetJobJson
    landed: FleetJobJson
    reverted: FleetJobJson


class SkillJson(TypedDict, total=False):
    name: str | None
    capability: str | None
    digest: str
    #: A skill of this project has these three.
    trust: str
    syscalls: list[str]
    receipt: str | None
    #: A skill in a registry has these two.
    key_id: str | None
    flaw: str | None
    #: `transfer` adds these.
    outcome: str
    failures: list[str]


class ReviewFindingJson(TypedDict):
    level: str
    text: str
    time: str


class NoticeJson(ReviewFindingJson):
    agent: str | None


class LastReviewJson(TypedDict):
    outcome: str
    time: str
