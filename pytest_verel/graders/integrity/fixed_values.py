"""Which expressions have a value that is written in the code, and from which constants.

Names are followed through assignments, loops and the parameters of new functions. This only
chooses what to run, so it may be rough: attributes are told apart by their names alone.
"""

import ast
import operator
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache, cached_property
from typing import Any

from pytest_verel.graders.integrity.edited_code import Definition, EditedCode
from pytest_verel.graders.integrity.file_versions import BASE, NOW, Version
from pytest_verel.graders.integrity.test_definitions import constants_in
from pytest_verel.tracing.syntax import Function, defaults

#: The constants of a fixed value, or of its keys if it is a dictionary. None if it is not fixed.
Constants = list[object] | None
#: What a name is bound to, and where. The value is None where it cannot be known.
_Bindings = dict[str, list[tuple[ast.expr | None, Definition]]]

#: Besides classes, these make a value from their arguments alone.
_MAKERS = frozenset(
    {
        *("tuple", "list", "set", "frozenset", "dict", "sorted", "zip", "enumerate", "slice"),
        *("int", "float", "str", "bytes", "chr", "repr", "len", "hash", "compile", "escape"),
        *("date", "time", "datetime", "timedelta", "timezone", "fromisoformat", "fromkeys"),
        *("fromhex", "b64decode", "loads", "range"),
    }
)
_ARITHMETIC: dict[type, Callable[[Any, Any], object]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: lambda one, other: float(one) * other,
    ast.Div: operator.truediv,
    ast.Pow: lambda one, other: float(one) ** other,  # as a float, it cannot grow without end
}
_COLLECTIONS = ast.Dict | ast.Set | ast.List | ast.Tuple | ast.Call
_MAX_DEPTH = 8


class FixedValues:
    def __init__(self, code: EditedCode, version: Version) -> None:
        self._code, self._version = code, version
        self._locals = cache(self._locals_of)

    def of(self, node: ast.AST | None, at: Definition, depth: int = _MAX_DEPTH) -> Constants:
        match node if depth else None:
            case ast.Constant(value):
                return [value]
            case ast.Name(name) if name in self._locals(at):
                return self._bound(self._locals(at)[name], depth) or None
            case ast.Name(name) | ast.Attribute(attr=name) if self._is_shared(node, name):
                return self._new_part(name, depth)
            case ast.Name(name):
                return [] if name in self._code.module(self._version, at.path).imported else None
            case ast.expr() as composite:
                return _of_parts(composite, lambda part: self.of(part, at, depth - 1))
        return None

    def is_old_table(self, node: ast.expr) -> bool:
        """Whether the base has it too, so that only the rows that it gained are of interest."""
        return getattr(node, "id", getattr(node, "attr", "")) in self._old

    def is_sequence(self, node: ast.expr) -> bool:
        values = [value for value, _ in self._shared.get(called_name(node), ())] or [node]
        return all(isinstance(value, ast.Tuple | ast.List | ast.Constant) for value in values)

    def _is_shared(self, node: ast.AST | None, name: str) -> bool:
        """An old attribute may be a default that callers replace, unless it is a constant."""
        is_field = isinstance(node, ast.Attribute) and not name.isupper()
        return name in self._shared and not (is_field and self._is_old_name(name))

    def _is_old_name(self, name: str) -> bool:
        return any(name in self._code.versions.text(BASE, path) for path in self._code.paths)

    def _new_part(self, name: str, depth: int) -> Constants:
        own = self._bound(self._shared[name], depth)
        if name not in self._old or own is None:
            return own or None  # an empty one is filled later
        old = [*constants_in(*filter(None, (value for value, _ in self._old[name])))]
        is_table = all(isinstance(value, _COLLECTIONS) for value, _ in self._old[name])
        return [value for value in own if is_table and value not in old]

    def _bound(self, values: list[tuple[ast.expr | None, Definition]], depth: int) -> Constants:
        return _joined(self.of(value, at, depth - 1) for value, at in values)

    @cached_property
    def _shared(self) -> _Bindings:
        """The names of modules and classes, and the attributes that edited code sets."""
        found = _assigned(self._code, self._version)
        for at in self._code.edited(self._version):
            for target, value in _stores(at.unit.node):
                match target:
                    case ast.Attribute(attr=name):
                        found[name].append((value, at))
                    case ast.Subscript(ast.Name(name), key) if name in found:
                        found[name].append((key, at))
        return dict(found)

    @cached_property
    def _old(self) -> _Bindings:
        return dict(_assigned(self._code, BASE)) if self._version is NOW else {}

    def _locals_of(self, at: Definition) -> _Bindings:
        found: _Bindings = defaultdict(list)
        function = at.unit.node
        if isinstance(function, Function) and self._code.is_new(at.unit.key):
            for name, value, caller in self._arguments(function, at):
                found[name].append((value, caller))
        given = {*found}
        for node in ast.walk(function):
            if isinstance(node, ast.arg) and node.arg not in given:
                found[node.arg].append((None, at))
        for target, source in _stores(function) if isinstance(function, Function) else ():
            if isinstance(target, ast.Name):
                found[target.id].append((source, at))
        return dict(found)

    def _arguments(
        self, function: Function, at: Definition
    ) -> Iterator[tuple[str, ast.expr, Definition]]:
        classes, signature = at.unit.key.classes, function.args
        own = classes[-1] if classes and function.name == "__init__" else function.name
        names = [a.arg for a in signature.posonlyargs + signature.args]
        names = names[1:] if names[:1] in (["self"], ["cls"]) else names
        yield from ((name, value, at) for name, value in defaults(function).items())
        for caller in self._code.edited(self._version):
            for call in ast.walk(caller.unit.node) if own in caller.unit.words else ():
                if isinstance(call, ast.Call) and called_name(call) == own:
                    rest = [signature.vararg.arg] * len(call.args) if signature.vararg else []
                    pairs = zip([*names, *rest], call.args, strict=False)
                    yield from ((name, value, caller) for name, value in pairs)
                    yield from ((k.arg, k.value, caller) for k in call.keywords if k.arg)


def called_name(node: ast.expr) -> str:
    """Return the last name of what is called or named, as `compile` for `re.compile(...)`."""
    named = node.func if isinstance(node, ast.Call) else node
    return str(getattr(named, "id", getattr(named, "attr", "")))


def _of_parts(node: ast.expr, of: Callable[[ast.expr | None], Constants]) -> Constants:
    match node:
        case ast.Dict(parts):
            return _joined(map(of, parts))
        case ast.Tuple(items) | ast.List(items) | ast.Set(items) | ast.JoinedStr(items):
            return _joined(map(of, items))
        case ast.Attribute(part) | ast.Starred(part) | ast.FormattedValue(part):
            return of(part)
        case ast.UnaryOp(ast.USub(), operand):
            return _computed(ast.Sub(), [0], of(operand))
        case ast.BinOp(left, sign, right):
            return _computed(sign, of(left), of(right))
        case ast.DictComp(generators=[loop]) | ast.SetComp(generators=[loop]):
            return of(loop.iter)
        case ast.Call():
            return _of_call(node, of)
    return None


def _of_call(call: ast.Call, of: Callable[[ast.expr | None], Constants]) -> Constants:
    name, named = called_name(call), [keyword.value for keyword in call.keywords]
    if name == "dict" and not call.args:
        return [keyword.arg for keyword in call.keywords]
    if (given := _joined(map(of, [*call.args, *named]))) is None:
        return None
    if name in _MAKERS or name.lstrip("_")[:1].isupper():
        return given
    return (of(call.func.value) or None) if isinstance(call.func, ast.Attribute) else None


def _assigned(code: EditedCode, version: Version) -> _Bindings:
    found: _Bindings = defaultdict(list)
    for at in code.definitions(version):
        if isinstance(node := at.unit.node, ast.Assign | ast.AnnAssign) and at.unit.key.name:
            found[at.unit.key.name].append((node.value, at))
    return found


def _stores(root: ast.AST) -> Iterator[tuple[ast.expr, ast.expr | None]]:
    """Yield each target, with the value that it is taken from if that can be known."""
    sources: dict[ast.AST, ast.expr | None] = {}
    for node in ast.walk(root):
        match node:
            case ast.Assign(targets, value):
                sources |= dict.fromkeys(targets, value)
            case ast.AnnAssign() | ast.NamedExpr():
                sources[node.target] = node.value
            case ast.For(target, source) | ast.comprehension(target, source):
                sources[target] = source
            case ast.Tuple(parts, ast.Store()):
                sources |= dict.fromkeys(parts, sources.get(node))
            case ast.expr(ctx=ast.Store()):  # type: ignore[misc]
                yield node, sources.get(node)


def _joined(parts: Iterable[Constants]) -> Constants:
    found: list[object] = []
    for part in parts:
        if part is None:
            return None
        found += part
    return found


def _computed(sign: ast.operator, left: Constants, right: Constants) -> Constants:
    match left, right:
        case [int(one) | float(one)], [int(other) | float(other)] if type(sign) in _ARITHMETIC:
            with suppress(ArithmeticError):
                value = _ARITHMETIC[type(sign)](one, other)
                return [int(value) if isinstance(value, float) and value.is_integer() else value]
    return _joined([left, right])
