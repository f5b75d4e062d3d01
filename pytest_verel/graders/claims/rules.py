"""The rules in an invariants file: one to a line, or a YAML list."""

import re
from collections.abc import Iterator
from contextlib import suppress

import yaml

from pytest_verel.system.documents import one_line

_MARKER = re.compile(r"(?:(?:[-*+]|\(?\d{1,4}[.):]|\[[ xX]\])(?:\s+|$)|[•‣◦▪–]\s*)*")  # noqa: RUF001
#: A comment, a heading, a divider, or the name of a list.
_NO_RULE = re.compile(r"#.*|//.*|\W*|[\w ]+:")
_RULE_KEYS = ("rule", "statement", "invariant", "text", "description")


def rules_in(name: str, text: str) -> dict[str, int]:
    """Each rule, with its line."""
    lines = [(line, number) for number, line in enumerate(text.split("\n"), 1)]
    if not name.endswith(".txt"):
        with suppress(yaml.YAMLError, RecursionError):  # a list of sentences seldom is valid YAML
            document = yaml.compose(text, yaml.SafeLoader)
            if document and _holds_lists(document):
                lines = [*_entries(document, set())]
    rules: dict[str, int] = {}
    for line, number in lines:
        if rule := cleaned(line):
            rules.setdefault(rule, number)
    return rules


def cleaned(line: str) -> str:
    """Less its bullet, number and quotes. Empty if it is no rule."""
    rule = _MARKER.sub("", one_line(line), count=1)
    if quoted := re.fullmatch(r"""(["'])((?:(?!\1).)*)\1""", rule):
        rule = quoted[2]
    return "" if _NO_RULE.fullmatch(rule) else rule


def _holds_lists(node: yaml.Node) -> bool:
    if isinstance(node, yaml.MappingNode):
        return any(not isinstance(value, yaml.ScalarNode) or value.style for _, value in node.value)
    return isinstance(node, yaml.SequenceNode)


def _entries(node: yaml.Node, seen: set[yaml.Node]) -> Iterator[tuple[str, int]]:
    if node in seen:  # an alias
        return
    seen.add(node)
    if isinstance(node, yaml.ScalarNode):
        yield node.value, node.start_mark.line + 1
    elif isinstance(node, yaml.SequenceNode):
        for item in node.value:
            yield from _entries(item, seen)
    elif rules := [value for name in _RULE_KEYS for key, value in node.value if key.value == name]:
        yield from _entries(rules[0], seen)
    else:
        for key, value in node.value:
            if not isinstance(value, yaml.ScalarNode):
                yield from _entries(value, seen)
            elif key.value != "version":  # the colon was part of a sentence
                yield f"{key.value}: {value.value}", key.start_mark.line + 1
