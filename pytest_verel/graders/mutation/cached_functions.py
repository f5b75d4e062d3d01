"""Find functions that cache a result, through which later tests depend on code they never run."""

import ast
import re
from functools import cache
from pathlib import Path

from pytest_verel.graders.mutation.exemptions import dotted
from pytest_verel.system import source
from pytest_verel.tracing.syntax import Function, bodies, defaults, first_line

_MUTABLE = (ast.Dict, ast.List, ast.Call)
_STORING = re.compile(r"_*(register|add|append|extend|insert|update|put|set|store)")
_CACHING = re.compile(r"cache|memo|lazy|once|singleton", re.IGNORECASE)


class CachedFunctions:
    def __init__(self) -> None:
        self._functions = cache(_functions)
        self.has_cache = cache(self._has_cache)
        self.fills_a_registry = cache(self._fills_a_registry)

    def _fills_a_registry(self, file: str, line: int) -> bool:
        """Whether it writes to a global or a class each time, as in `HANDLERS[name] = ...`."""
        function = self._functions(file).get(line)
        if function is None:
            return False
        places = (_place(each) for node in ast.walk(function) for each in _written(node))
        own = {"", "self", *_local_names(function)}
        return any(place.partition(".")[0] not in own for place in places)

    def _has_cache(self, file: str, line: int) -> bool:
        function = self._functions(file).get(line)
        if function is None:
            return False
        is_decorated = any(_CACHING.search(dotted(d)) for d in function.decorator_list)
        return is_decorated or _fills_a_cache(function)


def _functions(file: str) -> dict[int, Function]:
    module = source.parse(source.read_text(Path(file)))
    nodes = [*module.body] if module else []
    for node in nodes:  # statements alone, which are few
        nodes += [inner for body in bodies(node) for inner in body]
    return {first_line(node): node for node in nodes if isinstance(node, Function)}


def _fills_a_cache(function: Function) -> bool:
    """As in `if key not in TABLE: TABLE[key] = ...` or `if cls._one is None: cls._one = ...`."""
    nodes = list(ast.walk(function))
    places = {_place(each) for node in nodes for each in _filled(node)}
    places &= {_asked_about(node) for node in nodes} - {""}
    own = _local_names(function) if places else set()
    return any(place.partition(".")[0] not in own for place in places)


def _local_names(function: Function) -> set[str]:
    nodes = list(ast.walk(function))
    shared = {
        n for node in nodes if isinstance(node, ast.Global | ast.Nonlocal) for n in node.names
    }
    own = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    own |= {node.arg for node in nodes if isinstance(node, ast.arg)} - {"self", "cls"}
    shared |= {name for name, value in defaults(function).items() if isinstance(value, _MUTABLE)}
    return own - shared


def _written(node: ast.AST) -> list[ast.expr]:
    match node:
        case ast.Assign(targets=targets):
            return targets
        case ast.AugAssign(target=target):
            return [target]
        case ast.Expr(value=ast.Call(func=ast.Attribute(value=table, attr=method))):
            return [table] if _STORING.match(method) else []
    return []


def _filled(node: ast.AST) -> list[ast.expr]:
    match node:
        case ast.Assign(targets=targets):
            return targets
        case ast.Call(func=ast.Attribute(value=table, attr="setdefault")):
            return [table]
        case ast.Call(func=ast.Attribute(value=ast.Name() as table, attr=method)):
            return [table] if method in ("update", "extend", "append") else []
    return []


def _asked_about(node: ast.AST) -> str:
    match node:
        case ast.Call(func=ast.Name(id="hasattr" | "getattr"), args=[owner, name, *_]):
            return f"{_place(owner)}.{getattr(name, 'value', '')}"
        case (
            ast.Call(func=ast.Attribute(value=asked, attr="get" | "setdefault"))
            | ast.Compare(left=asked, ops=[ast.Is() | ast.IsNot()])
            | ast.Compare(ops=[ast.In() | ast.NotIn()], comparators=[asked])
            | ast.If(test=asked)
            | ast.UnaryOp(op=ast.Not(), operand=asked)
            | ast.Try(body=[ast.Return(value=ast.expr() as asked) | ast.Assign(value=asked)])
        ):
            return _place(asked)
    return ""


def _place(node: ast.AST | None) -> str:
    while isinstance(node, ast.Subscript):
        node = node.value
    return dotted(node)
