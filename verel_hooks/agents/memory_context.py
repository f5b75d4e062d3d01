"""What memory tells the agent, at the start and with each prompt. The person waits for it."""

import json
import os
import time
from collections.abc import Callable, Mapping
from concurrent.futures import wait
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from pytest_verel.errors import StoreError, VerelError
from pytest_verel.memory.database import memory_file
from pytest_verel.memory.stores import may_hold_anything
from pytest_verel.messages.text import clip, escape_controls
from pytest_verel.system.files import PRIVATE, write_atomically
from pytest_verel.system.masking import redacted
from pytest_verel.system.threads import in_background
from verel_hooks.agents.project import AgentProject
from verel_hooks.agents.session_state import forget_old

if TYPE_CHECKING:
    from pytest_verel.memory.briefing import Briefing

_VERSION = 1
_BUDGET = 2000
#: How long a store may take, and how long it is left alone once it has failed.
_SECONDS, _PAUSE_SECONDS = 3, 300
_Answer = TypeVar("_Answer")


@dataclass(frozen=True)
class _Told:
    """What one session has been told. It holds no record's text, which `erase` could not reach."""

    lines: Mapping[str, str] = field(default_factory=dict)
    failed_at: float = 0

    @classmethod
    def load(cls, file: Path) -> "_Told":
        """Losing it only means that the agent is told again."""
        with suppress(OSError, ValueError, TypeError, LookupError, RecursionError):
            if (stored := json.loads(file.read_bytes()))["version"] == _VERSION:
                return cls(dict(stored["lines"]), float(stored["failed_at"]))
        return cls()

    def save(self, file: Path) -> None:
        with suppress(OSError):
            file.parent.mkdir(parents=True, exist_ok=True)
            content = json.dumps({"version": _VERSION, **asdict(self)})
            write_atomically(file, content.encode(), mode=PRIVATE)


def at_start(project: AgentProject) -> str:
    """Begin afresh, since the agent may have compacted what it knew."""
    file = _file(project)
    with suppress(OSError):
        file.unlink()
    forget_old(file.parent)
    return for_prompt(project, "")


def for_prompt(project: AgentProject, prompt: str) -> str:
    file, budget = _file(project), project.table.get("memory_budget", _BUDGET)
    told = _Told.load(file)
    if not budget or 0 <= time.time() - told.failed_at < _PAUSE_SECONDS:
        return ""
    folder, own = project.checkout.folder, memory_file(project.checkout)
    try:
        if not _in_time(lambda: may_hold_anything(os.environ, folder, own)):
            return ""
        briefing = _brief(project, prompt, budget, told)
    except Exception as error:  # a store's driver can raise anything
        _Told(told.lines, time.time()).save(file)
        why = redacted(str(error) if isinstance(error, VerelError) else repr(error), os.environ)
        said = f"verel: this project's memory cannot be read just now: {clip(why, 300)}"
        return "" if told.failed_at else escape_controls(said)
    if (now := _Told(briefing.told)) != told:
        now.save(file)
    return briefing.text


def _brief(project: AgentProject, prompt: str, budget: int, told: _Told) -> "Briefing":
    from pytest_verel.memory import briefing, embeddings, environment  # late: they load pydantic

    # Each hook is a new process, so it would load the embedding model, or download it, anew.
    environ = {**os.environ, embeddings.SETTING: "off"}
    settings = project.settings.memory_with_slots()
    env = environment.MemoryEnvironment.of(project.checkout, settings, environ)
    return _in_time(lambda: briefing.brief(env, prompt, budget, told.lines))


def _in_time(work: Callable[[], _Answer]) -> _Answer:
    if not wait([answer := in_background(work)], _SECONDS).done:
        raise StoreError(f"the store gave no answer in {_SECONDS} s")
    return answer.result()


def _file(project: AgentProject) -> Path:
    return project.checkout.state_folder() / "briefings" / project.file.name
