"""Turns pytest's stream of reports into one record of the test run.

A test's outcome is the worst of its phases and subtests. The last report never wins: a failed
unittest subtest is followed by a passing report for its parent.
"""

import time
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import pytest

from pytest_verel.graders.tests import Failure, Outcome, TestRun
from pytest_verel.session.crashes import crash_of
from pytest_verel.session.observer import Observations, Observer
from pytest_verel.system.paths import relative


class Recorder:
    def __init__(
        self, config: pytest.Config, root: Path, inputs: Collection[str], *, canaries_only: bool
    ) -> None:
        self._rootdir, self._root, self._inputs = config.rootpath, root, inputs
        self._brief = {"canaries_only": canaries_only}
        self._started = time.monotonic()
        self._run = TestRun()
        self._running: dict[str, Outcome] = {}
        self._failures: defaultdict[str, list[Failure]] = defaultdict(list)
        self.observer = Observer(config, **self._brief)

    @property
    def seen(self) -> Observations:
        return self.observer.seen

    def finish(self, first_status: int, last_status: int, ended_by: str | None) -> TestRun:
        run = self._run
        run.failures = [failure for failures in self._failures.values() for failure in failures]
        run.deselected = self.seen["deselected"] + self.seen["dropped"]
        run.stopped_by = self.seen["exit_call"] or ended_by
        run.first_status, run.last_status = first_status, last_status
        run.elapsed_ms = round(1000 * (time.monotonic() - self._started))
        return run

    def file_of(self, nodeid: str) -> str | None:
        return self._input(nodeid.partition("::")[0])

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._run.collected = [item.nodeid for item in session.items]

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        self._run.skipped_files += report.skipped
        if report.failed:
            self._failures[report.nodeid] = [self._failure(report, "collect")]

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        nodeid, outcomes = report.nodeid, self._run.outcomes
        if str(report.outcome) == "rerun":
            self._run.retried += [*self._failures.pop(nodeid, []), self._failure(report)]
            self._running.pop(nodeid, None)
            outcomes.pop(nodeid, None)
        elif report.failed:
            repeats_its_subtests = nodeid in self._failures and not hasattr(report, "verel_crash")
            if not (repeats_its_subtests and report.when == "call"):
                self._failures[nodeid].append(self._failure(report))
            outcomes[nodeid] = Outcome.FAILED
        elif not _subtest(report) and (report.when == "call" or report.skipped):
            self._running.setdefault(nodeid, _outcome(report))
        if report.when == "teardown" and nodeid in self._running:
            outcomes.setdefault(nodeid, self._running.pop(nodeid))

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["verel"] = self._brief

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: Sequence[str]) -> None:
        self._run.collected = list(dict.fromkeys([*self._run.collected, *ids]))

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        if theirs := getattr(node, "workeroutput", {}).get("verel"):
            self.seen.update(theirs | {"exit_call": theirs["exit_call"] or self.seen["exit_call"]})

    def _failure(
        self, report: pytest.TestReport | pytest.CollectReport, phase: str | None = None
    ) -> Failure:
        crash = crash_of(report)
        # The innermost line of the project's own code, or else the test's first line.
        places = [(report.nodeid.partition("::")[0], None), *_start(report), *crash["frames"]]
        found = ((self._input(file), line) for file, line in reversed(places))
        path, line = next((place for place in found if place[0]), (None, None))
        return Failure(
            report.nodeid,
            phase or report.when or "",
            _subtest(report),
            crash["exception"],
            crash["message"],
            path,
            line,
        )

    def _input(self, file: str) -> str | None:
        path = relative(self._rootdir / file, self._root)
        return path if path in self._inputs else None


def _outcome(report: pytest.TestReport) -> Outcome:
    if report.passed:
        return Outcome.PASSED
    return Outcome.XFAILED if hasattr(report, "wasxfail") else Outcome.SKIPPED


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
