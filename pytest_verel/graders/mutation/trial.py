"""What comes of a trial, and what the two ways to run one have in common."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from pytest_verel.execution.allowances import Refusal
from pytest_verel.execution.confined_run import ConfinedRun
from pytest_verel.messages.trial import TrialOutcome, TrialRequest
from pytest_verel.tracing.trace import Trace


@dataclass(frozen=True)
class TrialResult:
    outcome: TrialOutcome
    #: How long start-up took, and then each test that passed.
    seconds: Sequence[float]
    why: str = ""
    peak_bytes: int = 0
    refusals: frozenset[Refusal] = frozenset()
    #: What a traced trial recorded, if it passed.
    trace: Trace | None = None

    @property
    def passed(self) -> bool:
        return self.outcome is TrialOutcome.PASSED

    @property
    def was_stopped(self) -> bool:
        return self.outcome is TrialOutcome.STOPPED

    @property
    def tests_begun(self) -> int:
        """This counts the test that it ended in. It is 0 if it ended during start-up."""
        return len(self.seconds)


class Process(Protocol):
    @property
    def pid(self) -> int: ...

    def wait(self, timeout: float) -> object:
        """None while it is still running."""


class TrialRunner(Protocol):
    #: Whether each trial collects its tests anew.
    collects: bool

    def start(
        self, request: TrialRequest, folder: Path
    ) -> AbstractContextManager[tuple[Process, ConfinedRun]]:
        """Start a trial in `folder`, which is its own. The process ends with the context."""
