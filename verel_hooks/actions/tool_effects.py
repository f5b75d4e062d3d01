"""Tell the effects of an agent's tool call: a shell line, an edit or any other tool."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from pytest_verel.errors import VerelError
from verel_hooks.actions import edit_effects
from verel_hooks.actions.effects import OF_CLASS, CallContext, Effect, Step
from verel_hooks.gateway.tool_rules import ActionClass, bare_name, word_set

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_SHELLS = word_set("""
    Bash PowerShell Monitor Shell shell local_shell shell_command exec_command write_stdin
    run_shell_command
""")
#: With these an agent reads, plans and talks. What its delegates do comes past the hook again.
_BUILT_IN_TOOLS = word_set("""
    Agent Task TodoWrite AskUserQuestion EnterPlanMode ExitPlanMode EnterWorktree ExitWorktree
    TaskCreate TaskGet TaskUpdate TaskList TaskOutput TaskStop BashOutput KillShell SendMessage
    Skill ToolSearch LSP StructuredOutput NotebookRead SemanticSearch
    update_plan request_user_input spawn_agent send_input wait_agent resume_agent close_agent
    ask_user write_todos activate_skill enter_plan_mode exit_plan_mode complete_task update_topic
    invoke_agent save_memory
""")
_OURS = word_set("""
    verel_gate verel_ci_check verel_verify verel_spec verel_invariants verel_review verel_smell
    verel_iac_check verel_sight verel_remember verel_recall verel_history verel_forget
    verel_build_tool
""")
_FOLDER_KEYS = ("workdir", "cwd", "dir_path", "directory", "working_directory")
_LONGEST_PATH = 1000


def steps_of(tool: str, arguments: Mapping[str, Any], context: CallContext) -> list[Step]:
    policy = context.policy
    if policy.denies(tool):
        return [Step(tool, Effect.DENIED)]
    override = policy.override(tool)
    steps = [Step(tool, OF_CLASS[override])] if override else []
    if tool in _SHELLS:
        return steps + _of_shell(tool, arguments, context)
    if (edited := edit_effects.steps_of(tool, arguments, context)) is not None:
        return steps + edited
    kind = policy.classify(tool, arguments)
    is_local = tool in _BUILT_IN_TOOLS or tool.startswith("tracker_") or bare_name(tool) in _OURS
    if override or is_local or kind is ActionClass.SAFE:
        return steps or [Step(tool, Effect.HARMLESS)]
    effect = Effect.SHIPS if kind is ActionClass.IRREVERSIBLE else Effect.UNKNOWN
    return [Step(tool, effect), *_side_effects(tool, arguments, context)]


def _of_shell(tool: str, arguments: Mapping[str, Any], context: CallContext) -> list[Step]:
    line = next((arguments[key] for key in ("command", "cmd", "chars") if key in arguments), None)
    if isinstance(line, list) and all(isinstance(word, str) for word in line):
        import shlex

        line = shlex.join(line)
    if line is None and tool in ("Monitor", "write_stdin"):  # they also just wait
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
    texts = {key: value for key, value in arguments.items() if isinstance(value, str)}
    for key, text in texts.items():
        if key in ("command", "cmd"):
            yield from _of_line(text, context)
        elif len(text) < _LONGEST_PATH and not {" ", "\n", "\0"} & set(text.rpartition("/")[2]):
            is_protected = text and context.protected.may_hold(context.path(text), str(texts))
            yield from [Step(f"{tool} {text}", Effect.WEAKENS)] if is_protected else []
