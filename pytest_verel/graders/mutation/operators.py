"""The mutation operators. Each makes the smallest edit of the text, so that its diff reads well."""

import ast
import builtins
import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from http import HTTPStatus
from itertools import accumulate, pairwise

from pytest_verel.graders.mutation import equivalents
from pytest_verel.graders.mutation.exemptions import assigned_names, dotted
from pytest_verel.messages.mutation import Edit
from pytest_verel.system.statements import is_text
from pytest_verel.tracing.syntax import Function, defaults

_BOUNDARIES = {ast.Lt: "<=", ast.LtE: "<", ast.Gt: ">=", ast.GtE: ">"}
_OPPOSITES = {
    ast.Eq: "!=",
    ast.NotEq: "==",
    ast.Is: "is not",
    ast.IsNot: "is",
    ast.In: "not in",
    ast.NotIn: "in",
}
_ARITHMETIC = {
    ast.Add: "-",
    ast.Sub: "+",
    ast.Mult: "/",
    ast.Div: "*",
    ast.FloorDiv: "*",
    ast.Mod: "//",
    ast.Pow: "*",
    ast.LShift: ">>",
    ast.RShift: "<<",
    ast.BitOr: "&",
    ast.BitAnd: "|",
    ast.BitXor: "&",
}
#: Between two operands there is one operator, among brackets, space and comments.
_OPERATOR = re.compile(rb"#[^\n]*|(?P<it>not[\s\\]+in|is[\s\\]+not|\w+|[^\s\\()#\w]+)")
_SECRET = re.compile(r"pass|secret|token|key|salt|url|uri|dsn|version|encoding", re.IGNORECASE)
_WORD = re.compile(r"[\w.:/-]{1,40}")
_GUARD = re.compile(
    r"(^|\.)(\w+_required|user_passes_test|requires?_(auth|login|perm|role)\w*"
    r"|\w+(Required|PassesTest)Mixin)$"
)
_CHECKS_ACCESS = re.compile(r"admin|auth|perm|role|scope|user|token|key|^(require|verify|check)")
_STATUS = re.compile(r"HTTP_(\d{3})_\w+$|HTTPStatus\.(\w+)$")
_STATUS_KEYWORDS = ("status", "status_code")
_INJECTORS = ("Depends", "Security")


class Operators:
    """Makes the edits for the nodes of one file."""

    def __init__(self, text: str) -> None:
        self._data = text.encode()
        self._starts = [0, *accumulate(len(line) + 1 for line in self._data.split(b"\n"))]

    def edits(
        self, node: ast.AST, ancestors: Sequence[ast.AST], following: ast.stmt | None
    ) -> Iterator[Edit]:
        """`ancestors` lead from the statement to the node, and `following` comes after that."""
        match node:
            case ast.Compare():
                yield from self._comparisons(node, ancestors[-1], following)
            case ast.BinOp(left=left, right=right) | ast.AugAssign(target=left, value=right):
                yield from self._arithmetic(node, left, right)
            case ast.BoolOp() if not equivalents.is_index_guard(node):
                word = "or" if isinstance(node.op, ast.And) else "and"
                yield self._between("boolean", node.values[0], node.values[1], word)
            case ast.UnaryOp(op=ast.Not()):
                yield self._without_prefix("negation", node, rb"not[ \t]*")
            case ast.UnaryOp(op=ast.USub(), operand=inner) if not isinstance(inner, ast.Constant):
                yield self._without_prefix("arithmetic", node, rb"-")
            case ast.Constant():
                yield from self._constant(node, ancestors)
            case ast.Return(value=ast.expr() as value) if _is_worth_returning(value):
                yield self._replace("return", value, "None")
            case ast.Expr(value=ast.Call() | ast.Await(value=ast.Call())) if not _binds(node):
                yield self._replace("call", node, "pass")
        if isinstance(node, ast.expr | ast.Raise):
            yield from self._by_role(node, ancestors)

    def _by_role(self, node: ast.expr | ast.Raise, ancestors: Sequence[ast.AST]) -> Iterator[Edit]:
        """Edit a guard, a status or a condition, in whatever way it is spelt."""
        if isinstance(node, ast.Raise):
            if sent := _error_status(node.exc):
                yield self._replace("constant", sent[0], str(sent[1] + 1))
            return
        parent = ancestors[-1]
        if isinstance(node, ast.Call) and node.args and _is_guard_parameter(node, ancestors):
            yield self._replace("guard", node.args[0], "lambda: None")
        elif isinstance(parent, Function) and node is _strictest_guard(parent.decorator_list):
            yield self._replace("guard", node, "(lambda view: view)")
        elif isinstance(parent, ast.ClassDef) and node is _strictest_guard(parent.bases):
            yield self._replace("guard", node, 'type("NoGuard", (), {})')
        elif isinstance(node, ast.List | ast.Tuple) and _lists_guards(node, parent):
            yield self._replace("guard", node, "[]")
        elif isinstance(node, ast.Attribute) and (status := _status(node, parent)):
            yield self._replace("constant", node, str(status + 1))
        elif _needs_negating(node, parent):
            text = self._text(node)
            is_atom = isinstance(node, ast.Name | ast.Attribute | ast.Call | ast.Subscript)
            yield self._replace("negation", node, f"not {text}" if is_atom else f"not ({text})")

    def _comparisons(
        self, node: ast.Compare, parent: ast.AST, following: ast.stmt | None
    ) -> Iterator[Edit]:
        for op, operands in zip(node.ops, pairwise([node.left, *node.comparators]), strict=True):
            if type(op) in _OPPOSITES:
                yield self._between("comparison", *operands, _OPPOSITES[type(op)])
            elif not (
                equivalents.is_clamp(node, parent, following) or equivalents.reads_clock(node)
            ):
                yield self._between("boundary", *operands, _BOUNDARIES[type(op)])

    def _arithmetic(
        self, node: ast.BinOp | ast.AugAssign, left: ast.expr, right: ast.expr
    ) -> Iterator[Edit]:
        symbol = _ARITHMETIC.get(type(node.op))
        # On text and lists, the other operator only raises a TypeError, which proves nothing.
        if not symbol or any(map(_is_no_number, [left, right])) or _is_union(node):
            return
        if not equivalents.is_neutral(node.op, left, right):
            suffix = "=" if isinstance(node, ast.AugAssign) else ""
            yield self._between("arithmetic", left, right, symbol + suffix)

    def _constant(self, node: ast.Constant, ancestors: Sequence[ast.AST]) -> Iterator[Edit]:
        value = node.value
        if isinstance(value, bool):
            yield self._replace("boolean", node, str(not value))
        elif isinstance(value, int | float) and value + 1 != value and value < 2**256:
            if not equivalents.has_slack(node, ancestors):
                is_hex = isinstance(value, int) and self._text(node).lower().startswith("0x")
                spelt = hex(int(value) + 1) if is_hex else repr(round(value + 1, 12))
                yield self._replace("constant", node, spelt)
        elif isinstance(value, str) and _is_named_word(value, ancestors[-1]):
            yield self._replace("constant", node, f'"{value}X"')

    def _between(self, operator: str, left: ast.expr, right: ast.expr, symbol: str) -> Edit:
        found = _OPERATOR.finditer(self._data, self._span(left)[1], self._span(right)[0])
        return self._edit(operator, *next(m for m in found if m["it"]).span(), symbol)

    def _without_prefix(self, operator: str, node: ast.expr, prefix: bytes) -> Edit:
        found = re.compile(prefix).match(self._data, self._span(node)[0])
        assert found
        return self._edit(operator, *found.span(), "")

    def _replace(self, operator: str, node: ast.expr | ast.stmt, text: str) -> Edit:
        return self._edit(operator, *self._span(node), text)

    def _edit(self, operator: str, start: int, end: int, text: str) -> Edit:
        """`return-x` must not become `returnx`."""
        before = " " if self._data[start - 1 : start].isalnum() else ""
        after = " " if text[-1:].isalnum() and self._data[end : end + 1].isalnum() else ""
        return Edit(operator, start, end, before + text + after)

    def _text(self, node: ast.expr) -> str:
        return self._data[slice(*self._span(node))].decode()

    def _span(self, node: ast.expr | ast.stmt) -> tuple[int, int]:
        end_line, end_column = node.end_lineno or 0, node.end_col_offset or 0
        return (
            self._starts[node.lineno - 1] + node.col_offset,
            self._starts[end_line - 1] + end_column,
        )

    def line_of(self, edit: Edit) -> int:
        return bisect_right(self._starts, edit.start)


def _needs_negating(node: ast.expr, parent: ast.AST) -> bool:
    """Whether it is a condition, and no other operator already turns it round."""
    match node:
        case ast.UnaryOp(op=ast.Not()) | ast.Constant():
            return False
        case ast.Compare(ops=[op]) if type(op) in _OPPOSITES:
            return False
    conditions = [getattr(parent, "test", None), getattr(parent, "guard", None)]
    return node in (*conditions, *getattr(parent, "ifs", ()))


def _strictest_guard(nodes: Sequence[ast.expr]) -> ast.expr | None:
    """Beside `@permission_required`, no test could miss `@login_required`."""
    guards = (node for node in nodes if _GUARD.search(dotted(node)))
    return min(guards, key=lambda node: "login" in dotted(node).lower(), default=None)


def _lists_guards(node: ast.List | ast.Tuple, parent: ast.AST) -> bool:
    """`permission_classes = [IsAdminUser]`, or FastAPI's `dependencies=[Depends(admin)]`."""
    listed = {dotted(item).rpartition(".")[2] for item in node.elts}
    names = {*assigned_names(parent), getattr(parent, "arg", ""), dotted(parent).split(".")[-1]}
    if "dependencies" in names:
        return not listed.isdisjoint(_INJECTORS)
    return "permission_classes" in names and bool(listed - {"AllowAny"})


def _is_guard_parameter(node: ast.Call, ancestors: Sequence[ast.AST]) -> bool:
    """`_: User = Depends(require_admin)`, where the function never reads that parameter."""
    function = ancestors[0]
    if not isinstance(function, Function) or dotted(node).split(".")[-1] not in _INJECTORS:
        return False
    names = {name for name, value in defaults(function).items() if value is node}
    names |= {each.arg for each in ancestors if isinstance(each, ast.arg)}
    read = {n.id for part in function.body for n in ast.walk(part) if isinstance(n, ast.Name)}
    return bool(names - read and _CHECKS_ACCESS.search(dotted(node.args[0]).lower()))


def _error_status(error: ast.expr | None) -> tuple[ast.expr, int] | None:
    """The argument of `HTTPException(403)` that gives the status, and its number."""
    if not isinstance(error, ast.Call):
        return None
    given = [each.value for each in error.keywords if each.arg in _STATUS_KEYWORDS]
    given += error.args[:1] if "http" in dotted(error).lower() else []
    for node in given:
        number = node.value if isinstance(node, ast.Constant) else _named_status(node)
        if isinstance(number, int) and 300 <= number < 600:
            return node, number
    return None


def _status(node: ast.Attribute, parent: ast.AST) -> int | None:
    """The number that `status_code=status.HTTP_201_CREATED` spells out."""
    is_sent = isinstance(parent, ast.keyword) and parent.arg in _STATUS_KEYWORDS
    return _named_status(node) if is_sent else None


def _named_status(node: ast.expr) -> int | None:
    if not (found := _STATUS.search(dotted(node))):
        return None
    return int(found[1]) if found[1] else HTTPStatus.__members__.get(found[2])


def _is_worth_returning(value: ast.expr) -> bool:
    """A constant has a mutant of its own. To a caller, None is no different from these."""
    if isinstance(value, ast.Constant):
        return bool(value.value) and isinstance(value.value, str | bytes)
    return not _binds(value)


def _binds(node: ast.AST) -> bool:
    """Dropping it would change which names are local, or whether this is a generator."""
    return any(isinstance(n, ast.Yield | ast.YieldFrom | ast.NamedExpr) for n in ast.walk(node))


def _is_no_number(node: ast.expr) -> bool:
    while isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
        if _is_no_number(node.right):
            return True
        node = node.left
    is_bytes = isinstance(node, ast.Constant) and isinstance(node.value, bytes)
    return is_text(node) or is_bytes or isinstance(node, ast.List | ast.Tuple | ast.ListComp)


def _is_union(node: ast.AST) -> bool:
    """`int | None`, outside an annotation."""
    if not (isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitOr)):
        return False
    side = node.right.value if isinstance(node.right, ast.Subscript) else node.right
    name = dotted(side).rpartition(".")[2] if not isinstance(side, ast.Call) else ""
    is_class = name[:1].isupper() and not name.isupper()
    is_none = isinstance(side, ast.Constant) and side.value is None
    return is_none or is_class or isinstance(getattr(builtins, name, None), type)


def _is_named_word(text: str, parent: ast.AST) -> bool:
    """`MODE = "fast"` is data. Most other strings are prose, and a secret stays out of reports.

    `SORT_NEWEST = "newest"` is only a label, which tests too would use by its name.
    """
    names = (name for name in assigned_names(parent) if name.isupper() and not _SECRET.search(name))
    is_data = any(not f"_{name}".endswith(f"_{text.upper()}") for name in names)
    return is_data and bool(_WORD.fullmatch(text))
