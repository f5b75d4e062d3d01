"""One run of the gate, from the start of the session to the exit status."""

import traceback
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from pytest_verel import __version__
from pytest_verel.bus.digests import digest
from pytest_verel.bus.gate import Rules
from pytest_verel.bus.integrity import Proof
from pytest_verel.bus.models import CIRCUMSTANCES, SELECTION, Report, Shortfall
from pytest_verel.bus.mutants import MUTATION
from pytest_verel.bus.policy import Role
from pytest_verel.bus.unverified import left_work_undone
from pytest_verel.bus.vocabulary import Stage, Verdict
from pytest_verel.engine import partial_runs
from pytest_verel.engine.adjustments import consult_hooks, triaged
from pytest_verel.engine.changed_inputs import expected_outputs, find_changed_inputs, junit_file
from pytest_verel.engine.confinement import LazyConfinement
from pytest_verel.engine.looser_policy import LooserPolicy
from pytest_verel.engine.plan import REGRESSIONS, BuiltinGraders, make_plan
from pytest_verel.engine.protected_policy import ProtectedPolicy
from pytest_verel.engine.publish import publish
from pytest_verel.engine.regressions import RunResults, book_of, consult_memory
from pytest_verel.engine.run_grader import is_excused
from pytest_verel.engine.scheduler import Scheduler
from pytest_verel.engine.settings import read_settings
from pytest_verel.engine.verdict import judge
from pytest_verel.engine.waivers import Waivers
from pytest_verel.engine.workspaces import Workspaces
from pytest_verel.errors import SettingsError
from pytest_verel.graders import tests
from pytest_verel.graders.grader import Scan
from pytest_verel.graders.registry import (
    OF_INTENT,
    OF_SUITES,
    OWN_INTEGRITY,
    OWN_MUTATION,
    OWN_MUTMUT,
    OWN_SIGHT,
)
from pytest_verel.graders.workspace import Workspace
from pytest_verel.memory.waivers import read_waivers
from pytest_verel.messages.text import last_lines, some_of
from pytest_verel.outputs import junit
from pytest_verel.outputs.outcome import GradedRun
from pytest_verel.outputs.terminal import Terminal
from pytest_verel.receipts import reuse
from pytest_verel.receipts.keyring import Identity
from pytest_verel.receipts.keys import PrivateKey
from pytest_verel.session import stale_installs
from pytest_verel.session.options import Options
from pytest_verel.session.preparation import StartingPoint
from pytest_verel.session.recorder import Recorder
from pytest_verel.system.change import find_change
from pytest_verel.system.environment import bystanders, surroundings
from pytest_verel.system.hook_context import HookContext
from pytest_verel.system.inputs import Checkout
from pytest_verel.system.paths import lies_in, relative

if TYPE_CHECKING:
    from pytest_verel.graders.mutation.grader import Mutation
    from pytest_verel.session.intent import Inquiry
    from pytest_verel.session.suites import Suites


class Run:
    def __init__(self, config: pytest.Config, start: StartingPoint, resources: ExitStack) -> None:
        """Fix the policy, hash the inputs, and set the static graders going."""
        self._config, self._artifacts, self._environ = config, start.artifacts, start.environ
        self._started = datetime.now(UTC)
        config.pluginmanager.register(BuiltinGraders(), "verel-graders")
        self._options = Options(config, start.parser, start.environ)
        self._redactor = partial(self._options.redactor, start.keyring.environ)
        ref = config.option.verel_policy_from
        protected = None if ref is None else ProtectedPolicy(start.checkout, ref)
        settings = read_settings(start.checkout.upwards())
        self._plan = (
            protected.plan(config, self._options, settings)
            if protected
            else make_plan(config, settings)
        )
        self._book = partial(book_of, config, start.checkout, settings, start.keyring)
        self._cuts: list[Shortfall] = []
        self._ran_all = False
        self._evidence: Sequence[Proof] = ()
        # Under `verel attest`, the parent signs, and this process never touches the key.
        unsigned = Identity(PrivateKey.generate(), "throwaway")
        self._identity = unsigned if config.option.verel_supervised else start.keyring.identity()
        self._junit_file = junit_file(config)

        self._artifacts.create()
        ours = self._artifacts.paths_in(start.checkout.root)
        outputs = [*ours, *expected_outputs(config, start.checkout)]
        self._checkout = replace(start.checkout, outputs=outputs)
        self._snapshot = self._checkout.snapshot()
        self._inputs = frozenset(self._snapshot.files)
        self._change = find_change(self._checkout, self._inputs, self._plan.policy.base)
        accepted = protected.waivers() if protected else None
        self._excuses = Waivers(
            read_waivers(self._checkout), self._checkout, self._change, accepted
        )

        workspaces = Workspaces(
            self._checkout,
            self._inputs,
            self._change,
            start.helper.environ,
            self._plan.policy.timeout,
            scratch=start.scratch,
            cache=self._cache_folder(),
            tables=self._plan.declared.tables,
        )
        self._workspaces = workspaces
        self._scheduler = Scheduler(self._plan, workspaces, start.helper)
        self._confinement = LazyConfinement(config, workspaces, self._environ, resources)
        self._mutation = self._start_mutation(workspaces, resources)
        self._suites = self._start_suites()
        self._briefing = self._read_briefing(start.checkout)
        self._bystanders = bystanders(start.checkout) if self._briefing.surroundings else []

        canaries_only = self._plan.stage is Stage.POST_MERGE
        self._recorder = Recorder(
            config,
            self._checkout.root,
            self._inputs,
            gone=self._change.others,
            canaries_only=canaries_only,
            quarantined=self._excuses.quarantined(),
            changed=stale_installs.importable(self._checkout, self._change.files),
            readers=[adapter.name for adapter in self._plan.running([OWN_SIGHT])],
            suites=self._suites.brief if self._suites else [],
            records_connections=bool(self._change.size or config.option.verel_mutate)
            and bool(self._plan.running([OWN_INTEGRITY, OWN_MUTATION, OWN_MUTMUT])),
        )
        self._inquiry = self._start_inquiry()
        config.pluginmanager.register(self._recorder, "verel-recorder")
        config.pluginmanager.register(self._recorder.observer, "verel-observer")

    def header(self) -> str:
        running = (name for name, role in self._plan.roles.items() if role is not Role.SKIPPED)
        return f"verel {__version__}: {self._plan.stage.value} ({', '.join(running)})"

    def review_selection(self, session: pytest.Session) -> None:
        seen = self._recorder.seen
        self._cuts = [
            *partial_runs.shortfalls(session, self._options, self._checkout, self._inputs, seen)
        ]
        if self._suites and self._plan.stage is not Stage.POST_MERGE and not self._cuts:
            self._cuts += self._suites.shortfalls(self._recorder.collected_files)
        if self._mutation:
            self._mutation.whole_suite = all(cut.about != SELECTION for cut in self._cuts)

    def run_claims(self, session: pytest.Session, terminal: Terminal) -> None:
        if self._inquiry:
            self._recorder.stop_the_clock()
            waived = {entry.subject for entry in self._excuses.in_force}
            self._inquiry.run_items(session, terminal.progress, waived)

    def conclude(
        self, first_status: int, status: int, ended_by: str | None, terminal: Terminal
    ) -> int:
        """Gate, sign and report. Returns the exit status."""
        self._refuse_late_hooks()
        run = triaged(self._config, self._recorder.finish(first_status, int(status), ended_by))
        tested = self._tests_report(run)
        passed = tested.verdict is not Verdict.FAIL
        self._scheduler.substitute(OWN_INTEGRITY, scan=partial(self._scrutinize, run))
        self._scheduler.substitute(OWN_MUTMUT, scan=self._run_mutmut)
        self._confinement.connections = self._recorder.seen["connections"]
        self._confinement.tests = self._recorder.finished_tests
        is_cut = any(cut.about == SELECTION for cut in self._cuts)
        self._ran_all = run.collected_all and not (is_cut or run.tally.unfinished)
        self._ran_all &= not (self._plan.stage is Stage.POST_MERGE and run.tally.deselected)
        if self._suites:
            self._suites.report_to(self._scheduler, self._recorder.notes, is_whole=self._ran_all)
        reports = [tested, *self._scheduler.reports(terminal.progress, tests_passed=passed)]
        outcome = judge(self._graded_run(run, reports), self._identity.signer)

        heard = self._notify("verdict", result=outcome.result.model_copy(deep=True))
        if self._junit_file:
            junit.add_failures(self._junit_file, outcome)
        final = not self._config.option.verel_supervised
        published = publish(outcome, self._identity, self._artifacts, self._environ, logged=final)
        if result_file := self._config.option.verel_result_file:
            Path(result_file).write_bytes(published.report)
        if final:
            published.notes.extend(heard + self._notify("receipt", path=published.receipt))
            published.show(terminal, self._environ)
        return outcome.exit_status

    def _graded_run(self, run: tests.TestResults, reports: list[Report]) -> GradedRun:
        shortfalls = [*self._cuts, *tests.shortfalls(run), *self._shortfalls_of(reports)]
        shortfalls += self._mutation.shortfalls if self._mutation else []
        adjustments = consult_hooks(self._config, reports)
        # After the hooks and the graders, which can write files too.
        drift = find_changed_inputs(self._checkout, self._snapshot)
        files = {p: sha for p, sha in self._snapshot.digests.items() if p not in drift.appeared}
        terms = self._plan.terms(self._checkout.root, files)
        whole_suite = run.collected_all and not self._cuts and terms.stage is not Stage.POST_MERGE

        adjustments += self._excuses.waive(reports, files)
        loosening = LooserPolicy(self._checkout, self._plan, self._options, adjustments)
        notices = self._excuses.report(
            run, reports, loosening.notices(self._change, self._inputs), whole_suite=whole_suite
        )
        results = RunResults(
            self._checkout,
            files,
            run,
            whole_suite,
            reports,
            Rules(advisory=terms.named(Role.ADVISORY)),
            adjusted={made.fingerprint for made in adjustments},
            withheld=self._briefing.withheld,
            changed=self._change.files,
            debt_gates=terms.debt_gates,
            book=None if self._config.option.verel_supervised else self._book,
            redactor=self._redactor(),
        )
        held_still = not (drift.reports or drift.shortfalls)
        regressions = consult_memory(results, terms.roles.get(REGRESSIONS), held_still=held_still)
        return GradedRun(
            terms,
            replace(self._checkout, outputs=[*self._checkout.outputs, *drift.appeared]),
            files,
            self._change,
            run.tally,
            [*reports, *regressions, *notices, *drift.reports],
            [*shortfalls, *self._shortfalls_of(regressions), *drift.shortfalls],
            adjustments,
            self._started,
            run.last_status,
            appeared=drift.appeared,
            reuse=self._reuse_conditions(files, terms.base),
            mutants=self._mutation.records if self._mutation else (),
            evidence=self._evidence,
            confinement=self._confinement.means_used,
            redactor=results.redactor,
        )

    def _start_mutation(self, workspaces: Workspaces, resources: ExitStack) -> "Mutation | None":
        is_left_out = self._plan.roles.get(MUTATION, Role.SKIPPED) is Role.SKIPPED
        if is_left_out or OWN_MUTATION not in self._plan.adapters:
            return None
        from pytest_verel.session.mutating import start_mutation

        terms = self._plan.declared.mutation
        shard = self._options.mutant_shard
        mutation = start_mutation(
            self._config, terms, shard, workspaces, self._environ, self._confinement, resources
        )
        self._scheduler.substitute(OWN_MUTATION, scan=mutation.scan, progress=mutation.progress)
        return mutation

    def _run_mutmut(self, workspace: Workspace) -> Scan:
        from pytest_verel.graders import mutmut

        return mutmut.scan(workspace, self._confinement)

    def _start_suites(self) -> "Suites | None":
        if not (adapters := self._plan.running(OF_SUITES)):
            return None
        from pytest_verel.session.suites import Suites

        return Suites(adapters, self._plan, self._checkout)

    def _start_inquiry(self) -> "Inquiry | None":
        if not (adapters := self._plan.running([*OF_INTENT, OWN_SIGHT])):
            return None
        from pytest_verel.session.intent import Inquiry, commission_in

        drafts, notes = self._artifacts.drafts, self._recorder.notes
        context = commission_in(self._config, self._plan, adapters, self._environ, drafts, notes)
        context = replace(context, is_partial=lambda: not self._ran_all)
        return Inquiry(self._plan, adapters, self._scheduler, context)

    def _scrutinize(self, run: tests.TestResults, workspace: Workspace) -> Scan:
        if self._change.since is None:
            files = self._change.files
            return Scan([], files, files, summary="no commit to compare with")
        if not self._change.size:
            return Scan([], (), (), summary="no change")
        from pytest_verel.session.scrutiny import Scrutiny

        scrutiny = Scrutiny(
            self._config,
            self._environ,
            self._options,
            self._plan,
            self._workspaces,
            self._scheduler,
            self._confinement,
            run,
            whole_suite=not self._cuts,
            is_sharded=bool(self._recorder.seen["dropped"] and self._cuts),
            quarantined=[
                *self._excuses.quarantined(),  # whose ids may be masked
                *(tests.rooted(failure.nodeid, run.rootdir) for failure in run.quarantined),
            ],
        )
        scan = scrutiny.scan(workspace)
        self._evidence = scrutiny.evidence
        return scan

    def _reuse_conditions(
        self, files: Mapping[str, str], base: str | None
    ) -> Mapping[str, str | None] | None:
        if not self._briefing.surroundings or self._plan.origin:  # whose policy can move
            return None
        fileset = reuse.Fileset.on_disk(self._checkout.root, files, self._bystanders)
        until = min((e.expires for e in self._excuses.in_force if e.expires), default=None)
        since = self._change.since
        return reuse.conditions(self._briefing.surroundings, fileset, base, since, until)

    def _read_briefing(self, checkout: Checkout) -> HookContext:
        if file := self._config.option.verel_briefing_file:
            return HookContext.read(file)
        suits_a_hook = self._plan.stage.covers(Stage.PRE_COMMIT) and self._options.are_plain
        return HookContext(surroundings(checkout, self._environ) if suits_a_hook else None, [])

    def _shortfalls_of(self, reports: list[Report]) -> Iterator[Shortfall]:
        for report in reports:
            if report.name in self._plan.skipped_by_flag:
                yield Shortfall(about=report.name, text=f"{report.name} was skipped by a flag")
            elif self._plan.roles[report.name] is Role.REQUIRED and is_excused(report):
                yield Shortfall(about=report.name, text=f"{report.name} could not run")
            elif self._plan.roles[report.name] is Role.REQUIRED and left_work_undone(report):
                yield Shortfall(about=CIRCUMSTANCES, text=f"{report.name} could not run its checks")

    def _tests_report(self, run: tests.TestResults) -> Report:
        files = {name.partition("::")[0] for name in run.tally.outcomes} & self._inputs
        files |= {
            path
            for path in self._inputs
            if path.rpartition("/")[2] == "conftest.py"
            and any(lies_in(file, path.rpartition("/")[0] or ".") for file in files)
        }
        if self._config.inipath:
            files |= self._inputs & {relative(self._config.inipath, self._checkout.root)}
        digests = {path: self._snapshot.files[path].sha256 for path in files}
        return tests.report(run, self._options.arguments, digests, self._change.files)

    def _refuse_late_hooks(self) -> None:
        if late := set(self._recorder.seen["hook_files"]).difference(map(str, self._plan.sources)):
            raise SettingsError(
                f"{some_of(late)} has a pytest_verel_ hook, but pytest loads it only after the "
                "gate has started. Move the hook to the conftest.py in the rootdir."
            )

    def _notify(self, notice: str, **arguments: object) -> list[str]:
        """A hook that only listens cannot change the outcome, even by raising."""
        try:
            getattr(self._config.hook, f"pytest_verel_{notice}")(config=self._config, **arguments)
        except KeyboardInterrupt:
            raise
        except BaseException:
            return [f"pytest_verel_{notice} raised {last_lines(traceback.format_exc(), 1)}"]
        return []

    def _cache_folder(self) -> Path:
        """With git, out of the working tree, so that it is never uploaded with the artifacts."""
        repository = self._checkout.repository
        home = repository.path("verel") if repository else self._artifacts.private
        return home / "cache" / digest(self._checkout.prefix)[:12]
