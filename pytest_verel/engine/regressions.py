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
from pytest_verel.memory.failure_history import Checks, Failure, FailureHistory, Line
from pytest_verel.memory.fixes import Fix
from pytest_verel.memory.git_ancestry import Lineage, Moment
from pytest_verel.messages.pytest_session import PytestSession
from pytest_verel.messages.test_run import TestOutcome
from pytest_verel.messages.text import clip, count, escape_controls, some_of
from pytest_verel.receipts import manifest
from pytest_verel.receipts.keyring import Keyring
from pytest_verel.system.environment import installed
from pytest_verel.system.inputs import Checkout
from pytest_verel.system.masking import Redactor
from pytest_verel.system.source import read_text

if TYPE_CHECKING:
    from pytest_verel.memory.scope_writer import ScopeWriter

_MOST_TAUGHT = 50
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
    book: "Callable[[], ScopeWriter] | None"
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
class _Sighting:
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
    lineage = Lineage(checkout.repository, sha256(manifest.render(results.files)), results.withheld)
    try:
        with transaction(memory_file(checkout)) as database:
            ledger = FailureHistory(database, checkout.prefix, lineage)
            failures = {s.key: _failure(s, results.redactor) for s in seen}
            recalled = ledger.record(failures, _checks(results))
    except MemoryUnavailableError as error:
        return _without_memory(error, has_debt=any(not s.issue.new for s in gating))

    troubles = _teach(results, gating, recalled.fixes, lineage)
    for sighting in seen:
        if sighting.key in recalled.flaking and "::" in sighting.key:
            sighting.issue.action = Action.QUARANTINE
    returned = {
        sighting.key: (_regression(sighting, fix), digest(sighting.name))
        for sighting in gating
        if (fix := recalled.regressions.get(sighting.key))
    }
    flaky = f"flaky, having both passed and failed on the same files: {some_of(recalled.flaky)}"
    return reporting.ran(
        REGRESSIONS,
        f"{count(len(returned), 'fixed failure')} back" if returned else "none",
        stamp(REGRESSIONS, returned.values()),
        elapsed_ms=round(1000 * (time.monotonic() - started)),
        notes=([flaky] if recalled.flaky else []) + troubles,
    )


def _teach(
    results: RunResults, gating: Sequence[_Sighting], fixes: Mapping[str, Fix], lineage: Lineage
) -> list[str]:
    """Give failures their lessons. Returns what got in the way, which never alters a verdict."""
    shown = [s for s in gating if s.issue.new or results.debt_gates or s.key in fixes]
    if not shown:
        return []
    from pytest_verel.memory import lessons
    from pytest_verel.memory.fix_records import account_of

    rules, troubles = [], []
    try:
        rules = lessons.verified_rules(results.book()) if results.book else []
    except (VerelError, OSError) as error:
        troubles = [f"no rule was recalled: {error}"]
    for sighting in shown[:_MOST_TAUGHT]:
        issue, fix = sighting.issue, fixes.get(sighting.key)
        account = account_of(sighting.report.name, issue.rule, issue.path, issue.message)
        issue.lessons = [lessons.last_fix(fix, lineage)] if fix else []
        issue.lessons += lessons.applying(rules, account)
    return troubles


def _without_memory(error: MemoryUnavailableError, *, has_debt: bool) -> Report:
    """Any failure but debt gates by itself, so only debt leaves the question open."""
    report = reporting.ran(REGRESSIONS, "none", notes=[str(error)])
    if has_debt:
        report.status, report.verdict = Status.ERRORED, Verdict.WARN
        report.summary = "without failure memory, it cannot tell whether an old finding is back"
    return report


def _failed_tests(results: RunResults) -> Iterator[_Sighting]:
    report = results.tested
    for issue in [*report.issues, *map(tests.quarantined, results.run.quarantined)]:
        # Installing what is missing would make it pass on the same files, and so look flaky.
        if issue.locator and issue.action is not Action.REGEN_LOCKFILE:
            name = tests.rooted(issue.locator, results.run.rootdir)
            yield _Sighting(results.key(name), report, issue, test=_storable(name))


def _findings(results: RunResults) -> Iterator[_Sighting]:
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
                yield _Sighting(f"{what[:16]}-{twins[what]}", report, issue, code)


def _code(line: str) -> str:
    """A digest, since the line may hold a password. Comments and spacing do not count."""
    return digest(line.partition(" #")[0].split())[:16]


def _checks(results: RunResults) -> Checks:
    run, packages = results.run, [folder.name for folder in installed()]
    broken = {tests.rooted(f.nodeid, run.rootdir) for f in run.failures if f.phase == "collect"}
    files = {name.partition("::")[0] for name in run.tally.outcomes} - broken
    passed = (name for name, seen in run.tally.outcomes.items() if seen is TestOutcome.PASSED)

    @cache
    def lines_of(path: str) -> dict[str, Line]:
        lines = read_text(results.checkout.root / path).split("\n")
        tools = python_tools().values()
        silenced = (line for line in lines if any(tool.has_suppression(line) for tool in tools))
        muted = dict.fromkeys(map(_code, silenced), Line.SUPPRESSED)
        return dict.fromkeys(map(_code, lines), Line.UNCHANGED) | muted

    return Checks(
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
        line=lambda path, code: lines_of(path).get(code, Line.GONE),
    )


def _failure(sighting: _Sighting, redactor: Redactor) -> Failure:
    issue = sighting.issue
    message = redactor.about(issue.locator, issue.message)
    return Failure(
        sighting.report.name,
        issue.rule and _storable(issue.rule),
        issue.path and _storable(issue.path),
        _storable(clip(message).replace(" in quarantine: ", ": ", 1)),
        sighting.code,
        transient=issue.action is Action.RETRY,
        flaky=issue.kind is IssueKind.FLAKY_TEST,
    )


def _regression(sighting: _Sighting, fix: Moment) -> Issue:
    issue = sighting.issue
    return Issue(
        kind=IssueKind.REGRESSION,
        rule=sighting.report.name,
        message=f"fixed on {fix}, and now back: {issue.locator or issue.message}",
        path=issue.path,
        line=issue.line,
        locator=issue.locator,
        lessons=[] if issue.new else issue.lessons,  # debt is not shown by itself
    )


def book_of(
    session: PytestSession, checkout: Checkout, settings: Settings, keyring: Keyring
) -> "ScopeWriter":
    from pytest_verel.memory.environment import MemoryEnvironment

    with blamed_on("pytest_verel_memory_store"):
        store = session.call_hook("pytest_verel_memory_store")
    if store is not None and not hasattr(store, "journal"):
        raise VerelError(f"pytest_verel_memory_store gave {store!r:.80}, which is no store")
    return MemoryEnvironment.of(checkout, settings.memory, keyring.environ, store=store).book
