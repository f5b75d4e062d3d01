"""A trial is one run of some tests in a process of its own, with one mutant or with none."""

from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Any

from pytest_verel.messages.json_files import ResultFile
from pytest_verel.messages.mutation import Mutant

#: The fork server reads this FIFO, and says in this file that it is `READY`, or else why not.
FORK_REQUESTS, FORK_STATE, READY = "requests", "fork-server", "ready"
#: The folder, inside the first server's, of the one that stands before the changed files' import.
BEFORE_IMPORT = "import"
#: In a trial's folder: a FIFO that its fork holds open, and where probes on disk leave their files.
ALIVE, PROBES = "alive", "probes"


def template_names(database: str) -> tuple[str, str]:
    """What the first and the second warm-up call their copies of a test database."""
    return f"{database}_verel_1", f"{database}_verel_2"


@dataclass(frozen=True)
class TrialRequest:
    tests: tuple[str, ...]
    #: None for a control, which shows whether the tests pass without a mutant.
    mutant: Mutant | None = None
    #: The files for a new pytest to collect, or None for all.
    files: frozenset[str] | None = None
    #: Run to the end with probes on disk, to learn what the tests reach.
    is_traced: bool = False
    #: Run the one test, or set up only these of its fixtures, and then stay as a fork server.
    warms_up: bool = False
    fixtures: tuple[str, ...] = ()
    #: Only remove what the server's warm-up has left on a database server.
    cleans_up: bool = False
    #: For a trial that collects: every test of the session, and the project that was copied.
    suite: tuple[str, ...] = ()
    original: Path = Path()


class TrialOutcome(str, Enum):
    PASSED = "passed"
    #: A test failed, or the process died.
    FAILED = "failed"
    #: It ran out of time or memory.
    STOPPED = "stopped"
    #: The mutant never ran, or a test was about to do harm.
    INCONCLUSIVE = "inconclusive"


class TrialLog:
    """The trial's process notes each step here, so that even a crash shows how far it got."""

    def __init__(self, folder: Path) -> None:
        self._file = ResultFile(folder / "steps.jsonl")

    def passed(self, seconds: float) -> None:
        self._file.append(seconds)

    def end(self, outcome: TrialOutcome, why: str = "") -> None:
        self._file.append([outcome, why])

    def read(self) -> tuple[list[float], TrialOutcome | None, str]:
        """Return the time of each step that passed, and the outcome with its reason."""
        steps: list[Any] = self._file.read(object)
        for index, step in enumerate(steps):
            if isinstance(step, list):
                return steps[:index], TrialOutcome(step[0]), step[1]
        return steps, None, ""
