"""Rewrite the TAP of vitest as version 14.

vitest puts subtests after their parent, in braces. It indents a YAML block as far as a subtest,
and escapes nothing but quotes there, so a line of an error's message can look like a result.
"""

import json
import re

_VALUE = r'(?:"(?:[^"]|(?<=\\)")*")?'
_BLOCK = re.compile(
    rf"(?m)^(?P<indent> *)    ---\n(?P=indent)    error:\n +name: {_VALUE}\n"
    rf" +message: (?P<message>{_VALUE})\n(?: +at: (?P<at>{_VALUE})\n)?"
    rf"(?: +(?:---|error:|\w+: {_VALUE})\n)*(?P=indent)    \.\.\.$"
)
_PARENT = re.compile(r"(?P<indent> *)(?:not )?ok\b.* \{")


def as_version_14(text: str) -> str:
    """Any other TAP is returned as it is."""
    return _without_braces(_BLOCK.sub(_as_yaml, text))


def _as_yaml(block: re.Match[str]) -> str:
    message, place = ((block[key] or "")[1:-1].replace('\\"', '"') for key in ("message", "at"))
    facts = [f"message: {json.dumps(message)}", f"location: {json.dumps(place)}"]
    return "\n".join(f"{block['indent']}  {line}" for line in ["---", *facts, "..."])


def _without_braces(text: str) -> str:
    """Move each parent to the place of its closing brace."""
    lines, parents = text.split("\n"), dict[str, int]()
    for at, line in enumerate(lines):
        if parent := _PARENT.fullmatch(line):
            parents[parent["indent"] + "}"] = at
        elif (start := parents.pop(line, None)) is not None:
            lines[start], lines[at] = "", lines[start].removesuffix(" {")
    return "\n".join(lines)
