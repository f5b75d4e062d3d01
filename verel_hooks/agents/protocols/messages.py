"""What an agent tells a hook and what the hook answers, in no agent's own words."""

from __future__ import annotations

import json
from collections.abc import Mapping
from enum import Enum

from pytest_verel.errors import VerelError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Payload = Mapping[str, Any]

EVENTS = ("start", "prompt", "pre-tool", "post-tool", "stop")
START, PROMPT, PRE_TOOL, POST_TOOL, STOP = EVENTS


class HookOutcome(str, Enum):
    PASS = "pass"  # nosec B105
    ASK = "ask"
    BLOCK = "block"


class Answer:
    def __init__(
        self,
        outcome: HookOutcome = HookOutcome.PASS,
        reason: str = "",
        notice: str = "",
        context: str = "",
    ) -> None:
        self.outcome = outcome
        #: For the agent, if it is blocked. Otherwise for the person.
        self.reason = reason
        #: For the person, whatever the outcome.
        self.notice = notice
        #: For the agent, at the start or with a prompt.
        self.context = context

    @property
    def text(self) -> str:
        return "\n".join(filter(None, [self.notice, self.reason]))


class HookInput:
    """What an agent tells a hook."""

    def __init__(
        self,
        session: str = "",
        cwd: str = "",
        tool: str = "",
        arguments: Mapping[str, Any] = {},
        is_sent_back: bool | None = None,
        *,
        is_ignored: bool = False,
        is_paused: bool = False,
        prompt: str = "",
        transcript: str = "",
        last_message: str = "",
    ) -> None:
        self.session, self.cwd, self.tool, self.arguments = session, cwd, tool, arguments
        #: Whether a stop hook has sent the agent back since the person last spoke. None if unknown.
        self.is_sent_back = is_sent_back
        #: The person has interrupted, or this prompt or stop is not between them and the agent.
        self.is_ignored = is_ignored
        #: It stops only to wait for a subagent, and will go on by itself.
        self.is_paused = is_paused
        #: What the person has just said, the path of the agent's own log, and its closing words.
        self.prompt, self.transcript, self.last_message = prompt, transcript, last_message

    @property
    def subject(self) -> str:
        """The command or path, for the log. File contents are left out."""
        arguments = {} if self.tool == "apply_patch" else self.arguments
        given = map(arguments.get, ("command", "cmd", "file_path", "filePath", "path"))
        return str(next(filter(None, given), ""))


def text_in(payload: Payload, key: str) -> str:
    value = payload.get(key)
    if not isinstance(value, str | None):
        raise VerelError(f"`{key}` in the hook's input is no string")
    return value or ""


def arguments_in(payload: Payload) -> Mapping[str, Any]:
    given = payload.get("tool_input")
    if isinstance(given, str):  # Cursor sends an MCP tool's as JSON, and a patch may come bare
        try:
            given = json.loads(given or "{}")
        except (ValueError, RecursionError):
            given = {"input": given}
    if not isinstance(given, dict | None):
        raise VerelError("`tool_input` in the hook's input is no object")
    return given or {}
