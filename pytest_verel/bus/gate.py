"""The reducer: many reports in, one verdict out.

- An issue at `error` or above fails, and one at `warning` warns. Debt does neither.
- A report that says fail, fails, even with no issues.
- An advisory grader, or an issue of low confidence, can warn and never fail.
- No evidence is no pass: a required grader must have run, and must prove it.
- A partial run is at best `warn`.
- Strict turns warnings into failures, but not notices about waivers and partial runs.
"""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from pydantic import BaseModel

from pytest_verel.bus.attestation import ExpectedReceipts
from pytest_verel.bus.fingerprints import assign
from pytest_verel.bus.models import Issue, Report
from pytest_verel.bus.vocabulary import (
    ADVISORY_GRADERS,
    Confidence,
    GraderKind,
    Severity,
    Status,
    Verdict,
    worst,
)
from pytest_verel.messages.text import count


@dataclass(frozen=True)
class Rules:
    """How reports are weighed. Graders are given by name or by kind."""

    required: Collection[str] = ()
    advisory: Collection[str] = ()
    strict: bool = False
    debt_gates: bool = False
    #: Reports whose warnings are notices, which strictness leaves alone.
    notices: Collection[str] = ()

    def requires(self, report: Report) -> bool:
        return any(_answers_to(report, grader) for grader in self.required)

    def only_advises(self, report: Report) -> bool:
        named = any(_answers_to(report, grader) for grader in self.advisory)
        return named or report.grader in ADVISORY_GRADERS

    def severity(self, issue: Issue, report: Report) -> Severity:
        """The issue's severity under the advisory ceiling."""
        capped = issue.confidence is Confidence.LOW or self.only_advises(report)
        fails = issue.severity.verdict is Verdict.FAIL
        return Severity.WARNING if capped and fails else issue.severity

    def issues(self, report: Report, verdict: Verdict) -> list[Issue]:
        """The report's issues that call for this verdict."""
        return [
            issue
            for issue in report.issues
            if (issue.new or self.debt_gates) and self.severity(issue, report).verdict is verdict
        ]

    def verdict(self, report: Report) -> Verdict:
        """The worst of what the report says and what its issues show."""
        said = report.verdict
        if said is Verdict.FAIL and self.only_advises(report):
            said = Verdict.WARN
        return worst([said, *(verdict for verdict in Verdict if self.issues(report, verdict))])


class GateResult(BaseModel):
    verdict: Verdict
    #: Why it is not a pass, failures first.
    reasons: list[str]
    #: Whether everything that the policy asks for was run.
    complete: bool
    #: Whether the advisory ceiling held an issue back.
    ceiling_clamped: bool
    #: The fingerprints of what fails. A grader that fails without an issue stands in by name.
    failing: frozenset[str]
    reports: list[Report]


@dataclass(frozen=True)
class _Reason:
    verdict: Verdict
    reason: str
    fingerprints: Collection[str]
    lacks_evidence: bool = False
    is_notice: bool = False


def gate(
    reports: Iterable[Report],
    rules: Rules,
    expected: ExpectedReceipts,
    partial: Collection[str] = (),
) -> GateResult:
    """Reduce reports to one verdict. `partial` lists the ways in which the run was cut down."""
    reports = [assign(report) for report in reports]
    problems = [*_absences(reports, rules)]
    for report in reports:
        problems += _reasons_against(report, rules, expected)

    failures = [problem for problem in problems if problem.verdict is Verdict.FAIL]
    reasons = [failure.reason for failure in failures]
    for warning in (problem for problem in problems if problem.verdict is Verdict.WARN):
        strict = rules.strict and not warning.is_notice
        reasons.append(warning.reason + (", and the gate is strict" if strict else ""))
        if strict:
            failures.append(warning)
    reasons += (f"incomplete: {how}" for how in partial)

    return GateResult(
        verdict=Verdict.FAIL if failures else Verdict.WARN if reasons else Verdict.PASS,
        reasons=reasons,
        complete=not partial and not any(problem.lacks_evidence for problem in problems),
        ceiling_clamped=any(
            rules.severity(issue, report) is not issue.severity
            for report in reports
            for issue in report.issues
        ),
        failing=frozenset(name for failure in failures for name in failure.fingerprints),
        reports=reports,
    )


def progressed(
    curr: GateResult | Report | Iterable[Report], prev: GateResult | Report | Iterable[Report]
) -> bool:
    """Whether the set of failures strictly shrank. Trading one for another is no progress."""
    return _failing(curr) < _failing(prev)


def _failing(outcome: GateResult | Report | Iterable[Report]) -> frozenset[str]:
    if isinstance(outcome, GateResult):
        return outcome.failing
    reports = [outcome] if isinstance(outcome, Report) else outcome
    return gate(reports, Rules(), ExpectedReceipts(distrust=lambda receipt: None)).failing


def _answers_to(report: Report, grader: str) -> bool:
    return report.grader is grader if isinstance(grader, GraderKind) else report.name == grader


def _absences(reports: list[Report], rules: Rules) -> Iterator[_Reason]:
    if all(report.status is Status.SKIPPED for report in reports):
        yield _no_evidence("gate", "there are no reports to judge")
    for grader in sorted(rules.required):
        if not any(_answers_to(report, grader) for report in reports):
            name = grader.value if isinstance(grader, GraderKind) else grader
            yield _no_evidence(name, "it is required, but gave no report")


def _reasons_against(report: Report, rules: Rules, expected: ExpectedReceipts) -> Iterator[_Reason]:
    required = rules.requires(report)
    if required and report.status is not Status.RAN:
        yield _no_evidence(report.name, report.summary or f"it {report.status.value}")
        return
    yield from _findings(report, rules)
    if required and (flaw := expected.problem(report)):
        yield _no_evidence(report.name, flaw)


def _findings(report: Report, rules: Rules) -> Iterator[_Reason]:
    verdict = rules.verdict(report)
    if report.status is Status.ERRORED:
        verdict = worst([verdict, Verdict.WARN])
    if verdict is Verdict.PASS:
        return
    issues = rules.issues(report, verdict)
    if issues and report.status is Status.RAN:
        reason = count(len(issues), "error" if verdict is Verdict.FAIL else "warning")
    else:
        reason = report.summary or f"it reported {verdict.value}"
    fingerprints = [issue.fingerprint for issue in issues] or [report.name]
    yield _Reason(
        verdict, f"{report.name}: {reason}", fingerprints, is_notice=report.name in rules.notices
    )


def _no_evidence(grader: str, reason: str) -> _Reason:
    return _Reason(Verdict.FAIL, f"{grader}: {reason}", [grader], lacks_evidence=True)
