"""Every issue of a run in one list, in the order in which a reader should meet them."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum

from pytest_verel.bus.digests import digest
from pytest_verel.bus.models import Issue
from pytest_verel.bus.rewrites import Rewrite
from pytest_verel.bus.vocabulary import IssueKind, Severity, Verdict
from pytest_verel.outputs.outcome import Outcome

_SETTINGS_FILES = ("pyproject.toml", "pytest.toml", "pytest.ini", "tox.ini", "setup.cfg")


class Effect(str, Enum):
    """What an issue does to this run's verdict."""

    FAILS = "error"
    WARNS = "warning"
    MINOR = "minor"
    DEBT = "debt"

    @property
    def counts(self) -> bool:
        return self in (Effect.FAILS, Effect.WARNS)


@dataclass(frozen=True)
class ListedIssue:
    grader: str
    issue: Issue
    effect: Effect

    @property
    def rule(self) -> str:
        return f"{self.grader}/{self.issue.rule or self.issue.kind.value}"

    @property
    def text(self) -> str:
        recalled = (f"memory: {lesson.text}" for lesson in self.issue.lessons)
        return "\n".join(filter(None, [self.issue.message, self.issue.detail, *recalled]))


def findings(outcome: Outcome) -> list[ListedIssue]:
    listed = [
        ListedIssue(report.name, issue, _effect(issue, report.name, outcome))
        for report in outcome.result.reports
        for issue in report.issues
    ]
    listed += _of_the_gate(outcome, listed)
    order = list(Effect)
    return sorted(listed, key=lambda f: (order.index(f.effect), not f.issue.rewrite))


def rewrites(outcome: Outcome) -> list[tuple[Issue, Rewrite]]:
    """Return the rewritten expectations. A waiver keeps one from failing, but not from view."""
    issues = (issue for report in outcome.result.reports for issue in report.issues)
    return [(issue, issue.rewrite) for issue in issues if issue.rewrite]


def fallback_path(outcome: Outcome) -> str:
    """Return a file to show an issue at, for formats that hide an issue without one."""
    graded = outcome.graded
    settings = (f"{graded.checkout.prefix}/{name}".removeprefix("./") for name in _SETTINGS_FILES)
    return next((path for path in settings if path in graded.files), min(graded.files, default="."))


def _effect(issue: Issue, grader: str, outcome: Outcome) -> Effect:
    if issue.fingerprint in outcome.result.failing:
        return Effect.FAILS
    if not (issue.new or outcome.rules.debt_gates or issue.kind is IssueKind.CONFIGURATION):
        return Effect.DEBT
    if issue.severity.verdict is Verdict.PASS:
        return Effect.MINOR
    is_strict = outcome.rules.strict and grader not in outcome.rules.notices
    fails = issue.severity.verdict is Verdict.FAIL or is_strict
    return Effect.FAILS if fails else Effect.WARNS


def _of_the_gate(outcome: Outcome, listed: list[ListedIssue]) -> Iterator[ListedIssue]:
    """Yield an issue for each reason that has none, such as a missing report or partial run."""
    result = outcome.result
    told = {finding.grader for finding in listed if finding.effect.counts}
    failed = {finding.grader for finding in listed if finding.effect is Effect.FAILS}
    for reason in result.reasons:
        grader = reason.partition(": ")[0]
        fails = grader in result.failing
        if grader not in (failed if fails else told):
            issue = Issue(
                kind=IssueKind.MISSING_EVIDENCE,
                severity=Severity.ERROR if fails else Severity.WARNING,
                message=reason,
                fingerprint=digest(reason)[:16],
            )
            yield ListedIssue("gate", issue, Effect.FAILS if fails else Effect.WARNS)
