"""Try the mutants, on all cores, within the cap and the budget."""

import json
import os
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from pytest_verel.bus.mutants import Fate, MutationTerms
from pytest_verel.execution.confinement import Confinement
from pytest_verel.execution.launcher import PytestLauncher
from pytest_verel.graders.mutation.check_mutant import Examiner, Finding
from pytest_verel.tracing.effects import Effect
from pytest_verel.graders.mutation.fork_runner import Forks
from pytest_verel.messages.mutation import Mutant, Target
from pytest_verel.tracing.trace import Reach
from pytest_verel.graders.mutation.select_tests import Witnesses
from pytest_verel.graders.mutation.subprocess_runner import Fresh
from pytest_verel.graders.mutation.trial import Bench, Ending
from pytest_verel.graders.workspace import Workspace
from pytest_verel.messages.text import count, some_of
from pytest_verel.system.threads import in_parallel

#: For the interpreter and pytest themselves, which the session had started before we could count.
_LAUNCH_SECONDS = 1


@dataclass(frozen=True)
class Result:
    fate: Fate
    #: The tests that ran it.
    tests: Sequence[str] = ()
    why: str = ""
    killer: str = ""


class _OverBudgetError(Exception):
    pass


class Campaign:
    def __init__(
        self,
        workspace: Workspace,
        terms: MutationTerms,
        targets: Sequence[Target],
        reach: Reach,
        forks: Forks,
        launcher: PytestLauncher,
        confinement: Confinement,
        folder: Path,
    ) -> None:
        self._terms, self._reach = terms, reach
        # It ends by itself before the grader's time limit would make an error of it.
        self._budget = min(terms.budget, 0.9 * workspace.timeout)
        self._deadline = time.monotonic() + self._budget
        self._lock, turn = threading.Lock(), threading.Lock()
        self._admitted = 0
        self.done, self.total = 0, 0
        self._tried_afresh = 0
        self._imported_unseen: set[str] = set()

        def examiner(bench: Bench, barred: set[str], start_seconds: float) -> Examiner:
            return Examiner(
                bench,
                confinement,
                reach,
                reach.failed | barred,
                folder,
                start_seconds=start_seconds,
                one_at_a_time=terms.jobs == 1,
                turn=turn,
                check=self._check,
            )

        (folder / "suite").write_text(json.dumps(reach.suite), encoding="ascii")
        copies = Fresh(workspace, launcher, confinement, targets, folder / "suite")
        tame = {
            test
            for test, footprint in reach.tests.items()
            if not footprint.effects & (Effect.SPAWNS | Effect.WRITES)
        }
        forks.writers = {t for t in tame if Effect.WRITES_OUTSIDE in reach.tests[t].effects}
        self._forks = examiner(forks, set(reach.suite) - tame, 0)
        self._forks.retired = forks.obstacle
        self._fresh = examiner(copies, set(), reach.start.seconds + _LAUNCH_SECONDS)
        self._witnesses = Witnesses(reach, targets, self._fresh)

    def run(self, mutants: Sequence[Mutant]) -> dict[Mutant, Result]:
        queue, self.total = _spread(mutants), sum(bool(mutant.edit) for mutant in mutants)
        results = in_parallel(self._settle, queue, self._terms.jobs or _cores())
        return dict(zip(queue, results, strict=True))

    def abandon(self) -> None:
        self._deadline = 0

    def notes(self) -> Iterator[str]:
        if self._tried_afresh:
            why = f", since {self._forks.retired}" if self._forks.retired else ""
            yield f"{count(self._tried_afresh, 'mutant')} took a fresh process{why}"
        if self._fresh.retired:
            yield f"in a copy of the project, {self._fresh.retired}"
        if self._imported_unseen:
            files = some_of(self._imported_unseen)
            yield f"calls made while importing {files} went unseen, since pytest fails in a copy"

    def _settle(self, mutant: Mutant) -> Result:
        try:
            return self._try(mutant) if mutant.edit else self._look_for(mutant)
        except _OverBudgetError:
            return Result(Fate.UNTRIED, why=f"the `budget` of {self._budget:g} s ran out")
        finally:
            with self._lock:
                self.done += bool(mutant.edit)

    def _look_for(self, mutant: Mutant) -> Result:
        """Whether any test reaches it."""
        witnesses = self._witnesses
        if witnesses.seen(mutant) or (at_start := witnesses.runs_at_start(mutant)):
            return Result(Fate.REACHED)
        reaching, possibly = witnesses.elsewhere(mutant)
        if reaching:
            return Result(Fate.REACHED)
        if mutant.optional:
            return Result(Fate.EXCUSED)
        if at_start is None or possibly:
            culprit = possibly[0] if possibly else "pytest"
            return Result(Fate.UNTRIED, why=f"{culprit} may reach them, but fails in a copy")
        return Result(Fate.UNREACHED)

    def _try(self, mutant: Mutant) -> Result:
        if (sighting := self._look_for(mutant)).fate is not Fate.REACHED:
            return sighting
        if not self._admit():
            return Result(Fate.UNTRIED, why=f"the `cap` is {self._terms.cap}")
        witnesses = self._witnesses
        ran, at_start = witnesses.seen(mutant), witnesses.runs_at_start(mutant)
        is_lasting = at_start or witnesses.outlasts_its_test(mutant)
        left = witnesses.everyone(mutant, ran) if is_lasting else ran
        if ran and not at_start and mutant.path not in self._reach.unseen:
            finding = self._forks.examine(mutant, left, collect_all=False)
            if finding.kill:
                return _killed(finding)
            left = list(finding.unheard)

        if not is_lasting:
            reaching, possibly = witnesses.elsewhere(mutant)
            ran = list(dict.fromkeys([*ran, *reaching]))
            left = list(dict.fromkeys([*reaching, *left, *possibly]))
        if left:
            with self._lock:
                self._tried_afresh += 1
            finding = self._fresh.examine(mutant, left, collect_all=is_lasting)
            if finding.kill:
                return _killed(finding)
            if finding.unheard:
                return Result(Fate.UNTRIED, why=f"in a copy of the project, {finding.why}")
        if at_start is None:
            self._imported_unseen.add(mutant.path)
        return Result(Fate.SURVIVED, witnesses.everyone(mutant, ran) if at_start else ran)

    def _admit(self) -> bool:
        with self._lock:
            self._admitted += 1
            return self._admitted <= self._terms.cap

    def _check(self) -> None:
        if time.monotonic() > self._deadline:
            raise _OverBudgetError


def _killed(finding: Finding) -> Result:
    assert finding.kill
    fate = Fate.STOPPED if finding.kill.ending is Ending.STOPPED else Fate.KILLED
    return Result(fate, killer=finding.killer)


def _spread(mutants: Sequence[Mutant]) -> list[Mutant]:
    """Each line's first mutant before any line's second, in case not all are tried."""
    taken: Counter[tuple[str, int]] = Counter()
    rank = {}
    for mutant in mutants:
        rank[mutant] = taken[mutant.path, mutant.line]
        taken[mutant.path, mutant.line] += 1
    return sorted(mutants, key=rank.__getitem__)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
