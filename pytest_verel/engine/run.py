"""One run of the gate, from the start of the session to the exit status."""

import time
import traceback
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_verel import __version__
from pytest_verel.bus.digests import digest
from pytest_verel.bus.integrity_types import INTEGRITY
from pytest_verel.bus.models import Report, Suite
from pytest_verel.bus.policy import Role
from pytest_verel.bus.vocabulary import Stage, Verdict
from pytest_verel.engine import partial_runs
from pytest_verel.engine.changed_inputs import junit_file
from pytest_verel.engine.confinement import LazyConfinement
from pytest_verel.engine.plan import blamed_on
from pytest_verel.engine.publish import Published, publish
from pytest_verel.engine.scheduler import Scheduler
from pytest_verel.engine.severity_overrides import triaged
from pytest_verel.engine.startup import StartingPoint
from pytest_verel.engine.static_tools import RunningTool
from pytest_verel.engine.test_results import results_of
from pytest_verel.engine.verdict import judge
from pytest_verel.engine.verdict_inputs import RunSetup, graded_run
from pytest_verel.engine.workspaces import Workspaces
from pytest_verel.errors import SettingsError
from pytest_verel.graders import tests
from pytest_verel.graders.context import GraderContext, SessionContext
from pytest_verel.messages.pytest_session import PytestSession
from pytest_verel.messages.selection import ALL_TESTS
from pytest_verel.messages.test_id import file_of
from pytest_verel.messages.test_run import TestOutcome, TestRun, WatchRequest
from pytest_verel.messages.text import last_lines, some_of
from pytest_verel.outputs import junit
from pytest_verel.outputs.terminal import Terminal
from pytest_verel.receipts.keyring import Identity
from pytest_verel.receipts.keys import PrivateKey
from pytest_verel.system.paths import lies_in, relative

if TYPE_CHECKING:
    from pytest_verel.engine.test_selection import TestSelection
    from pytest_verel.system.llm import Chat


class Run:
    def __init__(self, session: PytestSession, start: StartingPoint, resources: ExitStack) -> None:
        """Fix the policy, hash the inputs, set the static graders going and prepare the others."""
        self._session, self._artifacts, self._environ = session, start.artifacts, start.environ
        setup = self._setup = RunSetup(session, start)
        # Under `verel attest`, the parent signs, and this process never touches the key.
        unsigned = Identity(PrivateKey.generate(), "throwaway")
        self._identity = unsigned if setup.is_supervised else start.keyring.identity()
        self._workspaces = Workspaces(
            setup.checkout,
            setup.inputs,
            setup.change,
            start.linters.environ,
            setup.plan.policy.timeout,
            scratch=start.scratch,
            cache=self._cache_folder(),
            tables=setup.plan.declared.tables,
            settled=setup.snapshot.settled,
            started_ns=start.started_ns,
        )
        self._scheduler = Scheduler(setup.plan, self._workspaces, start.linters)
        self._confinement = LazyConfinement(session, self._workspaces, self._environ, resources)
        self._shared = SessionContext(
            session,
            setup.options,
            setup.plan.declared,
            setup.plan.roles,
            setup.plan.policy.timeout,
            setup.change,
            resources,
            self._workspaces.workspace,
            self._confinement,
            self._static_tools,
            self._chat,
        )
        self._context = GraderContext(
            setup.checkout,
            setup.plan.declared.tables,
            self._environ,
            self._artifacts.drafts,
            session.ini("pythonpath") or (),
            self._shared,
        )
        self._graders = self._scheduler.prepare(self._context)
        self._published: Published | None = None
        #: With which tests pytest is to start again, if it is.
        self.rerun: str | None = None
        self.selection: TestSelection | None = None
        if start.records:
            from pytest_verel.engine import test_selection

            lines = self._context.extras.lines_to_reach
            self.selection = test_selection.TestSelection(session, setup, start, lines)

    @property
    def reuses_some(self) -> bool:
        return bool(self.selection and self.selection.reuses_some)

    @property
    def watch_request(self) -> WatchRequest:
        setup = self._setup
        prefix = relative(self._session.rootdir.resolve(), setup.checkout.root)
        quarantined = setup.waivers.quarantined().items()
        has_work = bool(setup.change.size or self._session.options["verel_mutate"])
        return WatchRequest(
            canaries_only=setup.plan.stage is Stage.POST_MERGE,
            quarantined={test.removeprefix(f"{prefix}/"): why for test, why in quarantined},
            changed_modules=partial_runs.importable_modules(setup.checkout, setup.change.files),
            graders=[grader.name for grader in self._graders],
            records_connections=has_work and any(grader.reruns_tests for grader in self._graders),
        )

    def header(self) -> str:
        plan = self._setup.plan
        running = (name for name, role in plan.roles.items() if role is not Role.SKIPPED)
        return f"verel {__version__}: {plan.stage.value} ({', '.join(running)})"

    def report_claims(self) -> None:
        """Run the graders whose claims pytest shows as items, while it still takes items."""
        waived = {entry.subject for entry in self._setup.waivers.in_force}
        for name in (grader.name for grader in self._graders if grader.has_claims):
            started = time.time()
            report = self._scheduler.late_report(name, self._terminal.progress)
            gates = self._setup.plan.roles[name] is Role.REQUIRED
            failing = {i.message for i in report.issues if gates and i.fingerprint not in waived}
            claims = self._context.extras.claims.get(name, [])
            self._session.report_claims(name, claims, failing, started)

    def conclude(self, run: TestRun, *, can_rerun: bool) -> int:
        """Gate, sign and report, unless it asks for a `rerun`. Return the exit status."""
        self._refuse_late_hooks(run)
        run = self.selection.completed(run) if self.selection else run
        self._take_in(run)
        setup, terminal, tested = self._setup, self._terminal, self._tests_report()
        if self.selection:
            more = self.selection.next_round(run, self._outcomes_alone)
            unsaved = self.selection.save()
            if more and can_rerun:
                self.rerun = ALL_TESTS if unsaved else more.tests
                why = setup.redactor().text(more.why)
                terminal.verbatim(["", f"verel: {why}, so {self.rerun} run now"])
                return 1
            if more:
                tested.notes.append(f"{more.why}: run pytest without selection to find out")
            tested.notes += [*self.selection.notes(run), *unsaved]
            terminal.why_tests_ran(self.selection.reasons(run))
        failed = [i.locator for i in tested.issues if i.severity.verdict is Verdict.FAIL]
        are_old = bool(failed) and all(test in setup.hook.old_failures for test in failed)
        passed = tested.verdict is not Verdict.FAIL or are_old
        reports = [tested, *self._scheduler.reports(terminal.progress, tests_passed=passed)]
        graded = graded_run(
            setup, self._shared, self._context.extras, reports, self._scheduler.requests()
        )
        outcome = judge(
            replace(graded, confinement=self._confinement.means_used), self._identity.signer
        )

        is_heard = "pytest_verel_verdict" in self._session.implemented_hooks()  # a copy takes long
        heard = self._notify("verdict", result=outcome.result.model_copy(deep=is_heard))
        if file := junit_file(self._session):
            junit.add_failures(file, outcome)
        is_final = not setup.is_supervised
        published = self._published = publish(
            outcome, self._identity, self._artifacts, self._environ, logged=is_final
        )
        if result_file := self._session.options["verel_result_file"]:
            Path(result_file).write_bytes(published.report)
        if is_final:
            published.notes.extend(heard + self._notify("receipt", path=published.receipt))
            published.show(terminal, self._environ)
        return outcome.exit_status

    def withdraw(self, why: str) -> None:
        """Remove whatever this run has published."""
        self._artifacts.clear()
        if self._published:
            self._published.retract(why, self._environ)
        if result_file := self._session.options["verel_result_file"]:
            Path(result_file).unlink(missing_ok=True)
        self._terminal.no_verdict(why)

    def _take_in(self, run: TestRun) -> None:
        """Tell the graders how the tests went."""
        setup, session, shared = self._setup, self._session, self._shared
        root, is_canary = setup.checkout.root, setup.plan.stage is Stage.POST_MERGE
        results = results_of(run, session.rootdir, root, setup.inputs, setup.change.others)
        shared.run, shared.results = run, triaged(session, results)
        shared.departures = [
            *partial_runs.shortfalls(session, setup.options, setup.checkout, setup.inputs, run.seen)
        ]
        if not (shared.departures or is_canary):
            asked = (grader.left_out() for grader in self._graders if grader.left_out)
            shared.departures = [shortfall for answer in asked for shortfall in answer]
        is_cut = shared.left_tests_out or (is_canary and results.tally.deselected)
        shared.ran_all = results.collected_all and not (is_cut or results.tally.unfinished)
        shared.quarantined = [
            *setup.waivers.quarantined(),  # whose ids may be masked
            *(tests.rooted(failure.nodeid, results.rootdir) for failure in results.quarantined),
        ]
        self._confinement.connections = run.seen["connections"]
        ran = (test for test, outcome in run.outcomes.items() if outcome is not TestOutcome.NOT_RUN)
        self._confinement.tests = [*ran]

    def _outcomes_alone(self, commit: str, failed: list[str]) -> dict[str, TestOutcome]:
        """It is a replay, which a project that skips integrity does not want."""
        if all(grader.name != INTEGRITY for grader in self._graders):
            return {}
        from pytest_verel.graders.integrity.run_alone import outcomes_alone

        return outcomes_alone(self._context, commit, failed)

    def _tests_report(self) -> Report:
        setup, results, inifile = self._setup, self._shared.results, self._session.inifile
        files = {*map(file_of, results.tally.outcomes)} & setup.inputs
        files |= {
            path
            for path in setup.inputs
            if path.rpartition("/")[2] == "conftest.py"
            and any(lies_in(file, path.rpartition("/")[0] or ".") for file in files)
        }
        if inifile:
            files |= setup.inputs & {relative(inifile, setup.checkout.root)}
        suite = Suite(
            tool="pytest",
            version=self._session.version,
            arguments=setup.options.arguments,
            files={path: setup.snapshot.files[path].sha256 for path in files},
        )
        return tests.report(results, suite, setup.change.files)

    def _static_tools(self) -> list[RunningTool]:
        plan = self._setup.plan
        tool = partial(RunningTool, scheduler=self._scheduler, workspaces=self._workspaces)
        graders = (grader for grader in plan.running if grader.cacheable)
        return [tool(grader, plan.roles[grader.name] is Role.REQUIRED) for grader in graders]

    def _chat(self, grader: str) -> "Chat | None":
        with blamed_on("pytest_verel_chat"):
            chat: Chat | None = self._session.call_hook("pytest_verel_chat", grader=grader)
        if not (chat is None or callable(chat)):
            raise SettingsError(f"pytest_verel_chat gave {chat!r}, which cannot be called")
        return chat

    def _refuse_late_hooks(self, run: TestRun) -> None:
        if late := set(run.seen["hook_files"]).difference(map(str, self._setup.plan.sources)):
            raise SettingsError(
                f"{some_of(late)} has a pytest_verel_ hook, but pytest loads it only after the "
                "gate has started. Move the hook to the conftest.py in the rootdir."
            )

    def _notify(self, notice: str, **arguments: object) -> list[str]:
        """A hook that only listens cannot change the outcome, even by raising."""
        try:
            self._session.call_hook(f"pytest_verel_{notice}", **arguments)
        except KeyboardInterrupt:
            raise
        except BaseException:
            return [f"pytest_verel_{notice} raised {last_lines(traceback.format_exc(), 1)}"]
        return []

    @cached_property
    def _terminal(self) -> Terminal:
        session = self._session
        return Terminal(session.writer, session.here, verbose=session.options.get("verbose", 0) > 0)

    def _cache_folder(self) -> Path:
        """With git, out of the working tree, so that it is never uploaded with the artifacts."""
        checkout = self._setup.checkout
        home = checkout.repository.path("verel") if checkout.repository else self._artifacts.private
        return home / "cache" / digest(checkout.prefix)[:12]
