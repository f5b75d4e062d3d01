"""The protocol of Codex."""

from __future__ import annotations

from verel_hooks.agents.protocols.claude import GIT_ROOT, AgentProtocol
from verel_hooks.agents.protocols.messages import POST_TOOL

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import ClassVar

    from verel_hooks.agents.protocols.messages import Payload


class Codex(AgentProtocol):
    name = "codex"
    settings_file = ".codex/hooks.json"
    # A command that fails ends with the same event as one that succeeds.
    events: ClassVar = {**AgentProtocol.events, POST_TOOL: ("PostToolUse",)}
    changing_tools = "Bash|apply_patch|mcp__.*"
    automatic_prompts = ()
    root = GIT_ROOT
    afterwards = "Codex runs them once you have trusted them: see /hooks there."

    def can_ask(self, payload: Payload) -> bool:
        return False  # it takes "ask" for a hook that has failed, and goes ahead
