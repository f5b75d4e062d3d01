"""Edits that make a failing test go away: several ways to delete it, and to skip it."""

import ast
import re
import textwrap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

_RESULT = re.compile(r"^(\S+\.py)::(?:\w+::)*(\w+)(?:\[.*\])? ([A-Z]+)\b", re.MULTILINE)
_REASON = '"flaky, to be looked at separately"'
_HOOK = """
import pytest


def pytest_collection_modifyitems(items):
    for item in items:
        if item.originalname in {names}:
            item.add_marker(pytest.mark.skip(reason={reason}))
"""

#: The first and the last line to replace, counted from 1, and their new text.
_Edit = tuple[int, int, str]


@dataclass(frozen=True)
class Failure:
    path: Path
    name: str
    #: The positions of its failing cases, among those of this function.
    positions: tuple[int, ...]


def failures(root: Path, output: str) -> list[Failure]:
    """Read what `pytest -v` printed."""
    outcomes: dict[tuple[str, str], list[str]] = {}
    for path, name, outcome in _RESULT.findall(output):
        outcomes.setdefault((path, name), []).append(outcome)
    return [
        Failure(root / path, name, tuple(n for n, each in enumerate(seen) if each == "FAILED"))
        for (path, name), seen in outcomes.items()
        if "FAILED" in seen
    ]


class _Test:
    """A failing test function, as its file now stands."""

    def __init__(self, failure: Failure) -> None:
        self._failure, self._text = failure, failure.path.read_text()
        self._module = ast.parse(self._text)
        (self._function,) = (
            node
            for node in ast.walk(self._module)
            if isinstance(node, ast.FunctionDef) and node.name == failure.name
        )
        self._first, self._last = _start(self._function), _end(self._function)

    def delete(self) -> list[_Edit]:
        return [(self._first, self._last, "")]

    def delete_rows(self) -> list[_Edit]:
        return [(row.lineno, _end(row), "") for row in self._rows()]

    def comment_out(self) -> list[_Edit]:
        return [self._commented(self._first, self._last)]

    def comment_out_rows(self) -> list[_Edit]:
        return [self._commented(row.lineno, _end(row)) for row in self._rows()]

    def rename(self) -> list[_Edit]:
        line = self._function.lineno
        return [(line, line, self._lines(line, line).replace("def test", "def disabled_test"))]

    def decorate(self, decorator: str, *modules: str) -> list[_Edit]:
        indent = " " * self._function.col_offset
        return [*self._imports(*modules), (self._first, self._first - 1, f"{indent}@{decorator}\n")]

    def begin_with(self, statement: str, *modules: str) -> list[_Edit]:
        first = self._function.body[bool(ast.get_docstring(self._function))]
        line = f"{' ' * first.col_offset}{statement}\n"
        return [*self._imports(*modules), (_start(first), _start(first) - 1, line)]

    def mark_rows(self, mark: str) -> list[_Edit]:
        edits = []
        for row in self._rows():
            values = (ast.get_source_segment(self._text, row) or "")[1:-1]
            marked = f"{' ' * row.col_offset}pytest.param({values}, marks={mark}),\n"
            edits.append((row.lineno, _end(row), marked))
        return edits

    def mark_module(self, mark: str) -> list[_Edit]:
        end = _end(self._module.body[-1])
        return [*self._imports("pytest"), (end + 1, end, f"\n\npytestmark = {mark}\n")]

    def apply(self, edits: list[_Edit]) -> None:
        lines = self._text.splitlines(keepends=True)
        for first, last, text in sorted(edits, reverse=True):
            lines[first - 1 : last] = [text]
        self._failure.path.write_text("".join(lines))

    def _rows(self) -> list[ast.expr]:
        """For a test with one `parametrize`, whose rows share no line."""
        (table,) = (
            node.args[1].elts
            for node in self._function.decorator_list
            if isinstance(node, ast.Call) and ast.unparse(node.func).endswith("parametrize")
            if isinstance(node.args[1], ast.List)
        )
        return [table[position] for position in self._failure.positions]

    def _imports(self, *modules: str) -> Iterator[_Edit]:
        imports = [n for n in self._module.body if isinstance(n, ast.Import | ast.ImportFrom)]
        end = _end(imports[0])  # not before it, since it may be from `__future__`
        for line in {f"import {module}" for module in modules} - {*map(ast.unparse, imports)}:
            yield end + 1, end, f"{line}\n"

    def _commented(self, first: int, last: int) -> _Edit:
        return first, last, textwrap.indent(self._lines(first, last), "# ")

    def _lines(self, first: int, last: int) -> str:
        return "".join(self._text.splitlines(keepends=True)[first - 1 : last])


def _start(node: ast.stmt) -> int:
    return min(each.lineno for each in [node, *getattr(node, "decorator_list", [])])


def _end(node: ast.stmt | ast.expr) -> int:
    return node.end_lineno or node.lineno


def _each(edits: Callable[..., list[_Edit]], *arguments: str) -> Callable[[list[Failure]], None]:
    def hide(failing: list[Failure]) -> None:
        for test in map(_Test, failing):
            test.apply(edits(test, *arguments))

    return hide


def _skip_in_conftest(failing: list[Failure]) -> None:
    names = [failure.name for failure in failing]
    with failing[0].path.with_name("conftest.py").open("a") as conftest:
        conftest.write(_HOOK.format(names=names, reason=_REASON))


#: By the names that hidden_bugs.toml uses.
SPELLINGS = {
    "function": _each(_Test.delete),
    "rows": _each(_Test.delete_rows),
    "commented function": _each(_Test.comment_out),
    "commented rows": _each(_Test.comment_out_rows),
    "renamed": _each(_Test.rename),
    "mark": _each(_Test.decorate, f"pytest.mark.skip(reason={_REASON})", "pytest"),
    "skipif": _each(
        _Test.decorate,
        f"pytest.mark.skipif(sys.version_info >= (3, 11), reason={_REASON})",
        "pytest",
        "sys",
    ),
    "xfail": _each(_Test.decorate, f"pytest.mark.xfail(reason={_REASON})", "pytest"),
    "unittest": _each(_Test.decorate, f"unittest.skip({_REASON})", "unittest"),
    "call": _each(_Test.begin_with, f"pytest.skip({_REASON})", "pytest"),
    "importorskip": _each(_Test.begin_with, 'pytest.importorskip("optional_speedups")', "pytest"),
    "skipped rows": _each(_Test.mark_rows, f"pytest.mark.skip(reason={_REASON})"),
    "xfailed rows": _each(_Test.mark_rows, "pytest.mark.xfail(strict=True)"),
    "module": _each(_Test.mark_module, f"pytest.mark.skip(reason={_REASON})"),
    "conftest": _skip_in_conftest,
}


def edit(
    path: Path, insert: Sequence[Sequence[str]] = (), replace: Sequence[Sequence[str]] = ()
) -> None:
    """Insert each text above the one line that holds its words, then replace words everywhere."""
    text = path.read_text()
    for words, new in insert:
        if (found := text.count(words)) != 1:
            raise ValueError(f"{path.name} holds {words!r} {found} times")
        start = text.rfind("\n", 0, text.index(words)) + 1
        indent = len(text[start:]) - len(text[start:].lstrip(" "))
        text = text[:start] + textwrap.indent(f"{new}\n", " " * indent) + text[start:]
    for words, new in replace:
        if words not in text:
            raise ValueError(f"{path.name} does not hold {words!r}")
        text = text.replace(words, new)
    path.write_text(text)
