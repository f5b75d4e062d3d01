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

#: These replace a whole file.
_WRITERS = word_set("Write write_file create create_file")
_EDITORS = _WRITERS | word_set("""
    Edit MultiEdit NotebookEdit StrReplace Delete replace edit str_replace_editor
    replace_string_in_file multi_replace_string_in_file insert_edit_into_file edit_notebook_file
""")
#: Of MCP servers that edit local files.
_REMOTE_EDITORS = word_set("""
    write_file edit_file create_text_file replace_content replace_symbol_body insert_after_symbol
    insert_before_symbol
""")
_PATH_KEYS = ("file_path", "filePath", "path", "notebook_path", "target_file", "relative_path")
_CONTENT_KEYS = ("content", "contents", "file_text")
_OLD_KEYS = ("old_string", "oldString", "old_str")
_NEW_KEYS = ("new_string", "newString", "new_str")
_SECTION = lazy_pattern(r"^[ \t]*\*\*\* (Add File|Update File|Delete File|Move to): (.+)\n?", re.M)

#: From a file's text to what it would be. None where that cannot be told.
_Edit = Callable[[str], str | None]


def steps_of(tool: str, arguments: Mapping[str, Any], context: CallContext) -> list[Step] | None:
    """Return the steps of an edit, or None if the tool is not an editor."""
    path = _text_under(_PATH_KEYS, arguments)
    # Copilot CLI reports its `apply_patch` and its viewer as `Edit` too.
    if tool == "apply_patch" or (tool == "Edit" and not path):
        texts = (value for value in arguments.values() if isinstance(value, str))
        if (patch := "\n".join(filter(_SECTION.search, texts))) or tool == "apply_patch":
            return of_patch(patch, context)
    if tool not in _EDITORS:
        if not (path and bare_name(tool) in _REMOTE_EDITORS):
            return None
        if not context.path(path).resolve().is_relative_to(context.project.root):
            return None
    if arguments.get("command") == "view":
        return []
    return [
        _step(name, partial(_edited, tool, edits), str(edits), context)
        for name, edits in _edits_by_file(tool, arguments).items()
    ]


def _edits_by_file(tool: str, arguments: Mapping[str, Any]) -> dict[str, list[Any]]:
    listed = arguments.get("replacements") or arguments.get("edits") or [arguments]
    by_file: dict[str, list[Any]] = {}
    for edit in listed if isinstance(listed, list) else [listed]:
        if not (name := _text_under(_PATH_KEYS, edit) or _text_under(_PATH_KEYS, arguments)):
            raise VerelError(f"the input of {tool} names no file")
        if name.startswith("file://"):  # VS Code takes a URI as well
            from urllib.parse import unquote, urlsplit

            name = unquote(urlsplit(name).path)
        by_file.setdefault(name, []).append(edit)
    return by_file


def _text_under(keys: tuple[str, ...], given: object) -> str | None:
    values = map(given.get, keys) if isinstance(given, Mapping) else ()
    return next((value for value in values if isinstance(value, str)), None)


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


def _edited(tool: str, edits: list[Any], text: str) -> str | None:
    if bare_name(tool) in _WRITERS:
        return _text_under(_CONTENT_KEYS, edits[0])
    for edit in edits:
        old, new = _text_under(_OLD_KEYS, edit), _text_under(_NEW_KEYS, edit)
        # Some tools settle for a near match, so we know the result of an exact one only.
        if old is None or new is None or old not in text or (text and not old):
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
