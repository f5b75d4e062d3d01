"""Run one grader without a pytest session."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timezone
from pathlib import Path
from typing import Any, cast

from pytest_verel.bus.gate import Rules
from pytest_verel.bus.models import CIRCUMSTANCES, Report, Shortfall, Tally
from pytest_verel.bus.policy import ResolvedPolicy, Role
from pytest_verel.bus.unverified import left_work_undone
from pytest_verel.bus.vocabulary import Stage, Status
from pytest_verel.engine.approval import accepted_base, approval_of, settle_requests
from pytest_verel.engine.baseline import Baseline
from pytest_verel.engine.changed_inputs import find_changed_inputs
from pytest_verel.engine.publish import Published, publish
from pytest_verel.engine.redaction import redacted_report
from pytest_verel.engine.run_grader import could_not_run, grade
from pytest_verel.engine.settings import read_settings
from pytest_verel.engine.settings_schema import OF_GRADERS
from pytest_verel.engine.verdict import judge
from pytest_verel.engine.waivers import Waivers, policy_request
from pytest_verel.engine.workspaces import Workspaces
from pytest_verel.errors import SettingsError, VerelError
from pytest_verel.graders.context import GraderContext
from pytest_verel.graders.registry import BUILT_IN
from pytest_verel.graders.tests import TestResults
from pytest_verel.memory.waivers import read_waivers
from pytest_verel.messages.claims import ClaimResult
from pytest_verel.outputs.artifacts import Artifacts
from pytest_verel.outputs.outcome import GradedRun, Isolation
from pytest_verel.receipts.keyring import Keyring
from pytest_verel.receipts.secret_variables import without_secrets
from pytest_verel.system import pytest_settings, source
from pytest_verel.system.change import Change, find_change
from pytest_verel.system.ci import in_ci
from pytest_verel.system.inputs import Checkout
from pytest_verel.system.masking import Redactor
from pytest_verel.system.paths import is_test, lies_in
from pytest_verel.system.process import scratch_folder
from verel_hooks.gate.environment import with_project_python
from verel_hooks.project.locate import project_at
from verel_hooks.project.results import GraderResult, as_result


@dataclass(frozen=True)
class Requests:
    """For a gate that may be a CI job's last word, where a change must not excuse itself."""

    #: Says how a change loosens the policy.
    find: Callable[[Change], Iterable[str]]
    are_approved: bool


class SingleGrader:
    def __init__(
        self,
        name: str,
        project: Checkout,
        base: str | None = None,
        terms: Mapping[str, Any] = {},
        **context: Any,
    ) -> None:
        """`terms` overrule the grader's table of settings. The rest goes to `GraderContext`."""
        if isinstance(context.get("rules"), str):
            raise SettingsError("`rules` takes a list of rules, and not one string")
        OF_GRADERS[name].check_keys(terms, name)
        self._policy = read_settings(project.upwards()).policy(Stage.PRE_MERGE.value)
        self._name, self._project, self._base = name, project, base or self._policy.base
        self._typed_base, tables = base, self._policy._tables
        self.context = GraderContext(
            project,
            tables | {name: tables.get(name, {}) | dict(terms)},
            with_project_python(project, os.environ),
            Artifacts.at(None, project.folder).drafts,
            _import_roots(project.folder),
            **context,
        )

    def gate(
        self,
        artifacts: Artifacts | None = None,
        *,
        roles: Mapping[str, Role] | None = None,
        requests: Requests | None = None,
    ) -> Published:
        """Grade, apply waivers and sign. The run is incomplete if the project has more to gate.

        `roles` names the graders to run, if that is more than this one.
        """
        project, started = self._project, datetime.now(timezone.utc)
        roles = roles or {self._name: Role.REQUIRED}
        (artifacts := artifacts or Artifacts.at(None, project.folder)).clear()
        identity, snapshot = Keyring(dict(os.environ)).identity(), project.snapshot()
        change = find_change(project, snapshot.files, self._base)
        reports = [self.grade(name)[0] for name in roles]
        changed = find_changed_inputs(project, snapshot)
        waivers = Waivers(read_waivers(project), project, change)
        waived = waivers.waive(reports, snapshot.files)
        looser = [*map(policy_request, requests.find(change))] if requests else []
        notices, approval = waivers.report(TestResults(), reports, looser, whole_suite=False), None
        if requests:
            base = accepted_base(project, self._typed_base, None) if in_ci(os.environ) else None
            approval = approval_of(base, os.environ, by_flag=requests.are_approved)
            settle_requests(notices, approval, os.environ)
        shortfalls = [
            Shortfall(about=report.name, text=f"{report.name} could not run")
            for report in reports
            if roles[report.name] is Role.REQUIRED and could_not_run(report)
        ]
        if has_more_to_gate(project, roles):
            shortfalls.append(
                Shortfall(about=CIRCUMSTANCES, text=f"only {' and '.join(roles)} ran")
            )
        graded = GradedRun(
            ResolvedPolicy(
                Stage.INNER_LOOP, roles, self._policy.strict, self._policy.all, approval=approval
            ),
            replace(project, outputs=sorted(changed.appeared)),
            snapshot.digests,
            change,
            Tally(),
            [*reports, *notices, *changed.reports],
            shortfalls,
            waived,
            started,
            isolation=Isolation.SUPERVISED,
            appeared=changed.appeared,
        )
        return publish(judge(graded, identity.signer), identity, artifacts, os.environ)

    def grade(self, name: str | None = None) -> tuple[Report, Sequence[ClaimResult]]:
        project, grader = self._project, BUILT_IN[name or self._name]
        if grader.prepare:
            Artifacts.at(None, project.folder).create()  # so that git ignores the drafts
        inputs = frozenset(p for p in project.inputs() if os.path.lexists(project.root / p))
        change = find_change(project, inputs, self._base)
        with scratch_folder() as scratch:
            workspaces = Workspaces(
                project,
                inputs,
                change,
                without_secrets(self.context.environ),
                self._policy.timeout,
                scratch,
                scratch / "cache",
                self.context.tables,
            )
            baseline = Baseline(workspaces, scratch / "base")
            report = grade(grader.prepared(self.context), workspaces, baseline)
        return report, self.context.extras.claims.get(grader.name, [])


def run_grader(name: str, repo: Path, base: str | None = None, **options: Any) -> GraderResult:
    """Return the grader's report, with the result of each claim. Nothing is signed."""

    def work() -> GraderResult:
        report, claims = SingleGrader(name, project_at(repo), base, **options).grade()
        report = redacted_report(report, Redactor.of(os.environ))
        if report.status is Status.ERRORED:
            cause = report.issues[0]
            raise VerelError("\n".join(filter(None, [cause.message, cause.detail])))
        fields = report.model_dump(mode="json", include={"name", "summary", "issues", "notes"})
        rows = [{"claim": c.claim, "standing": c.standing, "account": c.account} for c in claims]
        verdict, complete = Rules().verdict(report).value, not left_work_undone(report)
        return cast(GraderResult, dict(fields, verdict=verdict, complete=complete, claims=rows))

    result = as_result(name, work)
    result.setdefault("verdict", "fail")
    return result


def project_path(path: Path, repo: Path, folder: Path) -> str:
    """Make a path relative to the project folder, so that it also works in a copy of the base."""
    place = (path if path.exists() else repo / path).resolve()
    return str(place.relative_to(folder) if place.is_relative_to(folder) else place)


def has_more_to_gate(project: Checkout, graders: Collection[str]) -> bool:
    """Return whether the project has Python tests, or requires another grader."""
    settings = read_settings(project.upwards())
    roles = dict(settings.policy(None)._roles)
    others = {name for name, role in roles.items() if role is Role.REQUIRED} - {*graders}
    tests = (path for path in project.inputs() if path.endswith(".py") and is_test(path))
    return bool(others or settings.commands) or any(lies_in(p, project.prefix) for p in tests)


def _import_roots(folder: Path) -> list[Path]:
    """Return the folders in pytest's `pythonpath` setting."""
    files = (folder / name for name in pytest_settings.FILES if (folder / name).is_file())
    tables = (pytest_settings.read(file.name, source.read_text(file)) for file in files)
    table = next((table for table in tables if table is not None), None)
    paths = table.get("pythonpath", []) if isinstance(table, dict) else []
    return [folder / str(p) for p in (paths if isinstance(paths, list) else str(paths).split())]
