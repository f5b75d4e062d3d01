"""The tests' report, from what the session saw pytest do."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from enum import Enum

import pytest

from pytest_verel.bus.fingerprints import stamp
from pytest_verel.bus.models import Issue, Report, Suite
from pytest_verel.bus.prose import count, some_of
from pytest_verel.bus.vocabulary import GraderKind, IssueKind, Severity, Verdict, worst

NAME = "tests"

_EXIT_CODES = {
    1: "a plugin failed the run; the coverage threshold of pytest-cov does that",
    2: "the run was interrupted",
    3: "it had an internal error",
    4: "it was given bad options",
    6: "there were more warnings than --max-warnings allows",
    7: "a test was flaky, and --fail-on-flaky is set",
}


class Outcome(str, Enum):
    FAILED = "failed"
    PASSED = "passed"
    SKIPPED = "skipped"
    XFAILED = "xfailed"


@dataclass(frozen=True)
class Failure:
    nodeid: str
    #: `collect`, `setup`, `call` or `teardown`. A crashed xdist worker gives another word.
    phase: str
    subtest: str
    exception: str | None
    message: str
    path: str | None
    line: int | None


@dataclass
class TestRun:
    __test__ = False

    collected: list[str] = field(default_factory=list)
    deselected: int = 0
    skipped_files: int = 0
    #: Only a test that reached its end is here.
    outcomes: dict[str, Outcome] = field(default_factory=dict)
    failures: list[Failure] = field(default_factory=list)
    #: The failures of attempts that were then run again.
    retried: list[Failure] = field(default_factory=list)
    #: What ended the session early, other than a failing test.
    stopped_by: str | None = None
    #: The exit status as the tests left it, and as pytest was about to return it.
    first_status: int = 0
    last_status: int = 0
    elapsed_ms: int = 0

    @property
    def unfinished(self) -> list[str]:
        return [nodeid for nodeid in self.collected if nodeid not in self.outcomes]

    @property
    def executed(self) -> int:
        return self.number(Outcome.PASSED) + self.number(Outcome.FAILED)

    def number(self, outcome: Outcome) -> int:
        return sum(seen is outcome for seen in self.outcomes.values())


def report(
    run: TestRun, arguments: list[str], test_files: dict[str, str], changed: Collection[str]
) -> Report:
    """`test_files` are the digests of the files that hold the tests and their settings."""
    flaky = {f.nodeid: f for f in run.retried if run.outcomes.get(f.nodeid) is Outcome.PASSED}
    identified = [
        *((_failed(failure), _identity(failure)) for failure in _in_order(run.failures)),
        *((_flaky(failure), _name(failure)) for failure in _in_order(flaky.values())),
        *((_missing_evidence(rule, message), "") for rule, message in _gaps(run)),
    ]
    issues = stamp(NAME, identified)
    return Report(
        name=NAME,
        grader=GraderKind.TEST,
        verdict=worst([Verdict.PASS, *(issue.severity.verdict for issue in issues)]),
        summary=_summary(run),
        elapsed_ms=run.elapsed_ms,
        issues=issues,
        suite=Suite(
            tool="pytest", version=pytest.__version__, arguments=arguments, files=test_files
        ),
        scanned=sorted(test_files),
        excluded=sorted(set(changed) - test_files.keys()),
    )


def _summary(run: TestRun) -> str:
    broken = sum(failure.phase == "collect" for failure in run.failures)
    numbers = [
        *((run.number(outcome), outcome.value) for outcome in Outcome),
        (run.deselected, "deselected"),
        (len(run.unfinished), "not run"),
    ]
    parts = [f"{number} {word}" for number, word in numbers if number]
    parts += [count(broken, "collection error")] if broken else []
    parts += [f"{count(run.skipped_files, 'file')} skipped"] if run.skipped_files else []
    return ", ".join(parts) or "no tests"


def _in_order(failures: Collection[Failure]) -> list[Failure]:
    """Workers finish in any order, and fingerprints number namesakes."""
    return sorted(failures, key=lambda failure: failure.nodeid)


def _name(failure: Failure) -> str:
    return failure.nodeid.partition("::")[2]


def _identity(failure: Failure) -> str:
    """A test that fails in another way is still the same failing test."""
    return f"{_name(failure) or failure.exception} {failure.phase} {failure.subtest}"


def _failed(failure: Failure) -> Issue:
    kind, what = {
        "call": (IssueKind.TEST_FAILURE, "failed"),
        "setup": (IssueKind.TEST_ERROR, "failed in setup"),
        "teardown": (IssueKind.TEST_ERROR, "failed in teardown"),
        "collect": (IssueKind.COLLECTION_ERROR, "cannot be collected"),
    }.get(failure.phase, (IssueKind.TEST_ERROR, "crashed"))
    return _about(failure, kind, Severity.ERROR, what)


def _flaky(failure: Failure) -> Issue:
    return _about(failure, IssueKind.FLAKY_TEST, Severity.WARNING, "passed only when run again")


def _about(failure: Failure, kind: IssueKind, severity: Severity, what: str) -> Issue:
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
    )


def _gaps(run: TestRun) -> Iterator[tuple[str, str]]:
    """The ways in which a run with no failing test can still prove nothing."""
    if run.stopped_by:
        yield "stopped", f"the session was ended by {run.stopped_by}"
    if run.unfinished and (run.stopped_by or not run.failures):
        names = some_of(run.unfinished, 3)
        yield "unfinished", f"{count(len(run.unfinished), 'test')} had no outcome: {names}"
    if not (run.executed or run.failures or run.stopped_by or run.unfinished):
        why = f"all were left out ({_summary(run)})"
        any_found = run.collected or run.deselected or run.skipped_files
        yield "no-tests", f"no test executed: {why if any_found else 'no tests were collected'}"

    if run.last_status == 0 and (run.first_status or run.failures) and not run.stopped_by:
        yield "status-reset", "a conftest or plugin reset pytest's failing exit status to 0"
    elif run.last_status and run.executed and not (run.failures or run.stopped_by):
        why = _EXIT_CODES.get(run.last_status, "a conftest or plugin set it")
        yield "exit-status", f"pytest's exit status is {run.last_status}: {why}"


def _missing_evidence(rule: str, message: str) -> Issue:
    return Issue(kind=IssueKind.MISSING_EVIDENCE, rule=rule, message=message)
