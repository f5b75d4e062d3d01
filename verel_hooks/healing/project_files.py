"""The project's files as a model may see them: which ones, masked, and divided into definitions."""

import ast
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher, unified_diff
from functools import cache, cached_property

from pytest_verel.system import source
from pytest_verel.system.inputs import Checkout
from pytest_verel.system.masking import Redactor
from pytest_verel.tracing.syntax import Function, bodies, first_line

CODE = (".py", ".pyi", ".go", ".js", ".mjs", ".cjs", ".jsx", ".ts", ".tsx", ".html", ".css", ".dfy")
#: Masking knows only some secrets, so files that exist to hold them are never shown.
_HOLDS_SECRETS = re.compile(
    r"(^|/)(\.env[^/]*|\.(netrc|npmrc|pypirc|pgpass|htpasswd)|id_(rsa|dsa|ecdsa|ed25519))$"
    r"|(^|/)\.(ssh|aws|gnupg|kube|docker)/"
    r"|\.(env|pem|key|p12|pfx|jks|keystore|tfvars|tfstate)(\.json|\.backup)?$",
    re.IGNORECASE,
)
_NAMED_AS_SECRET = re.compile(r"secret|credential|password|service.?account", re.IGNORECASE)
_LARGEST_FILE = 2_000_000
_LINES_AROUND = 12


@dataclass(frozen=True)
class Piece:
    """Some lines of a file, counted from 1. The last is included."""

    path: str
    first: int
    last: int
    #: What a function, a class or an assignment defines, as in `Cart.total`.
    name: str = ""
    is_function: bool = False

    @property
    def lines(self) -> range:
        return range(self.first, self.last + 1)


class File:
    def __init__(self, path: str, text: str, before: str, redactor: Redactor) -> None:
        self.path, self._text, self._before, self._redactor = path, text, before, redactor

    @cached_property
    def lines(self) -> list[str]:
        """They are masked together, since a piece may hold only the middle of a secret."""
        return self._masked(self._text)

    @property
    def whole(self) -> Piece:
        return Piece(self.path, 1, len(self.lines))

    @cached_property
    def definitions(self) -> list[Piece]:
        """Functions, classes, and the imports and assignments outside functions. Outer first."""
        module = source.parse(self._text) if self.path.endswith((".py", ".pyi")) else None
        return [*self._defined(module.body, "")] if module else []

    def around(self, line: int) -> Piece:
        """Return the innermost function or assignment that holds a line, or else its neighbours."""
        holding = (each for each in self.definitions[::-1] if line in each.lines)
        found = next(holding, None)
        if found and (found.is_function or len(found.lines) <= 2 * _LINES_AROUND):
            return found
        return self.near(line)

    def near(self, line: int) -> Piece:
        last = min(line + _LINES_AROUND, len(self.lines))
        return Piece(self.path, max(line - _LINES_AROUND, 1), last)

    def function_at(self, first: int) -> Piece | None:
        """Return the function that starts on this line. A lambda or a module's body is none."""
        return self._functions.get(first)

    def mentions(self, name: str) -> bool:
        return name in self._text

    @cached_property
    def changed_lines(self) -> set[int]:
        """The lines that differ from the base. For removed ones, the line above them."""
        return _differing_lines(self._text, self._before)

    @cached_property
    def changed_definitions(self) -> list[Piece]:
        return [each for each in self.definitions if not self.changed_lines.isdisjoint(each.lines)]

    def spares_the_change(self, patched: str) -> bool:
        """Return whether that version edits only functions that are as the base has them."""
        edited = map(self.around, _differing_lines(self._text, patched))
        return all(each.is_function and each not in self.changed_definitions for each in edited)

    def hunks(self) -> list[tuple[range, str]]:
        """Return each hunk of the diff from the base, with its lines in this version."""
        diff = [*unified_diff(self._masked(self._before), self.lines, n=2, lineterm="")][2:]
        hunks = filter(None, re.split(r"(?m)^(?=@@ )", "\n".join(diff)))
        placed = ((*re.findall(r"\+(\d+),?(\d*)", hunk)[0], hunk.rstrip("\n")) for hunk in hunks)
        return [(range(int(at), int(at) + int(size or 1)), hunk) for at, size, hunk in placed]

    @cached_property
    def _functions(self) -> dict[int, Piece]:
        return {each.first: each for each in self.definitions if each.is_function}

    def _masked(self, text: str) -> list[str]:
        return self._redactor.source(text).removesuffix("\n").split("\n") if text else []

    def _defined(self, body: list[ast.stmt], scope: str, *, local: bool = False) -> Iterator[Piece]:
        for node in body:
            names = [] if local and not isinstance(node, Function) else _names_of(node)
            last, is_function = node.end_lineno or node.lineno, isinstance(node, Function)
            yield from (
                Piece(self.path, first_line(node), last, scope + n, is_function) for n in names
            )
            inner = f"{scope}{node.name}." if isinstance(node, Function | ast.ClassDef) else scope
            for block in bodies(node):
                yield from self._defined(block, inner, local=local or is_function)


class ProjectFiles:
    """`copy` has the files as they are now, and `project` has the commit `base`."""

    def __init__(self, copy: Checkout, project: Checkout, base: str | None) -> None:
        self._root, self._project, self._base = copy.root, project, base
        self._redactor = Redactor.of(os.environ)
        self.paths = frozenset(filter(may_be_shown, copy.inputs()))
        self.get = cache(self._read)
        self.compared = cache(self._compare)

    def words(self, piece: Piece) -> set[str]:
        lines = file.lines[piece.first - 1 : piece.last] if (file := self.get(piece.path)) else []
        return {*re.findall(r"\w+", "\n".join(lines))}

    def _read(self, path: str) -> File | None:
        """Return None for what is ignored, secret, binary, a link or outside the project."""
        text = self._text(path) if path in self.paths else None
        return None if text is None else File(path, text, text, self._redactor)

    def _compare(self, path: str) -> File | None:
        """Return a file of the change, which may be deleted. A new one counts only as code."""
        before = self._project.content_at(self._base, path) if may_be_shown(path) else None
        if (before is None and not path.endswith(CODE)) or b"\0" in (before or b""):
            return None
        is_gone = before is not None and not os.path.lexists(self._root / path)
        text = "" if is_gone else self._text(path) if path in self.paths else None
        old = source.decode(before or b"")
        return None if text is None else File(path, text, old, self._redactor)

    def _text(self, path: str) -> str | None:
        file = self._root / path
        if not file.is_file() or file.resolve() != file or file.stat().st_size > _LARGEST_FILE:
            return None
        content = file.read_bytes()
        return None if b"\0" in content else source.decode(content)


def may_be_shown(path: str) -> bool:
    is_secret = _NAMED_AS_SECRET.search(path) and not path.endswith(CODE)
    return not (is_secret or _HOLDS_SECRETS.search(path))


def _differing_lines(text: str, other: str) -> set[int]:
    if text == other:
        return set()
    edits = SequenceMatcher(None, other.split("\n"), text.split("\n"))
    spans = ((start, end) for tag, _, _, start, end in edits.get_opcodes() if tag != "equal")
    return {n for start, end in spans for n in range(start + 1, end + 1) or [max(start, 1)]}


def _names_of(node: ast.stmt) -> list[str]:
    if isinstance(node, Function | ast.ClassDef):
        return [node.name]
    if isinstance(node, ast.Import | ast.ImportFrom):
        return [(alias.asname or alias.name).partition(".")[0] for alias in node.names]
    if isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign):
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        return [n.id for target in targets for n in ast.walk(target) if isinstance(n, ast.Name)]
    return []
