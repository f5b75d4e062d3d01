"""The quick bench: each trial is a fork of the zygote."""

import os
import select
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from pytest_verel.errors import ToolError
from pytest_verel.execution.confined_run import ConfinedRun
from pytest_verel.execution.confinement import Confinement
from pytest_verel.session.fork_server import LIFE, READY, REQUESTS, STATE
from pytest_verel.graders.mutation.trial import Order, Process

_ANSWER_SECONDS = 30


class Forks:
    """The session's end. It must exist before the zygote does."""

    collects = False

    def __init__(self, folder: Path, confinement: Callable[[], Confinement]) -> None:
        self._folder, self._confinement = folder, confinement
        #: The tests that write outside the project. The others need no private folders, which cost.
        self.writers: set[str] = set()
        self._requests: int | None = None
        with suppress(AttributeError, OSError):  # no FIFOs here, so the zygote will not start
            os.mkfifo(folder / REQUESTS)
            self._requests = os.open(folder / REQUESTS, os.O_RDWR)

    @property
    def obstacle(self) -> str | None:
        file = self._folder / STATE
        state = file.read_text("utf-8") if file.exists() else "the session could not be forked"
        return None if state == READY else state

    @contextmanager
    def start(self, order: Order, folder: Path) -> Iterator[tuple[Process, ConfinedRun]]:
        is_private = not self.writers.isdisjoint(order.tests)
        with (
            self._confinement().run([folder], is_private=is_private) as run,
            self._forked(folder, run) as fork,
        ):
            yield fork, run

    @contextmanager
    def _forked(self, folder: Path, run: ConfinedRun) -> Iterator[Process]:
        os.mkfifo(folder / LIFE)
        life = os.open(folder / LIFE, os.O_RDONLY | os.O_NONBLOCK)
        try:
            self._request(f"{folder.name} {run.rules.file}")
            said = os.read(life, 32) if _has_news(life, _ANSWER_SECONDS) else b""
            if not said:
                raise ToolError("the forked session does not answer")
            fork = _Fork(int(said), life)
            try:
                run.on_cancel(fork.kill)
                yield fork
            finally:
                if fork.wait(0) is None:
                    fork.kill()
                    fork.wait(_ANSWER_SECONDS)
        finally:
            os.close(life)

    def close(self) -> None:
        requests, self._requests = self._requests, None
        if requests is not None:
            os.write(requests, b"\n")  # a child that a test forked may hold the FIFO open
            os.close(requests)

    def _request(self, line: str) -> None:
        if self._requests is None:
            raise ToolError("the forked session has been dismissed")
        os.write(self._requests, os.fsencode(f"{line}\n"))


@dataclass(frozen=True)
class _Fork:
    pid: int
    #: A FIFO that only the fork holds open.
    life: int

    def wait(self, timeout: float) -> bool | None:
        return _has_news(self.life, timeout) or None

    def kill(self) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)


def _has_news(descriptor: int, timeout: float) -> bool:
    watching = select.poll()
    watching.register(descriptor, select.POLLIN)
    return bool(watching.poll(1000 * timeout))
