"""Which tests could notice a mutant, and on which bench they have to be asked."""

import threading
from collections.abc import Collection, Sequence
from pathlib import PurePosixPath

from pytest_verel.session.plugins import one_mutant
from pytest_verel.graders.mutation.cached_functions import Memos
from pytest_verel.graders.mutation.check_mutant import Examiner
from pytest_verel.tracing.effects import Effect
from pytest_verel.messages.mutation import Mutant, Target
from pytest_verel.tracing.trace import Reach, file_of
from pytest_verel.graders.mutation.trial import Ending, Order
from pytest_verel.tracing.tracer import IMPORT


class Survey:
    """What some tests reach in a copy with probes on disk, where a subprocess cannot miss them."""

    def __init__(self, examiner: Examiner, order: Order) -> None:
        self._tests = order.tests
        with examiner.survey(order) as (trial, folder):
            file = folder / one_mutant.SURVEY
            is_whole = trial.ending is Ending.PASSED and file.exists()
            #: None if it did not work, and anything may be reached.
            self.reach = Reach.load([file]) if is_whole else None
        self._by_probe = self.reach.by_probe() if self.reach else {}

    def runs_at_start(self, probe: str) -> bool | None:
        return None if self.reach is None else probe in self.reach.start.probes

    def reaching(self, probe: str) -> set[str]:
        return self._by_probe.get(probe, set())

    def unknown(self) -> set[str]:
        """The tests that did not get to their end, or go by another id."""
        if self.reach is None:
            return set(self._tests)
        return {t for t in self._tests if t in self.reach.failed or t not in self.reach.tests}


class Witnesses:
    def __init__(self, reach: Reach, targets: Sequence[Target], fresh: Examiner) -> None:
        self._reach, self._fresh = reach, fresh
        self._files = {target.path: next(iter(target.files)) for target in targets}
        self._by_probe, self._memos = reach.by_probe(), Memos()
        #: In the suite's order. One that fails without a mutant can kill none.
        self.all = [test for test in reach.suite if test not in reach.failed]
        self._position = {test: index for index, test in enumerate(self.all)}
        self._opaque = tuple(filter(self._is_opaque, self.all))
        self._near = {
            target.path: {t for probe in target.probes for t in self._by_probe.get(probe, ())}
            for target in targets
        }
        self._surveys: dict[Order, Survey] = {}
        self._lock = threading.Lock()

    def seen(self, mutant: Mutant) -> list[str]:
        """The tests that were seen to reach it."""
        return self._in_order(self._by_probe.get(mutant.probe, ()))

    def runs_at_start(self, mutant: Mutant) -> bool | None:
        """Whether it runs before the first test, and so before the fork. None if we cannot tell."""
        if mutant.probe in self._reach.start.probes:
            return True
        was_watched = mutant.path not in self._reach.early | self._reach.unseen
        if was_watched and Effect.SPAWNS not in self._reach.start.effects:
            return False
        return self._survey(Order((), survey=True)).runs_at_start(mutant.probe)

    def outlasts_its_test(self, mutant: Mutant) -> bool:
        """Whether its result is kept, by an import or a cache, for tests that never run it."""
        callers = set(self._reach.callers.get(mutant.probe, ()))
        if mutant.path in self._reach.unseen:
            callers.add(
                (self._files[mutant.path], mutant.home.first_line) if mutant.home else IMPORT
            )
        is_cached = IMPORT in callers or not callers.isdisjoint(self._reach.cached)
        return is_cached or any(self._memos.remembers(*caller) for caller in callers)

    def elsewhere(self, mutant: Mutant) -> tuple[list[str], list[str]]:
        """The tests that reach it where we cannot watch, and those that might."""
        unseen = mutant.path in self._reach.unseen
        tests = tuple(self.all) if unseen else self._opaque
        if not tests:
            return [], []
        files = None if unseen else frozenset(map(file_of, tests))
        survey = self._survey(Order(tests, files=files, survey=True))
        return self._in_order(survey.reaching(mutant.probe)), self._in_order(survey.unknown())

    def everyone(self, mutant: Mutant, first: Collection[str]) -> list[str]:
        """The whole suite, from the likeliest killers on."""
        stem, near, known = PurePosixPath(mutant.path).stem, self._near[mutant.path], set(first)
        return sorted(
            self.all,
            key=lambda t: (t not in known, t not in near, stem not in file_of(t)),
        )

    def _is_opaque(self, test: str) -> bool:
        footprint = self._reach.tests.get(test)
        return footprint is None or bool(footprint.effects & (Effect.SPAWNS | Effect.HAS_COMPANY))

    def _survey(self, order: Order) -> Survey:
        with self._lock:
            if order not in self._surveys:
                self._surveys[order] = Survey(self._fresh, order)
            return self._surveys[order]

    def _in_order(self, tests: Collection[str]) -> list[str]:
        return sorted(self._position.keys() & tests, key=self._position.__getitem__)
