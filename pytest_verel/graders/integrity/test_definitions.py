"""Split a module of the harness into its definitions, so that two versions can be compared."""

import ast
import copy
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from pytest_verel.system.statements import is_prose
from pytest_verel.tracing.syntax import Function, first_line

_IDENTIFIER = re.compile(r"[^\W\d]\w*")


class Key(NamedTuple):
    #: The classes around it, outermost first.
    classes: tuple[str, ...]
    #: What it binds. Empty for a statement that is there for its effect.
    name: str

    def __str__(self) -> str:
        return "::".join([*self.classes, self.name])


@dataclass(frozen=True, eq=False)
class Unit:
    """A statement at the top of a module or class. A class itself stands without its members."""

    key: Key
    node: ast.stmt
    #: The lines of a function, by which most are quickly seen to be unchanged.
    text: str = ""

    def is_like(self, other: "Unit") -> bool:
        return bool(self.text and self.text == other.text) or self.shape == other.shape

    @cached_property
    def shape(self) -> str:
        return ast.dump(self.node)

    @cached_property
    def words(self) -> frozenset[str]:
        """Every name that it could refer to. A string may name a fixture, or what to patch."""
        found = set(names_in(self.node))
        for value in constants_in(self.node):
            found.update(_IDENTIFIER.findall(value) if isinstance(value, str) else ())
        return frozenset(found)

    @cached_property
    def decorators(self) -> str:
        return " ".join(map(ast.unparse, getattr(self.node, "decorator_list", ())))

    @cached_property
    def is_fixture(self) -> bool:
        called = (getattr(each, "func", each) for each in getattr(self.node, "decorator_list", ()))
        return any(ast.unparse(name).endswith("fixture") for name in called)


class Module:
    def __init__(self, tree: ast.Module, text: str) -> None:
        #: A name can be bound more than once.
        self.units: dict[Key, list[Unit]] = defaultdict(list)
        for unit in _units(tree.body, (), text.split("\n")):
            self.units[unit.key].append(unit)
        self.units = dict(self.units)

    def __iter__(self) -> Iterator[Unit]:
        return (unit for units in self.units.values() for unit in units)

    def has(self, unit: Unit) -> bool:
        return any(map(unit.is_like, self.units.get(unit.key, ())))

    @cached_property
    def imported(self) -> set[str]:
        return {u.key.name for u in self if isinstance(u.node, ast.Import | ast.ImportFrom)}

    def function(self, name: str) -> Unit | None:
        """By its part of a test's id. An inherited method is found in any class."""
        *classes, own = name.split("::")
        alike = [u for u in self if u.key.name == own and isinstance(u.node, Function)]
        exact = [unit for unit in alike if list(unit.key.classes) == classes]
        return next(reversed(exact or alike), None)

    def with_tables(self, unit: Unit) -> list[ast.stmt]:
        """Its statement, and the assignments at the top of the module that it names."""
        named = (u for word in sorted(unit.words) for u in self.units.get(Key((), word), ()))
        return [
            unit.node,
            *(u.node for u in named if isinstance(u.node, ast.Assign | ast.AnnAssign)),
        ]


def names_in(root: ast.AST) -> Iterator[str]:
    for node in ast.walk(root):
        match node:
            case ast.Name(name) | ast.Attribute(attr=name) | ast.arg(name) | ast.keyword(str(name)):
                yield name
            case ast.alias(dotted) | ast.ImportFrom(str(dotted)):
                yield from dotted.split(".")


def constants_in(*roots: ast.AST) -> Iterator[object]:
    pending = list(roots)
    for node in pending:
        match node:
            case ast.UnaryOp(ast.USub(), ast.Constant(int(number) | float(number))):
                yield -number
            case ast.Constant(value):
                yield value
            case _:
                pending += ast.iter_child_nodes(node)


def bound_by(node: ast.stmt) -> list[str]:
    match node:
        case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
            return [name]
        case ast.Import(aliases) | ast.ImportFrom(names=aliases):
            return [a.asname or a.name.partition(".")[0] for a in aliases if a.name != "*"]
        case ast.Assign(targets):
            parts = [part for target in targets for part in getattr(target, "elts", [target])]
            names = [part.id for part in parts if isinstance(part, ast.Name)]
            return names if len(names) == len(parts) else []
        case ast.AnnAssign(ast.Name(name)):
            return [name]
    return []


def one_name_each(node: ast.stmt) -> list[ast.stmt]:
    """An import as one statement for each of its names. Anything else as it is."""
    if not isinstance(node, ast.Import | ast.ImportFrom):
        return [node]
    singles = [copy.copy(node) for _ in node.names]
    for single, alias in zip(singles, node.names, strict=True):
        single.names = [alias]
    return [*singles]


def _units(body: Sequence[ast.stmt], classes: tuple[str, ...], lines: list[str]) -> Iterator[Unit]:
    for node in (single for statement in body for single in one_name_each(statement)):
        if isinstance(node, ast.Pass) or (isinstance(node, ast.Expr) and is_prose(node)):
            continue
        if isinstance(node, ast.ClassDef):
            yield from _units(node.body, (*classes, node.name), lines)
        if isinstance(node, ast.ClassDef | Function):
            node = copy.copy(node)
            is_class = isinstance(node, ast.ClassDef)
            node.body = [] if is_class else node.body[ast.get_docstring(node) is not None :]
        own = lines[first_line(node) - 1 : node.end_lineno] if isinstance(node, Function) else []
        yield from (
            Unit(Key(classes, name), node, "\n".join(own)) for name in bound_by(node) or [""]
        )
