"""Decides whether some tests kill a mutant, on one bench.

A failure is a kill only if the same tests, in the same order and on the same bench, pass without
the mutant. That control runs only as far as the failure, and its result is kept. Nor is it a kill
if confinement refused the mutant something, or if another trial could have disturbed it.
"""

import tempfile
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from enum import IntEnum
from pathlib import Path
from typing import Any

from pytest_verel.errors import ToolError
from pytest_verel.execution.allowances import Refusal, explain
from pytest_verel.execution.confined_run import ConfinedRun
from pytest_verel.execution.confinement import Confinement
from pytest_verel.execution.launcher import LOG
from pytest_verel.tracing.effects import Effect
from pytest_verel.messages.mutation import Mutant
from pytest_verel.tracing.trace import Reach, file_of
from pytest_verel.graders.mutation.trial import Bench, Ending, Order, Trial
from pytest_verel.graders.mutation.watchdog import Limits, supervise
from pytest_verel.system.files import remove_folder
from pytest_verel.system.process import last_words

#: A mutant may take this many times the CPU of its control, and this many seconds more.
_SLOWDOWN, _SLACK_SECONDS = 5, 0.5
_SPARE_BYTES = 2**29
#: With more tests than this that fail their control, the bench is given up.
_MOST_UNFIT = 10
_MOST_HUNCHES = 6
#: After this many tests that fail on a refusal, no more are asked.
_MOST_REFUSED = 5
_START = ""


class _Need(IntEnum):
    """What a test needs in order to pass without a mutant, as far as the controls have shown."""

    NOTHING = 0
    ITS_FILE = 1
    ANOTHER_BENCH = 2


@dataclass
class Finding:
    #: The trial that killed the mutant, if one did.
    kill: Trial | None = None
    #: The tests that could not be asked, and why not.
    unheard: Sequence[str] = ()
    why: str = ""
    killer: str = ""


class _Prefixes:
    """The controls that passed. Each vouches for its own beginnings too."""

    def __init__(self) -> None:
        self._tree: dict[object, Any] = {}

    def add(self, control: Order) -> None:
        branch = self._tree
        for step in (control.files, *control.tests):
            branch = branch.setdefault(step, {})

    def __contains__(self, control: Order) -> bool:
        branch = self._tree
        for step in (control.files, *control.tests):
            if step not in branch:
                return False
            branch = branch[step]
        return True


class Examiner:
    def __init__(
        self,
        bench: Bench,
        confinement: Confinement,
        reach: Reach,
        barred: Collection[str],
        folder: Path,
        *,
        start_seconds: float,
        one_at_a_time: bool,
        turn: threading.Lock,
        check: Callable[[], None],
    ) -> None:
        """`barred` tests never run here. `turn` is held while a test uses something shared."""
        self._bench, self._reach, self._folder = bench, reach, folder
        self._one_at_a_time, self._turn, self._check = one_at_a_time, turn, check
        self._needs = defaultdict(lambda: _Need.NOTHING, dict.fromkeys(barred, _Need.ANOTHER_BENCH))
        self._position = {test: index for index, test in enumerate(reach.suite)}
        self._seconds = {test: seen.seconds for test, seen in reach.tests.items()}
        self._sharers = {t for t, seen in reach.tests.items() if Effect.SHARES in seen.effects}
        self._slowest = max(self._seconds.values(), default=0)
        self._seconds[_START], self._peak_bytes = start_seconds, reach.peak_bytes
        self._passed, self._confinement = _Prefixes(), confinement
        #: What controls were refused that passed all the same.
        self._harmless: set[Refusal] = set()
        self._killers: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
        self._complaints: dict[str, str] = {}
        #: Why this bench is of no use, once that is clear.
        self.retired: str | None = None

    def examine(self, mutant: Mutant, tests: Sequence[str], *, collect_all: bool) -> Finding:
        """`tests` come with the likeliest killers first."""
        refused: dict[str, frozenset[Refusal]] = {}
        while not self.retired:
            needs = {t: _Need.ANOTHER_BENCH if t in refused else self._needs[t] for t in tests}
            unheard = [test for test, need in needs.items() if need is _Need.ANOTHER_BENCH]
            order = self._order(mutant, needs, collect_all)
            limits = self._limits(order)
            if not order.tests or (trial := self._run(order, limits)).ending is Ending.PASSED:
                why = explain(frozenset().union(*refused.values())) if refused else ""
                return Finding(None, unheard, why or self._why(unheard))
            if not self._control_passes(order, trial):
                continue
            if trial.ending is Ending.VOID:
                return Finding(None, tests, trial.why)
            last = "".join(order.tests[: trial.tests_begun][-1:])
            if refusals := trial.refusals - self._harmless:
                # A fresh process has private folders, and so is refused less than a fork.
                is_hopeless = last not in needs or last in refused or len(refused) == _MOST_REFUSED
                if is_hopeless or not self._bench.collects:
                    return Finding(None, tests, explain(refusals))
                refused[last] = refusals
            elif trial.ending is Ending.FAILED or not self._were_tight(limits, order, trial):
                self._remember_killer(mutant, order, trial)
                return Finding(trial, killer=last)
        return Finding(None, tests, self.retired)

    @contextmanager
    def survey(self, order: Order) -> Iterator[tuple[Trial, Path]]:
        """The trial, and its folder."""
        with self._trial(order, self._limits(order, generous=True)) as result:
            yield result

    def _order(self, mutant: Mutant, needs: dict[str, _Need], collect_all: bool) -> Order:
        tests = [test for test, need in needs.items() if need is not _Need.ANOTHER_BENCH]
        if needy := [test for test in tests if needs[test] is _Need.ITS_FILE]:
            last = {
                file_of(t): self._position[t] for t in sorted(needy, key=self._position.__getitem__)
            }
            before = (t for t, at in self._position.items() if at < last.get(file_of(t), 0))
            company = {t for t in before if self._needs[t] is not _Need.ANOTHER_BENCH}
            return Order(
                tuple(sorted(company.union(tests), key=self._position.__getitem__)), mutant
            )
        hunches = [test for test in self._killers[mutant.path, mutant.scope] if test in needs]
        hunches = [t for t in hunches if needs[t] is _Need.NOTHING][:_MOST_HUNCHES]
        files = None if collect_all or not self._bench.collects else frozenset(map(file_of, tests))
        return Order(tuple(dict.fromkeys([*hunches, *tests])), mutant, files)

    def _control_passes(self, order: Order, trial: Trial) -> bool:
        """If it does not, the test at fault is given more company next time, or is left out."""
        control = replace(order, tests=order.tests[: trial.tests_begun], mutant=None)
        # What a mutant left behind in a shared place could fail all that follow.
        is_exposed = trial.ending is Ending.STOPPED or self._one_at_a_time or self._shares(control)
        if control in self._passed and not (is_exposed or trial.refusals - self._harmless):
            return True
        result = self._run(control, self._limits(control, generous=True))
        for test, seconds in zip([_START, *control.tests], result.seconds, strict=False):
            self._seconds[test] = max(seconds, self._seconds.get(test, 0))
        if result.ending is Ending.PASSED:
            self._peak_bytes = max(self._peak_bytes, result.peak_bytes)
            self._passed.add(control)
            self._harmless |= result.refusals
            return True
        self._blame(control, result)
        return False

    def _blame(self, control: Order, result: Trial) -> None:
        culprit = [_START, *control.tests, _START][result.tests_begun]
        why = f"{culprit or 'pytest'} does not pass again, even without a mutant"
        refusals = result.refusals - self._harmless
        why += f": {explain(refusals)}" if refusals else f": {result.why}" if result.why else ""
        may_be_lonely = culprit and result.ending is Ending.FAILED and not refusals
        if may_be_lonely and not self._had_company(culprit, control):
            self._needs[culprit] = max(self._needs[culprit], _Need.ITS_FILE)
            return
        self._needs[culprit], self._complaints[culprit] = _Need.ANOTHER_BENCH, why
        if not culprit or result.ending is Ending.STOPPED or len(self._complaints) > _MOST_UNFIT:
            self.retired = why

    def _had_company(self, test: str, control: Order) -> bool:
        places = [self._position[each] for each in control.tests]
        earlier = (
            t for t in self._reach.suite[: self._position[test]] if file_of(t) == file_of(test)
        )
        company = {t for t in earlier if self._needs[t] is not _Need.ANOTHER_BENCH}
        return control.files is None and places == sorted(places) and company <= {*control.tests}

    def _remember_killer(self, mutant: Mutant, order: Order, trial: Trial) -> None:
        place = mutant.path, mutant.scope
        killer = order.tests[: trial.tests_begun][-1:]
        # At the end, so that orders keep their beginnings, and controls can be used again.
        self._killers[place] = list(dict.fromkeys([*self._killers[place], *killer]))

    def _limits(self, order: Order, *, generous: bool = False) -> Limits:
        """Alone, a test may pay for an import or a cache that another paid for in the session."""
        usual = (self._seconds.get(test, self._slowest) for test in [_START, *order.tests])
        if generous:
            seconds = [_SLOWDOWN * (each + self._slowest) + 4 * _SLACK_SECONDS for each in usual]
            return Limits(seconds, float("inf"))
        seconds = [_SLOWDOWN * each + _SLACK_SECONDS for each in usual]
        return Limits(seconds, 2 * self._peak_bytes + _SPARE_BYTES)

    def _were_tight(self, limits: Limits, order: Order, trial: Trial) -> bool:
        """Whether the control has since shown that the stopped test needs more."""
        now, step = self._limits(order), min(trial.tests_begun, len(order.tests))
        grown = (now.seconds[step] / limits.seconds[step], now.memory_bytes / limits.memory_bytes)
        return max(grown) > 1.5

    def _why(self, unheard: Sequence[str]) -> str:
        return next((self._complaints[test] for test in unheard if test in self._complaints), "")

    def _shares(self, order: Order) -> bool:
        at_start = Effect.SHARES in self._reach.start.effects
        return at_start or not self._sharers.isdisjoint([_START, *order.tests])

    def _run(self, order: Order, limits: Limits) -> Trial:
        with self._trial(order, limits) as (trial, _):
            return trial

    @contextmanager
    def _trial(self, order: Order, limits: Limits) -> Iterator[tuple[Trial, Path]]:
        while True:
            folder = Path(tempfile.mkdtemp(prefix="", dir=self._folder))
            try:
                trial, run = self._attempt(order, limits, folder)
                if not (run and self._must_be_repeated(order, trial, run)):
                    yield trial, folder
                    return
            finally:
                remove_folder(folder)

    def _attempt(
        self, order: Order, limits: Limits, folder: Path
    ) -> tuple[Trial, ConfinedRun | None]:
        order.save(folder)
        with self._turn if self._shares(order) else nullcontext():
            self._check()
            try:
                with self._bench.start(order, folder) as (process, run):
                    trial = supervise(process, folder, limits, self._check)
            except ToolError as error:
                self.retired = str(error)
                return Trial(Ending.VOID, [], str(error)), None
        if not (trial.seconds or trial.why) and (folder / LOG).exists():
            trial = replace(trial, why=" ".join(last_words(folder / LOG, 3).split()))
        return replace(trial, refusals=run.refusals), run

    def _must_be_repeated(self, order: Order, trial: Trial, run: ConfinedRun) -> bool:
        if run.has_shared:  # so from now on they take turns
            self._sharers.update(order.tests or [_START])
        if trial.ending is Ending.PASSED and not order.survey:  # which goes on after a failure
            return False
        if run.may_be_disturbed:
            return True
        return not order.mutant and self._confinement.learn_servers(run, trial.refusals)
