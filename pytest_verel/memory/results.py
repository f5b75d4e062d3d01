"""The types of the dictionaries that the methods of `Memory` return."""

from typing import Any

from pytest_verel.bus.error_as_dict import Result

#: A record, as `formatting.data_of` gives it.
RecordJson = dict[str, Any]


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
    #: Each has an `id`, its `line` and standing `then`, its `record` now, its `changes`, and the
    #: `live` record that has taken its slot.
    facts: list[dict[str, Any]]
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
    #: Each has a `record`, an `outcome` and a `reason`.
    rulings: list[dict[str, Any]]


class ConsolidateResult(Result):
    failures: int
    #: Each has an `action` and a `record`.
    steps: list[dict[str, Any]]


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
