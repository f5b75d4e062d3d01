"""The graders that ask whether the code does what was wanted, and what they have in common."""

import re
from collections.abc import Iterable

from pytest_verel.bus.models import Issue, Report
from pytest_verel.bus.vocabulary import GraderKind, IssueKind, Severity

SPEC, INVARIANTS, CONTRACTS, REVIEW = "spec", "invariants", "contracts", "review"
RULE_FILES = tuple(f"verel_invariants.{ending}" for ending in ("yaml", "yml", "txt"))
CHECKS_FOLDER, INVARIANT_CHECKS = "verel_checks", "invariants.md"
#: The rule of an `unverified` issue whose check was never tried, for want of a model or a sandbox.
NOT_RUN = "not-run"


def holds_ticket_checks(path: str) -> bool:
    """For a path from the project folder."""
    is_saved = re.fullmatch(rf"{CHECKS_FOLDER}/[^/]+\.md", path)
    return bool(is_saved) and not path.endswith((f"/{INVARIANT_CHECKS}", "/README.md"))


def equipped_by(paths: Iterable[str]) -> set[str]:
    """The graders that these files of the project give work to."""
    known = (path for path in paths if path in RULE_FILES or holds_ticket_checks(path))
    return {INVARIANTS if path in RULE_FILES else SPEC for path in known}


def unverified(rule: str, message: str, detail: str | None = None) -> Issue:
    """Neither proof nor disproof."""
    return Issue(
        kind=IssueKind.UNVERIFIED,
        rule=rule,
        severity=Severity.WARNING,
        message=f"unverified: {message}",
        detail=detail,
    )


def left_work_undone(report: Report) -> bool:
    return any(i.kind is IssueKind.UNVERIFIED and i.rule == NOT_RUN for i in report.issues)


def is_about_intent(report: Report) -> bool:
    """Their silence is no sign of a fix: the ticket may be another, or the function unchanged."""
    return report.grader is GraderKind.CONTRACT and report.name in (SPEC, INVARIANTS, CONTRACTS)
