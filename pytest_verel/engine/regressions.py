"""Tell failure memory about this run, and hear what it recalls."""

import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from pytest_verel.bus import reporting
from pytest_verel.bus.digests import digest, sha256
from pytest_verel.bus.fingerprints import normalize, stamp
from pytest_verel.bus.gate import Rules
from pytest_verel.bus.models import Issue, Report
from pytest_verel.bus.policy import Role
from pytest_verel.bus.unverified import proves_no_fix
from pytest_verel.bus.vocabulary import (
    ABOUT_THE_CHANGE,
    Action,
    IssueKind,
    Severity,
    Status,
    Verdict,
)
from pytest_verel.engine.plan import REGRESSIONS, blamed_on
from pytest_verel.engine.settings import Settings
from pytest_verel.errors import VerelError
from pytest_verel.graders import tests
from pytest_verel.graders.registry import python_tools
from pytest_verel.memory.database import MemoryUnavailableError, memory_file, transaction
from pytest_verel.memory.failure_history import (
    CheckedInRun,
    FailureHistory,
    FailureRecord,
    LineState,
)
from pytest_verel.memory.fixes import Fix
from pytest_verel.memory.git_ancestry import GitAncestry, RunState
from pytest_verel.messages.pytest_session import PytestSession
from pytest_verel.messages.test_id import file_of
from pytest_verel.messages.test_run import TestOutcome
from pytest_verel.messages.text import clip, count, escape_controls, some_of
from pytest_verel.receipts import manifest
from pytest_verel.receipts.keyring import Keyring
from pytest_verel.system.environment_digest import installed
from pytest_verel.system.garbage import seldom_collected
from pytest_verel.system.inputs import Checkout
from pytest_verel.system.masking import Redactor
from pytest_verel.system.source import read_text

if TYPE_CHECKING:
    from pytest_verel.memory.scope_writer import ScopeWriter

_MAX_WITH_LESSONS = 50
#: SQLite takes no lone surrogate, which an undecodable file name holds.
_storable = escape_controls


@dataclass(frozen=True)
class RunResults:
    """A run, as failure memory needs it."""

    checkout: Checkout
    files: Mapping[str, str]
    run: tests.TestResults
    whole_suite: bool
    reports: Sequence[Report]
    rules: Rules
    #: The fingerprints whose severity was changed. A waived finding has not been fixed.
    adjusted: Collection[str]
    #: In a hook, the files whose state in the working tree is left out of the commit.
    withheld: Collection[str]
    changed: Collection[str]
    debt_gates: bool
    #: Gives the store that holds the rules, if this run may read it.
    writer: "Callable[[], ScopeWriter] | None"
    redactor: Redactor

    def key(self, test: str) -> str:
        return _storable(self.redactor.test_id(test))

    @property
    def tested(self) -> Report:
        return self.reports[0]

    @property
    def graded(self) -> list[Report]:
        """The other graders that ran. What is said of a change goes with it, not with a fix."""
        ran = (report for report in self.reports[1:] if report.status is Status.RAN)
        return [r for r in ran if r.grader not in ABOUT_THE_CHANGE and not proves_no_fix(r)]


@dataclass(frozen=True)
class _SeenFailure:
    key: str
    report: Report
    issue: Issue
    code: str | None = None
    #: A test's id with nothing masked.
    test: str | None = None

    @property
    def name(self) -> str:
        """For a fingerprint, which must not depend on the secrets that a machine knows."""
        return self.test or self.key


@seldom_collected()
def consult_memory(results: RunResults, role: Role | None, *, held_still: bool) -> list[Report]:
    """Every stage feeds failure memory. Those that give `regressions` a role get its report."""
    if held_still and role is not Role.SKIPPED:
        report = _remember(results)
    else:
        why = "left out" if role is Role.SKIPPED else "files changed during the run"
        report = reporting.skipped(REGRESSIONS, why)
    report.excluded = sorted(results.changed)  # it reads no file
    if role is None:
        results.tested.notes += report.notes
    return [report] if role else []


def _remember(results: RunResults) -> Report:
    """Record the run, mark its flaky tests, and return the report of the `regressions` grader."""
    started, checkout = time.monotonic(), results.checkout
    seen = [*_failed_tests(results), *_findings(results)]
    gating = [s for s in seen if results.rules.severity(s.issue, s.report).verdict is Verdict.FAIL]
    inputs = sha256(manifest.render(results.files))
    ancestry = GitAncestry(checkout.repository, inputs, results.withheld)
    try:
        with transaction(memory_file(checkout)) as database:
            history = FailureHistory(database, checkout.prefix, ancestry)
            failures = {s.key: _failure(s, results.redactor) for s in seen}
            recalled = history.record(failures, _checks(results))
    except MemoryUnavailableError as error:
        return _without_memory(error, has_debt=any(not s.issue.new for s in gating))

    errors = _add_lessons(results, gating, recalled.fixes, ancestry)
    for failure in seen:
        if failure.key in recalled.flaking and "::" in failure.key:
            failure.issue.action = Action.QUARANTINE
    returned = {
        failure.key: (_regression(failure, fix), digest(failure.name))
        for failure in gating
        if (fix := recalled.regressions.get(failure.key))
    }
    flaky = f"flaky, having both passed and failed on the same files: {some_of(recalled.flaky)}"
    return reporting.ran(
        REGRESSIONS,
        f"{count(len(returned), 'fixed failure')} back" if returned else "none",
        stamp(REGRESSIONS, returned.values()),
        elapsed_ms=round(1000 * (time.monotonic() - started)),
        notes=([flaky] if recalled.flaky else []) + errors,
    )


def _add_lessons(
    results: RunResults,
    gating: Sequence[_SeenFailure],
    fixes: Mapping[str, Fix],
    ancestry: GitAncestry,
) -> list[str]:
    """Give failures their lessons. Returns what got in the way, which never alters a verdict."""
    shown = [s for s in gating if s.issue.new or results.debt_gates or s.key in fixes]
    if not shown:
        return []
    from pytest_verel.memory import lessons
    from pytest_verel.memory.fix_records import failure_text

    rules, errors = [], []
    try:
        rules = lessons.verified_rules(results.writer()) if results.writer else []
    except (VerelError, OSError) as error:
        errors = [f"no rule was recalled: {error}"]
    for failure in shown[:_MAX_WITH_LESSONS]:
        issue, fix = failure.issue, fixes.get(failure.key)
        text = failure_text(failure.report.name, issue.rule, issue.path, issue.message)
        issue.lessons = [lessons.last_fix(fix, ancestry)] if fix else []
        issue.lessons += lessons.applying(rules, text)
    return errors


def _without_memory(error: MemoryUnavailableError, *, has_debt: bool) -> Report:
    """Any failure but debt gates by itself, so only debt leaves the question open."""
    report = reporting.ran(REGRESSIONS, "none", notes=[str(error)])
    if has_debt:
        report.status, report.verdict = Status.ERRORED, Verdict.WARN
        report.summary = "without failure memory, it cannot tell whether an old finding is back"
    return report


def _failed_tests(results: RunResults) -> Iterator[_SeenFailure]:
    report = results.tested
    for issue in [*report.issues, *map(tests.quarantined, results.run.quarantined)]:
        # Installing what is missing would make it pass on the same files, and so look flaky.
        if issue.locator and issue.action is not Action.REGEN_LOCKFILE:
            name = tests.rooted(issue.locator, results.run.rootdir)
            yield _SeenFailure(results.key(name), report, issue, test=_storable(name))


def _findings(results: RunResults) -> Iterator[_SeenFailure]:
    """Keyed within their file: a fingerprint passes to a twin elsewhere when one is fixed."""
    lines = cache(lambda path: read_text(results.checkout.root / path).split("\n"))
    twins: Counter[str] = Counter()
    for report in results.graded:
        for issue in report.issues:
            is_minor = issue.severity is Severity.INFO
            if issue.path and (not is_minor or issue.fingerprint in results.adjusted):
                code = _code("".join(lines(issue.path)[(issue.line or 0) - 1 : issue.line or 0]))
                what = digest([report.name, issue.rule, issue.path, normalize(issue.message), code])
                twins[what] += 1
                yield _SeenFailure(f"{what[:16]}-{twins[what]}", report, issue, code)


def _code(line: str) -> str:
    """A digest, since the line may hold a password. Comments and spacing do not count."""
    return digest(line.partition(" #")[0].split())[:16]


def _checks(results: RunResults) -> CheckedInRun:
    run, packages = results.run, [folder.name for folder in installed()]
    broken = {tests.rooted(f.nodeid, run.rootdir) for f in run.failures if f.phase == "collect"}
    files = {*map(file_of, run.tally.outcomes)} - broken
    passed = (
        name for name, seen in run.tally.just_run.outcomes.items() if seen is TestOutcome.PASSED
    )

    @cache
    def lines_of(path: str) -> dict[str, LineState]:
        lines = read_text(results.checkout.root / path).split("\n")
        tools, commented = python_tools().values(), (line for line in lines if "#" in line)
        silenced = (line for line in commented if any(t.has_suppression(line) for t in tools))
        muted = dict.fromkeys(map(_code, silenced), LineState.SUPPRESSED)
        return dict.fromkeys(map(_code, lines), LineState.UNCHANGED) | muted

    return CheckedInRun(
        passed=set(map(results.key, [*passed, *files])),
        collected=set(map(results.key, [*run.tally.outcomes, *files]))
        if results.whole_suite
        else None,
        inputs={_storable(path): sha for path, sha in results.files.items()},
        changed=set(map(_storable, results.changed)),
        scanned={
            report.name: set(map(_storable, report.scanned))
            for report in results.graded
            if not Rules().issues(report, Verdict.FAIL)
        },
        setups={r.name: digest([r.suite.version, r.suite.files, packages]) for r in results.graded},
        line=lambda path, code: lines_of(path).get(code, LineState.GONE),
    )


def _failure(failure: _SeenFailure, redactor: Redactor) -> FailureRecord:
    issue = failure.issue
    message = redactor.about(issue.locator, issue.message)
    return FailureRecord(
        failure.report.name,
        issue.rule and _storable(issue.rule),
        issue.path and _storable(issue.path),
        _storable(clip(message).replace(" in quarantine: ", ": ", 1)),
        failure.code,
        transient=issue.action is Action.RETRY,
        flaky=issue.kind is IssueKind.FLAKY_TEST,
    )


def _regression(failure: _SeenFailure, fix: RunState) -> Issue:
    issue = failure.issue
    return Issue(
        kind=IssueKind.REGRESSION,
        rule=failure.report.name,
        message=f"fixed on {fix}, and now back: {issue.locator or issue.message}",
        path=issue.path,
        line=issue.line,
        locator=issue.locator,
        lessons=[] if issue.new else issue.lessons,  # debt is not shown by itself
    )


def open_scope_writer(
    session: PytestSession, checkout: Checkout, settings: Settings, keyring: Keyring
) -> "ScopeWriter":
    from pytest_verel.memory.environment import MemoryEnvironment

    with blamed_on("pytest_verel_memory_store"):
        store = session.call_hook("pytest_verel_memory_store")
    if store is not None and not hasattr(store, "journal"):
        raise VerelError(f"pytest_verel_memory_store gave {store!r:.80}, which is no store")
    return MemoryEnvironment.of(checkout, settings.memory, keyring.environ, store=store).writer
