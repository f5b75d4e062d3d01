"""The protocol of Cursor. It also runs the hooks of Claude Code, with its own payloads."""

from __future__ import annotations

from verel_hooks.agents.protocols.claude import HOOK_TIMEOUT_SECONDS, SENT_BACK, AgentProtocol
from verel_hooks.agents.protocols.messages import (
    POST_TOOL,
    PRE_TOOL,
    PROMPT,
    START,
    STOP,
    Answer,
    HookInput,
    text_in,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, ClassVar

    from verel_hooks.agents.protocols.messages import Payload


_EDITORS = "Write|StrReplace|Edit|Delete"


class Cursor(AgentProtocol):
    name = "cursor"
    settings_file = ".cursor/hooks.json"
    settings_version = 1
    events: ClassVar = {
        START: ("sessionStart",),
        PROMPT: ("beforeSubmitPrompt",),
        PRE_TOOL: ("beforeShellExecution", "beforeMCPExecution", "preToolUse"),
        POST_TOOL: ("postToolUse", "postToolUseFailure"),
        STOP: ("stop",),
    }
    changing_tools = f"Shell|{_EDITORS}|MCP:.*"
    automatic_prompts = (SENT_BACK,)
    root = '"${CURSOR_PROJECT_DIR:-.}"'
    notice_resumes = True
    afterwards = "Open the repository's root in Cursor, or it will not see them."

    def entry(self, name: str, command: str) -> dict[str, Any]:
        hook = {"command": command, "timeout": HOOK_TIMEOUT_SECONDS} | self._matcher(name)
        if name in self.events[STOP]:
            hook["loop_limit"] = None  # we count the rounds ourselves, and say when they end
        if name == "preToolUse":  # the other tools have events of their own
            hook["matcher"] = _EDITORS
        return hook | {"failClosed": True} if name in self.events[PRE_TOOL] else hook

    def read(self, payload: Payload) -> HookInput:
        call = super().read(payload)
        if not call.tool and "command" in payload:
            call.tool, call.arguments = "Shell", {"command": payload["command"]}
        elif call.tool.startswith("MCP:") or payload.get("hook_event_name") == "beforeMCPExecution":
            server, _, tool = call.tool.removeprefix("MCP:").rpartition(":")
            call.tool = f"mcp__{text_in(payload, 'mcp_server_name') or server}__{tool}"
        roots = payload.get("workspace_roots")
        call.cwd = call.cwd or (str(roots[0]) if roots and isinstance(roots, list) else "")
        call.session = text_in(payload, "conversation_id") or call.session
        call.is_sent_back = bool(payload.get("loop_count"))
        call.is_ignored |= payload.get("status") in ("aborted", "error")
        return call

    def can_ask(self, payload: Payload) -> bool:
        return False  # in Auto-review mode it ignores "ask", and no payload names the mode

    def _consent(self, event: str, answer: Answer) -> dict[str, Any]:
        """It shows the person nothing that a hook says, so the agent has to repeat it."""
        if event == PRE_TOOL:
            return {"permission": "allow"}
        if event == STOP:
            request = "This is for the person. Change nothing: repeat it to them, and stop."
            return {"followup_message": f"{answer.text}\n{request}"} if answer.notice else {}
        if event == POST_TOOL:
            return {}
        told = answer.text and f"Repeat this to the person:\n{answer.text}"
        context = "\n\n".join(filter(None, [answer.context, told]))
        said = {"additional_context": context} if context else {}
        return {"continue": True, **said} if event == PROMPT else said

    def _objection(self, event: str, answer: Answer) -> dict[str, Any]:
        if event == STOP:
            return {"followup_message": answer.text}
        return {"permission": "deny", "user_message": answer.text, "agent_message": answer.reason}
