"""A fork of the session as it was after collection, from which each trial is forked in turn.

A later fork would carry what the tests have cached, and give wrong answers. The zygote is not the
session's child, or a test's `os.wait()` would get it. It reads each trial's folder and rules from a
FIFO, and when that closes, for whatever reason, it ends with all its trials.
"""

import gc
import os
import random
import signal
import sys
import threading
import warnings
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

import pytest

from pytest_verel.execution.child.confine import confine, preload
from pytest_verel.execution.child.rules import Rules
from pytest_verel.session import swap_mutant
from pytest_verel.tracing import probes
from pytest_verel.tracing.effects import Effect
from pytest_verel.messages.mutation import Mutant, Target
from pytest_verel.tracing.trace import plain_id
from pytest_verel.session.run_trial import Runner, guard
from pytest_verel.graders.mutation.trial import Ending, Journal, Order
from pytest_verel.tracing.tracer import Watcher

REQUESTS, STATE, LIFE = "requests", "zygote", "life"
READY = "ready"
#: Those that these packages start are no part of any test.
_HARMLESS_THREADS = ("pytest_rerunfailures", "pytest_timeout", "execnet", "tqdm")


def start_zygote(
    session: pytest.Session, watcher: Watcher, targets: Sequence[Target], folder: Path
) -> None:
    """Leaves `READY` in the folder's `STATE`, or else the reason why there is no zygote."""
    if why := _hazard():
        (folder / STATE).write_text(why, encoding="utf-8")
        return
    seed = random.getstate()  # which a fork would draw anew
    with warnings.catch_warnings(action="ignore"):  # of threads in C, which the control shows up
        go_between = os.fork()
    if go_between:
        with suppress(ChildProcessError):
            os.waitpid(go_between, 0)
        return
    try:
        from pytest_verel.session import fork_descriptors

        os.setsid()
        fork_descriptors.detach()
        requests = os.open(folder / REQUESTS, os.O_RDONLY | os.O_NONBLOCK)
        if os.fork() == 0:
            _Zygote(session, watcher, targets, folder, seed).serve(requests)
        (folder / STATE).write_text(READY, encoding="utf-8")
    finally:
        os._exit(0)


def _hazard() -> str | None:
    if sys.platform != "linux" or not hasattr(os, "fork") or not Path("/proc/self/fd").is_dir():
        return "forking is absent or unsafe on this system"
    from pytest_verel.session import fork_descriptors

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


class _Zygote:
    def __init__(
        self,
        session: pytest.Session,
        watcher: Watcher,
        targets: Sequence[Target],
        folder: Path,
        seed: Any,
    ) -> None:
        self._session, self._watcher, self._folder, self._seed = session, watcher, folder, seed
        self._targets = {target.path: target for target in targets}
        self._items = {plain_id(item.nodeid): item for item in session.items}
        _stop_measuring()
        self._runner = Runner(session.config)
        session.config.pluginmanager.unregister(name="verel-tracker")
        self._functions = probes.live_functions(watcher.target_of)
        watcher.note_fork()
        watcher.table.on_first_run = lambda probe: None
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
                if not all(lines):  # an empty line dismisses us
                    break
                for name, _, rules in (os.fsdecode(line).partition(" ") for line in lines):
                    trials = {pid for pid in trials if not os.waitpid(pid, os.WNOHANG)[0]}
                    trials.add(os.fork() or self._try(self._folder / name, rules, requests))
        finally:
            for pid in trials:
                for kill in (os.kill, os.killpg):  # it may have no group of its own yet
                    with suppress(OSError):
                        kill(pid, signal.SIGKILL)
            os._exit(0)

    def _try(self, folder: Path, rules_file: str, requests: int) -> NoReturn:
        journal = Journal(folder)
        try:
            os.setpgid(0, 0)
            os.close(requests)
            self._isolate(folder)
            confine(Rules.load(rules_file))
            order = Order.load(folder)
            if order.mutant:
                self._mutate(order.mutant)
            steps = [[self._items[test]] for test in order.tests]
            self._watcher.on_effect = guard(journal, Effect.SPAWNS | Effect.WRITES)
            journal.passed(0)
            self._runner.run(self._session, steps, journal, lambda: self._doubt(order.mutant))
        except BaseException as error:
            journal.end(Ending.VOID, f"the fork could not be set up: {error!r}")
        finally:
            os._exit(0)

    def _isolate(self, folder: Path) -> None:
        from pytest_verel.session import fork_descriptors

        fork_descriptors.detach()
        # It stays open, so that the session sees this process end.
        os.write(os.open(folder / LIFE, os.O_WRONLY | os.O_NONBLOCK), b"%d" % os.getpid())
        random.setstate(self._seed)
        sys.dont_write_bytecode = True
        if hypothesis := sys.modules.get("hypothesis.configuration"):
            hypothesis.set_hypothesis_home_dir(folder)  # or it would remember the mutant's failures
        if factory := getattr(self._session.config, "_tmp_path_factory", None):
            factory._basetemp = folder  # else it would clear the session's own

    def _mutate(self, mutant: Mutant) -> None:
        watcher, target = self._watcher, self._targets[mutant.path]
        usual = watcher.replacement
        watcher.replacement = lambda imported, file: (
            swap_mutant.mutated_module(mutant, target, watcher.table, file)
            if imported is target
            else usual(imported, file)
        )
        watcher.table.clear()
        swap_mutant.swap_in(mutant, target, watcher.table, self._functions[mutant.path])

    def _doubt(self, mutant: Mutant | None) -> str | None:
        ran = mutant is None or swap_mutant.MUTANT_RAN in self._watcher.table
        return None if ran else "the mutant did not run in the fork"


def _warm_up() -> None:
    """freezegun indexes every module on first use, which takes longer than most trials."""
    if freeze_time := getattr(sys.modules.get("freezegun"), "freeze_time", None):
        with suppress(Exception), warnings.catch_warnings(action="ignore"), freeze_time():
            pass


def _stop_measuring() -> None:
    """Coverage would slow each trial, and count what a mutant runs."""
    if coverage := getattr(sys.modules.get("coverage"), "Coverage", None):
        with suppress(Exception):
            while running := coverage.current():
                running.stop()
    sys.settrace(None)
