"""When each grader runs: the static ones beside the tests, and the others after them."""

import json
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from pytest_verel.bus import reporting
from pytest_verel.bus.models import Report
from pytest_verel.bus.policy import Role
from pytest_verel.bus.vocabulary import Stage, Verdict
from pytest_verel.engine.baseline import Baseline
from pytest_verel.engine.plan import Plan
from pytest_verel.engine.run_grader import errored, grade
from pytest_verel.engine.tool_process import ToolProcess
from pytest_verel.engine.workspaces import Workspaces
from pytest_verel.errors import ToolError
from pytest_verel.graders.grader import GraderSpec
from pytest_verel.graders.workspace import timed_out
from pytest_verel.outputs.progress import Progress

#: Lets a tool's own time limit strike first, since that one also stops the tool.
_GRACE_SECONDS = 5

_Poll = Callable[[], Report | None]


class Scheduler:
    def __init__(self, plan: Plan, workspaces: Workspaces, helper: ToolProcess) -> None:
        self._plan, self._workspaces = plan, workspaces
        self._baseline = Baseline(workspaces, workspaces.scratch / "session.d")
        running = [a for a in plan.adapters if plan.roles[a.name] is not Role.SKIPPED]
        self._early = [adapter for adapter in running if adapter.beside_tests]
        self._late = [adapter for adapter in running if not adapter.beside_tests]
        self._helper = helper
        self._done: dict[str, Report] = {}
        if self._early:
            helper.assign((self._early, workspaces))

    def substitute(self, original: GraderSpec, **parts: Any) -> None:
        """For a late grader that needs more of the session than a workspace holds."""
        self._late = [replace(late, **parts) if late is original else late for late in self._late]

    def reports(self, progress: Progress, *, tests_passed: bool) -> list[Report]:
        """Run what is left, wait for all, and return a report for every grader of the plan."""
        done, early = self._done, {a: partial(self._ask_helper, a) for a in self._early}
        for adapter in (adapter for adapter in self._late if adapter.name not in done):
            if report := self._obstacle(adapter, tests_passed):
                done[adapter.name] = report
            else:
                done |= self._wait(early, progress) if adapter.alone else {}
                self.late_report(adapter.name, progress)
        done |= self._wait(early, progress)
        return [done.get(a.name) or self._left_out(a) for a in self._plan.adapters]

    def late_report(self, name: str, progress: Progress) -> Report:
        """Run that grader now."""
        (adapter,) = (late for late in self._late if late.name == name)
        self._done |= self._wait({adapter: self._start(adapter)}, progress)
        return self._done[name]

    def early_report(self, adapter: GraderSpec) -> Report:
        """For a late grader that builds on a static one."""
        return self._wait({adapter: partial(self._ask_helper, adapter)}, None)[adapter.name]

    def _ask_helper(self, adapter: GraderSpec) -> Report | None:
        try:
            report = self._helper.poll(adapter.name)
        except ToolError as error:
            return errored(adapter, error)
        return Report.model_validate(json.loads(report)) if report else None

    def _left_out(self, adapter: GraderSpec) -> Report:
        by = "a flag" if adapter.name in self._plan.skipped_by_flag else "the policy"
        return reporting.skipped(adapter.name, f"left out by {by}", kind=adapter.kind)

    def _obstacle(self, adapter: GraderSpec, tests_passed: bool) -> Report | None:
        if adapter.compares and self._workspaces.change.base.hidden:
            why = "it needs the base, which this shallow clone does not reach"
            if self._plan.stage is Stage.PRE_MERGE:
                return errored(adapter, ToolError(why))
            return reporting.skipped(adapter.name, why, kind=adapter.kind, at_least=Verdict.WARN)
        if adapter.mutates and not tests_passed:
            return reporting.skipped(adapter.name, "it needs passing tests", kind=adapter.kind)
        return None

    def _start(self, adapter: GraderSpec) -> _Poll:
        """In a thread, so that we can show progress, and give up on a check that never returns."""
        result: list[Report] = []
        threading.Thread(
            target=lambda: result.append(grade(adapter, self._workspaces, self._baseline)),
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
            for adapter, poll in polls.items():
                overdue = waited > timeout * (2 if adapter.debt else 1) + _GRACE_SECONDS
                report = done.get(adapter.name) or poll()
                if report or overdue:
                    done[adapter.name] = report or errored(adapter, timed_out(timeout))
            pending = {a.name: a.progress and a.progress() for a in polls if a.name not in done}
            if progress:
                progress.show(pending, waited) if pending else progress.clear()
            if not pending:
                return done
            time.sleep(0.005)
