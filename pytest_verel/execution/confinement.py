"""What code that nobody wrote may change and reach, and the means that hold it to that."""

import itertools
import os
import re
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from pytest_verel.errors import SettingsError
from pytest_verel.execution import sandbox_exec
from pytest_verel.execution.allowances import Allowances, Refusal
from pytest_verel.execution.child import rules as names
from pytest_verel.execution.child.rules import HOME_VARIABLES, Rules
from pytest_verel.execution.confined_run import CancelledError, ConfinedRun
from pytest_verel.execution.ports import busy_ports
from pytest_verel.execution.servers import Servers
from pytest_verel.messages.text import unknown
from pytest_verel.system.files import locked
from pytest_verel.system.threads import in_background

#: The variable that limits the means, as in `landlock-4+seccomp`.
LIMIT = "VEREL_CONFINEMENT"
_MEANS = (names.OVERLAY, names.LANDLOCK, names.SECCOMP, names.SANDBOX_EXEC, names.AUDIT_HOOK)
_TEMPORARY = ("/tmp", "/var/tmp", names.SHARED_MEMORY)  # nosec B108
_UNWINDING_SECONDS = 1

#: Runs the user's own tests until they have reached these servers. Returns whether it ran all.
DiscoverServers = Callable[["Confinement", Collection[str]], bool]


class Confinement:
    """Starts the confined runs of one gate, which may come from several threads."""

    def __init__(
        self,
        home: Path,
        checkouts: Iterable[Path],
        allowed: Allowances,
        environ: Mapping[str, str],
        discovery: DiscoverServers | None = None,
        servers: Servers | None = None,
    ) -> None:
        """`home` is a scratch folder. Its path must be short, since sockets will lie below it."""
        self.home, self._discovery = home.resolve(), discovery
        self._means, self._newest_landlock = means_to_try(environ)
        homes = (environ.get(name, "") for name in HOME_VARIABLES)
        folders = [*checkouts, *map(Path, [*homes, tempfile.gettempdir(), *_TEMPORARY])]
        self._overlaid = sorted({str(f.resolve()) for f in folders if f.is_absolute()} - {"/"})
        # Inside a confined run, that run's rules say what is allowed.
        outer = self._outer = Rules.load(file) if (file := environ.get(names.VARIABLE)) else None
        self._allowed = Allowances.of(outer) if outer else allowed
        self.servers = servers if servers and not outer else Servers(self._allowed)
        self._busy_ports = in_background(lambda: outer.busy_ports if outer else [*busy_ports()])
        #: Each combination of means that a run has had.
        self.means_used: set[str] = set()
        self._active: set[ConfinedRun] = set()
        self._numbers, self._is_closed = itertools.count(), False
        self._lock, self._discovering = threading.Lock(), threading.Lock()

    @contextmanager
    def run(
        self,
        scratch: Sequence[Path],
        *,
        is_private: bool = True,
        is_learning: bool = False,
        turn: Path | None = None,
        host: ConfinedRun | None = None,
    ) -> Iterator[ConfinedRun]:
        """Prepare a run that may write to `scratch`. Its process must end in the block.

        Runs that name the same `turn` folder use shared things one at a time, in any process.
        With a `host`, its process is a fork of that run's, and `scratch` lies in that run's own.
        It then gets no private folders.
        """
        with ExitStack() as stack:
            rules = self._rules(scratch, Path(host.rules.folder) if host else self.home)
            rules = replace(rules, is_private=is_private, is_learning=is_learning)
            run = stack.enter_context(self._registered(ConfinedRun(rules)))
            take_turn = _turn_taker(stack, turn)
            if not self._outer:
                rules = replace(rules, relays=self.servers.open_relays(stack, rules))
            connect = partial(self.servers.connect, rules)
            if host and host.supervisor:
                run.supervisor = host.supervisor
                rules = replace(rules, is_private=False, overlaid=[], means=[names.SECCOMP])
                address = stack.enter_context(host.supervisor.guest(rules, connect, take_turn))
                rules = replace(rules, supervisor=(address, os.getpid()), is_guest=True)
            elif names.SECCOMP in rules.means:
                from pytest_verel.execution.supervisor import Supervisor

                supervisor = run.supervisor = Supervisor(Path(rules.file), connect, take_turn)
                stack.callback(supervisor.close)
                rules = replace(rules, supervisor=(supervisor.address, os.getpid()))
            elif turn:
                take_turn()  # nothing will tell us in time whether it shares
                rules = replace(rules, busy_ports=[*busy_ports()])
            rules.save()
            yield run
            self._check_open()

    @property
    def can_host(self) -> bool:
        """Whether a run may get the seccomp filter, without which it can have no guests."""
        return names.SECCOMP in self._means and not self._outer

    @property
    def allows_sharing(self) -> bool:
        """Whether its runs may reach a server, or change a file, that lasts beyond them."""
        return bool(self.servers.listed() or self._allowed.paths)

    def learn_servers(self, run: ConfinedRun, refusals: Collection[Refusal]) -> bool:
        """Return whether a server that the run was refused is open now.

        The session cannot see what a C library or a child process connects to. A discovery can.
        """
        refused = {subject for kind, subject in refusals if kind == names.REFUSED_SERVER}
        with self._discovering:
            wanted = [server for server in refused if server not in self.servers]
            if wanted and self._discovery and not (self._outer or self.servers.are_all_known):
                self.servers.are_all_known = self._discovery(self, wanted)
        is_stale = self.servers.generation != run.rules.generation
        return is_stale and any(server in self.servers for server in refused)

    def close(self) -> None:
        """End every run, as after Ctrl-C, and let their threads clean up."""
        with self._lock:
            self._is_closed = True
            for run in self._active:
                run.cancel()
        deadline = time.monotonic() + _UNWINDING_SECONDS
        while self._active and time.monotonic() < deadline:
            time.sleep(0.01)

    def _check_open(self) -> None:
        if self._is_closed:
            raise CancelledError

    def _rules(self, scratch: Sequence[Path], home: Path) -> Rules:
        outer, folder = self._outer, home / str(next(self._numbers))
        logs = [outer.log, *(log for log, _ in outer.outer_logs)] if outer else []
        return Rules(
            folder=str(folder),
            scratch=[str(folder), *map(os.path.realpath, scratch)],
            allowed=self._allowed.paths,
            programs=self._allowed.programs,
            overlaid=self._overlaid,
            # The kernel lets a process have one supervisor.
            means=[m for m in self._means if not (outer and m == names.SECCOMP)],
            generation=self.servers.generation,
            servers=self.servers.listed(),
            relays=outer.relays if outer else {},
            busy_ports=self._busy_ports.result(),
            shared_memory=[entry.name for entry in Path(names.SHARED_MEMORY).glob("*")],
            newest_landlock=self._newest_landlock,
            outer_logs=[(log, Path(log).stat().st_size) for log in logs],
            outer_means=[*outer.means, *outer.outer_means] if outer else [],
        )

    @contextmanager
    def _registered(self, run: ConfinedRun) -> Iterator[ConfinedRun]:
        with self._lock:
            self._check_open()
            Path(run.rules.temporary_folder).mkdir(parents=True)
            for other in self._active:
                run.overlap(other)
            self._active.add(run)
        try:
            yield run
        finally:
            run.end()
            with self._lock:
                self.means_used.update(run.subjects(names.MEANS))
                self._active.remove(run)


def _turn_taker(stack: ExitStack, turn: Path | None) -> Callable[[], None]:
    """Return a function that waits for the turn, which is then kept until `stack` ends."""
    if turn is None:
        return lambda: None
    turn.mkdir(parents=True, exist_ok=True)
    held, ended = stack.enter_context(ExitStack()), threading.Event()
    stack.callback(ended.set)

    @cache
    def take_turn() -> None:
        held.enter_context(locked(turn))
        if ended.is_set():  # while we were waiting
            held.close()

    return take_turn


def means_to_try(environ: Mapping[str, str]) -> tuple[list[str], int]:
    """Return the kernel's means to try, and the newest version of Landlock to use."""
    wanted, newest_landlock = set(_MEANS), Rules.newest_landlock
    if limit := environ.get(LIMIT):
        wanted = set(re.sub(r"(?<=landlock)-\d+", "", limit).split("+"))
        if strange := wanted.difference(_MEANS):
            raise SettingsError(f"{LIMIT}: {unknown('means', min(strange), _MEANS)}")
        if version := re.search(r"landlock-(\d+)", limit):
            newest_landlock = int(version[1])
    possible = []
    if sys.platform == "linux":
        from pytest_verel.execution.child import seccomp

        possible = [names.OVERLAY, names.LANDLOCK, *[names.SECCOMP] * seccomp.is_supported()]
    elif sandbox_exec.is_available():
        possible = [names.SANDBOX_EXEC]
    return [name for name in possible if name in wanted], newest_landlock
