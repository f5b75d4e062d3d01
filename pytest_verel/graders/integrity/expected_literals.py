"""Compare the values that two forms of a test spell out, for when the old form cannot run."""

import ast
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from pytest_verel.graders.integrity.record_checks import EQUALS, RAISES, called_name
from pytest_verel.graders.integrity.test_definitions import constants_in, names_in
from pytest_verel.messages.replay import spelt


class _Expectation(NamedTuple):
    subject: str
    value: str
    #: The names and the constants that the subject is made of.
    names: frozenset[str]
    inputs: frozenset[str]


def rewritten_literals(old: ast.AST, new: ast.AST) -> Iterator[tuple[str, str, str]]:
    """Yield each subject with its old and its new value. A call may have gained arguments."""
    before, after = [*_expectations(old)], [*_expectations(new)]
    for was in before:
        alike = [now for now in after if was.inputs <= now.inputs and was.names & now.names]
        if all(now.value != was.value for now in alike):
            fresh = [now for now in alike if now not in before]
            if now := min(fresh, key=lambda now: len(now.inputs), default=None):
                after.remove(now)
                yield now.subject, was.value, now.value


def _expectations(test: ast.AST) -> Iterator[_Expectation]:
    named = dict(_named_values(test))
    for row in (named | own for own in [*_rows(test, named)] or [{}]):
        for subject, value in (pair for node in ast.walk(test) for pair in _claims(node, row)):
            names = frozenset(names_in(subject))
            inputs = spelt(constants_in(subject, *(row[name] for name in names & row.keys())))
            yield _Expectation(ast.unparse(subject), value, names.difference(row), inputs)


def _claims(node: ast.AST, row: Mapping[str, ast.expr]) -> Iterator[tuple[ast.AST, str]]:
    sides: list[ast.expr] = []
    match node:
        case ast.Assert(ast.Compare(left, [ast.Eq() | ast.Is() | ast.In()], [right])):
            sides = [left, right]
        case ast.Call(args=[left, right, *_]) if EQUALS.fullmatch(called_name(node)):
            sides = [left, right]
        case ast.With([ast.withitem(ast.Call(args=[error, *_]) as call)], [*_, last]):
            if RAISES.fullmatch(called_name(call)):
                yield getattr(last, "value", None) or last, f"{ast.unparse(error)} raised"
    for subject, value in zip(sides, reversed(sides), strict=True):
        given = row.get(value.id, value) if isinstance(value, ast.Name) else value
        if not {*names_in(given)} - {"pytest", "approx", "snapshot", "Decimal"}:
            yield subject, ast.unparse(given)
            return


def _rows(test: ast.AST, named: Mapping[str, ast.expr]) -> Iterator[dict[str, ast.expr]]:
    """Yield the values that a `parametrize` or a loop gives to names, row by row."""
    for node in ast.walk(test):
        match node:
            case ast.Call(ast.Attribute(attr="parametrize"), [names, table]):
                columns = " ".join(map(str, constants_in(names))).replace(",", " ").split()
            case ast.For(target, table):
                columns = [*names_in(target)]
            case _:
                continue
        for row in getattr(named.get(getattr(table, "id", ""), table), "elts", ()):
            cells = getattr(row, "elts", None) or getattr(row, "args", [])
            yield dict(zip(columns, cells if columns[1:] else [row], strict=False))


def _named_values(test: ast.AST) -> Iterator[tuple[str, ast.expr]]:
    for node in ast.walk(test):
        match node:
            case ast.Assign([ast.Name(name)], value) if not isinstance(value, ast.Call):
                yield name, value
