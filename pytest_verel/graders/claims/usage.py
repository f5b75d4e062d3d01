"""How the project's tests and callers use its code: the shapes of arguments and results.

No number and no expected value is shown, since a wrong implementation comes with wrong tests. Texts
stay only in a test's arguments, where they are paths, options and kinds of things.
"""

import ast
import copy
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress

from pytest_verel.system import source

_HIDDEN = ast.Constant(...)
_DRIVERS = (
    "get",
    "post",
    "put",
    "patch",
    "delete",
    "invoke",
    "run",
    "check_output",
    "call_command",
)
_LONGEST = 400


def uses_in(text: str, names: Collection[str], *, is_test: bool) -> Iterator[str]:
    """Yield the calls of `names` in a module, and in a test those of clients and commands too."""
    if not (module := source.parse(text)):
        return
    constants = dict(_assigned(module.body))
    for function in ast.walk(module):
        if isinstance(function, ast.FunctionDef | ast.AsyncFunctionDef):
            values = constants | dict(_first_case(function)) | dict(_assigned(ast.walk(function)))
            with suppress(RecursionError):
                yield from _uses_in_function(function, values, names, is_test)


def _uses_in_function(
    function: ast.AST, values: Mapping[str, ast.expr], names: Collection[str], is_test: bool
) -> Iterator[str]:
    def is_use(node: ast.AST) -> bool:
        """Whether it is such a call, or something that is read from its result."""
        match node:
            case ast.Call(ast.Name(name) | ast.Attribute(_, name)) if name in names:
                return True
            case ast.Call(ast.Name(name) | ast.Attribute(_, name), [_, *_]) if name in _DRIVERS:
                return is_test
            case ast.Call(inner) | ast.Attribute(inner) | ast.Subscript(inner):
                return is_use(inner)
        return False

    inline, pending = _Inline(values), [function]
    while pending:
        node, result = pending.pop(0), ""
        match node:
            case ast.Compare(left, [ast.Eq()], [right]) if is_use(inline.copy(left)):
                node, expected = left, _Shape(keeps_texts=False).visit(inline.copy(right))
                result = f"  # like {ast.unparse(expected)}" if _has_keys(expected) else ""
        is_read = isinstance(node, ast.Call | ast.Attribute | ast.Subscript)
        if (is_read or result) and is_use(use := inline.copy(node)):
            line = ast.unparse(_Shape(keeps_texts=is_test).visit(use)) + result
            # A caller is a body, so it is shown only for keys, which no signature gives.
            if len(line) <= _LONGEST and (is_test or _has_keys(use)):
                yield line
        else:
            pending += ast.iter_child_nodes(node)


def _has_keys(node: ast.AST) -> bool:
    for part in ast.walk(node):
        match part:
            case ast.Dict([_, *_]) | ast.Subscript(_, ast.Constant(str())):
                return True
            case ast.Call(ast.Name("dict"), _, [_, *_]):
                return True
    return False


def _assigned(nodes: "Iterator[ast.AST] | list[ast.stmt]") -> Iterator[tuple[str, ast.expr]]:
    for node in nodes:
        match node:
            case ast.Assign([ast.Name(name)], value):
                yield name, value
            case ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                yield name, value


def _first_case(function: ast.FunctionDef | ast.AsyncFunctionDef) -> Iterator[tuple[str, ast.expr]]:
    for decorator in function.decorator_list:
        match decorator:
            case ast.Call(ast.Attribute(_, "parametrize"), [names, ast.List([case, *_]), *_]):
                words = (n.value for n in ast.walk(names) if isinstance(n, ast.Constant))
                given = " ".join(map(str, words)).replace(",", " ").split()
                parts = getattr(case, "elts", None) or getattr(case, "args", [])
                yield from zip(given, parts if len(given) > 1 else [case], strict=False)


class _Inline(ast.NodeTransformer):
    """Puts a variable's value in its place, a few levels deep."""

    def __init__(self, values: Mapping[str, ast.expr]) -> None:
        self._values = values
        self._open: list[str] = []

    def copy(self, node: ast.AST) -> ast.AST:
        inlined: ast.AST = self.visit(copy.deepcopy(node))
        return inlined

    def visit_Name(self, node: ast.Name) -> ast.AST:
        if node.id not in self._values or node.id in self._open or len(self._open) > 2:
            return node
        self._open.append(node.id)
        value = self.copy(self._values[node.id])
        self._open.pop()
        return value


class _Shape(ast.NodeTransformer):
    """Keeps calls, containers and keys. A value gives way to its type, and a formula to `...`."""

    def __init__(self, *, keeps_texts: bool) -> None:
        self._keeps_texts = keeps_texts

    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        if self._keeps_texts and isinstance(node.value, str):
            return node
        return _HIDDEN if node.value in (None, ...) else ast.Name(type(node.value).__name__)

    def visit_Dict(self, node: ast.Dict) -> ast.AST:
        keys = [key if key is None or _is_text(key) else self.visit(key) for key in node.keys]
        named = () if self._keeps_texts else (ast.Name, ast.Attribute)  # such as `Tier.GOLD`
        values = [_HIDDEN if isinstance(it, named) else self.visit(it) for it in node.values]
        return ast.Dict(keys, values)

    def visit_List(self, node: ast.List) -> ast.AST:
        """How many there are may be an answer too."""
        items = [*map(self.visit, node.elts)]
        return ast.List(items if self._keeps_texts else [*items[:1], _HIDDEN])

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        key = node.slice if _is_text(node.slice) else _HIDDEN
        return ast.Subscript(self.visit(node.value), key)

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        return self.generic_visit(node) if isinstance(node.op, ast.BitOr) else _HIDDEN

    def visit_Compare(self, node: ast.AST) -> ast.AST:
        return _HIDDEN

    visit_IfExp = visit_BoolOp = visit_UnaryOp = visit_Lambda = visit_Compare
    visit_ListComp = visit_SetComp = visit_DictComp = visit_GeneratorExp = visit_Compare

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.AST:
        parts = (part.value if isinstance(part, ast.Constant) else "{}" for part in node.values)
        return self.visit_Constant(ast.Constant("".join(map(str, parts))))


def _is_text(node: ast.AST) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str)
