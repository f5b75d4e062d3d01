"""What a fork of the session does: it leaves the session, takes its mutant, and runs its tests."""

import gc
import os
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from os import _exit  # by name, since a test may mock the module's
from pathlib import Path
from types import FunctionType
from typing import NoReturn

import pytest
from _pytest import timing

from pytest_verel.execution.child.confine import confine, preload, prepare_for_guests
from pytest_verel.execution.child.rules import Rules
from pytest_verel.messages.json_files import prepare_to_read, read_request
from pytest_verel.messages.mutation import Edit, Mutant, OuterFunction
from pytest_verel.messages.test_id import without_group
from pytest_verel.messages.trial import (
    ALIVE,
    FORK_STATE,
    READY,
    TrialLog,
    TrialOutcome,
    TrialRequest,
)
from pytest_verel.session import fork_descriptors, fork_memory, swap_mutant
from pytest_verel.session.collected_tests import CollectedTests
from pytest_verel.session.database_templates import DatabaseTemplates
from pytest_verel.session.fork_safety import OutsideState
from pytest_verel.session.fork_server import Order, open_requests, serve, start_fork_server
from pytest_verel.session.repeated_tests import RepeatWatch
from pytest_verel.session.run_trial import TrialLoop
from pytest_verel.tracing import probes
from pytest_verel.tracing.ignore_warnings import ignore_warnings
from pytest_verel.tracing.trace import Activity, Effect, Trace
from pytest_verel.tracing.tracer import Tracer

#: No trial uses these, which are a third of all modules. They stay alive, but out of `sys.modules`.
_ENGINE = re.compile(r"pytest_verel\.(bus|engine|graders|outputs|receipts|system)\.")
_UNLISTED: list[object] = []


class ForkedTrials:
    """Starts the session's fork servers. Its other state is that of a server, or of one trial."""

    _loop: TrialLoop
    _log: TrialLog
    _request: TrialRequest

    def __init__(self, session: pytest.Session, tracer: Tracer) -> None:
        self._session, self._tracer = session, tracer
        self._items: dict[str, pytest.Item] = {}
        self._functions: defaultdict[str, list[FunctionType]] = defaultdict(list)
        #: Set only in a trial that was forked during collection, and has to finish that first.
        self._collected: CollectedTests | None = None
        self._started, self._is_warm = 0.0, False
        self._databases = DatabaseTemplates()

    def serve_before_import(self, folder: Path) -> None:
        """Call it as a changed file is about to be imported. Each trial goes on from there."""
        with self._tracer.unseen():
            order = start_fork_server(folder, self._leave_session, is_lazy=True)
        if order:
            self._started, self._log = timing.perf_counter(), TrialLog(order.folder)
            with self._exit_on_error():
                self._begin(order)
                self._collected = CollectedTests()
                self._session.config.pluginmanager.register(self._collected)

    def end_collection(self, *, has_failed: bool) -> None:
        """In a trial from `serve_before_import`, run the tests and exit. Elsewhere, do nothing."""
        if self._collected is None:
            return
        with self._exit_on_error():
            if has_failed:
                self._log.end(TrialOutcome.FAILED)
            else:
                self._log.passed(timing.perf_counter() - self._started)
                steps, missing = self._collected.steps(self._session, self._request)
                self._loop.run(self._session, steps, self._log, lambda: missing or self._doubt())
        _exit(0)

    def serve_after_collection(self, folder: Path) -> None:
        """A later fork of the session would carry what the tests have cached."""
        with self._tracer.unseen():
            order = start_fork_server(folder, self._prepare)
        while order:
            self._log = TrialLog(order.folder)
            with self._exit_on_error():
                order = self._try(order)

    def _try(self, order: Order) -> Order:
        """It returns only if the trial becomes a server, and then in each of its forks."""
        alive = self._begin(order)
        session, request, log = self._session, self._request, self._log
        if request.is_traced:  # the session has traced each test once already
            watch = RepeatWatch(self._tracer.table.count_runs(), order.folder)
            session.config.pluginmanager.register(watch)
        steps = [[self._items[test]] for test in request.tests]
        started = timing.perf_counter()
        if request.cleans_up:
            self._databases.drop()
            log.end(TrialOutcome.PASSED)
            _exit(0)
        self._databases.restore()
        log.passed(timing.perf_counter() - started)
        if not request.warms_up:
            self._loop.run(session, steps, log, self._doubt, to_the_end=request.is_traced)
            _exit(0)
        if not self._warm_up(steps[0][0], order.folder):
            log.end(TrialOutcome.INCONCLUSIVE)
            self._loop.tear_down(session)
            _exit(0)
        return self._stay(order.folder, alive)

    def _warm_up(self, item: pytest.Item, folder: Path) -> bool:
        """Return whether it passed, and left only what each fork can have to itself."""
        outside = OutsideState(folder)
        with self._databases.watching():
            if not self._loop.warm_up(self._session, item, self._request.fixtures):
                return False
        with suppress(Exception):
            with outside.excusing_servers():
                self._databases.save()
            if not outside.has_grown():
                return True
        with suppress(Exception):
            self._databases.undo()
        return False

    def _stay(self, folder: Path, alive: int) -> Order:
        """Say which probes have run, since their mutants come too late here, and serve."""
        self._is_warm, self._tracer.on_effect = True, lambda effect: None
        self._tracer.note_fork()
        Trace.file_in(folder).append(Trace(start=Activity(frozenset(self._tracer.table))))
        for path, made in probes.live_functions(self._tracer.target_of, only_new=True).items():
            self._functions[path] += made
        _prepare_freezegun()
        prepare_for_guests()
        gc.freeze()
        requests = open_requests(folder)
        (folder / FORK_STATE).write_text(READY, encoding="utf-8")
        self._log.end(TrialOutcome.PASSED)
        os.close(alive)
        return serve(folder, requests)

    def _prepare(self) -> None:
        self._items = {without_group(item.nodeid): item for item in self._session.items}
        self._functions = probes.live_functions(self._tracer.target_of)
        for item in {item.path: item for item in self._session.items}.values():
            with suppress(Exception):
                _ = item.location  # for which pytest caches each file's relative path
        self._leave_session()

    def _leave_session(self) -> None:
        _stop_measuring()
        self._loop = TrialLoop(self._session.config)
        plugins = self._session.config.pluginmanager
        plugins.unregister(name="verel-tracing")
        if observer := plugins.get_plugin("verel-observer"):
            observer.describes_failures = False
        self._tracer.note_fork()
        self._tracer.table.on_first_run = lambda probe: None
        sys.dont_write_bytecode = True
        _prepare_freezegun()
        preload()
        prepare_to_read(TrialRequest, Mutant, Edit, OuterFunction)
        gc.freeze()  # a collection in each trial would copy every page

    def _begin(self, order: Order) -> int:
        """Become a trial. Return the descriptor by whose closing the gate sees it end."""
        folder = order.folder
        fork_descriptors.detach()
        fork_memory.detach()
        alive = os.open(folder / ALIVE, os.O_WRONLY | os.O_NONBLOCK)
        os.write(alive, b"%d" % os.getpid())
        if hypothesis := sys.modules.get("hypothesis.configuration"):
            hypothesis.set_hypothesis_home_dir(folder)  # or it would remember the mutant's failures
        else:
            os.environ["HYPOTHESIS_STORAGE_DIRECTORY"] = str(folder)
        if factory := getattr(self._session.config, "_tmp_path_factory", None):
            factory._basetemp = folder  # else it would clear the session's own
        confine(Rules.load(order.rules_file))
        self._request = read_request(folder, TrialRequest)
        if mutant := self._request.mutant:
            swap_mutant.swap_in(mutant, self._tracer, self._functions[mutant.path])
            if self._is_warm:
                self._tracer.table.on_first_run = partial(self._exit_if_original, mutant.probe)
        self._tracer.on_effect = self._exit_before_harm
        return alive

    def _doubt(self) -> str | None:
        ran = self._request.mutant is None or swap_mutant.MUTANT_RAN in self._tracer.table
        return None if ran else "the mutant did not run in the fork"

    def _exit_if_original(self, mutated: str, probe: str) -> None:
        """A generator that the warm-up has started goes on with the code that it had."""
        if probe == mutated:
            self._give_up("the original code ran in the fork")

    def _exit_before_harm(self, effect: Effect) -> None:
        if effect & (Effect.SPAWNS | Effect.WRITES):
            what = "start a process" if effect & Effect.SPAWNS else "write in the project itself"
            self._give_up(f"a test was about to {what}")

    def _give_up(self, why: str) -> NoReturn:
        """Exit, since a test could catch an exception."""
        try:
            self._log.end(TrialOutcome.INCONCLUSIVE, why)
        finally:
            _exit(0)

    @contextmanager
    def _exit_on_error(self) -> Iterator[None]:
        """A fork must never go on as the session."""
        try:
            yield
        except BaseException as error:
            self._give_up(f"the fork could not be set up: {error!r}")


def _prepare_freezegun() -> None:
    """It indexes every module on first use, and looks through each of them on every use."""
    if freeze_time := getattr(sys.modules.get("freezegun"), "freeze_time", None):
        for name in [*filter(_ENGINE.match, sys.modules)]:
            _UNLISTED.append(sys.modules.pop(name))
        with suppress(Exception), ignore_warnings(), freeze_time():
            pass


def _stop_measuring() -> None:
    """Coverage would slow each trial, and count what a mutant runs."""
    if coverage := getattr(sys.modules.get("coverage"), "Coverage", None):
        with suppress(Exception):
            while running := coverage.current():
                running.stop()
    sys.settrace(None)
