"""Change one member of a settings file, and leave the rest of its text, comments included."""

import json
import re
from typing import Any

_STRING = r'"(?:[^"\\\n]|\\.)*"'
_STRING_OR_COMMENT = re.compile(rf"{_STRING}|//[^\n]*|/\*.*?\*/", re.DOTALL)
_TOKEN = re.compile(rf"{_STRING}|[\[\]{{}},]")


def loads(text: str) -> dict[str, Any]:
    document = json.loads(_without_comments(text).rstrip() or "{}")
    if not isinstance(document, dict):
        raise ValueError("it holds no JSON object")
    return document


def with_member(text: str, key: str, value: object) -> str:
    """Set a member, or remove it if `value` is None. `text` must be valid for `loads`."""
    text = text if _without_comments(text).strip() else f"{text}{{}}\n"
    bare = _without_comments(text)
    indent = found[1] if (found := re.search(r'\n([ \t]+)"', bare)) else "  "
    member = json.dumps({key: value}, indent=indent, ensure_ascii=False)[1:-1].strip()
    members = _members(bare)
    span = next((span for name, span in reversed(members) if name == key), None)
    if span and value is not None:
        return text[: span[0]] + member + text[span[1] :]
    if span:
        start, end = span
        if (before := len(bare[:start].rstrip())) and bare[before - 1] == ",":
            return text[: before - 1] + text[before:start].rstrip() + text[end:]
        return text[:start].rstrip() + re.sub(r"^\s*,", "", text[end:], count=1)
    if value is None:
        return text
    end = members[-1][1][1] if members else bare.index("{") + 1
    closing = bare.rindex("}")
    between = text[end:closing].rstrip()
    return f"{text[:end]}{',' if members else ''}{between}\n{indent}{member}\n{text[closing:]}"


def _without_comments(text: str) -> str:
    """Replace comments with spaces, so that offsets into the text stay valid."""
    return _STRING_OR_COMMENT.sub(
        lambda found: found[0] if found[0][0] == '"' else re.sub(r"[^\n]", " ", found[0]), text
    )


def _members(bare: str) -> list[tuple[str, tuple[int, int]]]:
    """The name and the extent of each member of the outermost object."""
    members, depth, key = [], 0, None
    for token in _TOKEN.finditer(bare):
        if depth == 1 and key and token[0] in ",}":
            members.append((json.loads(key[0]), (key.start(), len(bare[: token.start()].rstrip()))))
            key = None
        elif depth == 1 and not key and token[0][0] == '"':
            key = token
        depth += (token[0] in "[{") - (token[0] in "]}")
    return members
