"""Run tests in a `ReplayCopy`, each time in a new pytest, and go on after a hang or a crash."""

import tempfile
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from pytest_verel.errors import VerelError
from pytest_verel.execution.allowances import Refusal, explain
from pytest_verel.execution.launcher import LOG, PytestLauncher
from pytest_verel.graders.context import GraderContext, SessionContext
from pytest_verel.graders.integrity.file_versions import BASE, NOW, Version
from pytest_verel.graders.integrity.replay_copy import ReplayCopy
from pytest_verel.graders.integrity.split_change import SplitChange
from pytest_verel.graders.workspace import Workspace
from pytest_verel.messages.json_files import ResultFile, write_request
from pytest_verel.messages.replay import (
    RESULT_FILES,
    ReplayedTest,
    ReplayFailure,
    ReplayRequest,
    ReplayResults,
    Selection,
)
from pytest_verel.messages.test_id import TestId
from pytest_verel.messages.test_run import TestOutcome
from pytest_verel.system.ignored import ignored_databases
from pytest_verel.system.process import Child, describe_exit, last_words
from pytest_verel.system.threads import BUSY_JOBS
from pytest_verel.tracing.trace import Location, Trace

_PLUGIN = "pytest_verel.session.plugins.replay"
#: A test hangs if it takes this many times as long as the slowest known one, and this long more.
_SLOWDOWN, _SLACK_SECONDS = 10, 5
_MAX_CRASHES, _MAX_JOBS = 5, 4
#: This many tests are run alone, to learn which of them a refusal has made fail.
_MAX_RUN_ALONE = 10


class UnprovenError(VerelError):
    """A replay that shows nothing, one way or the other."""


class OutOfTimeError(UnprovenError):
    """The replay ran out of time, which fails the gate as it would for any grader."""


@dataclass
class ReplayRun(ReplayResults):
    """What the plugin reported, with what confinement refused and what was traced."""

    refusals: set[Refusal] = field(default_factory=set)
    called: set[Location] = field(default_factory=set)


class ReplayRunner:
    def __init__(
        self,
        workspace: Workspace,
        change: SplitChange,
        session: SessionContext,
        launcher: Callable[[], PytestLauncher],
        skipped_now: Collection[TestId],
    ) -> None:
        self._workspace, self._change = workspace, change
        self._launcher, self._confinement = launcher, session.confinement
        self._skipped_now = skipped_now
        #: The tests that could not run as they would unconfined, by the version that they are of.
        self.refused: dict[Version, dict[TestId, set[Refusal]]] = {BASE: {}, NOW: {}}
        #: What was refused in runs that passed all the same.
        self._harmless: set[Refusal] = set()
        #: The control that showed that, which stands in for the next run of the same request.
        self._spare: tuple[ReplayRequest, ReplayRun] | None = None
        self._has_migrations = session.pytest.options.get("nomigrations") is False
        self._slowest = session.results.slowest_test
        #: How long the session's own tests took.
        self.suite_seconds = session.run.elapsed_ms / 1000
        # It gives up before the grader's time limit, which would lose the other findings.
        self._deadline = time.monotonic() + 0.9 * workspace.timeout
        self.copy = cache(self.edited_copy)
        self._dropped: list[str] = []
        self._jobs = min(session.declared.mutation.jobs or BUSY_JOBS, _MAX_JOBS)

    @property
    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    @property
    def jobs(self) -> int:
        """How many runs of the tests that were replayed so far cannot disturb each other."""
        return 1 if self._confinement().allows_sharing else self._jobs

    def edited_copy(
        self, code: Version, harness: Version, edits: Mapping[str, str] = {}
    ) -> ReplayCopy:
        self._confinement()  # which gets ready while the copy is made
        copy = ReplayCopy(self._workspace, self._change, self._launcher(), code, harness, edits)
        copy.remove_databases(self._dropped)
        return copy

    def drops_kept_databases(self, failing: Collection[TestId], sound: Collection[TestId]) -> bool:
        """Leave ignored databases out of all later copies, if that mends a test on the base.

        The user's own run has migrated them for today's code.
        """
        self._dropped = [*ignored_databases(self._workspace.checkout)] if failing else []
        if not self._dropped:
            return False
        tests = Selection.of([*failing, *sound])
        control = self.survey(self.edited_copy(BASE, BASE), tests)
        if any(map(control.passed, failing)) and all(map(control.passed, sound)):
            self.copy.cache_clear()
        else:
            self._dropped = []
        return bool(self._dropped)

    def run(
        self,
        copy: ReplayCopy,
        selection: Selection,
        *,
        may_warn: Collection[TestId] = (),
        is_control: bool = False,
        traces: bool = False,
        watched: Collection[str] = (),
    ) -> ReplayRun:
        """Run the tests. In a control they may take their time, which shows how long is usual."""
        if not selection:
            return ReplayRun()
        request = replace(
            copy.request(selection), may_warn=set(may_warn), traces=traces, watched=watched
        )
        spare, self._spare = self._spare, None
        if spare and spare[0] == request:
            results = spare[1]
        else:
            results = self._run_to_the_end(copy, request, is_control)
        while copy.add_guards(results.unimportable):
            results = self._run_to_the_end(copy, request, is_control)
        if results.refusals:
            self._set_aside_refused(copy, request, results, is_control)
        if results.wrong_imports:
            raise UnprovenError(f"{min(results.wrong_imports)}, and not from the copy")
        if is_control:
            self._slowest = max([self._slowest, *(r.seconds for r in results.tests.values())])
        return results

    def survey(self, copy: ReplayCopy, selection: Selection) -> ReplayRun:
        """Run the tests to see what the code does in them. One that is refused just fails."""
        request = copy.request(selection)
        results = self._run_to_the_end(copy, request, False)
        while copy.add_guards(results.unimportable):
            results = self._run_to_the_end(copy, request, False)
        if results.wrong_imports:
            raise UnprovenError(f"{min(results.wrong_imports)}, and not from the copy")
        return results

    def start(
        self, copy: ReplayCopy, request: ReplayRequest, timeout: float | None, *more: str
    ) -> tuple[ReplayRun, str]:
        """Run one pytest. Return its results, and what to say of a test that it never finished.

        `timeout` is for each test, and `more` are further arguments.
        """
        folder = Path(tempfile.mkdtemp(prefix="", dir=copy.home))
        write_request(folder, request)
        arguments = ["-p", _PLUGIN, f"--verel-replay={folder}", *more]
        # The base may have had Django skip them, where today's models need what one of them does.
        arguments += ["--migrations"] * (self._has_migrations and copy.code is NOW)
        with (
            self._confinement().run([copy.home]) as run,
            copy.launcher.started(arguments, folder / LOG, run) as child,
        ):
            status = self._wait(child, folder, timeout)
        results = _read(folder)
        results.refusals = {*run.refusals}
        if run.has_shared or run.refusals:
            self._jobs = 1
        has_started = results.collected or results.uncollected or status in (0, 5)
        has_trouble = not has_started or results.begun - results.tests.keys()
        if (has_trouble or self._unpassed(results)) and self._confinement().learn_servers(
            run, results.refusals - self._harmless
        ):
            return self.start(copy, request, timeout, *more)
        if not has_started:
            said = explain(run.refusals) if run.refusals else last_words(folder / LOG, 4)
            raise UnprovenError(f"pytest does not start in a copy of the project:\n{said}")
        return results, "it hangs" if status is None else f"pytest {describe_exit(status)} in it"

    def _run_to_the_end(
        self, copy: ReplayCopy, request: ReplayRequest, is_control: bool
    ) -> ReplayRun:
        total = ReplayRun()
        timeout = None if is_control else _SLOWDOWN * self._slowest + _SLACK_SECONDS
        for _ in range(_MAX_CRASHES):
            results, ending = self.start(copy, request, timeout)
            unfinished = results.begun - results.tests.keys()
            crashed = ReplayedTest(TestOutcome.FAILED, ReplayFailure(ending))
            results.tests |= dict.fromkeys(unfinished, crashed)
            total.merge(results)
            if not unfinished or total.collected <= total.tests.keys():
                break
            request = replace(request, done=set(total.tests))
        return total

    def _set_aside_refused(
        self, copy: ReplayCopy, request: ReplayRequest, results: ReplayRun, is_control: bool
    ) -> None:
        """A test that fails or skips after a refusal shows nothing, and counts as not run."""
        if not (unpassed := self._unpassed(results)):
            self._harmless |= results.refusals
        elif copy.code is not copy.harness and results.refusals - self._harmless:
            # With its own code, a test may be refused the same and pass.
            matching = self.copy(copy.harness, copy.harness)
            control = replace(matching.request(Selection.of(unpassed)), may_warn=set())
            if not self._unpassed(passes := self._run_to_the_end(matching, control, True)):
                self._harmless |= passes.refusals
                self._spare = control, passes
        functions = sorted({test.without_row for test in unpassed})
        is_alone = len({test.without_row for test in results.collected}) <= 1
        for number, function in enumerate(functions if results.refusals - self._harmless else ()):
            refusals = results.refusals - self._harmless
            if function.function and not is_alone and number < _MAX_RUN_ALONE:
                alone = replace(request, selection=Selection.of([function]))
                refusals &= self._run_to_the_end(copy, alone, is_control).refusals
            for test in (test for test in unpassed if refusals and test.without_row == function):
                self.refused[copy.harness][test] = refusals
                if not results.uncollected.pop(test, None):
                    results.tests[test] = ReplayedTest(TestOutcome.NOT_RUN)

    def _unpassed(self, results: ReplayResults) -> set[TestId]:
        skipped = {*results.having(TestOutcome.SKIPPED)}.difference(self._skipped_now)
        return {*results.having(TestOutcome.FAILED), *skipped, *results.uncollected}

    def _wait(self, child: Child, folder: Path, timeout: float | None) -> int | None:
        """Return the exit status, or None if a test took too long."""
        size, since = 0, time.monotonic()
        while (status := child.wait(0.2)) is None:
            if self.seconds_left < 0:
                raise OutOfTimeError("its time ran out. Raise `timeout` in [tool.verel]")
            written = sum(file.stat().st_size for file in folder.glob(f"{RESULT_FILES}*"))
            if written != size or not written:
                size, since = written, time.monotonic()
            elif timeout and time.monotonic() - since > timeout:
                return None
        return status


def whole_suite_launcher(context: GraderContext) -> PytestLauncher:
    """Return one that runs the project's whole suite, whatever tests the caller picked."""
    session = context.session
    assert session
    folder, file = context.checkout.folder, session.pytest.inifile
    is_sharded = bool(session.run.seen["dropped"] and session.departures)
    arguments = session.options.for_whole_suite(is_sharded=is_sharded)
    is_named = "inifilename" in session.options.caller
    if file and (is_named or not folder.is_relative_to(file.resolve().parent)):
        arguments += ["-c", str(file.resolve())]
    env = {name: value for name, value in context.environ.items() if name != "PYTEST_ADDOPTS"}
    return replace(PytestLauncher.like(session.pytest, env), arguments=arguments, cwd=folder)


def _read(folder: Path) -> ReplayRun:
    results = ReplayRun()
    for file in folder.glob(f"{RESULT_FILES}*"):
        for part in ResultFile(file).read(ReplayResults):
            results.merge(part)
    results.called = (Trace.load(folder) or Trace()).called
    return results
