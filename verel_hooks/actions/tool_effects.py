"""Tell the effects of an agent's tool call: a shell line, an edit or any other tool."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from pytest_verel.errors import VerelError
from verel_hooks.actions import edit_effects, named_effects
from verel_hooks.actions.effects import OF_CLASS, CallContext, Effect, Step
from verel_hooks.gateway.tool_rules import bare_name, word_set, words_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_SHELLS = word_set("""
    Bash PowerShell Shell shell local_shell shell_command exec_command run_shell_command
    bash powershell run_in_terminal
""")
#: These type into a shell that is already running, or just wait for it.
_TYPISTS = word_set("Monitor write_stdin write_bash write_powershell send_to_terminal")
_OURS = word_set("""
    verel_gate verel_ci_check verel_verify verel_spec verel_invariants verel_review verel_smell
    verel_iac_check verel_sight verel_remember verel_recall verel_history verel_forget
    verel_build_tool verel_update verel_answer verel_get verel_list verel_pending_changes
    verel_stats verel_policy verel_check_before_act verel_safe_recall verel_record_decision
    verel_decisions verel_explain_decision verel_attest verel_verify_attestation
""")
_FOLDER_KEYS = ("workdir", "cwd", "dir_path", "directory", "working_directory")
_COMMAND_KEYS = ("command", "cmd")
_PATH_WORDS = word_set("path paths file files filename uri source destination target")
_LONGEST_PATH = 1000


def steps_of(tool: str, arguments: Mapping[str, Any], context: CallContext) -> list[Step]:
    policy = context.policy
    if policy.denies(tool):
        return [Step(tool, Effect.DENIED)]
    override = policy.override(tool)
    steps = [Step(tool, OF_CLASS[override])] if override else []
    if tool in _SHELLS or tool in _TYPISTS:
        return steps + _of_shell(tool, arguments, context)
    if tool == "create_and_run_task" and isinstance(task := arguments.get("task"), dict):
        line = " ".join(map(str, [task.get("command", ""), *(task.get("args") or ())]))
        return [*steps, *_of_line(line, context), Step(tool, Effect.EDITS)]
    if (edited := edit_effects.steps_of(tool, arguments, context)) is not None:
        return steps + edited
    if override or bare_name(tool) in _OURS:
        return steps or [Step(tool, Effect.HARMLESS)]
    if tool.startswith("mcp_"):
        effect = named_effects.of_mcp_tool(tool, arguments, policy)
    else:
        effect = named_effects.of_own_tool(tool)
    if effect is Effect.HARMLESS and named_effects.only_reads(tool):
        return [Step(tool, effect)]
    return [*_side_effects(tool, arguments, context), Step(tool, effect)]


def _of_shell(tool: str, arguments: Mapping[str, Any], context: CallContext) -> list[Step]:
    keys = (*_COMMAND_KEYS, "chars", "input")
    line = next((arguments[key] for key in keys if key in arguments), None)
    if isinstance(line, list) and all(isinstance(word, str) for word in line):
        import shlex

        line = shlex.join(line)
    if line is None and tool in _TYPISTS:
        return []
    if not isinstance(line, str):
        raise VerelError(f"the input of {tool} holds no command")
    folders = (arguments.get(key) for key in _FOLDER_KEYS)
    folder = next((folder for folder in folders if isinstance(folder, str)), ".")
    return [*_of_line(line, context.in_folder(folder))]


def _of_line(line: str, context: CallContext) -> Iterator[Step]:
    from verel_hooks.actions import shell_effects  # late: reads and edits need no parser

    return shell_effects.steps_of(line, context)


def _side_effects(tool: str, arguments: Mapping[str, Any], context: CallContext) -> Iterator[Step]:
    """A tool that we do not know may be another way to run a command, or to write a file."""
    for key, value in arguments.items():
        if key in _COMMAND_KEYS and isinstance(value, str):
            yield from _of_line(value, context)
            continue
        for text in value if isinstance(value, list) else [value]:
            is_path = isinstance(text, str) and _may_be_path(tool, key, text)
            if is_path and context.protected.may_hold(context.path(text), str(arguments)):
                yield Step(f"{tool} {text}", Effect.WEAKENS)


def _may_be_path(tool: str, key: str, text: str) -> bool:
    """An agent's own tools mostly carry messages, which may well end in a file's name."""
    if not tool.startswith("mcp_") and _PATH_WORDS.isdisjoint(words_of(key)):
        return False
    return 0 < len(text) < _LONGEST_PATH and not {" ", "\n", "\0"} & set(text.rpartition("/")[2])
