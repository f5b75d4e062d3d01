"""Tell the effect of an agent's editing tools. An edit passes unless its file is protected."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from functools import partial

from pytest_verel.errors import VerelError
from pytest_verel.messages.patterns import lazy_pattern
from verel_hooks.actions.effects import CallContext, Effect, Step
from verel_hooks.gateway.tool_rules import bare_name, word_set

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_EDITORS = word_set("Edit MultiEdit Write NotebookEdit StrReplace Delete write_file replace")
#: Of MCP servers that edit local files.
_REMOTE_EDITORS = word_set("""
    write_file edit_file create_text_file replace_content replace_symbol_body insert_after_symbol
    insert_before_symbol
""")
_PATH_KEYS = ("file_path", "path", "notebook_path", "target_file", "relative_path")
_SECTION = lazy_pattern(r"^[ \t]*\*\*\* (Add File|Update File|Delete File|Move to): (.+)\n?", re.M)

#: From a file's text to what it would be. None where that cannot be told.
_Edit = Callable[[str], str | None]


def steps_of(tool: str, arguments: Mapping[str, Any], context: CallContext) -> list[Step] | None:
    """Return the steps of an edit, or None if the tool is not an editor."""
    if tool == "apply_patch":
        patch = "\n".join(value for value in arguments.values() if isinstance(value, str))
        return of_patch(patch, context)
    path = next((arguments[key] for key in _PATH_KEYS if isinstance(arguments.get(key), str)), "")
    if tool not in _EDITORS:
        is_editor = path and bare_name(tool) in _REMOTE_EDITORS
        if not (is_editor and context.path(path).resolve().is_relative_to(context.project.root)):
            return None
    if not path:
        raise VerelError(f"the input of {tool} names no file")
    return [_step(path, lambda text: _edited(tool, arguments, text), str(arguments), context)]


def of_patch(patch: str, context: CallContext) -> list[Step]:
    """Return a step for each file of a patch in the format of Codex's `apply_patch`."""
    _, *parts = _SECTION.split(patch.replace("\r\n", "\n"))
    if not parts:
        raise VerelError("the input of apply_patch names no file")
    sections = zip(parts[::3], parts[1::3], parts[2::3], strict=True)
    return [
        _step(path.strip(), partial(_after_section, verb, body), body, context)
        for verb, path, body in sections
    ]


def _after_section(verb: str, body: str, text: str) -> str | None:
    lines = [line for line in body.splitlines() if not line.startswith("*** ")]
    if verb == "Add File":
        return _patched("", lines)
    # A move is an update with no lines of its own, and then the new name.
    return _patched(text, lines) if verb == "Update File" and lines else None


def _step(name: str, outcome: _Edit, said: str, context: CallContext) -> Step:
    is_protected = context.protected.is_changed_by(context.path(name), outcome, said)
    return Step(f"editing {name}", Effect.WEAKENS if is_protected else Effect.EDITS)


def _edited(tool: str, arguments: Mapping[str, Any], text: str) -> str | None:
    if tool == "Write" or bare_name(tool) == "write_file":
        whole = arguments.get("content", arguments.get("contents"))
        return whole if isinstance(whole, str) else None
    edits = arguments.get("edits") or [arguments]
    for edit in edits if isinstance(edits, list) else [{}]:
        given = edit if isinstance(edit, dict) else {}
        old, new = given.get("old_string"), given.get("new_string")
        # Some tools settle for a near match, so we know the result of an exact one only.
        if not (
            isinstance(old, str) and isinstance(new, str) and old in text and (old or not text)
        ):
            return None
        text = text.replace(old, new)
    return text


def _patched(text: str, lines: list[str]) -> str | None:
    text = f"\n{text.rstrip()}\n"
    for hunk in filter(None, re.split(r"(?m)^@@.*\n", "".join(f"{line}\n" for line in lines))):
        old, new = (
            "".join(f"{line[1:]}\n" for line in hunk.splitlines() if not line.startswith(sign))
            for sign in "+-"
        )
        if old and text.count(f"\n{old}") != 1:
            return None
        text = text.replace(f"\n{old}", f"\n{new}") if old else text + new
    return text
