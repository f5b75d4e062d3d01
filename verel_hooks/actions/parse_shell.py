"""Split a shell line into its simple commands, wherever in it they stand. Nothing is run."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterator, Mapping, Sequence

from verel_hooks.actions.bash_parser import syntax_tree

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tree_sitter import Node

_EXPANSIONS = ("simple_expansion", "expansion")


class Command:
    def __init__(
        self, text: str, words: Sequence[str] = (), assigned: Mapping[str, str] = {}
    ) -> None:
        #: As it was typed.
        self.text = text
        #: Without quotes. What only the shell can work out keeps its `$` or its backticks.
        self.words = [*words]
        #: The variables that the line has set by then.
        self.assigned = dict(assigned)
        #: Where its output is redirected to.
        self.writes: list[str] = []
        #: A here-document or here-string.
        self.stdin: str | None = None


def parse(line: str, environ: Mapping[str, str]) -> tuple[list[Command], bool]:
    """Return the commands in the order of the text, and whether all of the line could be read."""
    root = syntax_tree(line.replace("\\\n", "").encode("utf-8", "replace"))
    reader = _Reader(environ)
    commands: dict[int, Command] = {}
    nodes = list(_descendants(root))
    for node in nodes:
        if node.type == "variable_assignment":
            reader.assign(node)
        elif node.type == "command":
            commands[node.id] = reader.command(node)
        elif node.type.endswith("_redirect"):
            owner = _owner(node)
            reader.redirect(node, commands.setdefault(owner.id, Command(_text(owner))))
    return list(commands.values()), not root.has_error


class _Reader:
    def __init__(self, environ: Mapping[str, str]) -> None:
        self._environ = environ
        self._assigned: dict[str, str] = {}

    def assign(self, node: Node) -> None:
        name, value = node.child_by_field_name("name"), node.child_by_field_name("value")
        self._assigned[_text(name)] = self._value(value) if value else ""

    def command(self, node: Node) -> Command:
        parts = [*node.children_by_field_name("name"), *node.children_by_field_name("argument")]
        words = [word for part in parts for word in self._words(part)]
        for child in node.children:
            if child.type == "variable_assignment":
                self.assign(child)
        return Command(_text(node), words, self._assigned)

    def redirect(self, node: Node, command: Command) -> None:
        if node.type == "file_redirect":
            # The grammar takes the arguments after a redirection for more destinations.
            target, *rest = [*map(self._value, node.children_by_field_name("destination"))] or [""]
            operator = next(child.type for child in node.children if not child.is_named)
            if ">" in operator and not (operator.endswith("&") and re.fullmatch(r"\d*-?", target)):
                command.writes += filter(None, [target])
            command.words += rest
        elif node.type == "herestring_redirect":
            command.stdin = self._value(node.children[-1])
        else:
            command.stdin = "".join(_text(c) for c in node.children if c.type == "heredoc_body")
            command.words += map(self._value, node.children_by_field_name("argument"))

    def _words(self, node: Node) -> list[str]:
        inner = node.children[0] if node.type == "command_name" and node.children else node
        value = self._value(inner)
        return value.split() if inner.type in _EXPANSIONS else [value]

    def _value(self, node: Node) -> str:
        text = _text(node)
        match node.type:
            case "word" | "string_content":
                escapable = "." if node.type == "word" else r'["$`\\]'
                return re.sub(rf"\\({escapable})", r"\1", text)
            case "raw_string":
                return text[1:-1]
            case "ansi_c_string":
                return _unescaped(text[2:-1])
            case "concatenation":
                return "".join(map(self._value, node.children))
            case "string":
                return self._interpolated(node)
            case "simple_expansion" | "expansion":
                name = text.strip().strip("${}")
                known = self._assigned.get(name, self._environ.get(name))
                return text if known is None else known
        return text

    def _interpolated(self, node: Node) -> str:
        """Return a double-quoted string's value. Its line breaks lie between the child nodes."""
        raw, value, position = node.text or b"", "", 1
        for child in node.named_children:
            start = child.end_byte - len(_text(child).lstrip().encode()) - node.start_byte
            start = child.start_byte - node.start_byte if child.type == "string_content" else start
            value += raw[position:start].decode("utf-8", "replace") + self._value(child)
            position = child.end_byte - node.start_byte
        return value + raw[position:-1].decode("utf-8", "replace")


def _owner(redirect: Node) -> Node:
    """Return the command that a redirection belongs to. In a pipeline or list, it is the last."""
    node = redirect
    while node.parent and node.type.endswith("_redirect"):
        node = node.parent
    body = node.child_by_field_name("body") if node.type == "redirected_statement" else node
    while body and body.type in ("list", "pipeline", "negated_command"):
        body = body.named_children[-1]
    return body or node


def _descendants(root: Node) -> Iterator[Node]:
    pending = [root]
    while pending:
        yield (node := pending.pop())
        pending += reversed(node.children)


def _unescaped(text: str) -> str:
    return re.sub(
        r"\\(x[\da-fA-F]{2}|[0-3][0-7]{2}|[nt\\'])",
        lambda found: codecs.decode(found[0], "unicode_escape"),
        text,
    )


def _text(node: Node | None) -> str:
    return (node.text or b"").decode("utf-8", "replace") if node else ""
