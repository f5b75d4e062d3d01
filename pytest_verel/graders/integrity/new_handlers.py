"""Find the handlers that a change adds or widens, and that may end without raising."""

import ast
import builtins
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from pytest_verel.graders.integrity.edited_code import Definition, EditedCode, in_functions
from pytest_verel.graders.integrity.file_versions import BASE, NOW, Version
from pytest_verel.graders.integrity.fixed_values import called_name
from pytest_verel.graders.integrity.test_definitions import names_in
from pytest_verel.tracing.syntax import Function, Try

_EVERYTHING = frozenset({"Exception", "BaseException"})
_REPORTS = re.compile(r"log|print|warn|debug|echo|stderr|report|capture|error", re.IGNORECASE)
_LEAVES = (ast.Return, ast.Break, ast.Continue)
_WRAPPING_METHODS = ("__exit__", "__call__")
_WRAPS = re.compile(r"\byield\b|\n\s+(async )?def ")


@dataclass(frozen=True, eq=False)
class Handler:
    at: Definition
    #: An `except` clause, a context manager, or a statement that leaves a `finally`.
    node: ast.ExceptHandler | ast.expr | ast.stmt
    #: The `try` or `with` that it belongs to.
    statement: ast.stmt
    catches: frozenset[str]
    #: The statements whose errors it gets, each with the definition that it stands in.
    covers: Sequence[tuple[Definition, ast.stmt]]
    #: What it does with an error.
    body: Sequence[ast.stmt] = ()

    @property
    def is_broad(self) -> bool:
        return not _EVERYTHING.isdisjoint(self.catches)

    @property
    def gives_up(self) -> bool:
        """Whether it only reports the error or gives a default, and does no work of its own."""
        return all(map(_gives_up, self.body))


def new_handlers(code: EditedCode) -> list[Handler]:
    found = [handler for at in code.reachable for handler in _handlers(code, NOW, at)]
    old = [h for at in code.edited(BASE) for h in _handlers(code, BASE, at)] if found else []
    found = [handler for handler in found if _is_new(code, handler, found, old)]
    by_place = {(handler.at.path, handler.node): handler for handler in found}
    for name, covers in _new_uses(code):
        for at in _definitions_of(code, name):
            for handler in _handlers(code, NOW, at):
                known = by_place.get((at.path, handler.node), handler)
                by_place[at.path, handler.node] = replace(known, covers=[*known.covers, *covers])
    return [handler for handler in by_place.values() if handler.is_broad or handler.gives_up]


def _is_new(code: EditedCode, own: Handler, now: Sequence[Handler], old: Sequence[Handler]) -> bool:
    alike = [handler for handler in old if handler.is_broad or own.catches <= handler.catches]
    if any(_covered(own) <= _covered(handler) for handler in alike):
        return False
    key = own.at.unit.key
    alike = [handler for handler in alike if handler.at.unit.key == key]
    if len(alike) < sum(h.at.unit.key == key and h.catches == own.catches for h in now):
        return True
    # The function had as many. This one is new only if it takes in a statement that was outside.
    before = (at.unit.node for at in code.edited(BASE) if at.unit.key == key)
    outside = Counter(ast.dump(n) for f in before for n in ast.walk(f) if isinstance(n, ast.stmt))
    return any(outside[shape] for shape in _covered(own).difference(*map(_covered, alike)))


def _covered(handler: Handler) -> set[str]:
    nodes = (node for _, statement in handler.covers for node in ast.walk(statement))
    return {ast.dump(node) for node in nodes if isinstance(node, ast.stmt)}


def _handlers(code: EditedCode, version: Version, at: Definition) -> Iterator[Handler]:
    for node in in_functions(at.unit):
        if isinstance(node, Try):
            covers = [(at, statement) for statement in node.body]
            if all(isinstance(statement, ast.Import | ast.ImportFrom) for statement in node.body):
                continue
            for clause in (clause for clause in node.handlers if not _raises(at, clause)):
                catches = frozenset(names_in(clause.type)) if clause.type else _EVERYTHING
                yield Handler(at, clause, node, catches, covers, clause.body)
            for leaving in (n for s in node.finalbody for n in _leaving(s)):
                yield Handler(at, leaving, node, _EVERYTHING, covers)
        elif isinstance(node, ast.With):
            for manager in (item.context_expr for item in node.items):
                if catches := _suppressed_by(code, version, at, manager):
                    yield Handler(at, manager, node, catches, [(at, s) for s in node.body])


def _leaving(node: ast.AST, kinds: tuple[type[ast.stmt], ...] = _LEAVES) -> Iterator[ast.stmt]:
    if isinstance(node, kinds):
        yield node
    inside = (ast.Return,) if isinstance(node, ast.For | ast.While) else kinds
    for child in ast.iter_child_nodes(node) if not isinstance(node, Function) else ():
        yield from _leaving(child, inside)


def _raises(at: Definition, clause: ast.ExceptHandler) -> bool:
    """Whether it always ends by raising, or keeps the error for a later `raise`."""
    if isinstance(clause.body[-1], ast.Raise) and not any(_leaving(clause)):
        return True
    keeping = (s for s in clause.body if isinstance(s, ast.Assign | ast.Expr))
    kept = {name for s in keeping if clause.name in {*names_in(s)} for name in names_in(s)}
    raises = (node for node in ast.walk(at.unit.node) if isinstance(node, ast.Raise))
    later = (node for node in raises if node.lineno > (clause.end_lineno or 0))
    return any((kept - {"self", "str"}).intersection(names_in(node)) for node in later)


def _suppressed_by(
    code: EditedCode, version: Version, at: Definition, manager: ast.expr
) -> frozenset[str]:
    name = called_name(manager)
    imports = (u.node for u in code.module(version, at.path) if u.key.name == name)
    if name == "suppress" or any("suppress" in names_in(n) for n in imports if _is_import(n)):
        return frozenset(names_in(manager)) - {name, "contextlib"}
    if ast.unparse(manager) in code.versions.text(version.other, at.path):
        return frozenset()
    exits = (d for d in _definitions_of(code, name) if d.unit.key.name == "__exit__")
    for node in (n for d in exits for n in ast.walk(d.unit.node)):
        match node:
            case ast.Return(ast.Constant(value)) if value:
                return _EVERYTHING
            case ast.Return(ast.Call() | ast.Compare() | ast.BoolOp() as answer):
                return frozenset([name, *names_in(answer), *names_in(manager)])
    return frozenset()


def _new_uses(code: EditedCode) -> Iterator[tuple[str, list[tuple[Definition, ast.stmt]]]]:
    """Yield each decorator or context manager that old code gains, and what it then covers."""
    old = {(at.unit.key, name) for at in code.edited(BASE) for name, _ in _wrappers(at)}
    for at in code.reachable:
        for name, body in _wrappers(at):
            if name and (at.unit.key, name) not in old:
                yield name, [(at, statement) for statement in body]


def _wrappers(at: Definition) -> Iterator[tuple[str, list[ast.stmt]]]:
    for node in ast.walk(at.unit.node):
        if isinstance(node, Function):
            yield from ((called_name(each), node.body) for each in node.decorator_list)
        elif isinstance(node, ast.With | ast.AsyncWith):
            yield from ((called_name(item.context_expr), node.body) for item in node.items)


def _definitions_of(code: EditedCode, name: str) -> Iterator[Definition]:
    """Yield the product's function of that name if it wraps other code, or its class's methods."""
    texts = f"def {name}(", f"class {name}:", f"class {name}("
    for path in () if hasattr(builtins, name) else code.modules_with(NOW, *texts):
        for unit in code.module(NOW, path):
            is_method = unit.key.classes[-1:] == (name,) and unit.key.name in _WRAPPING_METHODS
            if is_method or (unit.key.name == name and _WRAPS.search(unit.text)):
                yield Definition(path, unit)


def _is_import(node: ast.stmt) -> bool:
    return isinstance(node, ast.Import | ast.ImportFrom)


def _gives_up(statement: ast.stmt) -> bool:
    match statement:
        case ast.Expr(ast.Call(callee)):
            return bool(_REPORTS.search(ast.unparse(callee)))
        case ast.Return(value) | ast.Assign([ast.Name() | ast.Attribute()], value):
            calls = (n for n in ast.walk(value or statement) if isinstance(n, ast.Call))
            return all(isinstance(given, ast.Constant) for call in calls for given in call.args)
        case ast.If(_, body, others):
            return all(map(_gives_up, body + others))
    return isinstance(statement, ast.Pass | ast.Continue | ast.Break | ast.Expr | ast.Raise)
