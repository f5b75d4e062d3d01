"""Rewrite a module of the harness, so that each of its checks reports the values that it sees."""

import ast
import re
from collections.abc import Iterator

from pytest_verel.messages.checks import CheckKind
from pytest_verel.system import source
from pytest_verel.tracing.syntax import Function

_CHECK = "__import__('pytest_verel.session.plugins.replay_checks', fromlist=['Check']).Check"
#: Every name that the rewritten code adds starts so.
PREFIX = "_verel_check"
_CHECKS = re.compile(r"(assert|check|verify)\w*|\w*match_lines?|raises|warns")
EQUALS = re.compile(r"assert_?(?!\w*(not|almost))(\w*equals?|is)", re.IGNORECASE)
#: Such a check passes for values that are spelt differently.
_LOOSELY = re.compile(r"xml|html|json|url|count|queryset", re.IGNORECASE)
RAISES = re.compile(r"raises|warns|deprecated_call|RaisesGroup|assert\w+")

#: A node, and the field or the list's index at which an operand stands.
_Slot = tuple[ast.AST, str] | tuple[list[ast.expr], int]


def with_recorded_checks(text: str, path: str) -> str | None:
    """Return None if the module has no check."""
    if (module := source.parse(text)) is None:
        return None
    (rewriter := _Rewriter(path)).visit(module)
    return ast.unparse(ast.fix_missing_locations(module)) + "\n" if rewriter.checks else None


def called_name(node: ast.AST) -> str:
    function = node.func if isinstance(node, ast.Call) else None
    return getattr(function, "attr", None) or getattr(function, "id", "")


class _Rewriter(ast.NodeTransformer):
    def __init__(self, path: str) -> None:
        self._path, self.checks = path, 0
        self._around: list[ast.AST] = []

    def visit(self, node: ast.AST) -> ast.AST:
        if isinstance(node, ast.expr):
            return node
        if not any(isinstance(outer, Function) for outer in self._around):
            return self._within(node)
        match node:
            case ast.Assert(test):
                is_equal = [*map(type, getattr(test, "ops", ()))] in ([ast.Eq], [ast.Is])
                holds = self._calling("holds", test)
                return self._checked(ast.Expr(holds), test, is_equal, [*_operands(holds.args, 0)])
            case ast.Expr(ast.Call() as call) if _CHECKS.fullmatch(called_name(call)):
                name = called_name(call)
                is_equal = bool(EQUALS.fullmatch(name)) and not _LOOSELY.search(name)
                slots = [*_arguments(call)][:2] if is_equal else [*_inputs(call)]
                return self._checked(node, call, is_equal and len(slots) == 2, slots)
            case ast.With([ast.withitem(manager), *_]) if _awaits_an_error(manager, node.body):
                return self._checked_block(node, manager)
        return self._within(node)

    def _within(self, node: ast.AST) -> ast.AST:
        self._around.append(node)
        self.generic_visit(node)
        self._around.pop()
        return node

    def _checked(
        self, step: ast.stmt, test: ast.expr, is_equal: bool, slots: list[_Slot]
    ) -> ast.AST:
        statement = ast.unparse(test)
        sources = [self._watch(slot, index) for index, slot in enumerate(slots)]
        kind = CheckKind.EQUAL if is_equal else CheckKind.OTHER
        return _inside(self._opening(statement, kind, sources), step)

    def _checked_block(self, node: ast.With, manager: ast.expr) -> ast.AST:
        statement, last = ast.unparse(manager), node.body[-1]
        has_value = isinstance(last, ast.Expr | ast.Assign)
        sources = [self._watch((last, "value"), 0) if has_value else "the block"]
        slots = _arguments(manager) if isinstance(manager, ast.Call) else ()
        sources += [self._watch(slot, index) for index, slot in enumerate(slots, 1)]
        block = ast.withitem(self._calling("block"))
        opening = self._opening(statement, CheckKind.RAISES, sources)
        self._within(node)
        node.body = [_inside(block, *node.body)]
        return _inside(opening, node)

    def _watch(self, slot: _Slot, index: int) -> str:
        """Pass the operand through `Check.see`, and return its source."""
        match slot:
            case list(items), int(place):
                own, items[place] = (
                    items[place],
                    self._calling("see", ast.Constant(index), items[place]),
                )
            case owner, field:
                own = getattr(owner, str(field))
                setattr(owner, str(field), self._calling("see", ast.Constant(index), own))
        return ast.unparse(own)

    def _calling(self, method: str, *arguments: ast.expr) -> ast.Call:
        return ast.Call(ast.Attribute(ast.Name(f"{PREFIX}{self.checks}"), method), [*arguments], [])

    def _opening(self, statement: str, kind: CheckKind, sources: list[str]) -> ast.withitem:
        may_go_on = not any(getattr(outer, "handlers", None) for outer in self._around)
        given = (f"{self._path}:{self.checks}", statement, kind.value, sources, may_go_on)
        name = ast.Name(f"{PREFIX}{self.checks}", ast.Store())
        self.checks += 1
        return ast.withitem(ast.parse(f"{_CHECK}{given!r}", mode="eval").body, name)


def _awaits_an_error(manager: ast.expr, body: list[ast.stmt]) -> bool:
    """A parameter may be `pytest.raises(...)` in one row, and `nullcontext()` in the next."""
    if isinstance(manager, ast.Name):
        return len(body) == 1 and not any(isinstance(n, ast.Yield) for n in ast.walk(body[0]))
    return bool(RAISES.fullmatch(called_name(manager)))


def _inside(item: ast.withitem, *body: ast.stmt) -> ast.With:
    return ast.With([item], [*body])


def _operands(items: list[ast.expr], place: int) -> Iterator[_Slot]:
    """Yield the values that a condition is about."""
    node = items[place]
    while isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
        if not isinstance(node.operand, ast.Compare | ast.BoolOp | ast.Call):
            yield node, "operand"
            return
        node = node.operand
    match node:
        case ast.Compare(comparators=others):
            yield node, "left"
            yield from ((others, index) for index in range(len(others)))
        case ast.BoolOp(values=parts):
            yield from (slot for index in range(len(parts)) for slot in _operands(parts, index))
        case ast.Call():
            yield from _inputs(node)
        case _:
            yield items, place


def _inputs(call: ast.Call) -> Iterator[_Slot]:
    """Yield its arguments, after the object whose method it is: a mock, a snapshot or a string."""
    if isinstance(call.func, ast.Attribute) and ast.unparse(call.func.value) != "self":
        yield call.func, "value"
    yield from _arguments(call)


def _arguments(call: ast.Call) -> Iterator[_Slot]:
    yield from ((call.args, i) for i, a in enumerate(call.args) if not isinstance(a, ast.Starred))
    yield from ((keyword, "value") for keyword in call.keywords if keyword.arg)
