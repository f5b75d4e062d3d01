"""The tests' report, from what the session saw pytest do."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from pytest_verel.bus import reporting
from pytest_verel.bus.digests import digest
from pytest_verel.bus.fingerprints import stamp
from pytest_verel.bus.models import (
    CIRCUMSTANCES,
    UNFINISHED,
    Issue,
    Report,
    Shortfall,
    Suite,
    Tally,
)
from pytest_verel.bus.vocabulary import Action, GraderKind, IssueKind, Severity, worst
from pytest_verel.messages.text import count, some_of

NAME = "tests"
#: The rule of the one gap that another shard can fill.
NO_TESTS = "no-tests"

_EXIT_CODES = {
    1: "a plugin failed the run; the coverage threshold of pytest-cov does that",
    2: "the run was interrupted",
    3: "it had an internal error",
    4: "it was given bad options",
    6: "there were more warnings than --max-warnings allows",
    7: "a test was flaky, and --fail-on-flaky is set",
}


@dataclass(frozen=True)
class TestFailure:
    nodeid: str
    #: `collect`, `setup`, `call` or `teardown`. A crashed xdist worker gives another word.
    phase: str
    subtest: str
    exception: str | None
    message: str
    path: str | None
    line: int | None
    #: The exception's classes, each as `top-level package.Class`.
    ancestry: Sequence[str] = ()
    action: Action = Action.FIX


@dataclass(frozen=True)
class TestResults:
    __test__ = False

    tally: Tally = field(default_factory=Tally)
    #: pytest's rootdir, from the repository's root. The ids of failures start there.
    rootdir: str | None = None
    skipped_files: int = 0
    failures: Collection[TestFailure] = ()
    #: The last failure of each test that then passed.
    flaky: Collection[TestFailure] = ()
    #: The failures that quarantine turned into xfails.
    quarantined: Collection[TestFailure] = ()
    #: What ended the session early, other than a failing test.
    stopped_by: str | None = None
    #: The exit status as the tests left it, and as pytest was about to return it.
    first_status: int = 0
    last_status: int = 0
    elapsed_ms: int = 0
    #: In seconds, for the longest phase of any test.
    slowest_test: float = 0

    @property
    def collected_all(self) -> bool:
        broken = any(failure.phase == "collect" for failure in self.failures)
        return not (broken or self.stopped_by or self.skipped_files)


def report(run: TestResults, suite: Suite, changed: Collection[str]) -> Report:
    """Build the tests' report. `suite.files` are the test files and their settings."""
    names = Counter(nodeid.partition("::")[2] for nodeid in run.tally.outcomes)
    identified = [
        *((_failed(failure), _identity(failure, names)) for failure in _in_order(run.failures)),
        *((_flaky(failure), _identity(failure, names)) for failure in _in_order(run.flaky)),
        *((gap, "") for gap in _gaps(run)),
    ]
    issues = stamp(NAME, identified)
    return reporting.ran(
        NAME,
        _summary(run),
        issues,
        kind=GraderKind.TEST,
        at_least=worst(issue.severity.verdict for issue in issues),
        suite=suite,
        scanned=suite.files,
        excluded=set(changed) - suite.files.keys(),
        elapsed_ms=run.elapsed_ms,
    )


def shortfalls(run: TestResults) -> list[Shortfall]:
    if unfinished := run.tally.unfinished:
        return [Shortfall(about=UNFINISHED, text=f"{count(len(unfinished), 'test')} did not run")]
    if run.stopped_by or any(failure.phase == "collect" for failure in run.failures):
        return [Shortfall(about=CIRCUMSTANCES, text="the tests did not all run")]
    return []


def quarantined(failure: TestFailure) -> Issue:
    issue = _about(failure, IssueKind.WAIVER, Severity.WARNING, "failed in quarantine")
    return issue.model_copy(update={"rule": "quarantine", "detail": None})


def rooted(nodeid: str, rootdir: str | None) -> str:
    """Return a test's id from the repository's root, which is the same for any rootdir."""
    return nodeid if rootdir in (None, ".") else f"{rootdir}/{nodeid}"


def _summary(run: TestResults) -> str:
    broken = sum(failure.phase == "collect" for failure in run.failures)
    parts = run.tally.describe()
    parts += [count(broken, "collection error")] if broken else []
    parts += [f"{count(run.skipped_files, 'file')} skipped"] if run.skipped_files else []
    return ", ".join(parts) or "no tests"


def _in_order(failures: Collection[TestFailure]) -> list[TestFailure]:
    """Sort by id, so that fingerprints do not depend on which worker finished first."""
    return sorted(failures, key=lambda failure: failure.nodeid)


def _identity(failure: TestFailure, names: Counter[str]) -> str:
    """Identify a failure by its test's name, and by its file only if the name is not unique."""
    name = failure.nodeid.partition("::")[2]
    which = digest(failure.nodeid) if names[name] > 1 else name or failure.exception
    return f"{which} {failure.phase} {failure.subtest}"


def _failed(failure: TestFailure) -> Issue:
    kind, what = {
        "call": (IssueKind.TEST_FAILURE, "failed"),
        "setup": (IssueKind.TEST_ERROR, "failed in setup"),
        "teardown": (IssueKind.TEST_ERROR, "failed in teardown"),
        "collect": (IssueKind.COLLECTION_ERROR, "cannot be collected"),
    }.get(failure.phase, (IssueKind.TEST_ERROR, "crashed"))
    return _about(failure, kind, Severity.ERROR, what)


def _flaky(failure: TestFailure) -> Issue:
    return _about(failure, IssueKind.FLAKY_TEST, Severity.WARNING, "passed only when run again")


def _about(failure: TestFailure, kind: IssueKind, severity: Severity, what: str) -> Issue:
    headline, _, rest = failure.message.partition("\n")
    subject = " ".join(filter(None, [failure.nodeid or "the suite", failure.subtest]))
    return Issue(
        kind=kind,
        severity=severity,
        message=f"{subject} {what}: {headline}",
        detail=rest or None,
        path=failure.path,
        line=failure.line,
        locator=failure.nodeid or None,
        action=Action.QUARANTINE if kind is IssueKind.FLAKY_TEST else failure.action,
    )


def _gaps(run: TestResults) -> Iterator[Issue]:
    """Yield an issue for each way in which a run without failures still proves nothing."""
    tally = run.tally
    if run.stopped_by:
        yield _gap("stopped", f"the session was ended by {run.stopped_by}")
    if (unfinished := tally.unfinished) and (run.stopped_by or not run.failures):
        message = f"{count(len(unfinished), 'test')} had no outcome: {some_of(unfinished, 3)}"
        yield _gap("unfinished", message, "\n".join(unfinished[:1000]) if unfinished[3:] else None)
    if not (tally.has_evidence or run.failures or run.stopped_by or unfinished):
        any_found = tally.outcomes or tally.deselected or run.skipped_files
        why = f"all were left out ({_summary(run)})" if any_found else "no tests were collected"
        advice = "for JavaScript or Go tests, require node-test or go-test in [tool.verel]"
        yield _gap(NO_TESTS, f"no test executed: {why}", None if any_found else advice)

    if run.last_status == 0 and (run.first_status or run.failures) and not run.stopped_by:
        yield _gap("status-reset", "a conftest or plugin reset pytest's failing exit status to 0")
    elif run.last_status and tally.has_evidence and not (run.failures or run.stopped_by):
        why = _EXIT_CODES.get(run.last_status, "a conftest or plugin set it")
        yield _gap("exit-status", f"pytest's exit status is {run.last_status}: {why}")


def _gap(rule: str, message: str, detail: str | None = None) -> Issue:
    return Issue(kind=IssueKind.MISSING_EVIDENCE, rule=rule, message=message, detail=detail)
