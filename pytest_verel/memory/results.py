"""The types of the dictionaries that the methods of `Memory` return."""

from typing import Any

from pytest_verel.bus.error_as_dict import Result

#: A record, as `formatting.data_of` gives it.
RecordJson = dict[str, Any]


class ChangeResult(Result):
    outcome: str
    record: RecordJson | None
    affected: list[RecordJson]


class LearnResult(Result):
    changes: list[ChangeResult]


class RecordsResult(Result):
    records: list[RecordJson]


class RecallResult(RecordsResult):
    text: str
    #: How many of the best matches did not fit the budget.
    omitted: int
    notes: list[str]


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
