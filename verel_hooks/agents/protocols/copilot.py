"""The protocol of GitHub Copilot: its CLI, and the agent in VS Code.

Both read one settings file, and Claude Code's too. No payload says which of the two sent it, so an
answer has both forms: the CLI reads fields at the top, and VS Code those in `hookSpecificOutput`.
"""

from __future__ import annotations

import json

from verel_hooks.agents.protocols.claude import (
    GIT_ROOT,
    HOOK_TIMEOUT_SECONDS,
    SENT_BACK,
    AgentProtocol,
)
from verel_hooks.agents.protocols.messages import STOP, Answer, HookInput, text_in

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from verel_hooks.agents.protocols.messages import Payload


class Copilot(AgentProtocol):
    name = "copilot"
    settings_file = ".github/hooks/verel.json"
    settings_version = 1
    # Under Claude Code's names for the events, the CLI uses its names for tools and fields too.
    # VS Code ignores matchers.
    changing_tools = "Bash|Edit|Write|write_bash|write_powershell|.+-.+"
    automatic_prompts = (SENT_BACK, "<system_notification>")
    root = GIT_ROOT
    afterwards = "Copilot CLI and VS Code run them once you have trusted the folder."

    def entry(self, name: str, command: str) -> dict[str, Any]:
        hook = {"type": "command", "command": command, "timeout": HOOK_TIMEOUT_SECONDS}
        return self._matcher(name) | hook

    def read(self, payload: Payload) -> HookInput:
        call = super().read(payload)
        call.tool = _with_server_apart(call.tool)
        # The CLI gives each subagent a session, a prompt and a stop of its own.
        parent = text_in(payload, "parent_agent_id")
        call.session = parent or call.session
        if payload.get("hook_event_name") in self.events[STOP]:
            call.is_ignored = bool(parent)
            call.is_paused = not parent and _has_running_subagent(call.transcript)
        return call

    def _consent(self, event: str, answer: Answer) -> dict[str, Any]:
        said = super()._consent(event, answer)
        if answer.context:
            return said | {"additionalContext": answer.context}
        # A line of progress is all that the CLI shows of a hook. It reads no other field of one.
        return said | {"type": "progress", "message": answer.text} if answer.text else said

    def _objection(self, event: str, answer: Answer) -> dict[str, Any]:
        notice = self._for_person(answer.notice)
        if event != STOP:
            return self._permission(answer) | super()._objection(event, answer)
        nested = self._about(STOP, decision="block", reason=answer.reason)
        return {"decision": "block", "reason": answer.text} | nested | notice


def _with_server_apart(tool: str) -> str:
    """Respell an MCP tool. The CLI has `server-tool`, VS Code `mcp_server_tool`."""
    if tool.startswith("mcp__"):
        return tool
    if tool.startswith("mcp_"):
        server, _, name = tool.removeprefix("mcp_").partition("_")
    elif "_" in tool.rpartition("-")[2]:
        server, _, name = tool.rpartition("-")
    else:  # the tool's own name may have dashes, and its verb must stay in it
        server, _, name = tool.partition("-")
    return f"mcp__{server}__{name}" if server and name else tool


def _has_running_subagent(transcript: str) -> bool:
    """The CLI's stop does not say so, but its log does. It goes on when the subagent has ended."""
    from pathlib import Path

    running: set[str] = set()
    try:
        with Path(transcript).open("rb") as lines:
            for line in lines:
                if line.startswith((b'{"type":"session.resume"', b'{"type":"abort"')):
                    running.clear()
                elif line.startswith(b'{"type":"subagent.started"'):
                    running.add(json.loads(line)["agentId"])
                elif line.startswith(
                    (b'{"type":"subagent.completed"', b'{"type":"subagent.failed"')
                ):
                    running.discard(json.loads(line)["agentId"])
    except (OSError, ValueError, LookupError, TypeError):
        return False
    return bool(running)
