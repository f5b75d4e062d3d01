"""Where a line of Python stands: in which function, and in which statement."""

import ast
import io
import re
import threading
import tokenize
from collections.abc import Iterator
from pathlib import Path

from pytest_verel.tracing.ignore_warnings import ignore_warnings
from pytest_verel.tracing.syntax import Function, first_line

_MAX_NODES = 2000
_BLOCKS = ("body", "handlers", "cases", "orelse", "finalbody")

#: In some versions of Python, `ast.parse` raises a SystemError if two threads are in it at once.
_PARSING = threading.RLock()


def decode(data: bytes) -> str:
    """Source text as Python reads it: by its BOM or declared encoding, with plain line ends."""
    try:
        encoding, _ = tokenize.detect_encoding(io.BytesIO(data).readline)
        text = data.decode(encoding, "replace")
    except (SyntaxError, LookupError):
        text = data.decode("utf-8", "replace")
    return re.sub(r"\r\n?", "\n", text)


def encode(text: str) -> bytes:
    """The bytes that Python reads as this text, by the encoding that it declares."""
    encoding, _ = tokenize.detect_encoding(io.BytesIO(text.encode("utf-8", "replace")).readline)
    return text.encode(encoding, "backslashreplace")


def read_text(path: Path) -> str:
    """The file's text, or nothing if there is no such file."""
    return decode(path.read_bytes()) if path.is_file() else ""


def parse(text: str) -> ast.Module | None:
    with _PARSING, ignore_warnings():  # the user's invalid escapes are not our news
        try:
            return ast.parse(text)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return None


def syntax_error(path: Path) -> SyntaxError | None:
    """Why this Python cannot parse the file, if it cannot."""
    with _PARSING, ignore_warnings():
        try:
            ast.parse(path.read_bytes())
        except SyntaxError as error:
            return error
        except (OSError, ValueError, RecursionError, MemoryError) as error:
            return SyntaxError(str(error))
    return None


class Outline:
    """One file's lines, each with its scope and statement. Other languages have lines only."""

    def __init__(self, text: str, tree: ast.Module | None = None) -> None:
        self.lines = text.split("\n")
        #: The qualified name of every function and class.
        self.scopes: set[str] = set()
        self._places: dict[int, tuple[str, ast.stmt]] = {}
        if module := tree or parse(text):
            self._visit(module)

    def line(self, number: int) -> str:
        return self.lines[number - 1] if 0 < number <= len(self.lines) else ""

    def scope(self, number: int) -> str:
        return self._places[number][0] if number in self._places else ""

    def statement(self, number: int) -> list[str]:
        """The names and values in the line's statement, whatever its layout, less its body."""
        if number not in self._places:
            return re.findall(r"\w+", self.line(number))
        return list(_words(self._places[number][1]))

    def _visit(self, module: ast.Module) -> None:
        pending: list[tuple[ast.AST, str]] = [(module, "")]
        while pending:  # outer statements come first, and inner ones then claim their own lines
            node, scope = pending.pop()
            if isinstance(node, Function | ast.ClassDef):
                scope = f"{scope}.{node.name}".lstrip(".")
                self.scopes.add(scope)
            if isinstance(node, ast.stmt):
                lines = range(first_line(node), (node.end_lineno or node.lineno) + 1)
                self._places.update(dict.fromkeys(lines, (scope, node)))
            pending += [(child, scope) for child in _blocks_in(node)]


def all_statements(module: ast.Module) -> list[ast.stmt]:
    """In the order of `ast.walk`, which would also visit the far more numerous expressions."""
    nodes: list[ast.AST] = [module]
    for node in nodes:
        nodes += _blocks_in(node)
    return [node for node in nodes if isinstance(node, ast.stmt)]


def _blocks_in(node: ast.AST) -> list[ast.AST]:
    """The statements directly inside a statement, and its handlers and cases."""
    return [child for name in _BLOCKS for child in getattr(node, name, ())]


def _words(statement: ast.stmt) -> Iterator[str]:
    yield type(statement).__name__
    pending: list[ast.AST] = [statement]
    for node in pending:
        for name, value in ast.iter_fields(node):
            if isinstance(node, ast.Constant) and name == "value":
                yield repr(value)
            elif isinstance(value, str) and name != "kind":
                yield value
        children = ast.iter_child_nodes(node)
        pending += [child for child in children if not isinstance(child, ast.stmt)]
        del pending[_MAX_NODES:]
