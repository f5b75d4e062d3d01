"""Holds a process and all its children to the sandbox's limits.

The kernel's limits are for one process each, and spare root. So we count, many times a second.
"""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import IO

import psutil

from pytest_verel.execution.sandbox.settings import MEGABYTE, SandboxSettings
from pytest_verel.messages.text import last_lines
from pytest_verel.system.process import Child, describe_exit

_ROUND_SECONDS = 0.05
_DYING_SECONDS = 5


@dataclass(frozen=True)
class Finished:
    #: None if a limit ended it.
    status: int | None
    stdout: str
    stderr: str
    #: The setting whose limit it met, and that limit in words.
    limit: str | None = None
    exceeded: str = ""

    def __str__(self) -> str:
        if self.status is None:
            return f"was stopped at {self.exceeded} (`{self.limit}` in [tool.verel.sandbox])"
        said = last_lines(self.stderr, 1)
        return describe_exit(self.status) + (said and f": {said}")


class LimitEnforcer:
    def __init__(
        self,
        child: Child,
        terms: SandboxSettings,
        stdout: IO[bytes],
        stderr: IO[bytes],
        echo: IO[bytes] | None,
    ) -> None:
        self._child, self._terms, self._echo = child, terms, echo
        self._outputs = {stdout.fileno(): bytearray(), stderr.fileno(): bytearray()}
        self._processes: list[psutil.Process] = []
        self._deadline = time.monotonic() + terms.seconds

    def wait(self, watch: Callable[[], None] | None) -> Finished:
        status, exceeded = None, None
        try:
            while status is None and not exceeded:
                status = self._child.wait(_ROUND_SECONDS)
                exceeded = self._read() or (self._count() if status is None else None)
                if watch:
                    watch()
        finally:
            self._child.close()
            self._await_the_end()
        stdout, stderr = (each.decode("utf-8", "replace") for each in self._outputs.values())
        if exceeded:
            return Finished(None, stdout, stderr, *exceeded)
        return Finished(status, stdout, stderr)

    def _read(self) -> tuple[str, str] | None:
        for descriptor, kept in self._outputs.items():
            room = self._terms.output * MEGABYTE - sum(map(len, self._outputs.values()))
            new = os.pread(descriptor, min(room, os.fstat(descriptor).st_size), len(kept))
            kept += new
            if self._echo and new:
                self._echo.write(new)
                self._echo.flush()
        if sum(os.fstat(each).st_size for each in self._outputs) > self._terms.output * MEGABYTE:
            return "output", f"{self._terms.output} MB of output"
        return None

    def _count(self) -> tuple[str, str] | None:
        terms, threads, memory = self._terms, 0, 0
        with suppress(psutil.Error):
            first = psutil.Process(self._child.pid)
            self._processes = [first, *first.children(recursive=True)]
        for process in self._processes:
            with suppress(psutil.Error):
                threads += process.num_threads()
                memory += process.memory_info().rss
        if threads > terms.processes:
            return "processes", f"{terms.processes} processes and threads"
        if memory > terms.memory * MEGABYTE:
            return "memory", f"{terms.memory} MB of memory"
        return ("seconds", f"{terms.seconds:g} s") if time.monotonic() > self._deadline else None

    def _await_the_end(self) -> None:
        """Wait for the children to die, which takes a moment after bubblewrap has gone."""
        deadline = time.monotonic() + _DYING_SECONDS
        for process in self._processes[1:]:
            with suppress(psutil.Error):
                process.kill()
                while process.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
                    time.sleep(0.002)
