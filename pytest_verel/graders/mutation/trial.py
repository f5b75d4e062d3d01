"""One run of some tests in a process of its own: the order that it gets, and what comes of it."""

import json
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from enum import Enum
from os import O_APPEND, O_CREAT, O_WRONLY, write
from os import open as open_descriptor
from pathlib import Path
from typing import Protocol

from pytest_verel.execution.allowances import Refusal
from pytest_verel.execution.confined_run import ConfinedRun
from pytest_verel.execution.launcher import Instructions
from pytest_verel.messages.mutation import Mutant


@dataclass(frozen=True)
class Order(Instructions):
    tests: tuple[str, ...]
    #: None for a control.
    mutant: Mutant | None = None
    #: The files for a fresh process to collect, or None for all.
    files: frozenset[str] | None = None
    #: Run to the end with probes on disk, to learn what the tests reach.
    survey: bool = False


class Ending(str, Enum):
    PASSED = "passed"
    #: A test failed, or the process died.
    FAILED = "failed"
    #: It ran out of time or memory.
    STOPPED = "stopped"
    #: It says nothing about the mutant: that was never run, or it was about to do harm.
    VOID = "void"


@dataclass(frozen=True)
class Trial:
    ending: Ending
    #: How long start-up took, and then each test that passed.
    seconds: Sequence[float]
    why: str = ""
    peak_bytes: int = 0
    refusals: frozenset[Refusal] = frozenset()

    @property
    def tests_begun(self) -> int:
        """The one that it ended at included. None had, if it ended during start-up."""
        return len(self.seconds)


class Process(Protocol):
    @property
    def pid(self) -> int: ...

    def wait(self, timeout: float) -> object:
        """None while it is still running."""


class Bench(Protocol):
    """A way to run trials."""

    #: Whether each trial collects its tests anew.
    collects: bool

    def start(
        self, order: Order, folder: Path
    ) -> AbstractContextManager[tuple[Process, ConfinedRun]]:
        """The process ends with the context. `folder` is its own, and holds the order."""


class Journal:
    """A file in which the trial's process notes each step, so that even a crash tells where."""

    def __init__(self, folder: Path) -> None:
        self._file = folder / "journal"
        self._descriptor: int | None = None

    def passed(self, seconds: float) -> None:
        self._add(repr(seconds))

    def end(self, ending: Ending, why: str = "") -> None:
        self._add(json.dumps([ending.value, why]))

    def read(self) -> tuple[list[float], Ending | None, str]:
        rows = self._file.read_bytes().split(b"\n")[:-1] if self._file.exists() else []
        seconds: list[float] = []
        for row in rows:
            if row.startswith(b"["):
                ending, why = json.loads(row)
                return seconds, Ending(ending), why
            seconds.append(float(row))
        return seconds, None, ""

    def _add(self, row: str) -> None:
        # By names of our own, since a test may have mocked those in `os`.
        if self._descriptor is None:
            self._descriptor = open_descriptor(self._file, O_WRONLY | O_CREAT | O_APPEND)
        write(self._descriptor, f"{row}\n".encode())
