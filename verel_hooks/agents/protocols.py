"""Each coding agent's hook protocol: its settings file, its input and the answer it expects."""

from __future__ import annotations

import json
from collections.abc import Mapping
from enum import Enum

from pytest_verel.errors import VerelError
from pytest_verel.messages.text import unknown

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pathlib import Path
    from typing import Any, ClassVar

EVENTS = ("start", "prompt", "pre-tool", "post-tool", "stop")
START, PROMPT, PRE_TOOL, POST_TOOL, STOP = EVENTS
#: An agent lets a hook that it has to kill pass, so the gate's own limit must come first.
HOOK_TIMEOUT_SECONDS = 3600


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
        #: The person has interrupted, or other hooks of ours hear of this too.
        self.is_ignored = is_ignored
        #: It stops only to wait for a subagent, and will go on by itself.
        self.is_paused = is_paused
        #: What the person has just said, the path of the agent's own log, and its closing words.
        self.prompt, self.transcript, self.last_message = prompt, transcript, last_message

    @property
    def subject(self) -> str:
        """The command or path, for the log. File contents are left out."""
        arguments = {} if self.tool == "apply_patch" else self.arguments
        given = map(arguments.get, ("command", "cmd", "file_path", "path"))
        return str(next(filter(None, given), ""))


class AgentProtocol:
    """Claude Code's protocol. The subclasses override what other agents do differently."""

    name: ClassVar = "claude"
    settings_file: ClassVar = ".claude/settings.json"
    events: ClassVar[Mapping[str, tuple[str, ...]]] = {
        START: ("SessionStart",),
        STOP: ("Stop",),
        PRE_TOOL: ("PreToolUse",),
        PROMPT: ("UserPromptSubmit",),
        POST_TOOL: ("PostToolUse",),
    }
    #: The repository's root, in the shell that runs a hook.
    root: ClassVar = '"${CLAUDE_PROJECT_DIR:-.}"'
    #: Whether a word to the person sets the agent to work again.
    notice_resumes: ClassVar = False
    afterwards: ClassVar = "Start Claude Code in the repository's root, or it will not see them."

    def entry(self, event: str, command: str) -> dict[str, Any]:
        return {"hooks": [{"type": "command", "command": command, "timeout": HOOK_TIMEOUT_SECONDS}]}

    def read(self, payload: Mapping[str, Any]) -> HookInput:
        return HookInput(
            _text(payload, "session_id"),
            _text(payload, "cwd"),
            _text(payload, "tool_name"),
            _arguments(payload),
            bool(payload.get("stop_hook_active")),
            prompt=_text(payload, "prompt"),
            transcript=_text(payload, "transcript_path"),
            last_message=_text(payload, "last_assistant_message"),
        )

    def has_own_hooks(self, root: Path) -> bool:
        """Whether a call that came through another agent's settings also comes through its own."""
        from pytest_verel.system.source import read_text

        return f"--agent {self.name}" in read_text(root / self.settings_file)

    def can_ask(self, payload: Mapping[str, Any]) -> bool:
        return True

    def write(self, event: str, answer: Answer) -> dict[str, Any]:
        # A pass prints nothing. "allow" would overrule the permissions that the person has set.
        if answer.outcome is HookOutcome.PASS:
            said: dict[str, Any] = {"systemMessage": answer.text} if answer.text else {}
            if answer.context:
                context = {
                    "hookEventName": self.events[event][0],
                    "additionalContext": answer.context,
                }
                said["hookSpecificOutput"] = context
            return said
        notice = {"systemMessage": answer.notice} if answer.notice else {}
        return self._objection(event, answer) | notice

    def _objection(self, event: str, answer: Answer) -> dict[str, Any]:
        if event == STOP:
            return {"decision": "block", "reason": answer.reason}
        decision = {
            "hookEventName": "PreToolUse",
            "permissionDecision": "ask" if answer.outcome is HookOutcome.ASK else "deny",
            "permissionDecisionReason": answer.reason,
        }
        return {"hookSpecificOutput": decision}


class _Codex(AgentProtocol):
    name = "codex"
    settings_file = ".codex/hooks.json"
    root = '"$(git rev-parse --show-toplevel)"'
    afterwards = "Codex runs them once you have trusted them: see /hooks there."

    def can_ask(self, payload: Mapping[str, Any]) -> bool:
        return False  # it takes "ask" for a hook that has failed, and goes ahead


class _Gemini(AgentProtocol):
    name = "gemini"
    settings_file = ".gemini/settings.json"
    events: ClassVar = {
        START: ("SessionStart",),
        STOP: ("AfterAgent",),
        PRE_TOOL: ("BeforeTool",),
        PROMPT: ("BeforeAgent",),
        POST_TOOL: ("AfterTool",),
    }
    root = _Codex.root
    afterwards = "Start Gemini CLI in the repository's root, and trust it, or it will not run them."

    def entry(self, event: str, command: str) -> dict[str, Any]:
        hook = {"name": f"verel-{event}", "type": "command", "command": command}
        return {"hooks": [hook | {"timeout": 1000 * HOOK_TIMEOUT_SECONDS}]}

    def read(self, payload: Mapping[str, Any]) -> HookInput:
        # In `mcp_my_server_get_issue`, nothing tells where the server's name ends.
        if isinstance(server := payload.get("mcp_context"), dict):
            name = f"mcp__{_text(server, 'server_name')}__{_text(server, 'tool_name')}"
            payload = {**payload, "tool_name": name}
        return super().read(payload)

    def can_ask(self, payload: Mapping[str, Any]) -> bool:
        return False

    def _objection(self, event: str, answer: Answer) -> dict[str, Any]:
        return {"decision": "deny", "reason": answer.reason}


class _Cursor(AgentProtocol):
    name = "cursor"
    settings_file = ".cursor/hooks.json"
    _ASKING = ("beforeShellExecution", "beforeMCPExecution")
    events: ClassVar = {
        START: ("sessionStart",),
        STOP: ("stop",),
        PRE_TOOL: (*_ASKING, "preToolUse"),
    }
    root = '"${CURSOR_PROJECT_DIR:-.}"'
    notice_resumes = True
    afterwards = "Open the repository's root in Cursor, or it will not see them."

    def entry(self, event: str, command: str) -> dict[str, Any]:
        particulars: dict[str, dict[str, Any]] = {
            "sessionStart": {},
            "stop": {"loop_limit": None},  # we count the rounds ourselves, and say when they end
            "preToolUse": {"matcher": "Write|StrReplace|Edit|Delete", "failClosed": True},
        }
        hook = {"command": command, "timeout": HOOK_TIMEOUT_SECONDS}
        return hook | particulars.get(event, {"failClosed": True})

    def read(self, payload: Mapping[str, Any]) -> HookInput:
        tool, arguments = _text(payload, "tool_name"), _arguments(payload)
        if not tool and "command" in payload:
            tool, arguments = "Shell", {"command": payload["command"]}
        elif tool.startswith("MCP:") or payload.get("hook_event_name") == "beforeMCPExecution":
            tool = f"mcp__{_text(payload, 'mcp_server_name')}__{tool.removeprefix('MCP:')}"
        roots = payload.get("workspace_roots")
        return HookInput(
            _text(payload, "conversation_id") or _text(payload, "session_id"),
            _text(payload, "cwd") or (str(roots[0]) if roots and isinstance(roots, list) else ""),
            tool,
            arguments,
            bool(payload.get("loop_count")),
            is_ignored=payload.get("status") in ("aborted", "error"),
        )

    def can_ask(self, payload: Mapping[str, Any]) -> bool:
        return payload.get("hook_event_name") != "preToolUse"

    def write(self, event: str, answer: Answer) -> dict[str, Any]:
        if event != PRE_TOOL:
            # The person sees only a follow-up, which is also the agent's next prompt.
            if answer.outcome is HookOutcome.BLOCK:
                return {"followup_message": answer.text}
            request = "This is for the person. Change nothing: repeat it to them, and stop."
            return {"followup_message": f"{answer.text}\n{request}"} if answer.notice else {}
        if answer.outcome is HookOutcome.PASS:
            return {"permission": "allow"}
        permission = "ask" if answer.outcome is HookOutcome.ASK else "deny"
        messages = dict.fromkeys(["user_message", "agent_message"], answer.reason)
        return {"permission": permission, **messages}


PROTOCOLS = {each.name: each for each in (AgentProtocol(), _Codex(), _Cursor(), _Gemini())}


def protocol_of(agent: str) -> AgentProtocol:
    if agent not in PROTOCOLS:
        raise VerelError(unknown("agent", agent, PROTOCOLS))
    return PROTOCOLS[agent]


def speaker(agent: str, payload: Mapping[str, Any]) -> AgentProtocol:
    """Return the protocol of whoever sent this call. Others run Claude Code's hooks too."""
    return protocol_of("cursor" if "cursor_version" in payload else agent)


def _text(payload: Mapping[str, Any], key: str) -> str:
    value = payload.get(key)
    if not isinstance(value, str | None):
        raise VerelError(f"`{key}` in the hook's input is no string")
    return value or ""


def _arguments(payload: Mapping[str, Any]) -> Mapping[str, Any]:
    given = payload.get("tool_input")
    if isinstance(given, str):  # Cursor sends an MCP tool's as JSON, and a patch may come bare
        try:
            given = json.loads(given or "{}")
        except (ValueError, RecursionError):
            given = {"input": given}
    if not isinstance(given, dict | None):
        raise VerelError("`tool_input` in the hook's input is no object")
    return given or {}
