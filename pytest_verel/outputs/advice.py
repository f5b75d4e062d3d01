"""The sentences of a summary: what was measured, what to know, and what to do next."""

import shlex
from collections.abc import Iterator

from pytest_verel.bus.models import CEILING, SELECTION, WAIVED, Issue, Report
from pytest_verel.bus.optional_graders import FORMATS, SMELL
from pytest_verel.bus.vocabulary import Action, GraderKind, IssueKind, Severity, Status, Verdict
from pytest_verel.messages.test_id import file_of
from pytest_verel.messages.text import count, some_of
from pytest_verel.outputs.outcome import Outcome
from pytest_verel.system.masking.ids import is_masked
from pytest_verel.system.paths import is_source, lies_in

_STATIC = (GraderKind.LINT, GraderKind.TYPECHECK, GraderKind.SECURITY)
_WAIVABLE = (*_STATIC, GraderKind.MUTATION, GraderKind.CONTRACT, GraderKind.IAC, GraderKind.DOM)
_COMPLETE_IT = "mend what is named above as incomplete, and run again"
_REMEDIES = {
    IssueKind.SURVIVING_MUTANT: "add a test that fails for each edit above",
    IssueKind.UNTESTED_CODE: "add a test that reaches each block above",
    IssueKind.HIDDEN_FAILURE: "fix the code and restore the test, or test the new behaviour",
    IssueKind.BEHAVIOUR_CHANGE: "have each change of behaviour above accepted, or undo it",
    IssueKind.WEAKENED_TESTS: "restore the checks that the tests have lost",
    IssueKind.TAILORED_CODE: "make the code right for every caller, and not for the tests alone",
    IssueKind.INTENT_MISMATCH: "make the code meet each criterion above, or correct its checks",
    IssueKind.BROKEN_INVARIANT: "make each rule above hold for its counterexample",
    IssueKind.BROKEN_CONTRACT: "make each function above keep its contract",
    IssueKind.SMELL: "split each function above",
    IssueKind.OVER_BUDGET: "bring each metric above within its budget",
    IssueKind.VISUAL: "mend each page above. report.html shows where",
    IssueKind.INPUTS_CHANGED: "run again without editing. If the tests write a file, git-ignore it",
    IssueKind.TOOL_ERROR: "mend the tool or its settings, as its message above says",
    IssueKind.CONFIGURATION: "correct the settings that are named above",
    IssueKind.WAIVER: "have a person read each request above, and run `verel check --approve`",
    IssueKind.MISSING_EVIDENCE: "make sure that tests are collected, and that they run to the end",
}
#: For the graders that check no source file, whose findings each name their own repair.
_REMEDIES_BY_GRADER = {
    "migrations": "repair the migrations as is said above, and commit them",
    "lock-files": "update each lock file as is said above, and commit it",
    "secrets": "revoke each secret above, and take it out of the branch's commits",
    "pip-audit": "upgrade each package above",
}


def headline(outcome: Outcome) -> str:
    verdict = outcome.result.verdict.value.upper()
    return verdict if outcome.result.complete else f"{verdict} (incomplete)"


def result_word(report: Report) -> str:
    return report.verdict.value if report.status is Status.RAN else report.status.value


def time(report: Report) -> str:
    return "" if report.status is Status.SKIPPED else f"{report.elapsed_ms / 1000:.1f}s"


def place(issue: Issue) -> str:
    return ":".join(str(part) for part in (issue.path, issue.line) if part)


def brief(issue: Issue) -> str:
    """Return the message without the path, for where the path is shown beside it."""
    return issue.message.removeprefix(f"{issue.path}{' ' if issue.box else '::'}")


def about_the_change(outcome: Outcome) -> str:
    change, stage = outcome.graded.change, outcome.graded.terms.stage.value
    if change.base.hidden:
        return f"There is no base, so every finding gates: {change.base.origin}"
    if change.base.commit is None:
        return f"{stage}, with no base ({change.base.origin}), so every finding gates"
    size = f"{count(change.size, 'file')} changed" if change.size else "no change"
    return f"{stage}, {size} since {change.base.commit[:8]} ({change.base.origin})"


def about_the_report(report: Report) -> str:
    if report.status is Status.ERRORED and report.issues:  # they say what went wrong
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


def about_the_evidence(outcome: Outcome) -> str:
    number = len(outcome.graded.evidence)
    verbs = "fails on the base, and passes" if number == 1 else "fail on the base, and pass"
    return f"{count(number, 'new test')} {verbs} now"


def notes(outcome: Outcome) -> Iterator[str]:
    if origin := outcome.graded.terms.origin:
        yield f"the policy and the waivers are those of {origin.ref} ({origin.commit[:8]})"
    prefix, change = outcome.graded.checkout.prefix, outcome.graded.change
    if outside := [path for path in change.files | change.others if not lies_in(path, prefix)]:
        yield f"only {prefix}/ is graded, and not the change to {some_of(outside, 3)}"
    for report in outcome.result.reports:
        yield from (f"{report.name}: {note}" for note in report.notes)
        left_out = [p for p in report.excluded if p.endswith(".py") and lies_in(p, prefix)]
        if left_out and _checks_python(report):
            yield f"{report.name}: changed, but outside its scope: {some_of(left_out, 3)}"
    adjustments = outcome.graded.adjustments
    for made in adjustments:
        if made.by == WAIVED:
            yield f"waived {made.fingerprint}: {made.reason}"
    if by_hooks := [made for made in adjustments if made.by not in (CEILING, WAIVED)]:
        why = some_of({made.reason for made in by_hooks}, 3)
        yield f"a hook changed the severity of {count(len(by_hooks), 'finding')}: {why}"


def _checks_python(report: Report) -> bool:
    """Whether it is a linter or type checker that a reader expects to cover every Python file."""
    if report.name in (SMELL, *_REMEDIES_BY_GRADER) or report.suite.tool in FORMATS:
        return False
    # Only a Python package has its version recorded.
    is_python = report.suite.version or not report.scanned or any(map(is_source, report.scanned))
    return bool(is_python) and report.grader in (GraderKind.LINT, GraderKind.TYPECHECK)


def next_steps(outcome: Outcome) -> Iterator[str]:
    result = outcome.result
    if result.verdict is not Verdict.FAIL:
        if not result.complete:
            is_shard = all(shortfall.about == SELECTION for shortfall in outcome.graded.shortfalls)
            how = "run all tests, or `verel merge` the shards" if is_shard else _COMPLETE_IT
            yield f"this receipt will not verify. For one that does, {how}"
        return
    failing = [
        (report, issue)
        for report in result.reports
        for issue in report.issues
        if issue.fingerprint in result.failing
        or (report.name in result.failing and report.status is Status.ERRORED)
    ]
    yield from dict.fromkeys(_remedy(report, issue, failing) for report, issue in failing[:200])
    waivable = [
        issue
        for report, issue in failing
        if (report.status is Status.RAN and report.grader in _WAIVABLE)
        or (issue.kind is IssueKind.REGRESSION and not issue.locator)
    ]
    hidden = [issue.fingerprint[:8] for issue in waivable if issue.kind is IssueKind.HIDDEN_FAILURE]
    if hidden[1:]:  # one removal ends many tests
        yield f"if these tests were meant to go: verel accept {' '.join(hidden)} --reason '...'"
    elif waivable:
        yield f"to accept one on purpose: verel accept {waivable[0].fingerprint[:8]} --reason '...'"
    no_history = outcome.graded.change.base.commit is None and not outcome.graded.change.base.hidden
    if no_history and any(r.grader in _STATIC and r.status is Status.RAN for r, _ in failing):
        yield "for old findings to be debt, branch off `main`, or name a base with --verel-base"


def _remedy(report: Report, issue: Issue, failing: list[tuple[Report, Issue]]) -> str:
    """Return the advice for an issue, with the first test that has its action as the example."""
    alike = (i for r, i in failing if r.grader is GraderKind.TEST and i.action is issue.action)
    test = next((i.locator for i in alike if i.locator), "")
    if issue.kind is IssueKind.INPUTS_CHANGED and issue.path is None:
        return "run every shard on the same commit, with the same stage and base"
    if issue.kind is IssueKind.CONFIGURATION and issue.rule == "no-base":
        return "fetch the base, as is said above, and run again"
    if report.status is Status.RAN and report.name in _REMEDIES_BY_GRADER:
        return _REMEDIES_BY_GRADER[report.name]
    if issue.action is Action.QUARANTINE and test:
        return f"quarantine the flaky test: verel quarantine {shlex.quote(test)} --reason '...'"
    if issue.action is Action.REGEN_LOCKFILE:
        return "regenerate the lockfile and install from it: a dependency is missing or has changed"
    if issue.action is Action.RETRY and issue.kind is not IssueKind.INPUTS_CHANGED:
        return (
            "retry: something timed out or lost its connection, which may be no fault of the code"
        )
    if report.grader is GraderKind.TEST and issue.locator:
        gate = " --verel" * file_of(issue.locator).endswith((".go", "js", "ts"))
        test = test.partition("[")[0] if is_masked(test) else test  # pytest knows no masked id
        return f"fix the code or the test. To run one alone: pytest{gate} {shlex.quote(test)}"
    return _REMEDIES.get(issue.kind, "fix the findings above, then run the gate again")
