"""Run one grader, and make a report of whatever happens.

A report that did not run fails, unless the base is just as unable to run it: then it warns.
"""

import time
import traceback
from collections.abc import Collection, Sequence

from pytest_verel.bus import reporting
from pytest_verel.bus.debt import find_debt
from pytest_verel.bus.digests import sha256
from pytest_verel.bus.fingerprints import stamp
from pytest_verel.bus.models import Issue, Report
from pytest_verel.bus.vocabulary import Action, IssueKind, Severity, Status, Verdict
from pytest_verel.engine.baseline import BaseFindings, Baseline
from pytest_verel.engine.recognise_findings import FINDINGS, Recogniser
from pytest_verel.engine.workspaces import Workspaces
from pytest_verel.errors import ToolMissingError, ToolRefusedError, ToolTimeoutError, VerelError
from pytest_verel.graders.file_facts import FileFacts
from pytest_verel.graders.finding_context import FindingContext
from pytest_verel.graders.grader import Scan
from pytest_verel.graders.spec import GraderSpec
from pytest_verel.graders.workspace import Workspace
from pytest_verel.messages.text import clip, count, last_lines, some_of

#: Findings that mean "this file was not checked". In a changed file, they are never debt.
_UNCHECKED = (IssueKind.SYNTAX_ERROR, IssueKind.TOOL_ERROR)
_DEBT_OF_AN_UNUSED_TOOL = 10
_ACTIONS: dict[type, Action] = {
    ToolMissingError: Action.REGEN_LOCKFILE,
    ToolTimeoutError: Action.RETRY,
}


def grade(grader: GraderSpec, workspaces: Workspaces, baseline: Baseline) -> Report:
    started = time.monotonic()
    try:
        with workspaces.workspace(grader.name) as workspace:
            report = _Grading(grader, workspaces, baseline, workspace).report()
    except VerelError as error:
        report = errored(grader, error)
    except BaseException as error:  # a conftest's grader can raise anything, `SystemExit` too
        where = last_lines("".join(traceback.format_tb(error.__traceback__)), 6)
        what = clip(" ".join(f"{type(error).__name__}: {error}".split()), 300)
        report = errored(grader, VerelError(f"the grader crashed:\n{where}\n{what}"))
    report.elapsed_ms = round(1000 * (time.monotonic() - started))
    return report


def errored(grader: GraderSpec, error: VerelError, *, on_base_too: bool = False) -> Report:
    headline, *rest = str(error).strip().split("\n")
    path, line = getattr(error, "path", None), getattr(error, "line", None)
    summary = clip(" ".join([headline, *map(str.strip, rest[-1:])])) + (
        f" ({path})" if path else ""
    )
    if on_base_too:
        rest.append(
            f"It fails on the base too, so this only warns. Mend that, or add "
            f'`skip = ["{grader.name}"]` to [tool.verel], and runs will be complete.'
        )
    issue = Issue(
        kind=IssueKind.TOOL_ERROR,
        severity=Severity.WARNING if on_base_too else Severity.ERROR,
        message=headline,
        detail="\n".join(rest) or None,
        path=path,
        line=line,
        action=_ACTIONS.get(type(error), Action.FIX),
    )
    (cause,) = stamp(grader.name, [(issue, "")])
    return reporting.errored(grader.name, summary, cause, kind=grader.kind)


def could_not_run(report: Report) -> bool:
    """Whether the grader did not run, through no fault of the change."""
    return report.status is not Status.RAN and report.verdict is not Verdict.FAIL


class _Grading:
    def __init__(
        self, grader: GraderSpec, workspaces: Workspaces, baseline: Baseline, workspace: Workspace
    ) -> None:
        self._grader, self._baseline, self._workspace = grader, baseline, workspace
        self._change = workspaces.change
        self._has_history = grader.debt and workspaces.change.base.commit is not None
        self._code = FindingContext(workspace.root)
        self._notes: list[str] = []

    def report(self) -> Report:
        try:
            scan = self._grader.scan(self._workspace)
        except ToolRefusedError as refusal:
            report = errored(self._grader, refusal, on_base_too=self._base_refuses(refusal))
            return report.model_copy(update={"notes": self._notes})
        with FileFacts(self._workspace, FINDINGS) as facts:
            known = Recogniser(self._grader.name, self._code, facts)
            found = [*self._with_debt_marked(scan, known), *scan.never_debt]
            issues = [*known.fingerprinted(found)]
        self._soften_default_style([i for i in issues if i.rule in scan.default_style_rules])
        ignores_setting = any(i.kind is IssueKind.CONFIGURATION and not i.new for i in issues)
        report = reporting.ran(
            self._grader.name,
            _summary(scan, ignores_setting),
            issues,
            kind=self._grader.kind,
            at_least=Verdict.WARN if ignores_setting else Verdict.PASS,
            notes=[*scan.notes, *self._notes],
            suite=scan.suite,
            scanned=scan.scanned,
            excluded=self._change.files.difference(scan.scope),
        )
        report.screenshots = {subject: sha256(png) for subject, png in scan.screenshots.items()}
        report._pictures = {sha256(png): png for png in scan.screenshots.values()}
        return report

    def _soften_default_style(self, issues: Sequence[Issue]) -> None:
        """Make default style rules warnings in a project that has clearly never used the tool."""
        new = [issue for issue in issues if issue.new]
        if new and len(issues) - len(new) >= _DEBT_OF_AN_UNUSED_TOOL:
            self._notes.append("the project has no settings for it, so its style rules only warn")
            for issue in new:
                issue.severity = Severity.WARNING

    def _base_refuses(self, refusal: ToolRefusedError) -> bool:
        if not self._has_history:
            return False
        gist = self._code.gist(refusal)
        is_old = not self._change.size or self._ask_base(()).refusal == gist
        self._baseline.keep(self._grader, self._workspace, BaseFindings([], gist))
        return is_old

    def _with_debt_marked(self, scan: Scan, known: Recogniser) -> list[Issue]:
        issues = sorted(scan.issues, key=lambda issue: (issue.path or "", issue.line or 0))
        if not (issues and self._has_history):
            return issues
        findings = [*map(known.in_context, issues)]
        base = self._ask_base(scan.scope) if self._change.size else None
        self._baseline.keep(self._grader, self._workspace, BaseFindings(findings))
        if base is None:
            return [*map(self._as_debt, issues)]
        old = find_debt(findings, base.findings, self._code.lacks)
        for position in old:
            issues[position] = self._as_debt(issues[position])
        if base.doubtful:
            for position in find_debt(findings, base.doubtful, self._code.lacks) - old:
                issues[position] = _blamed_on(base.replaced, issues[position])
        return issues

    def _as_debt(self, issue: Issue) -> Issue:
        if issue.kind in _UNCHECKED and issue.path in self._change.files:
            return issue
        severity = Severity.WARNING if issue.kind is IssueKind.CONFIGURATION else issue.severity
        return issue.model_copy(update={"new": False, "severity": severity})

    def _ask_base(self, scope: Collection[str]) -> BaseFindings:
        try:
            answer = self._baseline.ask(self._grader, self._workspace, scope)
        except Exception as error:
            answer = BaseFindings([], refusal=f"{type(error).__name__}: {error}")
        if answer.cached:
            self._notes.append("its findings on the base came from the cache")
        if answer.refusal:
            self._notes.append(f"it could not grade the base: {clip(answer.refusal, 200)}")
        return answer


def _blamed_on(replaced: Sequence[str], issue: Issue) -> Issue:
    """Say why a finding is new in code that nobody touched."""
    why = f"It depends on {some_of(replaced, 3)}, of which this change brings another version."
    return issue.model_copy(update={"detail": "\n".join(filter(None, [issue.detail, why]))})


def _summary(scan: Scan, ignores_setting: bool) -> str:
    summary = scan.summary or count(len(scan.scanned), "file")
    return f"{summary}, but it ignores a setting" if ignores_setting else summary
