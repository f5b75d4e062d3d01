"""The fork server: a fork of the session after collection, from which each trial is forked.

A later fork would carry what the tests have cached, and give wrong answers. The server is not the
session's child, or a test's `os.wait()` would get it. It reads each trial's folder and rules from a
FIFO. When that closes, for whatever reason, it ends with all its trials.
"""

import gc
import os
import random
import signal
import sys
import threading
from contextlib import suppress
from functools import partial
from os import _exit  # by name, since a test may mock the module's
from pathlib import Path
from typing import Any, NoReturn

import pytest

from pytest_verel.execution.child.confine import confine, preload
from pytest_verel.execution.child.rules import Rules
from pytest_verel.messages.json_files import read_request
from pytest_verel.messages.mutation import Mutant
from pytest_verel.messages.test_id import without_group
from pytest_verel.messages.trial import (
    ALIVE,
    FORK_REQUESTS,
    FORK_STATE,
    READY,
    TrialLog,
    TrialOutcome,
    TrialRequest,
)
from pytest_verel.session import fork_descriptors, swap_mutant
from pytest_verel.session.repeated_tests import RepeatWatch
from pytest_verel.session.run_trial import TrialLoop
from pytest_verel.tracing import probes
from pytest_verel.tracing.ignore_warnings import ignore_warnings
from pytest_verel.tracing.trace import Effect
from pytest_verel.tracing.tracer import Tracer

#: The threads that these packages start are no part of any test.
_HARMLESS_THREADS = ("pytest_rerunfailures", "pytest_timeout", "execnet", "tqdm")


def start_fork_server(session: pytest.Session, tracer: Tracer, folder: Path) -> None:
    """Leave `READY` in the folder's `FORK_STATE`, or else the reason why there is no server."""
    if why := _why_unsafe():
        (folder / FORK_STATE).write_text(why, encoding="utf-8")
        return
    seed = random.getstate()  # which a fork would draw anew
    with ignore_warnings():  # about threads in C. If they matter, the control fails.
        middle_child = os.fork()
    if middle_child:
        with suppress(ChildProcessError):
            os.waitpid(middle_child, 0)
        return
    try:
        os.setsid()
        fork_descriptors.detach()
        requests = os.open(folder / FORK_REQUESTS, os.O_RDONLY | os.O_NONBLOCK)
        if os.fork() == 0:
            _ForkServer(session, tracer, folder, seed).serve(requests)
        (folder / FORK_STATE).write_text(READY, encoding="utf-8")
    finally:
        _exit(0)


def _why_unsafe() -> str | None:
    if sys.platform != "linux" or not hasattr(os, "fork") or not Path("/proc/self/fd").is_dir():
        return "forking is absent or unsafe on this system"
    others = (t for t in threading.enumerate() if t is not threading.current_thread())
    if thread := next((t for t in others if not _is_harmless(t)), None):
        return f"the thread {thread.name!r} was running after collection"
    if database := fork_descriptors.open_database():
        return f"the database {database} was open after collection"
    if " rw-s " in Path("/proc/self/maps").read_text("utf-8", "replace"):
        return "memory was shared after collection, as by a multiprocessing lock"
    return None


def _is_harmless(thread: threading.Thread) -> bool:
    owner = getattr(getattr(thread, "_target", None) or type(thread), "__module__", "")
    is_foreign = type(thread).__name__ == "_DummyThread"  # execnet's, under xdist
    return is_foreign or str(owner).startswith(_HARMLESS_THREADS)


class _ForkServer:
    def __init__(self, session: pytest.Session, tracer: Tracer, folder: Path, seed: Any) -> None:
        self._session, self._tracer, self._folder, self._seed = session, tracer, folder, seed
        self._items = {without_group(item.nodeid): item for item in session.items}
        _stop_measuring()
        self._runner = TrialLoop(session.config)
        session.config.pluginmanager.unregister(name="verel-tracing")
        self._functions = probes.live_functions(tracer.target_of)
        tracer.note_fork()
        tracer.table.on_first_run = lambda probe: None
        _warm_up()
        preload()
        gc.freeze()  # a collection in each trial would copy every page

    def serve(self, requests: int) -> NoReturn:
        trials: set[int] = set()
        unread = b""
        try:
            os.set_blocking(requests, True)
            while more := os.read(requests, 4096):
                *lines, unread = (unread + more).split(b"\n")
                if not all(lines):  # an empty line tells us to end
                    break
                for name, _, rules in (os.fsdecode(line).partition(" ") for line in lines):
                    trials = {pid for pid in trials if not os.waitpid(pid, os.WNOHANG)[0]}
                    trials.add(os.fork() or self._try(self._folder / name, rules, requests))
        finally:
            for pid in trials:
                for kill in (os.kill, os.killpg):  # it may have no group of its own yet
                    with suppress(OSError):
                        kill(pid, signal.SIGKILL)
            _exit(0)

    def _try(self, folder: Path, rules_file: str, requests: int) -> NoReturn:
        log = TrialLog(folder)
        try:
            os.setpgid(0, 0)
            os.close(requests)
            self._isolate(folder)
            confine(Rules.load(rules_file))
            request = read_request(folder, TrialRequest)
            if mutant := request.mutant:
                swap_mutant.swap_in(mutant, self._tracer, self._functions[mutant.path])
            if request.is_traced:  # the session has traced each test once already
                watch = RepeatWatch(self._tracer.table.count_runs(), folder)
                self._session.config.pluginmanager.register(watch)
            steps = [[self._items[test]] for test in request.tests]
            self._tracer.on_effect = partial(_exit_before_harm, log)
            log.passed(0)
            doubt = partial(self._doubt, mutant)
            self._runner.run(self._session, steps, log, doubt, to_the_end=request.is_traced)
        except BaseException as error:
            log.end(TrialOutcome.INCONCLUSIVE, f"the fork could not be set up: {error!r}")
        finally:
            _exit(0)

    def _isolate(self, folder: Path) -> None:
        fork_descriptors.detach()
        # It stays open, so that the session sees this process end.
        os.write(os.open(folder / ALIVE, os.O_WRONLY | os.O_NONBLOCK), b"%d" % os.getpid())
        random.setstate(self._seed)
        sys.dont_write_bytecode = True
        if hypothesis := sys.modules.get("hypothesis.configuration"):
            hypothesis.set_hypothesis_home_dir(folder)  # or it would remember the mutant's failures
        if factory := getattr(self._session.config, "_tmp_path_factory", None):
            factory._basetemp = folder  # else it would clear the session's own

    def _doubt(self, mutant: Mutant | None) -> str | None:
        ran = mutant is None or swap_mutant.MUTANT_RAN in self._tracer.table
        return None if ran else "the mutant did not run in the fork"


def _exit_before_harm(log: TrialLog, effect: Effect) -> None:
    """Exit, since the test could catch an exception."""
    if effect & (Effect.SPAWNS | Effect.WRITES):
        what = "start a process" if effect & Effect.SPAWNS else "write in the project itself"
        log.end(TrialOutcome.INCONCLUSIVE, f"a test was about to {what}")
        _exit(0)


def _warm_up() -> None:
    """freezegun indexes every module on first use, which takes longer than most trials."""
    if freeze_time := getattr(sys.modules.get("freezegun"), "freeze_time", None):
        with suppress(Exception), ignore_warnings(), freeze_time():
            pass


def _stop_measuring() -> None:
    """Coverage would slow each trial, and count what a mutant runs."""
    if coverage := getattr(sys.modules.get("coverage"), "Coverage", None):
        with suppress(Exception):
            while running := coverage.current():
                running.stop()
    sys.settrace(None)
