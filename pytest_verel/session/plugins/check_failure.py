"""Describe a check's failure: the call, what was expected, and what came."""

import ast
import copy
import dataclasses
import traceback
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice, takewhile
from operator import eq
from pathlib import Path
from typing import Any

from pytest_verel.messages.text import clip

#: A value that is longer than this is shown only where it differs.
_SHORT = 60
_MOST_DIFFERENCES = 5
_PLAIN = (str, bytes, int, float, bool, type(None), list, tuple, dict, set)


class _Nothing:
    def __repr__(self) -> str:
        return "nothing"


_NOTHING = _Nothing()


def error_text(error: BaseException) -> str:
    said = str(error).strip()
    is_plain = isinstance(error, AssertionError) and said.startswith("assert")
    return said if is_plain else f"{type(error).__name__}: {said}"


def describe(error: BaseException, check: Path, compared: tuple[object, object] | None) -> str:
    """`compared` holds the two sides of the `==` that failed last."""
    said = clip(" ".join(" ".join(error_text(error).splitlines()[:2]).split()), 250)
    with suppress(Exception):  # the project's values can raise anything when they are looked at
        frames = traceback.walk_tb(error.__traceback__)
        *_, (frame, line) = (each for each in frames if each[0].f_code.co_filename == str(check))
        place = _Place(ast.parse(check.read_bytes()), line, frame.f_locals)
        match place.statement:
            case ast.Assert(ast.Compare(left, [ast.Eq()], [right])) if compared and isinstance(
                error, AssertionError
            ):
                got, expected = compared
                if _is_written_out(place.inlined(left)) > _is_written_out(place.inlined(right)):
                    left, got, expected = right, expected, got
                call, lines = place.spelt(left), _compare(expected, got)
            case ast.Assert(test):
                call, lines = place.spelt(test), [said]
            case ast.With(items, [*_, last]):
                call, lines = place.spelt(_unguarded(last)), [f"{ast.unparse(items[0])}: {said}"]
            case statement:
                call, lines = place.spelt(statement), [said]
        return "\n".join([f"{call}: {lines[0]}", *lines[1:], *place.steps_before()])
    return said


class _Place(ast.NodeTransformer):
    """The statement that failed, and those of its function that came before it."""

    def __init__(self, module: ast.Module, line: int, variables: Mapping[str, object]) -> None:
        statements = [node for node in ast.walk(module) if isinstance(node, ast.stmt)]
        around = [each for each in statements if each.lineno <= line <= (each.end_lineno or 0)]
        function = [each for each in around if isinstance(each, ast.FunctionDef)][-1]
        earlier = (n for n in ast.walk(function) if isinstance(n, ast.stmt) and n.lineno < line)
        self._earlier = sorted(
            (each for each in earlier if "_verel" not in ast.unparse(each)), key=lambda n: n.lineno
        )
        self.statement, self._variables = around[-1], variables
        self._values: dict[str, ast.expr] = {}
        for each in self._earlier:
            match each:
                case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(
                    ast.Name(name), _, ast.expr() as value
                ):
                    inlined = self.inlined(value)
                    self._values[name] = inlined if len(ast.unparse(inlined)) < 200 else value

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return self._values.get(node.id, node) if isinstance(node.ctx, ast.Load) else node

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.expr:
        return node  # in a path, a variable's value says more than its expression

    def inlined(self, node: ast.AST) -> Any:
        """Put each variable's expression in its place."""
        return self.visit(copy.deepcopy(node))

    def spelt(self, node: ast.AST) -> str:
        node = self.inlined(node.value if isinstance(node, ast.Assign | ast.Expr) else node)
        names = dict.fromkeys(each.id for each in ast.walk(node) if isinstance(each, ast.Name))
        given = [
            f"{name}={_shown(self._variables[name])}"
            for name in names
            if type(self._variables.get(name, _NOTHING)) in _PLAIN
        ]
        return clip(ast.unparse(node), 200) + (f" with {', '.join(given)}" if given else "")

    def steps_before(self) -> list[str]:
        """The last calls that were made for their effect."""
        steps = [each.value for each in self._earlier if isinstance(each, ast.Expr)]
        calls = [clip(ast.unparse(step), 120) for step in steps if isinstance(step, ast.Call)]
        return [f"after {'; '.join(calls[-3:])}"] if calls else []


def _unguarded(statement: ast.stmt) -> ast.stmt:
    return statement.body[0] if isinstance(statement, ast.Try) else statement


def _is_written_out(node: ast.expr) -> bool:
    return not any(isinstance(each, ast.Call | ast.Attribute) for each in ast.walk(node))


def _compare(expected: object, got: object) -> list[str]:
    lines = [*islice(_differences(expected, got, ""), _MOST_DIFFERENCES + 1)]
    if len(lines) > _MOST_DIFFERENCES:
        lines[-1] = "and they differ in more places"
    return lines or [f"expected {_shown(expected)}, got {_shown(got)}"]


def _differences(expected: Any, got: Any, path: str) -> Iterator[str]:
    at = f"at {path}, " if path else ""
    is_large = max(len(repr(expected)), len(repr(got))) > _SHORT
    is_alike = isinstance(got, type(expected)) or isinstance(expected, type(got))
    if is_large and is_alike and (wanted := _parts(expected)) and (found := _parts(got)):
        for key in wanted | found:
            one, other = wanted.get(key, _NOTHING), found.get(key, _NOTHING)
            if one != other:
                yield from _differences(one, other, path + key)
    elif is_large and is_alike and isinstance(got, set | frozenset):
        yield f"{at}it lacks {_shown([*expected - got])}, and adds {_shown([*got - expected])}"
    elif is_large and is_alike and isinstance(got, str | bytes):
        same = len([*takewhile(bool, map(eq, expected, got))])
        one, other = (
            text[(start := max(same - 15, 0)) : start + _SHORT] for text in (expected, got)
        )
        yield f"at {path}[{start}:], expected {one!r}, got {other!r}"
    else:
        yield f"{at}expected {_shown(expected)}, got {_shown(got)}"


def _parts(value: Any) -> dict[str, object]:
    if isinstance(value, Mapping):
        return {f"[{key!r}]": part for key, part in value.items()}
    if isinstance(value, list | tuple):
        return {f"[{index}]": part for index, part in enumerate(value)}
    if dataclasses.is_dataclass(value):
        return {f".{each.name}": getattr(value, each.name) for each in dataclasses.fields(value)}
    attributes = getattr(value, "__dict__", {})
    return {f".{name}": part for name, part in attributes.items() if not name.startswith("_")}


def _shown(value: object) -> str:
    return clip(" ".join(repr(value).split("\n")), 2 * _SHORT)
