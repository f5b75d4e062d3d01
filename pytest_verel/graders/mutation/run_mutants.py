"""Try the mutants, on all cores, within the cap and the budget."""

import os
import threading
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path

from pytest_verel.bus.mutation_types import Fate, MutationSettings
from pytest_verel.execution.confinement import Confinement
from pytest_verel.execution.launcher import PytestLauncher
from pytest_verel.graders.mutation.check_mutant import MutantCheck, MutantChecker
from pytest_verel.graders.mutation.fork_runner import ForkRunner, SessionForks
from pytest_verel.graders.mutation.likely_killers import LikelyKillers
from pytest_verel.graders.mutation.select_tests import TestSelector
from pytest_verel.graders.mutation.subprocess_runner import SubprocessRunner
from pytest_verel.graders.mutation.trial import TrialRunner
from pytest_verel.graders.mutation.warm_forks import WarmForks, WarmServer
from pytest_verel.graders.mutation.warm_ups import warm_ups
from pytest_verel.graders.workspace import Workspace
from pytest_verel.messages.mutation import Mutant
from pytest_verel.messages.text import count, some_of
from pytest_verel.messages.trace_request import ProbedFile
from pytest_verel.system.threads import in_parallel
from pytest_verel.tracing.trace import Effect, Trace

#: For the interpreter and pytest themselves, which the session had started before we could count.
_LAUNCH_SECONDS = 1
_NEEDS_A_COPY = Effect.SPAWNS | Effect.WRITES


@dataclass(frozen=True)
class MutationInputs:
    terms: MutationSettings
    #: The files to take whole.
    whole: Collection[str]
    #: Which share of the mutants this run tries, counted from 1, and of how many.
    shard: tuple[int, int]
    launcher: PytestLauncher
    confinement: Callable[[], Confinement]
    #: Lines to take besides the changed ones, and the ids of the only mutants to try.
    lines: Mapping[str, set[int]] = field(default_factory=dict)
    only: Collection[str] | None = None
    #: Returns once no other grader is running tests.
    wait_for_replays: Callable[[], object] = lambda: None


@dataclass(frozen=True)
class MutantOutcome:
    fate: Fate
    #: The tests that ran it.
    tests: Sequence[str] = ()
    why: str = ""
    killer: str = ""


class _OverBudgetError(Exception):
    pass


class MutationRun:
    _warm: WarmForks

    def __init__(
        self,
        workspace: Workspace,
        inputs: MutationInputs,
        targets: Mapping[str, ProbedFile],
        trace: Trace,
        forks: SessionForks,
    ) -> None:
        terms, confinement = inputs.terms, inputs.confinement()
        self._terms, self._trace, self._can_warm_up = terms, trace, confinement.can_host
        # It ends by itself before the grader's time limit would make an error of it.
        self._budget = min(terms.budget, 0.9 * workspace.timeout)
        self._deadline = time.monotonic() + self._budget
        self._lock, shared_lock = threading.Lock(), threading.Lock()
        self._counted = 0
        self.done, self.total = 0, 0
        self._tried_in_subprocess: set[Mutant] = set()
        #: The survivors that met only the tests that reach them.
        self._unconfirmed: set[Mutant] = set()
        self._imported_unseen: set[str] = set()

        killers = LikelyKillers(trace)

        def checker(
            runner: TrialRunner, folder: Path, barred: set[str], start_seconds: float
        ) -> MutantChecker:
            return MutantChecker(
                runner,
                confinement,
                trace,
                trace.failed | barred,
                folder,
                killers=killers,
                start_seconds=start_seconds,
                one_at_a_time=terms.jobs == 1,
                shared_lock=shared_lock,
                check_budget=self._check_budget,
                wait_for_replays=inputs.wait_for_replays,
            )

        forkable = {t for t, seen in trace.tests.items() if not seen.effects & _NEEDS_A_COPY}
        writers = {t for t in forkable if Effect.WRITES_OUTSIDE in trace.tests[t].effects}
        barred = set(trace.suite) - forkable

        def of_forks(runner: ForkRunner, start_seconds: float = 0) -> MutantChecker:
            runner.writers = writers
            # A process that is confined already cannot get private folders.
            own = barred | writers if runner.host else barred
            made = checker(runner, runner.folder, own, start_seconds)
            made.unusable = runner.why_unavailable
            return made

        self._forks, self._of_forks = of_forks(forks.after_collection), of_forks
        self._cold = WarmServer(forks.after_collection, self._forks)
        forks.before_import.suite = trace.suite
        self._before_import = of_forks(forks.before_import, trace.start.seconds)
        copies = SubprocessRunner(workspace, inputs.launcher, confinement, targets, trace.suite)
        folder, start_seconds = self._cold.runner.folder, trace.start.seconds + _LAUNCH_SECONDS
        self._subprocess = checker(copies, folder, set(), start_seconds)
        self._selector = TestSelector(trace, targets, self._subprocess)

    def run(self, mutants: Sequence[Mutant]) -> dict[Mutant, MutantOutcome]:
        queue, self.total = _spread(mutants), sum(bool(mutant.edit) for mutant in mutants)
        reaching = {m: tests for m in queue if m.edit and (tests := self._selector.seen(m))}
        chosen = warm_ups(self._trace, reaching) if self._can_warm_up else []
        self._warm = WarmForks(self._cold, chosen, self._trace.suite, self._of_forks)
        with closing(self._warm):
            return self._run(queue)

    def _run(self, queue: Sequence[Mutant]) -> dict[Mutant, MutantOutcome]:
        jobs = self._terms.jobs or _cores()
        outcomes = dict(zip(queue, in_parallel(self._outcome_of, queue, jobs), strict=True))
        # Last, so that it takes no other mutant's share of the budget.
        survivors = {m: outcomes[m].tests for m in queue if m in self._unconfirmed}
        with suppress(_OverBudgetError):
            lasting = self._selector.may_reach_others(survivors, self._forks, jobs)
            kills = zip(lasting, in_parallel(self._later_kill, lasting, jobs), strict=True)
            outcomes |= {mutant: kill for mutant, kill in kills if kill}
        return outcomes

    def abandon(self) -> None:
        self._deadline = 0

    def notes(self) -> Iterator[str]:
        if self._tried_in_subprocess:
            why = f", since {self._forks.unusable}" if self._forks.unusable else ""
            yield f"{count(len(self._tried_in_subprocess), 'mutant')} took a fresh process{why}"
        if self._subprocess.unusable:
            yield f"in a copy of the project, {self._subprocess.unusable}"
        if self._imported_unseen:
            files = some_of(self._imported_unseen)
            yield f"calls made while importing {files} went unseen, since pytest fails in a copy"

    def _outcome_of(self, mutant: Mutant) -> MutantOutcome:
        try:
            return self._try(mutant) if mutant.edit else self._look_for(mutant)
        except _OverBudgetError:
            return MutantOutcome(Fate.UNTRIED, why=f"the `budget` of {self._budget:g} s ran out")
        finally:
            with self._lock:
                self.done += bool(mutant.edit)

    def _look_for(self, mutant: Mutant) -> MutantOutcome:
        """Find out whether any test reaches it."""
        selector = self._selector
        if selector.seen(mutant) or (at_start := selector.runs_at_start(mutant)):
            return MutantOutcome(Fate.REACHED)
        reaching, possibly = selector.elsewhere(mutant)
        if reaching:
            return MutantOutcome(Fate.REACHED)
        if mutant.optional:
            return MutantOutcome(Fate.EXCUSED)
        if at_start is None or possibly:
            culprit = possibly[0] if possibly else "pytest"
            return MutantOutcome(Fate.UNTRIED, why=f"{culprit} may reach them, but fails in a copy")
        return MutantOutcome(Fate.UNREACHED)

    def _try(self, mutant: Mutant) -> MutantOutcome:
        if (reached := self._look_for(mutant)).fate is not Fate.REACHED:
            return reached
        if not self._count_against_cap():
            return MutantOutcome(Fate.UNTRIED, why=f"the `cap` is {self._terms.cap}")
        is_lasting = self._selector.runs_at_start(mutant) or self._selector.result_is_kept(mutant)
        outcome = self._check(mutant, is_lasting=is_lasting)
        if outcome.fate is Fate.SURVIVED and not is_lasting:
            self._unconfirmed.add(mutant)
        return outcome

    def _later_kill(self, survivor: Mutant) -> MutantOutcome | None:
        """Try it with the whole suite. If that cannot be done, it has still survived."""
        with suppress(_OverBudgetError):
            outcome = self._check(survivor, is_lasting=True)
            return outcome if outcome.fate in (Fate.KILLED, Fate.STOPPED) else None
        return None

    def _check(self, mutant: Mutant, *, is_lasting: bool) -> MutantOutcome:
        selector = self._selector
        ran, at_start = selector.seen(mutant), selector.runs_at_start(mutant)
        left = selector.whole_suite(mutant, ran) if is_lasting else ran
        if checked := self._check_in_forks(mutant, left, is_seen=bool(ran), at_start=at_start):
            if checked.fate:
                return MutantOutcome(checked.fate, killer=checked.killer)
            left = list(checked.not_run)

        if not is_lasting:
            reaching, possibly = selector.elsewhere(mutant)
            ran = list(dict.fromkeys([*ran, *reaching]))
            left = list(dict.fromkeys([*reaching, *left, *possibly]))
        if left:
            self._tried_in_subprocess.add(mutant)
            checked = self._subprocess.try_to_kill(mutant, left, collect_all=is_lasting)
            if checked.fate:
                return MutantOutcome(checked.fate, killer=checked.killer)
            if checked.not_run:
                return MutantOutcome(Fate.UNTRIED, why=f"in a copy of the project, {checked.why}")
        if at_start is None:
            self._imported_unseen.add(mutant.path)
        return MutantOutcome(Fate.SURVIVED, selector.whole_suite(mutant, ran) if at_start else ran)

    def _check_in_forks(
        self, mutant: Mutant, tests: Sequence[str], *, is_seen: bool, at_start: bool | None
    ) -> MutantCheck | None:
        """Use the latest fork at which the mutated code has yet to run, if there is any."""
        trace = self._trace
        if mutant.path in trace.unprobed:
            return None
        if at_start:
            has_effects = trace.start.effects & _NEEDS_A_COPY
            if has_effects or mutant.path in trace.imported_early or self._forks.unusable:
                return None
            return self._before_import.try_to_kill(mutant, tests, collect_all=True)
        if not is_seen:
            return None
        if warm := self._warm.best_for(mutant, tests):
            checked = warm.checker.try_to_kill(mutant, tests, collect_all=False)
            has_survived = not (checked.fate or checked.not_run)
            # With no killer, it was stopped while it was still copying its database.
            if checked.killer or (has_survived and self._warm.keeps_the_order(warm, tests)):
                return checked
        return self._forks.try_to_kill(mutant, tests, collect_all=False)

    def _count_against_cap(self) -> bool:
        with self._lock:
            self._counted += 1
            return self._counted <= self._terms.cap

    def _check_budget(self) -> None:
        if time.monotonic() > self._deadline:
            raise _OverBudgetError


def _spread(mutants: Sequence[Mutant]) -> list[Mutant]:
    """Put each line's first mutant before any line's second, in case not all are tried."""
    taken: Counter[tuple[str, int]] = Counter()
    rank = {}
    for mutant in mutants:
        rank[mutant] = taken[mutant.path, mutant.line]
        taken[mutant.path, mutant.line] += 1
    return sorted(mutants, key=rank.__getitem__)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
