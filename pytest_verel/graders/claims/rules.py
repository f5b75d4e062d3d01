"""The rules in an invariants file: one to a line, or a YAML list."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

import yaml

from pytest_verel.system.text_files import one_line

_NUMBERING = r"\(?(?:\d{1,4}[.):]|[a-z]\))|\d+(?:\.\d+)+\.?(?=\s+[A-Z])"
_MARKER = re.compile(rf"(?:(?:[-*+]|{_NUMBERING}|\[[ xX]\])(?:\s+|$)|[•‣◦▪–]\s*)+")  # noqa: RUF001
#: A comment, a heading, a divider, a fence, or the name of a list.
_NO_RULE = re.compile(r"#.*|//.*|\W*|```.*|[\w ]+:")
_RULE_KEYS = ("rule", "statement", "invariant", "check", "text", "description")

_Line = tuple[str, int]


def rules_in(name: str, text: str) -> dict[str, int]:
    """Return each rule in the file, with its line number."""
    lines = [(line, number) for number, line in enumerate(text.split("\n"), 1)]
    entries = _unwrapped(lines)
    if not name.endswith(".txt"):
        with suppress(yaml.YAMLError, RecursionError):  # a list of sentences seldom is valid YAML
            document = yaml.compose(text, yaml.SafeLoader)
            if document and _is_structured(document):
                entries = [*_entries(document, lines, set())]
    rules: dict[str, int] = {}
    for line, number in entries:
        if rule := cleaned(line):
            rules.setdefault(rule, number)
    return rules


def cleaned(line: str) -> str:
    """Return the rule without its bullet, number and quotes, or "" if the line holds none."""
    marker = _MARKER.match(rule := one_line(line))
    rule = rule[marker.end() :] if marker else rule
    if quoted := re.fullmatch(r"""(["'])((?:(?!\1).)*)\1""", rule):
        rule = quoted[2]
    return "" if _NO_RULE.fullmatch(rule) else rule


def _unwrapped(lines: Iterable[_Line]) -> list[_Line]:
    """Join an indented line that has no bullet to the bullet above it."""
    entries: list[_Line] = []
    for line, number in lines:
        above = entries[-1][0] if entries else ""
        is_indented = len(line) - len(line.lstrip()) > len(above) - len(above.lstrip())
        is_bare = cleaned(line) and not _MARKER.match(line.strip())
        if is_indented and is_bare and _MARKER.match(above.strip()):
            entries[-1] = (f"{above} {line}", entries[-1][1])
        else:
            entries.append((line, number))
    return entries


def _is_structured(node: yaml.Node) -> bool:
    if isinstance(node, yaml.MappingNode):
        return any(not isinstance(value, yaml.ScalarNode) or value.style for _, value in node.value)
    return isinstance(node, yaml.SequenceNode)


def _entries(node: yaml.Node, lines: list[_Line], seen: set[yaml.Node]) -> Iterator[_Line]:
    if node in seen:  # an alias
        return
    seen.add(node)
    if isinstance(node, yaml.ScalarNode):
        yield from _as_typed(node, lines)
    elif isinstance(node, yaml.SequenceNode):
        for item in node.value:
            yield from _entries(item, lines, seen)
    elif parts := _parts_with_rules(node, is_top=len(seen) == 1):
        for part in parts:
            yield from _entries(part, lines, seen)
    else:  # the colon was part of a sentence
        for key, value in node.value:
            for text, number in _as_typed(value, lines):
                yield f"{key.value}: {text.removeprefix('- ')}", number


def _parts_with_rules(table: yaml.Node, *, is_top: bool) -> list[yaml.Node]:
    """Return the values of a YAML mapping that hold rules. Its other keys only describe them."""
    inner = [value for _, value in table.value if not isinstance(value, yaml.ScalarNode)]
    named = [value for name in _RULE_KEYS for key, value in table.value if key.value == name]
    lists = [value for key, value in table.value if key.value in ("rules", "invariants")]
    return lists or (inner if inner and (is_top or not named) else named[:1])


def _as_typed(scalar: yaml.Node, lines: list[_Line]) -> Iterator[_Line]:
    """Read a plain scalar from the raw lines: YAML would cut it at `#1` and fold bullets in."""
    start, end = scalar.start_mark, scalar.end_mark
    if getattr(scalar, "style", None) or end.line >= len(lines):
        yield scalar.value, start.line + 1
        return
    texts = [text for text, _ in lines[start.line : end.line + 1]]
    rest = re.match(r"(\s+#\S.*?)(?=\s+# |$)", texts[-1][end.column :])
    texts[-1] = texts[-1][: end.column] + (rest[1] if rest else "")
    texts[0] = "- " + re.sub(r"^&\S+ ", "", texts[0][start.column :])
    yield from _unwrapped((text, number) for number, text in enumerate(texts, start.line + 1))
