"""Turns pytest's stream of reports into one record of the test run.

A test's outcome is the worst of its phases and subtests. The last report never wins: a failed
unittest subtest is followed by a passing report for its parent.
"""

import time
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import pytest

from pytest_verel.messages.test_id import file_of
from pytest_verel.messages.test_run import (
    FailedReport,
    Note,
    Observations,
    TestOutcome,
    TestRun,
)
from pytest_verel.session.crashes import crash_of


class Recorder:
    def __init__(self, seen: Observations) -> None:
        """`seen` is this process's own. What xdist's workers saw is added to it."""
        self._seen = seen
        self._notes: list[Note] = []
        self._quarantined: list[FailedReport] = []
        self._started = time.monotonic()
        self._ended: float | None = None
        self._collected: list[str] = []
        self._skipped_files = 0
        self._slowest = 0.0
        #: A test moves from the first to the second when it reaches its end.
        self._running: dict[str, TestOutcome] = {}
        self._finished: dict[str, TestOutcome] = {}
        self._retried: dict[str, FailedReport] = {}
        self._failures: defaultdict[str, list[FailedReport]] = defaultdict(list)
        self._facts: defaultdict[str, set[str]] = defaultdict(set)

    def stop_the_clock(self) -> None:
        """What follows is another grader's time."""
        self._ended = self._ended or time.monotonic()

    def finish(self, first_status: int, last_status: int, ended_by: str | None) -> TestRun:
        outcomes = dict.fromkeys(self._collected, TestOutcome.NOT_RUN) | self._finished
        retried = self._retried.values()
        return TestRun(
            outcomes,
            failures=[failure for failures in self._failures.values() for failure in failures],
            flaky=[each for each in retried if outcomes.get(each.nodeid) is TestOutcome.PASSED],
            quarantined=self._quarantined,
            skipped_files=self._skipped_files,
            facts={fact: sorted(tests) for fact, tests in self._facts.items()},
            notes=self._notes,
            seen=self._seen,
            stopped_by=self._seen["exit_call"] or ended_by,
            first_status=first_status,
            last_status=last_status,
            elapsed_ms=round(1000 * ((self._ended or time.monotonic()) - self._started)),
            slowest_test=self._slowest,
        )

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._collected += [item.nodeid for item in session.items]

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        self._skipped_files += report.skipped
        if report.failed:
            self._failures[report.nodeid] = [_failure(report, "collect")]

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if hasattr(report, "verel_claim"):  # its own grader reports it
            return
        self._notes += getattr(report, "verel_notes", ())
        for fact in getattr(report, "verel_facts", ()):
            self._facts[fact].add(report.nodeid)
        nodeid, outcomes = report.nodeid, self._finished
        self._slowest = max(self._slowest, report.duration)
        if hasattr(report, "verel_quarantined"):
            self._quarantined.append(_failure(report))
            self._running[nodeid] = TestOutcome.XFAILED
        elif str(report.outcome) == "rerun":
            self._retried[nodeid] = _failure(report)
            self._failures.pop(nodeid, None)
            self._running.pop(nodeid, None)
            outcomes.pop(nodeid, None)
        elif report.failed:
            repeats_its_subtests = nodeid in self._failures and not hasattr(report, "verel_crash")
            if not (repeats_its_subtests and report.when == "call"):
                self._failures[nodeid].append(_failure(report))
            outcomes[nodeid] = TestOutcome.FAILED
        elif not _subtest(report) and (report.when == "call" or report.skipped):
            self._running.setdefault(nodeid, _outcome(report))
        if report.when == "teardown" and nodeid in self._running:
            outcomes.setdefault(nodeid, self._running.pop(nodeid))

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: Sequence[str]) -> None:
        self._collected = list(dict.fromkeys([*self._collected, *ids]))

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        if theirs := getattr(node, "workeroutput", {}).get("verel"):
            seen = self._seen
            lasting = {key: theirs[key] or seen[key] for key in ("exit_call", "stale_installs")}
            seen.update(
                theirs | lasting | {"connections": seen["connections"] + theirs["connections"]}
            )


def _failure(report: pytest.TestReport | pytest.CollectReport, phase: str = "") -> FailedReport:
    crash = crash_of(report)
    # The test's own file and first line come first, for a failure that has no frame in the project.
    frames = [(file_of(report.nodeid), None), *_start(report), *crash["frames"]]
    phase = phase or report.when or ""
    return FailedReport(report.nodeid, phase, _subtest(report), {**crash, "frames": frames})


def _outcome(report: pytest.TestReport) -> TestOutcome:
    if report.passed:
        return TestOutcome.PASSED
    return TestOutcome.XFAILED if hasattr(report, "wasxfail") else TestOutcome.SKIPPED


def _start(report: pytest.TestReport | pytest.CollectReport) -> list[tuple[str, int | None]]:
    if isinstance(report, pytest.TestReport) and report.location[1] is not None:
        return [(report.location[0], report.location[1] + 1)]
    return []


def _subtest(report: pytest.TestReport | pytest.CollectReport) -> str:
    """How the report's subtest is known, or nothing if it is about a whole test."""
    context: Any = getattr(report, "context", None)
    if not hasattr(context, "kwargs"):
        return ""
    parts = [context.msg, *(f"{name}={value}" for name, value in context.kwargs.items())]
    return f"({', '.join(str(part) for part in parts if part is not None) or 'subtest'})"
