"""The state that the hooks keep between calls, for one agent session on one project."""

import json
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from pytest_verel.bus.digests import digest
from pytest_verel.system.files import PRIVATE, write_atomically
from pytest_verel.system.inputs import Checkout

_VERSION = 2
_KEPT_SECONDS = 90 * 24 * 3600


@dataclass
class SessionState:
    #: Whether the start hook has run. Each worktree's `StartingPoint`, and the packages then.
    has_started: bool = False
    starting_points: dict[str, dict[str, Any]] = field(default_factory=dict)
    packages: list[str] = field(default_factory=list)
    #: A digest of the files that need no gate: those at the start, or at the last pass.
    settled: str | None = None
    #: A digest of the files when the agent gave up on a failing gate.
    handed_over: str | None = None
    #: The last red verdict, less what is not the agent's fault, and a digest of all it was about.
    red: dict[str, Any] | None = None
    red_state: str | None = None
    #: The tests that fail in each of a few trees from before the agent's work.
    failed_in: dict[str, list[Any]] = field(default_factory=dict)
    #: The tests that were excused for that, and those that the person and the agent have heard of.
    old_failures: list[str] = field(default_factory=list)
    told_person: list[str] = field(default_factory=list)
    told_agent: list[str] = field(default_factory=list)
    #: The last round's failures, the number of rounds, and how many in a row made no progress.
    standing: dict[str, Any] | None = None
    rounds: int = 0
    stalls: int = 0
    #: The rewritten expectations of the last red verdict, and a digest of each that was shown.
    red_rewrites: list[dict[str, Any]] = field(default_factory=list)
    shown_rewrites: list[str] = field(default_factory=list)

    @classmethod
    def load(cls, file: Path) -> "SessionState":
        """Load the state, or start afresh. Losing it only means one more run of the gate."""
        with suppress(OSError, ValueError, TypeError, LookupError, RecursionError):
            stored = json.loads(file.read_bytes())
            if stored["version"] == _VERSION:
                return cls(**stored["session"])
        return cls()

    def save(self, file: Path) -> None:
        file.parent.mkdir(parents=True, exist_ok=True)
        content = json.dumps({"version": _VERSION, "session": asdict(self)}).encode()
        write_atomically(file, content, mode=PRIVATE)

    def end_rounds(self) -> None:
        self.standing, self.rounds, self.stalls = None, 0, 0


def session_file(project: Checkout, agent: str, name: str) -> Path:
    return project.state_folder() / "agents" / f"{digest([agent, name, project.prefix])[:32]}.json"


def forget_old(folder: Path) -> None:
    for file in [*folder.glob("*.json"), *folder.glob("*.seen")]:
        with suppress(OSError):
            if time.time() - file.stat().st_mtime > _KEPT_SECONDS:
                file.unlink()
