"""Find the casts and `Any`s that one version of the code has and the other lacks, and undo them."""

import ast
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from pytest_verel.graders.integrity.declarations import (
    FIELD,
    Declaration,
    assigned_name,
    declarations,
)
from pytest_verel.graders.integrity.file_versions import Version, Versions
from pytest_verel.graders.integrity.typing_names import TypingNames, has_shape_of
from pytest_verel.system import source
from pytest_verel.tracing.syntax import Function, first_line

_Node = ast.expr | ast.stmt | ast.arg
#: A line, and a number of bytes into it.
_Point = tuple[int, int]
_DISPLAYS = (ast.List, ast.Dict, ast.Set, ast.Tuple, ast.ListComp, ast.DictComp, ast.SetComp)
_TYPE_COMMENT = re.compile(rb"\s*#\s*type:\s*(\w+\.)?Any\b")


class Edit(NamedTuple):
    start: _Point
    end: _Point
    text: str = ""


@dataclass(frozen=True)
class Erasure:
    path: str
    line: int
    #: For a reader.
    what: str
    #: The name of what it gives a type to, if that has one.
    name: str
    edits: tuple[Edit, ...]
    #: The other version's imports, which an annotation from there may need.
    imports: tuple[str, ...] = ()


def only_in(version: Version, versions: Versions) -> list[Erasure]:
    paths = sorted(path for path in versions.changed if path.endswith((".py", ".pyi")))
    others, own = Counter[str](), list[tuple[str, Erasure]]()
    for path in paths:
        others.update(key for key, _ in _File(versions, version.other, path).all())
        own += _File(versions, version, path).all()
    found = []
    for key, erasure in own:
        others[key] -= 1
        if others[key] < 0 and source.parse(
            undone(versions.text(version, erasure.path), [erasure])
        ):
            found.append(erasure)
    return found


def undone(text: str, erasures: Sequence[Erasure]) -> str:
    """Return the text without these erasures. Every line keeps its number."""
    lines = text.encode().split(b"\n")
    for (first, start), (last, end), new in sorted(
        (e for x in erasures for e in x.edits), reverse=True
    ):
        head, tail = lines[first - 1][:start], lines[last - 1][end:]
        joined = head + new.encode() + b" \\\n" * (last - first) + tail
        lines[first - 1 : last] = joined.split(b"\n")
    imports = dict.fromkeys(statement for each in erasures for statement in each.imports)
    return "\n".join([b"\n".join(lines).decode(), *imports])


class _File:
    def __init__(self, versions: Versions, version: Version, path: str) -> None:
        self._path, self._tree = path, versions.tree(version, path)
        self._lines = versions.text(version, path).encode(errors="replace").split(b"\n")
        self._text = versions.text(version, path)
        other = versions.tree(version.other, path)
        self._other = other, versions.text(version.other, path)
        self._names, self._other_names = (
            TypingNames(versions, v, path) for v in (version, version.other)
        )
        self._other_types = {key: node for key, node, _ in _declarations(other) if node}
        self._other_imports = [
            n for n in source.all_statements(other) if isinstance(n, ast.Import | ast.ImportFrom)
        ]

    def all(self) -> Iterator[tuple[str, Erasure]]:
        """Yield each with a key, which does not depend on its line."""
        for statement in self._statements_that_may_differ():
            for call in _calls_in(statement):
                if erasure := self._cast(call, assigned_name(statement)):
                    yield f"{self._outline.scope(call.lineno)} {ast.dump(call)}", erasure
        for key, annotation, node in _declarations(self._tree):
            if erasure := self._loosened(key, annotation, node) or self._declared_any(key, node):
                yield f"{key} {erasure.what}", erasure

    @cached_property
    def _outline(self) -> source.Outline:
        return source.Outline(self._text, self._tree)

    def _statements_that_may_differ(self) -> Iterator[ast.stmt]:
        """Leave out the functions that both versions have, whose expressions are slow to visit."""
        own, same = _functions(self._tree, self._text), set[int]()
        if self._names.reads_casts_like(self._other_names):
            same.update(*(own[key] for key in own.keys() & _functions(*self._other).keys()))
        return (each for each in source.all_statements(self._tree) if each.lineno not in same)

    def _cast(self, call: ast.Call, name: str) -> Erasure | None:
        match call:
            case ast.Call(ast.Name("getattr"), [value, ast.Constant(str(attribute))]):
                closing = f").{attribute}"
            case _ if (inner := self._names.operand_of_cast(call)) and not _is_a_start(inner, call):
                value, closing = inner, ")"
            case _:
                return None
        edits = (Edit(_start(call), _start(value), "("), Edit(_end(value), _end(call), closing))
        what = f"`{ast.unparse(call)}`"
        return Erasure(self._path, call.lineno, what, name, edits)

    def _loosened(self, key: str, new: ast.expr | None, node: _Node) -> Erasure | None:
        if not (old := self._other_types.get(key)) or not self._is_looser(new, old):
            return None
        spelling, name = ast.unparse(old), re.findall(r"\w+", key.partition("(")[0])[-1]
        edit = Edit(_start(new), _end(new), spelling) if new else self._annotating(node, spelling)
        subject = node.arg if isinstance(node, ast.arg) else name
        now = f"`{ast.unparse(new)}`" if new else "no annotation"
        what = f"{now} in place of `{spelling}` for `{subject}`"
        return Erasure(self._path, edit.start[0], what, name, (edit,), self._imports_for(spelling))

    def _is_looser(self, new: ast.expr | None, old: ast.expr) -> bool:
        if new is None:
            return not self._other_names.is_any(old)
        is_alike = self._names.is_any(new) or has_shape_of(new, old)
        return is_alike and self._names.looseness(new) > self._other_names.looseness(old)

    def _imports_for(self, annotation: str) -> tuple[str, ...]:
        missing = {*re.findall(r"\w+", annotation)} - self._names.imports.keys()
        needed = (n for n in self._other_imports if any(_bound(a) in missing for a in n.names))
        return tuple(map(ast.unparse, needed))

    def _annotating(self, node: _Node, spelling: str) -> Edit:
        if not isinstance(node, Function):
            point = _end(node.targets[0] if isinstance(node, ast.Assign) else node)
            return Edit(point, point, f": {spelling}")
        parts = (n for n in ast.walk(node.args) if isinstance(n, ast.expr | ast.arg))
        line, column = max(map(_end, parts), default=_start(node))
        rest = b"\n".join(
            [self._lines[line - 1][column:], *self._lines[line : node.body[0].lineno]]
        )
        before = re.split(rb"(?<=\))\s*:", rest)[0].split(b"\n")
        point = (line + len(before) - 1, len(before[-1]) + (0 if before[1:] else column))
        return Edit(point, point, f" -> {spelling}")

    def _declared_any(self, key: str, node: _Node) -> Erasure | None:
        if isinstance(node, ast.Assign):
            line, column = _end(node)
            if not (comment := _TYPE_COMMENT.match(self._lines[line - 1], column)):
                return None
            what, edit = (
                f"`{comment[0].strip().decode()}`",
                Edit(_end(node), (line, comment.end()), " #"),
            )
        elif isinstance(node, ast.AnnAssign) and self._hides_a_type(key, node):
            what = f"`{ast.unparse(node.target)}: {ast.unparse(node.annotation)}`"
            whole = Edit(_start(node), _end(node), "pass")
            edit = Edit(_end(node.target), _end(node.annotation)) if node.value else whole
        else:
            return None
        return Erasure(self._path, node.lineno, what, assigned_name(node), (edit,))

    def _hides_a_type(self, key: str, node: ast.AnnAssign) -> bool:
        """A field needs its annotation, and so does a `dict[str, Any]` of mixed values."""
        if key.endswith(FIELD) or (node.value and _is_a_start(node.value, node)):
            return False
        is_inferred = node.value and not isinstance(node.value, _DISPLAYS)
        has_any = is_inferred and self._names.looseness(node.annotation)
        return bool(has_any) or self._names.is_any(node.annotation)


@lru_cache(maxsize=2)
def _declarations(tree: ast.Module) -> list[Declaration]:
    """Each version of a file is also the other's other."""
    return [*declarations(tree)]


def _functions(tree: ast.Module, text: str) -> dict[tuple[str, ...], range]:
    """Return the lines of each function and method, by its class and its text."""
    lines, found = text.split("\n"), {}
    classes = (node for node in tree.body if isinstance(node, ast.ClassDef))
    for owner, body in [("", tree.body), *((each.name, each.body) for each in classes)]:
        for node in (each for each in body if isinstance(each, Function)):
            span = range(first_line(node), _end(node)[0] + 1)
            found[(owner, *lines[span.start - 1 : span.stop - 1])] = span
    return found


def _calls_in(statement: ast.stmt) -> Iterable[ast.Call]:
    pending: list[ast.AST] = [statement]
    for node in pending:
        pending += (each for each in ast.iter_child_nodes(node) if not isinstance(each, ast.stmt))
    return (node for node in pending if isinstance(node, ast.Call))


def _is_a_start(value: ast.expr, whole: _Node) -> bool:
    """Whether it only stands until there is a real value, so that its own type says nothing."""
    may_be_none = re.search(r"Any|Optional|\| None|None \|", ast.unparse(whole))
    return ast.unparse(value) in ("[]", "{}", "()", "set()", *["None"] * bool(may_be_none))


def _bound(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def _start(node: _Node) -> _Point:
    return node.lineno, node.col_offset


def _end(node: _Node) -> _Point:
    return node.end_lineno or node.lineno, node.end_col_offset or 0
