"""The fast way to run a trial: ask a fork server for a fork of the session."""

import os
import select
import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from pytest_verel.errors import ToolError
from pytest_verel.execution.confined_run import ConfinedRun
from pytest_verel.execution.confinement import Confinement
from pytest_verel.graders.mutation.trial import Process
from pytest_verel.messages.json_files import write_request
from pytest_verel.messages.trial import (
    ALIVE,
    BEFORE_IMPORT,
    FORK_REQUESTS,
    FORK_STATE,
    READY,
    TrialRequest,
)

_ANSWER_SECONDS = 30


class SessionForks:
    """The clients of the two servers that the session starts."""

    def __init__(self, folder: Path, confinement: Callable[[], Confinement]) -> None:
        (folder / BEFORE_IMPORT).mkdir()
        self.after_collection = ForkRunner(folder, confinement)
        self.before_import = ForkRunner(folder / BEFORE_IMPORT, confinement)

    def close(self) -> None:
        self.after_collection.close()
        self.before_import.close()


class ForkRunner:
    """The client of `session/fork_server.py`. It must exist before the server starts."""

    collects = False

    def __init__(self, folder: Path, confinement: Callable[[], Confinement]) -> None:
        self.folder, self._confinement = folder, confinement
        #: The tests that write outside the project. The others need no private folders, which cost.
        self.writers: set[str] = set()
        #: Every test of the session, if the forks have yet to collect them.
        self.suite: Sequence[str] = ()
        #: The run that the server is, if it is confined itself.
        self.host: ConfinedRun | None = None
        self._requests: int | None = None
        with suppress(AttributeError, OSError):  # no FIFOs here, so the server will not start
            os.mkfifo(folder / FORK_REQUESTS)
            self._requests = os.open(folder / FORK_REQUESTS, os.O_RDWR)

    def inside(self, folder: Path) -> "ForkRunner":
        """Return the client of a trial that will stay as a server."""
        return ForkRunner(folder, self._confinement)

    @property
    def why_unavailable(self) -> str | None:
        file = self.folder / FORK_STATE
        state = file.read_text("utf-8") if file.exists() else "the session could not be forked"
        return None if state == READY else state

    @contextmanager
    def start(self, request: TrialRequest, folder: Path) -> Iterator[tuple[Process, ConfinedRun]]:
        write_request(folder, replace(request, suite=tuple(self.suite)))
        is_private = not self.writers.isdisjoint(request.tests)
        with (
            self._confinement().run([folder], is_private=is_private, host=self.host) as run,
            self._forked(folder, run) as fork,
        ):
            yield fork, run

    @contextmanager
    def _forked(self, folder: Path, run: ConfinedRun) -> Iterator[Process]:
        os.mkfifo(folder / ALIVE)
        alive = os.open(folder / ALIVE, os.O_RDONLY | os.O_NONBLOCK)
        try:
            self._send(f"{folder.name} {run.rules.file}")
            said = os.read(alive, 32) if _is_readable(alive, _ANSWER_SECONDS) else b""
            if not said:
                raise ToolError("the forked session does not answer")
            fork = _Fork(int(said), alive)
            try:
                run.on_cancel(fork.kill)
                yield fork
            finally:
                if fork.wait(0) is None:
                    fork.kill()
                    fork.wait(_ANSWER_SECONDS)
        finally:
            os.close(alive)

    def close(self) -> None:
        requests, self._requests = self._requests, None
        if requests is not None:
            os.write(requests, b"\n")  # a child that a test forked may hold the FIFO open
            os.close(requests)

    def _send(self, line: str) -> None:
        if self._requests is None:
            raise ToolError("the forked session has been stopped")
        os.write(self._requests, os.fsencode(f"{line}\n"))


@dataclass(frozen=True)
class _Fork:
    pid: int
    #: A FIFO that only the fork holds open.
    alive: int

    def wait(self, timeout: float) -> bool | None:
        return _is_readable(self.alive, timeout) or None

    def kill(self) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)


def _is_readable(descriptor: int, timeout: float) -> bool:
    watching = select.poll()
    watching.register(descriptor, select.POLLIN)
    return bool(watching.poll(1000 * timeout))
