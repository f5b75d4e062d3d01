"""Whether an edit only spells the same statement in another way.

That is a renamed variable of a function, an imported name that is reached by another route, such as
`UTC` for `timezone.utc`, or a call that is there for a type checker and returns its argument.
"""

import ast
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from pytest_verel.system.statements import Statement, own_word, parts

#: For each name that a module imports, the names that lead to it from the top.
Imports = Mapping[str, tuple[str, ...]]

_FOR_TYPE_CHECKERS = {("typing", "cast"), ("typing_extensions", "cast"), ("sqlmodel", "col")}


def imports_of(module: ast.Module) -> Imports:
    """Leave out a name that the module binds in another way too, since it may mean either."""
    found: dict[str, tuple[str, ...]] = {}
    rebound = set()
    for node in ast.walk(module):
        match node:
            case ast.Import(names=aliases):
                routes = ((alias.asname, (*alias.name.split("."),)) for alias in aliases)
                found |= {name or route[0]: route if name else route[:1] for name, route in routes}
            case ast.ImportFrom(module=package, names=aliases, level=level):
                start = (*filter(None, ["." * level, *(package or "").split(".")]),)
                found |= {alias.asname or alias.name: (*start, alias.name) for alias in aliases}
            case (
                ast.Name(id=name, ctx=ast.Store())
                | ast.arg(arg=name)
                | ast.FunctionDef(name=name)
                | ast.AsyncFunctionDef(name=name)
                | ast.ClassDef(name=name)
            ):
                rebound.add(name)
    return {name: route for name, route in found.items() if name not in rebound}


class Version(NamedTuple):
    """One scope, before or after the change."""

    statements: Sequence[Statement]
    imports: Imports


class Respelling:
    """Ask it about a scope's statements in order, since it learns of a renaming where it starts."""

    def __init__(self, old: Version, new: Version) -> None:
        self._old, self._new = old, new
        self._renamed: dict[str, str] = {}

    def is_same(self, old: Statement, new: Statement) -> bool:
        pairs: list[tuple[ast.AST, ast.AST]] = []
        pending: list[tuple[ast.AST, ast.AST]] = [(old.node, new.node)]
        while pending:
            was, now = pending.pop()
            was, now = _unwrapped(was, self._old.imports), _unwrapped(now, self._new.imports)
            if _lead_to_the_same(_route(was, self._old.imports), _route(now, self._new.imports)):
                continue
            old_parts, new_parts = parts(was), parts(now)
            if own_word(was, old_parts) != own_word(now, new_parts):
                is_variable = _variable(was) and type(was) is type(now)
                if not (is_variable and new.in_function and len(old_parts) == len(new_parts)):
                    return False
                pairs.append((was, now))
            pending += zip(old_parts, new_parts, strict=True)
        return not pairs or self._renames(pairs)

    def _renames(self, pairs: Sequence[tuple[ast.AST, ast.AST]]) -> bool:
        """Whether each old variable is gone, and one that is new has taken its place throughout."""
        gone, came = self._differing_names
        renamed = dict(self._renamed)
        for was, now in pairs:
            is_bound = not isinstance(getattr(was, "ctx", None), ast.Load)
            if is_bound and _variable(was) in gone and _variable(now) in came - {*renamed.values()}:
                renamed.setdefault(_variable(was), _variable(now))
        if any(renamed.get(_variable(was)) != _variable(now) for was, now in pairs):
            return False
        self._renamed = renamed
        return True

    @cached_property
    def _differing_names(self) -> tuple[set[str], set[str]]:
        old, new = _names_in(self._old), _names_in(self._new)
        return old - new, new - old


def _names_in(version: Version) -> set[str]:
    """Leave out those of outer scopes. A function's first statement is its whole `def`."""
    nodes = [*ast.walk(version.statements[0].node)]
    outer = (node for node in nodes if isinstance(node, ast.Global | ast.Nonlocal))
    return {*map(_variable, nodes)}.difference(*(node.names for node in outer))


def _variable(node: ast.AST) -> str:
    return node.id if isinstance(node, ast.Name) else node.arg if isinstance(node, ast.arg) else ""


def _unwrapped(node: ast.AST, imports: Imports) -> ast.AST:
    if isinstance(node, ast.Call) and node.args and not node.keywords:
        return node.args[-1] if _route(node.func, imports) in _FOR_TYPE_CHECKERS else node
    return node


def _route(node: ast.AST, imports: Imports) -> tuple[str, ...]:
    """Return nothing unless it is a dotted name that starts with an import."""
    names: list[str] = []
    while isinstance(node, ast.Attribute):
        names.insert(0, node.attr)
        node = node.value
    return (*imports[node.id], *names) if isinstance(node, ast.Name) and node.id in imports else ()


def _lead_to_the_same(one: tuple[str, ...], other: tuple[str, ...]) -> bool:
    """Whether they are one route, or one is a package's own short name for the other."""
    match sorted([one, other], key=len):
        case [("datetime", "UTC"), ("datetime", "timezone", "utc")]:
            return True
        case [(package, name), (top, module, same)] if (package, name) == (top, same):
            # `numpy.emath.sqrt` is not `numpy.sqrt`.
            return module.startswith("_") or module.removesuffix("s") == name.lower()
    return bool(one) and one == other
