"""From what the session saw to the `integrity` grader of this run."""

import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from glob import iglob
from pathlib import Path
from types import ModuleType

import pytest

from pytest_verel.bus.debt import find_debt
from pytest_verel.bus.integrity import Proof
from pytest_verel.bus.models import Issue
from pytest_verel.bus.mutants import MUTATION
from pytest_verel.bus.policy import Role
from pytest_verel.bus.vocabulary import Stage, Status
from pytest_verel.engine.baseline import Baseline
from pytest_verel.engine.plan import Plan
from pytest_verel.engine.scheduler import Scheduler
from pytest_verel.engine.workspaces import Workspaces
from pytest_verel.execution.confinement import Confinement
from pytest_verel.execution.launcher import PytestLauncher
from pytest_verel.graders.finding_context import FindingContext
from pytest_verel.graders.grader import GraderSpec, Scan
from pytest_verel.graders.integrity.current_results import Today
from pytest_verel.graders.integrity.grader import Integrity, Request
from pytest_verel.graders.integrity.replay_messages import TestId
from pytest_verel.graders.integrity.split_change import Conventions
from pytest_verel.graders.registry import BANDIT, MYPY, RUFF
from pytest_verel.graders.tests import TestResults
from pytest_verel.graders.workspace import Workspace
from pytest_verel.session.options import Options
from pytest_verel.system.paths import relative


@dataclass
class Scrutiny:
    config: pytest.Config
    environ: Mapping[str, str]
    options: Options
    plan: Plan
    workspaces: Workspaces
    scheduler: Scheduler
    confinement: Callable[[], Confinement]
    run: TestResults
    #: Whether the caller left no test out, and whether a sharder picked the tests.
    whole_suite: bool
    is_sharded: bool
    quarantined: Collection[str]
    evidence: Sequence[Proof] = ()

    def scan(self, workspace: Workspace) -> Scan:
        run, plan = self.run, self.plan
        outcomes = {TestId.parse(test): outcome for test, outcome in run.tally.outcomes.items()}
        is_whole = self.whole_suite and not (run.stopped_by or run.tally.unfinished)
        is_whole &= all(failure.phase != "collect" for failure in run.failures)
        is_pre_merge = plan.stage is Stage.PRE_MERGE
        mutates = is_pre_merge and plan.roles.get(MUTATION) is not Role.SKIPPED and not run.failures
        tools = [
            a
            for a in (RUFF, MYPY, BANDIT)
            if plan.roles.get(a.name, Role.SKIPPED) is not Role.SKIPPED
        ]
        integrity = Integrity(
            Request(
                plan.declared.integrity,
                self.workspaces.change.others,
                self._conventions({test.path for test in outcomes}),
                Today(outcomes, is_whole, set(map(TestId.parse, self.quarantined))),
                run.slowest_test,
                self._launcher,
                self.confinement,
                [_Tool(self, adapter, workspace.scratch) for adapter in tools],
                gathers_evidence=is_pre_merge,
                mutation=plan.declared.mutation if mutates else None,
                shard=self.options.mutant_shard,
            )
        )
        scan = integrity.scan(workspace)
        self.evidence = integrity.evidence
        return scan

    def _conventions(self, files: set[str]) -> Conventions:
        config, root = self.config, self.workspaces.checkout.root
        patterns = config.getini("testpaths")
        found = (name for p in patterns for name in iglob(p, root_dir=config.rootpath))  # noqa: PTH207
        doctests = bool(config.getoption("doctestmodules", False))
        return Conventions(
            config.getini("python_files"),
            config.getini("python_functions"),
            [*filter(None, (relative(config.rootpath / name, root) for name in found))],
            doctests,
            config.getoption("doctestglob", None) or ["test*.txt"],
            relative(config.inipath, root) if config.inipath else None,
            {path for path in files if not (doctests and path.endswith(".py"))},
            {*filter(None, (relative(file, root) for file in self._plugin_files()))},
        )

    def _plugin_files(self) -> Iterator[Path]:
        """A project that is itself a plugin has it for its code."""
        manager = self.config.pluginmanager
        products = {plugin for plugin, _ in manager.list_plugin_distinfo()}
        for plugin in manager.get_plugins() - products:
            is_module = isinstance(plugin, ModuleType) and not plugin.__name__.startswith(
                ("pytest_", "_pytest")
            )
            if is_module and (file := getattr(plugin, "__file__", None)):
                yield Path(file)

    def _launcher(self) -> PytestLauncher:
        folder, file = self.workspaces.checkout.folder, self.config.inipath
        arguments = self.options.for_whole_suite(is_sharded=self.is_sharded)
        if file and (
            "inifilename" in self.options.caller or not folder.is_relative_to(file.resolve().parent)
        ):
            arguments += ["-c", str(file.resolve())]
        environ = {name: value for name, value in self.environ.items() if name != "PYTEST_ADDOPTS"}
        return replace(PytestLauncher.like(self.config, environ), arguments=arguments, cwd=folder)


class _Tool:
    def __init__(self, scrutiny: Scrutiny, adapter: GraderSpec, scratch: Path) -> None:
        self._scrutiny, self._adapter, self._scratch = scrutiny, adapter, scratch
        self.name = adapter.name
        self.gates = scrutiny.plan.roles[adapter.name] is Role.REQUIRED

    def found(self) -> Sequence[Issue] | None:
        report = self._scrutiny.scheduler.early_report(self._adapter)
        return report.issues if report.status is Status.RAN else None

    def scan(self, root: Path, inputs: Collection[str]) -> Sequence[Issue]:
        workspaces = self._workspaces()
        with workspaces.workspace(self.name) as workspace:
            copy = workspace.in_copy(root, inputs, workspaces.scratch / "copy")
        return self._adapter.scan(copy).issues

    def debt(self, issues: Sequence[Issue]) -> set[int]:
        workspaces = self._workspaces()
        with workspaces.workspace(self.name) as workspace:
            answer = Baseline(workspaces, workspaces.scratch).ask(self._adapter, workspace)
        code = FindingContext(workspaces.checkout.root)
        return find_debt([*map(code.sight, issues)], answer.sightings, code.lacks)

    def _workspaces(self) -> Workspaces:
        """With a scratch folder of its own. Where there is no base, HEAD stands in."""
        workspaces = self._scrutiny.workspaces
        change = workspaces.change
        return replace(
            workspaces,
            change=replace(change, base=replace(change.base, commit=change.since)),
            scratch=Path(tempfile.mkdtemp(dir=self._scratch)),
        )
