"""The one way to build a report: its grader ran, errored or was skipped."""

from collections.abc import Iterable

from pytest_verel.bus.fingerprints import assign
from pytest_verel.bus.models import Issue, Report, Suite
from pytest_verel.bus.vocabulary import GraderKind, Status, Verdict


def ran(
    name: str,
    summary: str,
    issues: Iterable[Issue] = (),
    *,
    kind: GraderKind = GraderKind.OTHER,
    at_least: Verdict = Verdict.PASS,
    notes: Iterable[str] = (),
    suite: Suite | None = None,
    scanned: Iterable[str] = (),
    excluded: Iterable[str] = (),
    elapsed_ms: int = 0,
) -> Report:
    """Build the report of a grader that ran. No waiver improves the verdict past `at_least`."""
    report = Report(
        name=name,
        grader=kind,
        verdict=at_least,
        summary=summary,
        elapsed_ms=elapsed_ms,
        issues=[*issues],
        notes=[*notes],
        suite=suite or Suite(),
        scanned=sorted(scanned),
        excluded=sorted(excluded),
    )
    return assign(report)


def errored(
    name: str, summary: str, cause: Issue, *, kind: GraderKind = GraderKind.OTHER
) -> Report:
    report = ran(name, summary, [cause], kind=kind, at_least=cause.severity.verdict)
    return report.model_copy(update={"status": Status.ERRORED})


def skipped(
    name: str, why: str, *, kind: GraderKind = GraderKind.OTHER, at_least: Verdict = Verdict.PASS
) -> Report:
    report = ran(name, why, kind=kind, at_least=at_least)
    return report.model_copy(update={"status": Status.SKIPPED})
