"""Turns pytest's stream of reports into one record of the test run.

A test's outcome is the worst of its phases and subtests. The last report never wins: a failed
unittest subtest is followed by a passing report for its parent.
"""

import sys
import time
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import pytest

from pytest_verel.bus.models import Tally
from pytest_verel.bus.triage import triage_test
from pytest_verel.bus.vocabulary import TestOutcome
from pytest_verel.graders.crashes import crash_of
from pytest_verel.graders.notes import Note
from pytest_verel.graders.tests import TestFailure, TestResults, rooted
from pytest_verel.session.observer import Observations, Observer
from pytest_verel.system.paths import is_source, relative


class Recorder:
    def __init__(
        self,
        config: pytest.Config,
        root: Path,
        inputs: Collection[str],
        *,
        gone: Collection[str],
        canaries_only: bool,
        quarantined: Mapping[str, str],
        changed: Mapping[str, str],
        readers: Sequence[str],
        suites: Sequence[Mapping[str, Any]],
        records_connections: bool,
    ) -> None:
        self._rootdir, self._root, self._inputs = config.rootpath, root, inputs
        self._prefix = relative(config.rootpath.resolve(), root)
        self._gone = gone
        inside = {name.removeprefix(f"{self._prefix}/"): why for name, why in quarantined.items()}
        self._brief: dict[str, Any] = {
            "canaries_only": canaries_only,
            "quarantined": inside,
            "changed": changed,
            "readers": readers,
            "suites": suites,
            "records_connections": records_connections,
        }
        #: What the tests left for each grader.
        self.notes: defaultdict[str, list[Note]] = defaultdict(list)
        self._quarantined: list[TestFailure] = []
        self._started = time.monotonic()
        self._ended: float | None = None
        self._collected: list[str] = []
        self._skipped_files = 0
        self._slowest = 0.0
        #: A test moves from the first to the second when it reaches its end.
        self._running: dict[str, TestOutcome] = {}
        self._finished: dict[str, TestOutcome] = {}
        self._retried: dict[str, TestFailure] = {}
        self._failures: defaultdict[str, list[TestFailure]] = defaultdict(list)
        self._facts: defaultdict[str, set[str]] = defaultdict(set)
        self.observer = Observer(config, **self._brief)

    @property
    def seen(self) -> Observations:
        return self.observer.seen

    @property
    def collected_files(self) -> set[Path]:
        return {(self._rootdir / name.partition("::")[0]).resolve() for name in self._collected}

    @property
    def finished_tests(self) -> Collection[str]:
        return self._finished.keys()

    def stop_the_clock(self) -> None:
        """What follows is another grader's time."""
        self._ended = time.monotonic()

    def finish(self, first_status: int, last_status: int, ended_by: str | None) -> TestResults:
        outcomes = dict.fromkeys(self._collected, TestOutcome.NOT_RUN) | self._finished
        return TestResults(
            Tally(
                outcomes={rooted(nodeid, self._prefix): seen for nodeid, seen in outcomes.items()},
                deselected=self.seen["deselected"] + self.seen["dropped"],
                facts={fact: sorted(tests) for fact, tests in self._facts.items()},
            ),
            rootdir=self._prefix,
            skipped_files=self._skipped_files,
            failures=[failure for failures in self._failures.values() for failure in failures],
            flaky=[
                f for f in self._retried.values() if outcomes.get(f.nodeid) is TestOutcome.PASSED
            ],
            quarantined=self._quarantined,
            stopped_by=self.seen["exit_call"] or ended_by,
            first_status=first_status,
            last_status=last_status,
            elapsed_ms=round(1000 * ((self._ended or time.monotonic()) - self._started)),
            slowest_test=self._slowest,
        )

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._collected = [item.nodeid for item in session.items]

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        self._skipped_files += report.skipped
        if report.failed:
            self._failures[report.nodeid] = [self._failure(report, "collect")]

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if hasattr(report, "verel_claim"):  # its own grader reports it
            return
        for note in getattr(report, "verel_notes", ()):
            self.notes[note["grader"]].append(note)
        for fact in getattr(report, "verel_facts", ()):
            self._facts[fact].add(rooted(report.nodeid, self._prefix))
        nodeid, outcomes = report.nodeid, self._finished
        self._slowest = max(self._slowest, report.duration)
        if hasattr(report, "verel_quarantined"):
            self._quarantined.append(self._failure(report))
            self._running[nodeid] = TestOutcome.XFAILED
        elif str(report.outcome) == "rerun":
            self._retried[nodeid] = self._failure(report)
            self._failures.pop(nodeid, None)
            self._running.pop(nodeid, None)
            outcomes.pop(nodeid, None)
        elif report.failed:
            repeats_its_subtests = nodeid in self._failures and not hasattr(report, "verel_crash")
            if not (repeats_its_subtests and report.when == "call"):
                self._failures[nodeid].append(self._failure(report))
            outcomes[nodeid] = TestOutcome.FAILED
        elif not _subtest(report) and (report.when == "call" or report.skipped):
            self._running.setdefault(nodeid, _outcome(report))
        if report.when == "teardown" and nodeid in self._running:
            outcomes.setdefault(nodeid, self._running.pop(nodeid))

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["verel"] = self._brief

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: Sequence[str]) -> None:
        self._collected = list(dict.fromkeys([*self._collected, *ids]))

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        if theirs := getattr(node, "workeroutput", {}).get("verel"):
            lasting = {key: theirs[key] or self.seen[key] for key in ("exit_call", "impostors")}
            connections = [*self.seen["connections"], *theirs["connections"]]
            self.seen.update(theirs | lasting | {"connections": connections})

    def _failure(
        self, report: pytest.TestReport | pytest.CollectReport, phase: str | None = None
    ) -> TestFailure:
        crash = crash_of(report)
        # The innermost line of the project's own code, or else the test's first line.
        places = [(report.nodeid.partition("::")[0], None), *_start(report), *crash["frames"]]
        found = ((self._input(file), line) for file, line in reversed(places))
        path, line = next((place for place in found if place[0]), (None, None))
        phase, missing = phase or report.when or "", crash["missing"]
        lacks_dependency = bool(missing) and missing not in self._own_modules
        return TestFailure(
            report.nodeid,
            phase,
            _subtest(report),
            crash["exception"],
            crash["message"],
            path,
            line,
            crash["ancestry"],
            triage_test(phase, crash["ancestry"], lacks_dependency=lacks_dependency),
        )

    @cached_property
    def _own_modules(self) -> set[str]:
        """Every name that could be a module of the project's, or has just ceased to be one."""
        paths = (path for path in (*self._inputs, *self._gone) if is_source(path))
        names = {part.partition(".")[0] for path in paths for part in path.split("/")}
        return names | sys.stdlib_module_names

    def _input(self, file: str) -> str | None:
        path = relative(self._rootdir / file, self._root)
        return path if path in self._inputs else None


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
