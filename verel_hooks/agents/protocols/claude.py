"""Claude Code's protocol, from which the other agents' differ in places."""

from __future__ import annotations

import os

from verel_hooks.agents.protocols.messages import (
    POST_TOOL,
    PRE_TOOL,
    PROMPT,
    START,
    STOP,
    Answer,
    HookInput,
    HookOutcome,
    arguments_in,
    text_in,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from pathlib import Path
    from typing import Any, ClassVar

    from verel_hooks.agents.protocols.messages import Payload

#: An agent lets a hook that it has to kill pass, so the gate's own limit must come first.
HOOK_TIMEOUT_SECONDS = 3600
GIT_ROOT = '"$(git rev-parse --show-toplevel)"'
#: Some agents submit the stop hook's answer as the next prompt. Each of ours starts like this.
SENT_BACK = "verel: "


class AgentProtocol:
    name: ClassVar = "claude"
    settings_file: ClassVar = ".claude/settings.json"
    #: The `version` that the settings file must state, if any.
    settings_version: ClassVar[int | None] = None
    events: ClassVar[Mapping[str, tuple[str, ...]]] = {
        START: ("SessionStart",),
        PROMPT: ("UserPromptSubmit",),
        PRE_TOOL: ("PreToolUse",),
        POST_TOOL: ("PostToolUse", "PostToolUseFailure"),
        STOP: ("Stop",),
    }
    #: Matches the tools that can change files. Copilot CLI calls an MCP tool `server-tool`.
    changing_tools: ClassVar = (
        "Bash|PowerShell|Monitor|Edit|MultiEdit|Write|NotebookEdit|mcp__.*|.+-.+"
    )
    #: How the prompts start that no person wrote.
    automatic_prompts: ClassVar[tuple[str, ...]] = ("<task-notification>",)
    #: The repository's root, in the shell that runs a hook.
    root: ClassVar = '"${CLAUDE_PROJECT_DIR:-.}"'
    #: Whether a word to the person sets the agent to work again.
    notice_resumes: ClassVar = False
    afterwards: ClassVar = "Start Claude Code in the repository's root, or it will not see them."

    @property
    def launcher(self) -> str:
        return f"{self.settings_file.rpartition('/')[0]}/verel"

    def invocation(self, prefix: str) -> str:
        """How the commands start that serve the project in this folder of the repository."""
        import shlex

        return self.launcher + ("" if prefix == "." else f" --repo {shlex.quote(prefix)}") + " hook"

    def entry(self, name: str, command: str) -> dict[str, Any]:
        """Return what the settings list under the agent's own name for an event."""
        hook = {"type": "command", "command": command, "timeout": HOOK_TIMEOUT_SECONDS}
        return self._matcher(name) | {"hooks": [hook]}

    def has_own_hooks(self, root: Path, prefix: str = ".") -> bool:
        """Whether a call that came through another agent's settings also comes through its own."""
        from pytest_verel.system.source import read_text
        from verel_hooks.agents import edit_json

        try:
            settings = edit_json.loads(read_text(root / self.settings_file))
            entries = settings["hooks"][self.events[PRE_TOOL][0]]
            is_listed = any(self.invocation(prefix) in each.get("command", "") for each in entries)
        except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
            return False  # the agent can make nothing of such a file either
        is_on = not settings.get("disableAllHooks") and os.access(root / self.launcher, os.X_OK)
        return is_listed and is_on

    def read(self, payload: Payload) -> HookInput:
        prompt, is_subagent = text_in(payload, "prompt"), bool(payload.get("agent_id"))
        is_prompt = bool(prompt) and payload.get("hook_event_name") not in self.events[STOP]
        return HookInput(
            text_in(payload, "session_id"),
            text_in(payload, "cwd"),
            text_in(payload, "tool_name"),
            arguments_in(payload),
            bool(payload.get("stop_hook_active")),
            is_ignored=is_prompt and (is_subagent or prompt.startswith(self.automatic_prompts)),
            is_paused=_waits_for_subagent(payload.get("background_tasks")),
            prompt=prompt,
            transcript=text_in(payload, "transcript_path"),
            last_message=text_in(payload, "last_assistant_message"),
        )

    def can_ask(self, payload: Payload) -> bool:
        """In these modes the person wants no questions. Some versions then skip ours."""
        return payload.get("permission_mode") not in ("bypassPermissions", "dontAsk")

    def write(self, event: str, answer: Answer) -> dict[str, Any]:
        if answer.outcome is HookOutcome.PASS or event not in (PRE_TOOL, STOP):
            return self._consent(event, answer)
        return self._objection(event, answer)

    def _matcher(self, name: str) -> dict[str, Any]:
        return {"matcher": self.changing_tools} if name in self.events[POST_TOOL] else {}

    def _consent(self, event: str, answer: Answer) -> dict[str, Any]:
        # It has no "allow", which would overrule the permissions that the person has set.
        said = self._for_person(answer.text)
        return (
            said | self._about(event, additionalContext=answer.context) if answer.context else said
        )

    def _objection(self, event: str, answer: Answer) -> dict[str, Any]:
        notice = self._for_person(answer.notice)
        if event == STOP:
            return {"decision": "block", "reason": answer.reason} | notice
        return self._about(event, **self._permission(answer)) | notice

    def _about(self, event: str, **fields: str) -> dict[str, Any]:
        return {"hookSpecificOutput": {"hookEventName": self.events[event][0], **fields}}

    def _permission(self, answer: Answer) -> dict[str, str]:
        decision = "ask" if answer.outcome is HookOutcome.ASK else "deny"
        return {"permissionDecision": decision, "permissionDecisionReason": answer.reason}

    def _for_person(self, text: str) -> dict[str, Any]:
        return {"systemMessage": text} if text else {}


def _waits_for_subagent(tasks: object) -> bool:
    """A shell or a monitor excuses nothing: it may be a server that never ends."""
    return isinstance(tasks, list) and any(
        isinstance(task, dict)
        and task.get("type") in ("subagent", "workflow")
        and task.get("status") in ("running", "pending")
        for task in tasks
    )
