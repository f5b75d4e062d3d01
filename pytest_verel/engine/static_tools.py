"""A static grader of this run, offered to a grader that builds on its findings."""

import tempfile
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pytest_verel.bus.debt import find_debt
from pytest_verel.bus.models import Issue
from pytest_verel.bus.vocabulary import Status
from pytest_verel.engine.baseline import Baseline
from pytest_verel.engine.scheduler import Scheduler
from pytest_verel.engine.workspaces import Workspaces
from pytest_verel.graders.finding_context import FindingContext
from pytest_verel.graders.spec import GraderSpec


@dataclass
class RunningTool:
    """It implements `graders.context.StaticTool`."""

    grader: GraderSpec
    gates: bool
    scheduler: Scheduler
    workspaces: Workspaces

    @property
    def name(self) -> str:
        return self.grader.name

    def found(self) -> Sequence[Issue] | None:
        report = self.scheduler.early_report(self.grader)
        return report.issues if report.status is Status.RAN else None

    def scanned(self) -> Collection[str]:
        return frozenset(self.scheduler.early_report(self.grader).scanned)

    def scan(self, root: Path, inputs: Collection[str]) -> Sequence[Issue]:
        workspaces = self._own_workspaces()
        with workspaces.workspace(self.name) as workspace:
            copy = workspace.in_copy(root, inputs, workspaces.scratch / "copy")
        return self.grader.scan(copy).issues

    def debt(self, issues: Sequence[Issue]) -> set[int]:
        workspaces = self._own_workspaces()
        with workspaces.workspace(self.name) as workspace:
            baseline = Baseline(workspaces, workspaces.scratch)
            answer = baseline.ask(self.grader, workspace, self.scanned())
        code = FindingContext(workspaces.checkout.root)
        return find_debt([*map(code.in_context, issues)], answer.findings, code.lacks)

    def _own_workspaces(self) -> Workspaces:
        """Return workspaces with a new scratch folder, and HEAD as the base if there is none."""
        change = self.workspaces.change
        return replace(
            self.workspaces,
            change=replace(change, base=replace(change.base, commit=change.since)),
            scratch=Path(tempfile.mkdtemp(dir=self.workspaces.scratch)),
        )
