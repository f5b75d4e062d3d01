"""Select the tests to run against a mutant, and decide which of them need a new pytest process."""

import threading
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import accumulate
from pathlib import PurePosixPath

from pytest_verel.graders.mutation.cached_functions import CachedFunctions
from pytest_verel.graders.mutation.check_mutant import MutantChecker
from pytest_verel.messages.mutation import Mutant
from pytest_verel.messages.test_id import file_of
from pytest_verel.messages.trace_request import ProbedFile
from pytest_verel.messages.trial import TrialRequest
from pytest_verel.system.threads import in_parallel
from pytest_verel.tracing.trace import IMPORT, Effect, Trace

_LEAST_SECONDS = 0.1
#: A trace, or None if its trial did not finish, and the tests that reach each probe in it.
_Traced = tuple[Trace | None, dict[str, set[str]]]


class TestSelector:
    def __init__(
        self, trace: Trace, targets: Mapping[str, ProbedFile], checker: MutantChecker
    ) -> None:
        self._trace, self._targets, self._checker = trace, targets, checker
        self._by_probe, self._cached = trace.by_probe(), CachedFunctions()
        #: In the suite's order. One that fails without a mutant can kill none.
        self.all = [test for test in trace.suite if test not in trace.failed]
        self._position = {test: index for index, test in enumerate(self.all)}
        self._untraceable = tuple(filter(self._may_use_a_subprocess, self.all))
        self._near = {
            target.path: {t for probe in target.probes for t in self._by_probe.get(probe, ())}
            for target in targets.values()
        }
        self._traced_trials: dict[TrialRequest, _Traced] = {}
        self._lock = threading.Lock()

    def seen(self, mutant: Mutant) -> list[str]:
        """Return the tests that reached it in the session."""
        return self._in_order(self._by_probe.get(mutant.probe, ()))

    def runs_at_start(self, mutant: Mutant) -> bool | None:
        """Whether it runs before the first test, and so before the fork. None if we cannot tell."""
        if mutant.probe in self._trace.start.probes:
            return True
        was_watched = mutant.path not in self._trace.imported_early | self._trace.unprobed
        if was_watched and Effect.SPAWNS not in self._trace.start.effects:
            return False
        trace, _ = self._traced(TrialRequest((), is_traced=True))
        return None if trace is None else mutant.probe in trace.start.probes

    def result_is_kept(self, mutant: Mutant) -> bool:
        """Whether an import or a cache keeps its result, for tests that never run it."""
        callers = set(self._trace.callers.get(mutant.probe, ()))
        if mutant.path in self._trace.unprobed:
            file = self._targets[mutant.path].locations[0]
            callers.add((file, mutant.outer.first_line) if mutant.outer else IMPORT)
        is_cached = IMPORT in callers or not callers.isdisjoint(self._trace.cached)
        return is_cached or any(self._cached.has_cache(*caller) for caller in callers)

    def may_reach_others(
        self, survivors: Mapping[Mutant, Sequence[str]], forks: MutantChecker, jobs: int
    ) -> list[Mutant]:
        """Return those of the survivors whose result may last beyond the tests that ran them.

        No list of caches is complete, so one more trial for all of them looks for the effect.
        """
        unsure = {m: tests for m, tests in survivors.items() if len(tests) < len(self.all)}
        lasting = {mutant for mutant in unsure if self._is_stored(mutant)}
        tests = self._in_order({t for m in unsure.keys() - lasting for t in unsure[m]})
        # A fork would see nothing of a file that runs without its probes.
        in_forks = {t for t in tests if forks.can_run(t) and not self._trace.unprobed}
        parts = [(forks, part) for part in self._split(self._in_order(in_forks), jobs)]
        parts += [(self._checker, rest)] if (rest := self._in_order({*tests} - in_forks)) else []
        answers = in_parallel(lambda part: part[0].kept_probes(part[1]), parts, jobs)
        for (_, part), kept in zip(parts, answers, strict=True):
            own = set(part)
            ran = (mutant for mutant in unsure if not own.isdisjoint(unsure[mutant]))
            lasting.update(mutant for mutant in ran if kept is None or mutant.probe in kept)
        return [mutant for mutant in unsure if mutant in lasting]

    def elsewhere(self, mutant: Mutant) -> tuple[list[str], list[str]]:
        """Return the tests that reach it out of the tracer's sight, and those that might."""
        unprobed = mutant.path in self._trace.unprobed
        tests = tuple(self.all) if unprobed else self._untraceable
        if not tests:
            return [], []
        files = None if unprobed else frozenset(map(file_of, tests))
        trace, by_probe = self._traced(TrialRequest(tests, files=files, is_traced=True))
        # A test may have failed in the copy, or have another id there.
        finished = trace.tests.keys() - trace.failed if trace else set()
        return self._in_order(by_probe.get(mutant.probe, ())), self._in_order({*tests} - finished)

    def whole_suite(self, mutant: Mutant, first: Collection[str]) -> list[str]:
        """Return the whole suite, with the likeliest killers first."""
        stem, near, known = PurePosixPath(mutant.path).stem, self._near[mutant.path], set(first)
        return sorted(
            self.all, key=lambda t: (t not in known, t not in near, stem not in file_of(t))
        )

    def _split(self, tests: Sequence[str], most: int) -> list[list[str]]:
        """Cut the tests into runs of about equal time, none too short to be worth a trial."""
        seconds = [self._trace.tests[test].seconds for test in tests]
        share, parts = max(sum(seconds) / most, _LEAST_SECONDS), defaultdict(list)
        for test, before in zip(tests, accumulate([0.0, *seconds]), strict=False):
            parts[before // share].append(test)
        return [*parts.values()]

    def _is_stored(self, mutant: Mutant) -> bool:
        callers = self._trace.callers.get(mutant.probe, ())
        return any(self._cached.fills_a_registry(*caller) for caller in callers)

    def _may_use_a_subprocess(self, test: str) -> bool:
        activity = self._trace.tests.get(test)
        return activity is None or bool(activity.effects & (Effect.SPAWNS | Effect.HAS_CHILDREN))

    def _traced(self, request: TrialRequest) -> _Traced:
        """Run tests in a copy with probes on disk, which their subprocesses run too."""
        with self._lock:
            if request not in self._traced_trials:
                trace = self._checker.run_traced(request)
                self._traced_trials[request] = trace, trace.by_probe() if trace else {}
            return self._traced_trials[request]

    def _in_order(self, tests: Collection[str]) -> list[str]:
        return sorted(self._position.keys() & tests, key=self._position.__getitem__)
