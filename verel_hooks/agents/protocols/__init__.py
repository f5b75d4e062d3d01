"""Each coding agent's hook protocol: its settings file, its input and the answer it expects.

`messages.py` has what all of them are translated to and from. `claude.py` is the base of the
others. All of this is loaded before each tool call, so it must be quick to import.
"""

from __future__ import annotations

from pytest_verel.errors import VerelError
from pytest_verel.messages.text import unknown
from verel_hooks.agents.protocols.claude import HOOK_TIMEOUT_SECONDS, AgentProtocol
from verel_hooks.agents.protocols.codex import Codex
from verel_hooks.agents.protocols.copilot import Copilot
from verel_hooks.agents.protocols.cursor import Cursor
from verel_hooks.agents.protocols.gemini import Gemini
from verel_hooks.agents.protocols.messages import (
    EVENTS,
    POST_TOOL,
    PRE_TOOL,
    PROMPT,
    START,
    STOP,
    Answer,
    HookInput,
    HookOutcome,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from verel_hooks.agents.protocols.messages import Payload

__all__ = [
    "EVENTS",
    "HOOK_TIMEOUT_SECONDS",
    "POST_TOOL",
    "PRE_TOOL",
    "PROMPT",
    "PROTOCOLS",
    "START",
    "STOP",
    "AgentProtocol",
    "Answer",
    "HookInput",
    "HookOutcome",
    "protocol_of",
    "speaker",
]

PROTOCOLS = {each.name: each for each in (AgentProtocol(), Codex(), Copilot(), Cursor(), Gemini())}


def protocol_of(agent: str) -> AgentProtocol:
    if agent not in PROTOCOLS:
        raise VerelError(unknown("agent", agent, PROTOCOLS))
    return PROTOCOLS[agent]


def speaker(agent: str, payload: Payload) -> AgentProtocol:
    """Return the protocol of whoever sent this call. Others run Claude Code's hooks too."""
    if "cursor_version" in payload:
        return PROTOCOLS["cursor"]
    is_copilot = agent == "claude" and "timestamp" in payload and "permission_mode" not in payload
    return protocol_of("copilot" if is_copilot else agent)
