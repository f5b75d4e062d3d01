"""The sentences of a summary: what was measured, what to know, and what to do next."""

import shlex
from collections.abc import Iterator

from pytest_verel.bus.models import CEILING, Issue, Report
from pytest_verel.bus.prose import count, some_of
from pytest_verel.bus.vocabulary import GraderKind, IssueKind, Severity, Status, Verdict
from pytest_verel.outputs.outcome import Outcome
from pytest_verel.system.base import HOW_TO_DEEPEN
from pytest_verel.system.paths import lies_in

_STATIC = (GraderKind.LINT, GraderKind.TYPECHECK, GraderKind.SECURITY)
_REMEDIES = {
    IssueKind.SURVIVING_MUTANT: "add a test that fails for each edit above",
    IssueKind.UNTESTED_CODE: "add a test that calls each function above",
    IssueKind.INPUTS_CHANGED: "run again without editing. If the tests write a file, git-ignore it",
    IssueKind.TOOL_ERROR: "mend the tool or its settings, as its message above says",
    IssueKind.CONFIGURATION: "correct the settings that are named above",
    IssueKind.MISSING_EVIDENCE: "make sure that tests are collected, and that they run to the end",
}


def headline(outcome: Outcome) -> str:
    return outcome.result.verdict.value.upper() + (
        "" if outcome.result.complete else " (incomplete)"
    )


def result_word(report: Report) -> str:
    return report.verdict.value if report.status is Status.RAN else report.status.value


def time(report: Report) -> str:
    return "" if report.status is Status.SKIPPED else f"{report.elapsed_ms / 1000:.1f}s"


def place(issue: Issue) -> str:
    return ":".join(str(part) for part in (issue.path, issue.line) if part)


def brief(issue: Issue) -> str:
    """The message, for where the issue's path is shown beside it."""
    return issue.message.removeprefix(f"{issue.path}::")


def about_the_change(outcome: Outcome) -> str:
    change, stage = outcome.case.change, outcome.case.terms.stage.value
    if change.base.hidden:
        return f"This shallow clone hides the base, so every finding gates. {HOW_TO_DEEPEN}"
    if change.base.commit is None:
        return f"{stage}, with no base ({change.base.origin}), so every finding gates"
    size = f"{count(change.size, 'file')} changed" if change.size else "no change"
    return f"{stage}, {size} since {change.base.commit[:8]} ({change.base.origin})"


def about_the_report(report: Report) -> str:
    if report.status is Status.ERRORED:  # its issue tells the story
        return ""
    minor = sum(issue.new and issue.severity is Severity.INFO for issue in report.issues)
    return report.summary + (f", {count(minor, 'minor finding')} (see -v)" if minor else "")


def debt(outcome: Outcome) -> Iterator[str]:
    debts = {
        report.name: sum(not i.new and i.severity is not Severity.INFO for i in report.issues)
        for report in outcome.result.reports
    }
    if total := sum(debts.values()):
        shares = ", ".join(f"{name} {debt}" for name, debt in debts.items() if debt)
        effect = "gating too" if outcome.rules.debt_gates else "not gating without --verel-all"
        yield f"{count(total, 'old finding')} ({shares}), {effect}"


def notes(outcome: Outcome) -> Iterator[str]:
    for report in outcome.result.reports:
        yield from (f"{report.name}: {note}" for note in report.notes)
        prefix = outcome.case.checkout.prefix
        left_out = [p for p in report.excluded if p.endswith(".py") and lies_in(p, prefix)]
        if left_out and report.grader in (GraderKind.LINT, GraderKind.TYPECHECK):
            yield f"{report.name}: changed, but outside its scope: {some_of(left_out, 3)}"
    if by_hooks := [made for made in outcome.case.adjustments if made.by != CEILING]:
        why = some_of({made.reason for made in by_hooks}, 3)
        yield f"a hook changed the severity of {count(len(by_hooks), 'finding')}: {why}"


def next_steps(outcome: Outcome) -> Iterator[str]:
    result = outcome.result
    if result.verdict is not Verdict.FAIL:
        if not result.complete:
            yield "this receipt will not verify. For one that does, remove what makes it incomplete"
        return
    failing = [
        (report, issue)
        for report in result.reports
        for issue in report.issues
        if issue.fingerprint in result.failing
        or (report.name in result.failing and report.status is Status.ERRORED)
    ]
    tests = [i.locator for report, i in failing if report.grader is GraderKind.TEST and i.locator]
    if tests:
        yield f"to run {'it' if len(tests) == 1 else 'one'} alone: pytest {shlex.quote(tests[0])}"
    usual = "fix the findings above, then run the gate again"
    kinds = (
        i.kind for report, i in failing if not (report.grader is GraderKind.TEST and i.locator)
    )
    yield from dict.fromkeys(_REMEDIES.get(kind, usual) for kind in kinds)
    no_history = outcome.case.change.base.commit is None and not outcome.case.change.base.hidden
    if no_history and any(r.grader in _STATIC and r.status is Status.RAN for r, _ in failing):
        yield "for old findings to be debt, branch off `main`, or name a base with --verel-base"
