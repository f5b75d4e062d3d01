"""Decide whether some tests kill a mutant, using one kind of `TrialRunner`.

A failure is a kill only if the same tests, in the same order and with the same runner, pass without
the mutant. That control runs only as far as the failure, and its result is kept. Nor is it a kill
if confinement refused the mutant something, or if another trial could have disturbed it.
"""

import tempfile
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from enum import IntEnum
from pathlib import Path
from typing import Any

from pytest_verel.bus.mutation_types import Fate
from pytest_verel.errors import ToolError
from pytest_verel.execution.allowances import Refusal, explain
from pytest_verel.execution.confined_run import ConfinedRun
from pytest_verel.execution.confinement import Confinement
from pytest_verel.execution.launcher import LOG
from pytest_verel.graders.mutation.likely_killers import LikelyKillers
from pytest_verel.graders.mutation.trial import Process, TrialResult, TrialRunner
from pytest_verel.graders.mutation.watchdog import Limits, supervise
from pytest_verel.messages.mutation import Mutant
from pytest_verel.messages.test_id import file_of
from pytest_verel.messages.trial import TrialOutcome, TrialRequest
from pytest_verel.system.files import remove_folder
from pytest_verel.system.process import last_words
from pytest_verel.tracing.trace import Effect, Trace

#: A mutant may take this many times the CPU of its control, and this many seconds more.
_SLOWDOWN, _SLACK_SECONDS = 5, 0.5
_SPARE_BYTES = 2**29
#: If more tests than this fail their control, the runner is given up.
_MAX_FAILING = 10
#: The likely killers get a trial of their own, of at most this share of all the tests' time.
_LIKELY_SHARE, _FEW_TESTS = 0.6, 4
#: About what it costs to start and end a trial that has no tests.
_TRIAL_SECONDS = 0.015
#: After this many tests that fail on a refusal, no more are tried.
_MAX_REFUSED = 5
#: Only in a suite that takes no longer may a test run after all that came before it.
_QUICK_SUITE_SECONDS = 60
_START = ""


class _Need(IntEnum):
    """What a test needs in order to pass without a mutant, as far as the controls have shown."""

    NOTHING = 0
    ITS_FILE = 1
    ALL_BEFORE_IT = 2
    OTHER_RUNNER = 3


@dataclass
class MutantCheck:
    #: `KILLED` or `STOPPED`, or None if no test killed it.
    fate: Fate | None = None
    #: The tests that could not be run against it, and why not.
    not_run: Sequence[str] = ()
    why: str = ""
    killer: str = ""


class _PassedControls:
    """The controls that passed. The first few tests of any of them count as a control too."""

    def __init__(self) -> None:
        self._tree: dict[object, Any] = {}

    def add(self, control: TrialRequest) -> None:
        branch = self._tree
        for step in (control.files, *control.tests):
            branch = branch.setdefault(step, {})

    def __contains__(self, control: TrialRequest) -> bool:
        branch = self._tree
        for step in (control.files, *control.tests):
            if step not in branch:
                return False
            branch = branch[step]
        return True


class MutantChecker:
    def __init__(
        self,
        runner: TrialRunner,
        confinement: Confinement,
        trace: Trace,
        barred: Collection[str],
        folder: Path,
        *,
        killers: LikelyKillers,
        start_seconds: float,
        one_at_a_time: bool,
        shared_lock: threading.Lock,
        check_budget: Callable[[], None],
        wait_for_replays: Callable[[], object],
    ) -> None:
        """`barred` tests never run here. Trials that use something shared hold `shared_lock`."""
        self._runner, self._trace, self._folder = runner, trace, folder
        self._one_at_a_time, self._shared_lock = one_at_a_time, shared_lock
        self._check_budget, self._wait_for_replays = check_budget, wait_for_replays
        self._needs = defaultdict(lambda: _Need.NOTHING, dict.fromkeys(barred, _Need.OTHER_RUNNER))
        self._position = {test: index for index, test in enumerate(trace.suite)}
        self._seconds = {test: seen.seconds for test, seen in trace.tests.items()}
        self._sharers = {t for t, seen in trace.tests.items() if Effect.SHARES in seen.effects}
        self._slowest = max(self._seconds.values(), default=0)
        self._seconds[_START], self._peak_bytes = start_seconds, trace.peak_bytes
        self._passed, self._confinement = _PassedControls(), confinement
        #: The refusals in spite of which a control passed.
        self._harmless: set[Refusal] = set()
        self._killers = killers
        self._failed_controls: dict[str, str] = {}
        #: Why this runner is of no use, once that is clear.
        self.unusable: str | None = None

    def try_to_kill(
        self, mutant: Mutant, tests: Sequence[str], *, collect_all: bool
    ) -> MutantCheck:
        """A few likely killers go first. Only `tests` in their order show that it survives."""
        likely = self._worth_a_trial(mutant, tests)
        if likely and (quick := self._try(mutant, likely, collect_all)).fate:
            return quick
        return self._try(mutant, tests, collect_all)

    def _worth_a_trial(self, mutant: Mutant, tests: Sequence[str]) -> list[str]:
        """Return as many likely killers as take much less time than all the tests."""
        own = [test for test in tests if self._needs[test] is _Need.NOTHING]
        seconds = {test: self._seconds.get(test, self._slowest) for test in own}
        left, likely = _LIKELY_SHARE * sum(seconds.values()) - self._seconds[_START], []
        for test in self._killers.among(mutant, seconds):
            if seconds[test] <= left:
                likely.append(test)
                left -= seconds[test]
        return [] if likely[:1] == own[:1] and len(own) <= _FEW_TESTS else likely

    def _try(self, mutant: Mutant, tests: Sequence[str], collect_all: bool) -> MutantCheck:
        refused: dict[str, frozenset[Refusal]] = {}
        while not self.unusable:
            needs = {t: _Need.OTHER_RUNNER if t in refused else self._needs[t] for t in tests}
            not_run = [test for test, need in needs.items() if need is _Need.OTHER_RUNNER]
            request = self._request_for(mutant, needs, collect_all)
            limits = self._limits(request)
            if not request.tests or (trial := self._run(request, limits)).passed:
                why = explain(frozenset().union(*refused.values())) if refused else ""
                return MutantCheck(None, not_run, why or self._why(not_run))
            if alone := self._killer_alone(request, trial):
                again = self._run(alone, alone_limits := self._limits(alone))
                if again.outcome is TrialOutcome.FAILED and again.tests_begun:
                    request, trial, limits = alone, again, alone_limits
            if not self._control_passes(request, trial):
                continue
            if trial.outcome is TrialOutcome.INCONCLUSIVE:
                return MutantCheck(None, tests, trial.why)
            last = "".join(request.tests[: trial.tests_begun][-1:])
            if refusals := trial.refusals - self._harmless:
                # A fresh process has private folders, and so is refused less than a fork.
                is_hopeless = last not in needs or last in refused or len(refused) == _MAX_REFUSED
                if is_hopeless or not self._runner.collects:
                    return MutantCheck(None, tests, explain(refusals))
                refused[last] = refusals
            elif not (trial.was_stopped and self._were_tight(limits, request, trial)):
                self._killers.note(mutant, last)
                return MutantCheck(Fate.STOPPED if trial.was_stopped else Fate.KILLED, killer=last)
        return MutantCheck(None, tests, self.unusable)

    def run_traced(self, request: TrialRequest) -> Trace | None:
        return self._run(request, self._limits(request, generous=True)).trace

    def wait_for_warm_up(self, request: TrialRequest, process: Process, folder: Path) -> bool:
        limits = self._limits(request, generous=True)
        return supervise(process, folder, limits, self._check_budget).passed

    def turn(self, request: TrialRequest) -> AbstractContextManager[object]:
        """Wait until nothing else uses what the trial shares."""
        if self._confinement.allows_sharing or self._shares(request):  # which a C library may hide
            self._wait_for_replays()
        return self._shared_lock if self._shares(request) else nullcontext()

    def can_run(self, test: str) -> bool:
        return not self.unusable and self._needs[test] is not _Need.OTHER_RUNNER

    def kept_probes(self, tests: Sequence[str]) -> Collection[str] | None:
        """Return the probes that these tests run less often a second time. None if unknown."""
        twice = tuple(test for test in tests for _ in range(2))
        files = frozenset(map(file_of, tests)) if self._runner.collects else None
        trace = self.run_traced(TrialRequest(twice, files=files, is_traced=True))
        return trace.kept if trace else None

    def _request_for(
        self, mutant: Mutant, needs: dict[str, _Need], collect_all: bool
    ) -> TrialRequest:
        tests = [test for test, need in needs.items() if need is not _Need.OTHER_RUNNER]
        if any(needs[test] for test in tests):
            wanted = set(tests)
            for _ in range(2):  # an earlier test of its file may need more than that file
                wanted.update(*[self._lead_in(t, need) for t in wanted if (need := self._needs[t])])
            return TrialRequest(tuple(sorted(wanted, key=self._position.__getitem__)), mutant)
        files = None if collect_all or not self._runner.collects else frozenset(map(file_of, tests))
        return TrialRequest(tuple(tests), mutant, files)

    def _killer_alone(self, request: TrialRequest, trial: TrialResult) -> TrialRequest | None:
        """Return a request for just the test that failed, if that beats a long control."""
        begun = request.tests[: trial.tests_begun]
        if trial.outcome is not TrialOutcome.FAILED or len(begun) < 2 or trial.refusals:
            return None
        if self._needs[begun[-1]] is not _Need.NOTHING or self._shares(request):
            return None
        if replace(request, tests=begun, mutant=None) in self._passed:
            return None
        alone = replace(request, tests=begun[-1:])
        trials = 1 if replace(alone, mutant=None) in self._passed else 2
        start = _TRIAL_SECONDS + self._seconds[_START]
        is_cheaper = trials * (start + trial.seconds[1]) < start + sum(trial.seconds[1:])
        return alone if is_cheaper else None

    def _control_passes(self, request: TrialRequest, trial: TrialResult) -> bool:
        """If it fails, the test at fault next runs after more of the suite, or is left out."""
        control = replace(request, tests=request.tests[: trial.tests_begun], mutant=None)
        # What a mutant left behind in a shared place could fail all that follow.
        is_exposed = trial.was_stopped or self._one_at_a_time or self._shares(control)
        if control in self._passed and not (is_exposed or trial.refusals - self._harmless):
            return True
        result = self._run(control, self._limits(control, generous=True))
        for test, seconds in zip([_START, *control.tests], result.seconds, strict=False):
            self._seconds[test] = max(seconds, self._seconds.get(test, 0))
        if result.passed:
            self._peak_bytes = max(self._peak_bytes, result.peak_bytes)
            self._passed.add(control)
            self._harmless |= result.refusals
            return True
        self._blame(control, result)
        return False

    def _blame(self, control: TrialRequest, result: TrialResult) -> None:
        culprit = [_START, *control.tests, _START][result.tests_begun]
        why = f"{culprit or 'pytest'} does not pass again, even without a mutant"
        refusals = result.refusals - self._harmless
        why += f": {explain(refusals)}" if refusals else f": {result.why}" if result.why else ""
        may_need_others = culprit and result.outcome is TrialOutcome.FAILED and not refusals
        if may_need_others and (need := self._next_need(culprit, control)):
            self._needs[culprit] = max(self._needs[culprit], need)
            return
        self._needs[culprit], self._failed_controls[culprit] = _Need.OTHER_RUNNER, why
        if not culprit or result.was_stopped or len(self._failed_controls) > _MAX_FAILING:
            self.unusable = why

    def _next_need(self, test: str, control: TrialRequest) -> _Need:
        """Return the least that the control did not give it, or `NOTHING` if there is no more."""
        places = [self._position[each] for each in control.tests]
        is_in_order = control.files is None and places == sorted(places)
        if not (is_in_order and self._lead_in(test, _Need.ITS_FILE) <= {*control.tests}):
            return _Need.ITS_FILE
        earlier = self._lead_in(test, _Need.ALL_BEFORE_IT)
        is_quick = self._trace.seconds <= _QUICK_SUITE_SECONDS
        return _Need.ALL_BEFORE_IT if is_quick and earlier - {*control.tests} else _Need.NOTHING

    def _lead_in(self, test: str, need: _Need) -> set[str]:
        """Return the tests that must run before it."""
        return {
            each
            for each in self._trace.suite[: self._position[test]]
            if need is _Need.ALL_BEFORE_IT or file_of(each) == file_of(test)
            if self._needs[each] is not _Need.OTHER_RUNNER
        }

    def _limits(self, request: TrialRequest, *, generous: bool = False) -> Limits:
        """Alone, a test may pay for an import or a cache that another paid for in the session."""
        usual = (self._seconds.get(test, self._slowest) for test in [_START, *request.tests])
        if generous:
            seconds = [_SLOWDOWN * (each + self._slowest) + 4 * _SLACK_SECONDS for each in usual]
            return Limits(seconds, float("inf"))
        seconds = [_SLOWDOWN * each + _SLACK_SECONDS for each in usual]
        return Limits(seconds, 2 * self._peak_bytes + _SPARE_BYTES)

    def _were_tight(self, limits: Limits, request: TrialRequest, trial: TrialResult) -> bool:
        """Whether the control has since shown that the stopped test needs higher limits."""
        now, step = self._limits(request), min(trial.tests_begun, len(request.tests))
        grown = (now.seconds[step] / limits.seconds[step], now.memory_bytes / limits.memory_bytes)
        return max(grown) > 1.5

    def _why(self, not_run: Sequence[str]) -> str:
        return next(filter(None, map(self._failed_controls.get, not_run)), "")

    def _shares(self, request: TrialRequest) -> bool:
        at_start = Effect.SHARES in self._trace.start.effects
        return at_start or not self._sharers.isdisjoint([_START, *request.tests])

    def _run(self, request: TrialRequest, limits: Limits) -> TrialResult:
        while True:
            folder = Path(tempfile.mkdtemp(prefix="", dir=self._folder))
            try:
                trial, run = self._attempt(request, limits, folder)
                if not (run and self._must_be_repeated(request, trial, run)):
                    has_trace = request.is_traced and trial.passed
                    return replace(trial, trace=Trace.load(folder)) if has_trace else trial
            finally:
                remove_folder(folder)

    def _attempt(
        self, request: TrialRequest, limits: Limits, folder: Path
    ) -> tuple[TrialResult, ConfinedRun | None]:
        with self.turn(request):
            self._check_budget()
            try:
                with self._runner.start(request, folder) as (process, run):
                    trial = supervise(process, folder, limits, self._check_budget)
            except ToolError as error:
                self.unusable = str(error)
                return TrialResult(TrialOutcome.INCONCLUSIVE, [], str(error)), None
        if not (trial.seconds or trial.why) and (folder / LOG).exists():
            trial = replace(trial, why=" ".join(last_words(folder / LOG, 3).split()))
        return replace(trial, refusals=run.refusals), run

    def _must_be_repeated(
        self, request: TrialRequest, trial: TrialResult, run: ConfinedRun
    ) -> bool:
        if run.has_shared:  # so from now on they take turns
            self._sharers.update(request.tests or [_START])
        if trial.passed and not request.is_traced:  # which goes on after a failure
            return False
        if run.may_be_disturbed:
            return True
        return not request.mutant and self._confinement.learn_servers(run, trial.refusals)
