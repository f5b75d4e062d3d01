"""The warning for a claim, contract or review that was neither confirmed nor refuted."""

from pytest_verel.bus.intent import CONTRACTS, INVARIANTS, SPEC
from pytest_verel.bus.models import Issue, Report
from pytest_verel.bus.optional_graders import SMELL
from pytest_verel.bus.vocabulary import GraderKind, IssueKind, Severity

#: The rule of an `unverified` issue whose check was never tried, for want of a model or a sandbox.
NOT_RUN = "not-run"


def unverified(rule: str, message: str, detail: str | None = None) -> Issue:
    return Issue(
        kind=IssueKind.UNVERIFIED,
        rule=rule,
        severity=Severity.WARNING,
        message=f"unverified: {message}",
        detail=detail,
    )


def left_work_undone(report: Report) -> bool:
    return any(i.kind is IssueKind.UNVERIFIED and i.rule == NOT_RUN for i in report.issues)


def proves_no_fix(report: Report) -> bool:
    """Whether a finding's absence shows nothing, as the ticket, plan or page may differ."""
    ours = {SPEC: "contract", INVARIANTS: "contract", CONTRACTS: "contract", SMELL: "lint"}
    is_of_today = report.grader in (GraderKind.IAC, GraderKind.DOM)
    return is_of_today or ours.get(report.name) == report.grader.value
