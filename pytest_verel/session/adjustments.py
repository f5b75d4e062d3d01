"""Changes of severity after the graders have spoken. None goes unrecorded."""

import traceback

import pytest

from pytest_verel.bus.gate import Rules
from pytest_verel.bus.models import CEILING, Adjustment, Issue, Report
from pytest_verel.bus.prose import last_lines
from pytest_verel.bus.vocabulary import GraderKind, IssueKind, Severity, Status, Verdict
from pytest_verel.errors import SettingsError
from pytest_verel.graders import tests
from pytest_verel.session.plan import HOOKS

_HOOK = "pytest_verel_modify_reports"


class Adjuster:
    """Works on the reports in place, before they are signed."""

    def __init__(self, reports: list[Report]) -> None:
        self._reports = reports
        self.made: list[Adjustment] = []

    def consult_hooks(self, config: pytest.Config) -> None:
        hook = getattr(config.hook, _HOOK)
        if not hook.get_hookimpls():
            return
        copies = [report.model_copy(deep=True) for report in self._reports]
        originals = {
            id(copy): (report, issue)
            for report, shown in zip(self._reports, copies, strict=True)
            for issue, copy in zip(report.issues, shown.issues, strict=True)
        }

        def adjust(issue: Issue, *, severity: Severity | str, reason: str) -> None:
            if id(issue) not in originals or not str(reason or "").strip():
                raise SettingsError("adjust() takes an issue from `reports`, and a reason")
            report, original = originals[id(issue)]
            if report.name == tests.NAME or report.status is not Status.RAN:
                raise SettingsError(f"this issue of {report.name} is no finding to be adjusted")
            self._change(original, Severity(severity), _HOOK, str(reason))
            issue.severity = original.severity

        try:
            hook(config=config, reports=copies, adjust=adjust)
            if copies != self._reports:
                raise SettingsError("it edited a report. Use adjust(), which records the reason")
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            self._reports.append(_hook_failure(error))

    def apply_ceiling(self, rules: Rules) -> None:
        """Cap advisory issues, then let each report say what its issues now show."""
        for report in self._reports:
            for issue in report.issues:
                why = "the grader is advisory" if rules.only_advises(report) else "low confidence"
                self._change(issue, rules.severity(issue, report), CEILING, why)
            report.verdict = rules.verdict(report)

    def _change(self, issue: Issue, severity: Severity, by: str, reason: str) -> None:
        if severity is not issue.severity:
            self.made.append(
                Adjustment(
                    fingerprint=issue.fingerprint,
                    before=issue.severity,
                    after=severity,
                    by=by,
                    reason=reason,
                )
            )
            issue.severity = severity


def _hook_failure(error: BaseException) -> Report:
    expected = isinstance(error, SettingsError)
    issue = Issue(
        kind=IssueKind.TOOL_ERROR,
        message=f"{_HOOK} failed: {error if expected else repr(error)}",
        detail=None if expected else last_lines("".join(traceback.format_exception(error)), 5),
    )
    return Report(
        name=HOOKS,
        grader=GraderKind.OTHER,
        status=Status.ERRORED,
        verdict=Verdict.FAIL,
        summary=issue.message,
        issues=[issue],
    )
