"""The shape of `report.json`, and its text. Fields are added to it, and never repurposed.

The hooks read reports through these types, so this module must not load pydantic.
"""

import json
import re
from typing import TYPE_CHECKING, Any, TypedDict, cast

from pytest_verel.bus.vocabulary import REPORT_SCHEMA, TAXONOMY_VERSION

if TYPE_CHECKING:
    from pytest_verel.outputs.outcome import Outcome


class IssueJson(TypedDict):
    """A `pytest_verel.Issue`, as JSON."""

    kind: str
    rule: str | None
    severity: str
    confidence: str
    message: str
    detail: str | None
    path: str | None
    line: int | None
    locator: str | None
    source: str | None
    fingerprint: str
    new: bool
    action: str
    box: dict[str, Any] | None
    lessons: list[dict[str, Any]]
    rewrite: dict[str, Any] | None


class GraderJson(TypedDict):
    """One grader's `pytest_verel.Report`, as JSON."""

    name: str
    grader: str
    status: str
    verdict: str
    summary: str
    elapsed_ms: int
    issues: list[IssueJson]
    notes: list[str]
    suite: dict[str, Any]
    scanned: list[str]
    excluded: list[str]
    run_receipt: dict[str, Any] | None
    screenshots: dict[str, str]


class ReportJson(TypedDict):
    schema: str
    taxonomy: int
    verdict: str
    reasons: list[str]
    failing: list[str]
    #: Set only outside pytest, for a run that left no report.
    error: str | None
    stage: str | None
    complete: bool
    exit_status: int | None
    base: str | None
    base_origin: str | None
    changed: list[str]
    shortfalls: list[dict[str, str]]
    adjustments: list[dict[str, str]]
    reports: list[GraderJson]
    tests: dict[str, Any] | None
    mutants: list[dict[str, Any]]
    evidence: list[dict[str, str]]
    confinement: list[str]


def failing_report(reason: str, error: str | None) -> ReportJson:
    """Return the report of a run that gave no verdict."""
    return {
        "schema": REPORT_SCHEMA,
        "taxonomy": TAXONOMY_VERSION,
        "verdict": "fail",
        "reasons": [reason],
        "failing": [],
        "error": error,
        "stage": None,
        "complete": False,
        "exit_status": None,
        "base": None,
        "base_origin": None,
        "changed": [],
        "shortfalls": [],
        "adjustments": [],
        "reports": [],
        "tests": None,
        "mutants": [],
        "evidence": [],
        "confinement": [],
    }


def render(outcome: "Outcome") -> bytes:
    graded, result, base = outcome.graded, outcome.result, outcome.graded.change.base
    report: ReportJson = {
        "schema": REPORT_SCHEMA,
        "taxonomy": TAXONOMY_VERSION,
        "verdict": result.verdict,
        "reasons": result.reasons,
        "failing": sorted(result.failing),
        "error": None,
        "stage": graded.terms.stage,
        "complete": result.complete,
        "exit_status": outcome.exit_status,
        "base": base.commit,
        "base_origin": base.origin,
        "changed": sorted(graded.change.files | graded.change.others),
        "shortfalls": [shortfall.model_dump() for shortfall in graded.shortfalls],
        "adjustments": [made.model_dump(by_alias=True) for made in graded.adjustments],
        "reports": [cast(GraderJson, report.model_dump()) for report in result.reports],
        "tests": graded.tests.model_dump(),
        "mutants": [vars(record) for record in graded.mutants],
        "evidence": [vars(proof) for proof in graded.evidence],
        "confinement": list(graded.confinement),
    }
    return _indented(report).encode() + b"\n"


def _indented(report: ReportJson) -> str:
    """As `json.dumps` with an indent, which before Python 3.13 is five times as slow."""
    from pydantic_core import to_json

    try:
        text = to_json(report, indent=2).decode()
    except ValueError:  # the surrogates of an undecodable file name
        return json.dumps(report, indent=2)
    if text.isascii():
        return text
    return re.sub(r"[^\0-~]+", lambda found: json.dumps(found[0])[1:-1], text)
