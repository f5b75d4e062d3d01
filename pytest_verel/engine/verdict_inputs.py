"""What a run starts from, and how that and the graders' reports become what is judged."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import datetime, timezone
from functools import partial

from pytest_verel.bus.gate import Rules
from pytest_verel.bus.models import CIRCUMSTANCES, Issue, Report, Shortfall
from pytest_verel.bus.policy import Approval, Role
from pytest_verel.bus.unverified import left_work_undone
from pytest_verel.bus.vocabulary import Stage
from pytest_verel.engine.approval import accepted_base, approval_of, missing_base, settle_requests
from pytest_verel.engine.changed_inputs import expected_outputs, find_changed_inputs
from pytest_verel.engine.looser_policy import LooserPolicy
from pytest_verel.engine.newer_syntax import refuse_newer_syntax
from pytest_verel.engine.plan import REGRESSIONS, Plan, make_plan
from pytest_verel.engine.protected_policy import ProtectedPolicy
from pytest_verel.engine.regressions import RunResults, consult_memory, open_scope_writer
from pytest_verel.engine.run_grader import could_not_run
from pytest_verel.engine.settings import read_settings
from pytest_verel.engine.severity_overrides import consult_hooks
from pytest_verel.engine.startup import StartingPoint
from pytest_verel.engine.waivers import Waivers, policy_request
from pytest_verel.errors import SettingsError
from pytest_verel.graders import tests
from pytest_verel.graders.context import Extras, SessionContext
from pytest_verel.memory.waivers import read_waivers
from pytest_verel.messages.pytest_session import PytestSession
from pytest_verel.outputs.outcome import GradedRun
from pytest_verel.receipts import reuse
from pytest_verel.system.change import find_change
from pytest_verel.system.ci import in_ci
from pytest_verel.system.environment_digest import other_paths, surroundings
from pytest_verel.system.hook_context import HookContext
from pytest_verel.system.masking import Redactor
from pytest_verel.system.pytest_options import PytestOptions


class RunSetup:
    """The policy, the files and the change, as they are before any test runs."""

    def __init__(self, session: PytestSession, start: StartingPoint) -> None:
        self.started = datetime.now(timezone.utc)
        self.options = PytestOptions(session, start.environ)
        self.redactor = partial(self.options.redactor, start.keyring.environ)
        self.is_supervised: bool = session.options["verel_supervised"]
        settings, self.environ = read_settings(start.checkout.upwards()), start.environ
        #: The plan under the working tree's policy, which is not always the one that counts.
        self.own_plan = make_plan(session, settings)
        approval, protected = _whose_policy(session, self.options, start)
        plan = protected.plan(session, self.options, self.own_plan) if protected else self.own_plan
        self.plan = replace(plan, approval=approval)
        self.open_memory = partial(
            open_scope_writer, session, start.checkout, settings, start.keyring
        )

        start.artifacts.create()
        ours = start.artifacts.paths_in(start.checkout.root)
        self.checkout = replace(
            start.checkout, outputs=[*ours, *expected_outputs(session, start.checkout)]
        )
        self.snapshot = self.checkout.snapshot()
        self.inputs = frozenset(self.snapshot.files)
        self.change = find_change(self.checkout, self.inputs, self.plan.policy.base)
        refuse_newer_syntax(self.checkout, self.change, self.inputs, start.environ)
        accepted = protected.waivers() if protected else None
        self.waivers = Waivers(read_waivers(self.checkout), self.checkout, self.change, accepted)

        if file := session.options["verel_hook_context"]:
            self.hook = HookContext.read(file)
        else:
            suits_a_hook = self.plan.stage.covers(Stage.PRE_COMMIT) and self.options.are_plain
            self.hook = HookContext(
                surroundings(start.checkout, start.environ) if suits_a_hook else None, []
            )
        self._other_paths = other_paths(start.checkout) if self.hook.surroundings else []

    def reuse_conditions(
        self, files: Mapping[str, str], base: str | None
    ) -> Mapping[str, str | None] | None:
        if not self.hook.surroundings or self.plan.origin:  # whose policy can move
            return None
        fileset = reuse.Fileset.on_disk(self.checkout.root, files, self._other_paths)
        until = min((e.expires for e in self.waivers.in_force if e.expires), default=None)
        return reuse.conditions(self.hook.surroundings, fileset, base, self.change.since, until)


def _whose_policy(
    session: PytestSession, options: PytestOptions, start: StartingPoint
) -> tuple[Approval | None, ProtectedPolicy | None]:
    """Only what the caller typed has a say in CI, since `addopts` is part of the change."""
    typed, checkout, ref = options.typed, start.checkout, session.options["verel_policy_from"]
    if options.project["verel_approve"]:
        raise SettingsError("--verel-approve cannot be in addopts: a person must pass it")
    if typed["verel_approve"]:
        return approval_of(None, start.environ, by_flag=True), None
    if not in_ci(start.environ):
        return None, None if ref is None else ProtectedPolicy(checkout, ref)
    base = accepted_base(checkout, typed["verel_base"], typed["verel_stage"])
    approval = approval_of(base, start.environ, by_flag=False)
    if (ref := typed["verel_policy_from"]) is not None:
        return approval, ProtectedPolicy(checkout, ref)
    if approval or not base.commit:
        return approval, None
    return None, ProtectedPolicy(checkout, base.commit, "the base")


def graded_run(
    setup: RunSetup,
    session: SessionContext,
    extras: Extras,
    reports: list[Report],
    excuses: Iterable[Issue],
) -> GradedRun:
    """Apply the hooks, the waivers and failure memory, and see whether the files have changed."""
    plan, checkout, results = setup.plan, setup.checkout, session.results
    shortfalls = [*session.departures, *tests.shortfalls(results), *_shortfalls(plan, reports)]
    if setup.change.base.hidden and in_ci(setup.environ) and plan.stage is not Stage.POST_MERGE:
        shortfalls.append(Shortfall(about=CIRCUMSTANCES, text="the base's policy was not read"))
    adjustments = consult_hooks(session.pytest, reports)
    # After the hooks and the graders, which can write files too.
    changed = find_changed_inputs(checkout, setup.snapshot)
    files = {p: sha for p, sha in setup.snapshot.digests.items() if p not in changed.appeared}
    terms = plan.terms(checkout.root, files)
    is_whole = (
        results.collected_all and not session.departures and plan.stage is not Stage.POST_MERGE
    )

    adjustments += setup.waivers.waive(reports, files)
    looser = LooserPolicy(checkout, setup.own_plan, setup.options, adjustments, plan.origin)
    requests = [*map(policy_request, looser.notices(setup.change, setup.inputs)), *excuses]
    notices = setup.waivers.report(results, reports, requests, whole_suite=is_whole)
    settle_requests(notices, plan.approval, setup.environ)
    notices += missing_base(setup.change.base, plan.stage, setup.environ)
    for_memory = RunResults(
        checkout,
        files,
        results,
        is_whole,
        reports,
        Rules(advisory=terms.named(Role.ADVISORY)),
        adjusted={made.fingerprint for made in adjustments},
        withheld=setup.hook.withheld,
        changed=setup.change.files,
        debt_gates=terms.debt_gates,
        writer=None if setup.is_supervised else setup.open_memory,
        redactor=Redactor(setup.redactor().secrets | extras.secrets),
    )
    held_still = not (changed.reports or changed.shortfalls)
    regressions = consult_memory(for_memory, terms.roles.get(REGRESSIONS), held_still=held_still)
    return GradedRun(
        terms,
        replace(checkout, outputs=[*checkout.outputs, *changed.appeared]),
        files,
        setup.change,
        results.tally,
        [*reports, *regressions, *notices, *changed.reports],
        [*shortfalls, *extras.shortfalls, *_shortfalls(plan, regressions), *changed.shortfalls],
        adjustments,
        setup.started,
        results.last_status,
        appeared=changed.appeared,
        reuse=setup.reuse_conditions(files, terms.base),
        mutants=extras.mutants,
        evidence=extras.evidence,
        redactor=for_memory.redactor,
    )


def _shortfalls(plan: Plan, reports: list[Report]) -> Iterator[Shortfall]:
    for report in reports:
        if report.name in plan.skipped_by_flag:
            yield Shortfall(about=report.name, text=f"{report.name} was skipped by a flag")
        elif plan.roles[report.name] is Role.REQUIRED and could_not_run(report):
            yield Shortfall(about=report.name, text=f"{report.name} could not run")
        elif plan.roles[report.name] is Role.REQUIRED and left_work_undone(report):
            yield Shortfall(about=CIRCUMSTANCES, text=f"{report.name} could not run its checks")
