"""Change findings' severity after the graders have run, and record each change."""

import traceback
from collections.abc import Iterable
from dataclasses import replace

from pytest_verel.bus import reporting
from pytest_verel.bus.gate import Rules
from pytest_verel.bus.models import CEILING, Adjustment, Issue, Report
from pytest_verel.bus.vocabulary import Action, IssueKind, Severity, Status
from pytest_verel.engine.plan import HOOKS, blamed_on
from pytest_verel.errors import SettingsError
from pytest_verel.graders import tests
from pytest_verel.messages.pytest_session import PytestSession
from pytest_verel.messages.text import last_lines

_HOOK = "pytest_verel_modify_reports"


def consult_hooks(session: PytestSession, reports: list[Report]) -> list[Adjustment]:
    """Call `pytest_verel_modify_reports`. If it fails, add a failing report."""
    if _HOOK not in session.implemented_hooks():
        return []
    made: list[Adjustment] = []
    copies = [report.model_copy(deep=True) for report in reports]
    originals = {
        id(copy): (report, issue)
        for report, shown in zip(reports, copies, strict=True)
        for issue, copy in zip(report.issues, shown.issues, strict=True)
    }

    def adjust(issue: Issue, *, severity: Severity | str, reason: str) -> None:
        if id(issue) not in originals or not str(reason or "").strip():
            raise SettingsError("adjust() takes an issue from `reports`, and a reason")
        report, original = originals[id(issue)]
        if report.name == tests.NAME or report.status is not Status.RAN:
            raise SettingsError(f"this issue of {report.name} is no finding to be adjusted")
        made.extend(change_severity(original, Severity(severity), _HOOK, str(reason)))
        issue.severity = original.severity

    try:
        session.call_hook(_HOOK, reports=copies, adjust=adjust)
        if copies != reports:
            raise SettingsError("it edited a report. Use adjust(), which records the reason")
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        reports.append(_hook_failure(error))
    return made


def triaged(session: PytestSession, run: tests.TestResults) -> tests.TestResults:
    def ask(failure: tests.TestFailure) -> tests.TestFailure:
        with blamed_on("pytest_verel_triage"):
            action = session.call_hook(
                "pytest_verel_triage", phase=failure.phase, exception=failure.ancestry
            )
            return replace(failure, action=Action(action or failure.action))

    return replace(run, failures=[ask(failure) for failure in run.failures])


def apply_ceiling(reports: Iterable[Report], rules: Rules) -> list[Adjustment]:
    """Cap advisory issues, then let each report say what its issues now show."""
    made = []
    for report in reports:
        why = "the grader is advisory" if rules.only_advises(report) else "low confidence"
        for issue in report.issues:
            made += change_severity(issue, rules.severity(issue, report), CEILING, why)
        report.verdict = rules.verdict(report)
    return made


def undo(reports: Iterable[Report], adjustments: Iterable[Adjustment]) -> None:
    issues = {issue.fingerprint: issue for report in reports for issue in report.issues}
    for adjustment in reversed(list(adjustments)):
        if adjustment.fingerprint in issues:
            issues[adjustment.fingerprint].severity = adjustment.before


def change_severity(issue: Issue, severity: Severity, by: str, reason: str) -> list[Adjustment]:
    if severity is issue.severity:
        return []
    before, issue.severity = issue.severity, severity
    fields = {"fingerprint": issue.fingerprint, "from": before, "to": severity}
    return [Adjustment.model_validate(fields | {"by": by, "reason": reason})]


def _hook_failure(error: BaseException) -> Report:
    expected = isinstance(error, SettingsError)
    issue = Issue(
        kind=IssueKind.TOOL_ERROR,
        message=f"{_HOOK} failed: {error if expected else repr(error)}",
        detail=None if expected else last_lines("".join(traceback.format_exception(error)), 5),
    )
    return reporting.errored(HOOKS, issue.message, issue)
