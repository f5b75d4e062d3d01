"""The protocol of Gemini CLI."""

from __future__ import annotations

from verel_hooks.agents.protocols.claude import (
    GIT_ROOT,
    HOOK_TIMEOUT_SECONDS,
    SENT_BACK,
    AgentProtocol,
)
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


class Gemini(AgentProtocol):
    name = "gemini"
    settings_file = ".gemini/settings.json"
    events: ClassVar = {
        START: ("SessionStart",),
        PROMPT: ("BeforeAgent",),
        PRE_TOOL: ("BeforeTool",),
        POST_TOOL: ("AfterTool",),
        STOP: ("AfterAgent",),
    }
    changing_tools = "run_shell_command|write_file|replace|mcp_.*"
    automatic_prompts = (SENT_BACK,)
    root = GIT_ROOT
    afterwards = "Start Gemini CLI in the repository's root, and trust it, or it will not run them."

    def entry(self, name: str, command: str) -> dict[str, Any]:
        hook = {"name": f"verel-{name}", "type": "command", "command": command}
        return self._matcher(name) | {"hooks": [hook | {"timeout": 1000 * HOOK_TIMEOUT_SECONDS}]}

    def read(self, payload: Payload) -> HookInput:
        fields = {"last_assistant_message": text_in(payload, "prompt_response")}
        # Without a terminal, the start hook's context is put in front of the first prompt.
        if (prompt := text_in(payload, "prompt")).startswith("<hook_context>"):
            fields["prompt"] = prompt.split("</hook_context>", 1)[-1].lstrip()
        # In `mcp_my_server_get_issue`, nothing tells where the server's name ends.
        if isinstance(mcp := payload.get("mcp_context"), dict):
            fields["tool_name"] = f"mcp__{text_in(mcp, 'server_name')}__{text_in(mcp, 'tool_name')}"
        return super().read({**payload, **fields})

    def can_ask(self, payload: Payload) -> bool:
        return False  # only later versions know "ask", and none says which it is

    def _objection(self, event: str, answer: Answer) -> dict[str, Any]:
        return {"decision": "deny", "reason": answer.reason} | self._for_person(answer.notice)
