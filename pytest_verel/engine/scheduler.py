"""When each grader runs: the static ones beside the tests, and the others after them."""

import json
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial

from pytest_verel.bus import reporting
from pytest_verel.bus.models import Issue, Report
from pytest_verel.bus.vocabulary import Stage, Verdict
from pytest_verel.engine.baseline import Baseline
from pytest_verel.engine.linter_process import LinterProcess
from pytest_verel.engine.plan import Plan
from pytest_verel.engine.run_grader import errored, grade
from pytest_verel.engine.workspaces import Workspaces
from pytest_verel.errors import ToolError
from pytest_verel.graders.context import GraderContext
from pytest_verel.graders.spec import GraderSpec
from pytest_verel.graders.workspace import timed_out
from pytest_verel.outputs.progress import Progress
from pytest_verel.system.garbage import seldom_collected

#: Lets a tool's own time limit strike first, since that one also stops the tool.
_GRACE_SECONDS = 5

_Poll = Callable[[], Report | None]


class Scheduler:
    def __init__(self, plan: Plan, workspaces: Workspaces, linters: LinterProcess) -> None:
        self._plan, self._workspaces = plan, workspaces
        self._baseline = Baseline(workspaces, workspaces.scratch / "session.d")
        self._early = [grader for grader in plan.running if grader.beside_tests]
        self._late = [grader for grader in plan.running if not grader.beside_tests]
        self._linters = linters
        self._done: dict[str, Report] = {}
        if self._early:
            linters.assign(([replace(each, table=None) for each in self._early], workspaces))

    def prepare(self, context: GraderContext) -> list[GraderSpec]:
        """Return the graders that run after the tests, which are ready now."""
        self._late = [grader.prepared(context) for grader in self._late]
        return self._late

    def reports(self, progress: Progress, *, tests_passed: bool) -> list[Report]:
        """Run what is left, wait for all, and return a report for every grader of the plan."""
        done, early = self._done, {a: partial(self._ask_linters, a) for a in self._early}
        late = [grader for grader in self._late if grader.name not in done]
        done |= {a.name: report for a in late if (report := self._cannot_run(a, tests_passed))}
        turns = {grader: threading.Event() for grader in late if grader.name not in done}
        started = {
            grader: self._start(grader)
            for grader, turn in turns.items()
            if grader.starts_early and grader.starts_early(turn.wait)
        }
        for grader, turn in turns.items():
            turn.set()
            if grader in started:
                done |= self._wait({grader: started[grader]}, progress)
            else:
                done |= self._wait(early, progress) if grader.alone else {}
                self.late_report(grader.name, progress)
        done |= self._wait(early, progress)
        return [done.get(a.name) or self._left_out(a) for a in self._plan.graders]

    def requests(self) -> Iterator[Issue]:
        """Yield the places where the change excuses its code from a grader of this run."""
        for grader in self._late:
            if grader.requests:
                with self._workspaces.workspace(grader.name) as workspace:
                    yield from grader.requests(workspace)

    def late_report(self, name: str, progress: Progress) -> Report:
        """Run that grader now."""
        (grader,) = (late for late in self._late if late.name == name)
        self._done |= self._wait({grader: self._start(grader)}, progress)
        return self._done[name]

    def early_report(self, grader: GraderSpec) -> Report:
        """Wait for the report of a static grader, for a later grader that builds on it."""
        return self._wait({grader: partial(self._ask_linters, grader)}, None)[grader.name]

    def _ask_linters(self, grader: GraderSpec) -> Report | None:
        try:
            report = self._linters.poll(grader.name)
        except ToolError as error:
            return errored(grader, error)
        if not report:
            return None
        with seldom_collected():
            return Report.model_validate(json.loads(report))

    def _left_out(self, grader: GraderSpec) -> Report:
        by = "a flag" if grader.name in self._plan.skipped_by_flag else "the policy"
        return reporting.skipped(grader.name, f"left out by {by}", kind=grader.kind)

    def _cannot_run(self, grader: GraderSpec, tests_passed: bool) -> Report | None:
        if grader.compares and self._workspaces.change.base.hidden:
            why = "it needs the base, which this clone lacks"
            if self._plan.stage is Stage.PRE_MERGE:
                return errored(grader, ToolError(why))
            return reporting.skipped(grader.name, why, kind=grader.kind, at_least=Verdict.WARN)
        if grader.mutates and not tests_passed:
            return reporting.skipped(grader.name, "it needs passing tests", kind=grader.kind)
        return None

    def _start(self, grader: GraderSpec) -> _Poll:
        """Run the grader in a thread, so that we can show progress and give up on it."""
        result: list[Report] = []
        threading.Thread(
            target=lambda: result.append(grade(grader, self._workspaces, self._baseline)),
            daemon=True,
        ).start()
        return lambda: result[0] if result else None

    def _wait(
        self, polls: Mapping[GraderSpec, _Poll], progress: Progress | None
    ) -> dict[str, Report]:
        started, timeout = time.monotonic(), self._workspaces.timeout
        done: dict[str, Report] = {}
        while True:
            waited = time.monotonic() - started
            for grader, poll in polls.items():
                overdue = waited > timeout * (2 if grader.debt else 1) + _GRACE_SECONDS
                report = done.get(grader.name) or poll()
                if report or overdue:
                    done[grader.name] = report or errored(grader, timed_out(timeout))
            pending = {a.name: a.progress and a.progress() for a in polls if a.name not in done}
            if progress:
                progress.show(pending, waited) if pending else progress.clear()
            if not pending:
                return done
            time.sleep(min(0.005 + waited / 200, 0.05))  # each look takes time from the graders
