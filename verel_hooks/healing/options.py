"""What a person asks of `verel heal`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from pytest_verel.system.llm import Chat


@dataclass(frozen=True, kw_only=True)
class HealOptions:
    repo: Path
    agent_cmd: str | None = None
    chat: Chat | None = None
    relock_cmd: str | None = None
    max_rounds: int
    #: For each run of one of the commands.
    seconds: float
    stage: str | None = None
    base: str | None = None
    dry_run: bool = False
    #: A file that `sight` must find no fault in.
    page: str | None = None
    pytest_args: Sequence[str] = ()
    say: Callable[[str], None] = lambda line: None
