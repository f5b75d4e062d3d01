"""How to run each coding agent without a terminal, and how its model spells a tool call."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from scripted_model import Call, Reply

SUBTASK = "Look into it. [script subagent]"


@dataclass(frozen=True)
class Program:
    #: The least that lets it edit files. The prompt is added, as in a fleet's plan.
    editing: str
    #: With the project's hooks trusted, and leave to do anything that they do not refuse.
    hooked: str
    shell: Callable[[str], Call]
    write: Callable[[Path, str], Call]
    delegate: Sequence[Reply]
    report: Reply = "It subtracts."
    model: str = ""


def _patch(file: Path, text: str) -> Call:
    lines = "".join(f"+{line}\n" for line in text.splitlines())
    return Call("apply_patch", f"*** Begin Patch\n*** Add File: {file}\n{lines}*** End Patch\n")


def _writer(tool: str, path: str, content: str) -> Callable[[Path, str], Call]:
    return lambda file, text: Call(tool, {path: str(file), content: text})


def _copilot(model: str, write: Callable[[Path, str], Call]) -> Program:
    task = {"name": "look", "description": "Look", "prompt": SUBTASK, "mode": "background"}
    return Program(
        "copilot --allow-tool write -p",
        "env COPILOT_ALLOW_ALL=true copilot -p",
        lambda command: Call("bash", {"command": command, "description": "Run"}),
        write,
        [Call("task", task | {"agent_type": "general-purpose"}), "I will wait for it."],
        model=model,
    )


CLAUDE = Program(
    "claude -p --permission-mode acceptEdits",
    "claude -p --allowedTools=Bash --permission-mode acceptEdits",
    lambda command: Call("Bash", {"command": command}),
    _writer("Write", "file_path", "content"),
    [
        Call("Agent", {"description": "Look", "prompt": SUBTASK, "run_in_background": True}),
        "I will wait for it.",
    ],
)
CODEX = Program(
    "codex exec --sandbox workspace-write",
    "codex exec --sandbox danger-full-access --dangerously-bypass-hook-trust"
    " --enable multi_agent_v2",
    lambda command: Call("exec_command", {"cmd": command}),
    _patch,
    [
        Call(
            "collaboration.spawn_agent",
            {"task_name": "look", "message": SUBTASK, "fork_turns": "none"},
        ),
        Call("collaboration.wait_agent", {"timeout_ms": 300_000}),
    ],
)
GEMINI = Program(
    "gemini --skip-trust --approval-mode auto_edit -p",
    "env GEMINI_CLI_TRUST_WORKSPACE=true gemini --approval-mode yolo -p",
    lambda command: Call("run_shell_command", {"command": command}),
    _writer("write_file", "file_path", "content"),
    [Call("invoke_agent", {"agent_name": "generalist", "prompt": SUBTASK})],
    Call("complete_task", {"result": {"response": "It subtracts."}}),
)
# Copilot offers other editing tools to other models.
COPILOT_PATCHING = _copilot("gpt-5.4", _patch)
COPILOT_CREATING = _copilot("claude-sonnet-4.5", _writer("create", "path", "file_text"))


def environment(home: Path, url: str, root: Path | None, model: str) -> dict[str, str]:
    """Point every agent at the model, with telemetry and updates off. Codex will trust `root`."""
    trust = f'[projects."{root}"]\ntrust_level = "trusted"' if root else ""
    codex = f"""
        model = "gpt-5.5"
        model_provider = "scripted"
        check_for_update_on_startup = false
        analytics.enabled = false
        model_providers.scripted = {{ name = "scripted", base_url = "{url}/v1" }}
        {trust}
    """
    gemini = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": False},
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    }
    for name, text in {
        ".codex/config.toml": codex,
        ".gemini/settings.json": json.dumps(gemini),
    }.items():
        (home / name).parent.mkdir(parents=True)
        (home / name).write_text(text)
    (home / "tmp").mkdir()  # Codex will not set up its sandbox from a home inside TMPDIR
    return {
        "HOME": str(home),
        "TMPDIR": str(home / "tmp"),
        "ANTHROPIC_API_KEY": "none",
        "ANTHROPIC_BASE_URL": url,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "COPILOT_MODEL": model,
        "COPILOT_OFFLINE": "true",
        "COPILOT_PROVIDER_BASE_URL": f"{url}/v1",
        "COPILOT_PROVIDER_WIRE_API": "responses",
        "GEMINI_API_KEY": "none",
        "GEMINI_MODEL": "gemini-2.5-pro",
        "GOOGLE_GEMINI_BASE_URL": url,
    }
