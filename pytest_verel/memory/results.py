"""The types of the dictionaries that the methods of `Memory` return."""

from typing import Any, TypedDict

from pytest_verel.bus.error_as_dict import Result


class _OptionalFields(TypedDict, total=False):
    #: What a decision, an attestation or a policy holds besides its text.
    details: dict[str, Any]
    #: Only `pending` gives the record that this one would change.
    live: "RecordJson | None"
    #: Only an export has it.
    proof: dict[str, str | int] | None


class RecordJson(_OptionalFields):
    """A record. `records.Record` says what its fields mean."""

    id: str
    scope: str
    kind: str
    subject: str
    predicate: str
    text: str
    source: str
    status: str
    trust: str
    verified_by: str | None
    created: str
    affirmed: str
    retired: str | None
    expires: str | None
    supporters: list[str]
    doubters: list[str]
    replaces: str | None
    retracts: bool
    rivals: list[str]
    when: list[str]
    unless: list[str]
    places: list[str]
    evidence: list[str]
    counterexamples: list[str]
    belief: float
    reachability: float
    digest: str
    line: str


class CitedFactJson(TypedDict):
    id: str
    #: How it read and stood when the decision was made.
    line: str
    then: dict[str, Any]
    #: What it is now, and the record that has taken its slot.
    record: RecordJson | None
    changes: list[str]
    live: RecordJson | None


class RulingJson(TypedDict):
    record: RecordJson
    outcome: str
    reason: str


class StepJson(TypedDict):
    action: str
    record: RecordJson


class ChangeResult(Result):
    outcome: str
    record: RecordJson | None
    affected: list[RecordJson]


class LearnedChange(ChangeResult):
    subject: str
    predicate: str
    #: Why the change is ambiguous, if it is.
    ambiguity: str | None


class LearnResult(Result):
    changes: list[LearnedChange]


class RecordsResult(Result):
    records: list[RecordJson]


class RecallResult(RecordsResult):
    text: str
    #: How many of the best matches did not fit the budget.
    omitted: int
    notes: list[str]
    #: The model's, if it was asked and knows, and the ids of the records that it rests on.
    answer: str | None
    used: list[str]


class SafeRecallResult(RecallResult):
    safe: bool
    reasons: list[str]


class RecordResult(Result):
    record: RecordJson | None


class ListResult(RecordsResult):
    #: How many more there are after these.
    omitted: int


class StatsResult(Result):
    scope: str
    policy: str
    #: That of the key with which this client encrypts the store, if it does.
    key_id: str | None
    live: int
    verified: int
    pending: int
    kinds: dict[str, int]
    statuses: dict[str, int]
    sources: dict[str, int]
    #: The journal's entries by their action.
    changes: dict[str, int]


class PolicyResult(RecordResult):
    mode: str
    ranking: list[str]


class DecisionResult(Result):
    record: RecordJson
    facts: list[RecordJson]


class ExplainResult(Result):
    record: RecordJson
    facts: list[CitedFactJson]
    redacted: bool
    intact: bool
    problems: list[str]


class AttestResult(RecordResult):
    id: str | None
    receipt: dict[str, Any] | None


class AttestationResult(Result):
    valid: bool
    reason: str
    key_id: str | None
    attested: dict[str, Any] | None


class CheckResult(Result):
    safe: bool
    reasons: list[str]
    record: RecordJson | None


class RulingsResult(Result):
    rulings: list[RulingJson]


class ConsolidateResult(Result):
    failures: int
    steps: list[StepJson]


class EmbedResult(Result):
    embedded: int


class ExpireResult(Result):
    expired: int
    erased: int
    receipt: dict[str, Any] | None


class EraseResult(Result):
    erased: int
    failures: int
    mentions: list[RecordJson]
    #: The decisions that rested on what was erased, as they now read.
    decisions: list[RecordJson]
    receipt: dict[str, Any] | None


class AuditResult(Result):
    intact: bool
    problems: list[str]
    scope: str
    entries: int
    records: int
    head: str | None


class ExportResult(RecordsResult):
    scope: str
    journal: list[dict[str, Any]]
