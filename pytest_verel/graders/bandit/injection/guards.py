"""What a condition or an annotation proves about a value."""

import ast
import re
from collections.abc import Callable, Collection, Iterator

from pytest_verel.graders.bandit.injection.values import DOUBTFUL, HARMLESS, Value, either

Evaluate = Callable[[ast.expr], Value]
_Facts = Iterator[tuple[ast.expr, Value]]

_PLAIN_TEXT = {"isdigit", "isdecimal", "isnumeric", "isalnum", "isalpha", "isidentifier"}
_SAME_WORDS = {"lower", "upper", "casefold", "strip", "lstrip", "keys"}
_NUMBERS = {"int", "float", "bool", "Decimal", "UUID", "date", "datetime"}
_AROUND_A_TYPE = re.compile(
    r"(?i)\w+\.|\b(none|optional|union|list|(frozen)?set|tuple|sequence|iterable|collection)\b"
)


def proven(test: ast.expr, holds: bool, evaluate: Evaluate) -> dict[str, Value]:
    """Return the variables that are known to be harmless if the test holds, or if it does not."""
    facts = _facts(test, holds, evaluate)
    return {ast.unparse(_subject(node)): value for node, value in facts if not value.traces}


def by_annotation(annotation: ast.expr | None, enums: Collection[str]) -> Value | None:
    """Return None for a type that can be any text. Python does not enforce an `int`."""
    text = ast.unparse(annotation).strip("'") if annotation else "str"
    names = {*re.findall(r"\w+", _AROUND_A_TYPE.sub("", re.sub(r"Literal\[.*?\]", "", text)))}
    if names <= {*enums} and (names or "Literal" in text):
        return HARMLESS
    return DOUBTFUL if names and names <= {*enums, *_NUMBERS} else None


def _facts(test: ast.expr, holds: bool, evaluate: Evaluate) -> _Facts:
    match test:
        case ast.UnaryOp(ast.Not(), operand):
            yield from _facts(operand, not holds, evaluate)
        case ast.NamedExpr(_, value):
            yield from _facts(value, holds, evaluate)
        case ast.BoolOp(op, values):
            yield from _of_several(values, isinstance(op, ast.And) == holds, holds, evaluate)
        case ast.Compare(left, [op], [right]):
            yield from _of_comparison(left, op, right, holds, evaluate)
        case ast.Call():
            yield from _of_call(test, holds, evaluate)
        case _ if not holds:
            yield test, HARMLESS
            yield from _of_empty(evaluate(test).origin or test, evaluate)


def _of_empty(node: ast.expr, evaluate: Evaluate) -> _Facts:
    """If nothing is left once the allowed members are taken out, then all are allowed."""
    match node:
        case ast.BinOp(left, ast.Sub(), right):
            yield left, evaluate(right)
        case ast.ListComp(_, [loop]) | ast.SetComp(_, [loop]) if len(loop.ifs) == 1:
            if value := proven(loop.ifs[0], False, evaluate).get(ast.unparse(loop.target)):
                yield loop.iter, value


def _of_several(tests: list[ast.expr], are_all: bool, holds: bool, evaluate: Evaluate) -> _Facts:
    each = [proven(test, holds, evaluate) for test in tests]
    for name in {name for facts in each for name in facts}:
        if are_all or all(name in facts for facts in each):
            yield ast.Name(name), either(facts[name] for facts in each if name in facts)


def _of_comparison(
    left: ast.expr, op: ast.cmpop, right: ast.expr, holds: bool, evaluate: Evaluate
) -> _Facts:
    is_subset = holds and isinstance(op, ast.LtE) and evaluate(left).element
    if isinstance(op, ast.Is | ast.IsNot) and ast.unparse(right) == "None":
        yield from _facts(left, isinstance(op, ast.IsNot) == holds, evaluate)
    elif isinstance(op, ast.In if holds else ast.NotIn):
        yield left, evaluate(right).each
    elif isinstance(op, ast.Eq if holds else ast.NotEq) or is_subset:
        yield left, evaluate(right)


def _of_call(call: ast.Call, holds: bool, evaluate: Evaluate) -> _Facts:
    match call.func, call.args:
        case ast.Name("all" | "any" as name), [ast.GeneratorExp(test, [loop])]:
            facts = proven(test, holds, evaluate) if (name == "all") == holds else {}
            if (value := facts.get(ast.unparse(loop.target))) and not loop.ifs:
                yield loop.iter, value
        case _ if not holds:
            return
        case ast.Name("isinstance"), [subject, kind] if by_annotation(kind, ()):
            yield subject, HARMLESS
        case ast.Attribute(subject, name), [] if name in _PLAIN_TEXT:
            yield subject, HARMLESS
        case ast.Attribute(subject, "issubset"), [allowed]:
            yield subject, evaluate(allowed)
        case ast.Attribute(_, "match" | "fullmatch"), [*_, subject]:
            yield subject, DOUBTFUL


def _subject(node: ast.expr) -> ast.expr:
    """Return the `order` of `order.lower()`, or the `fields` of `set(fields)`."""
    match node:
        case ast.Call(ast.Attribute(inner, name)) if name in _SAME_WORDS:
            return _subject(inner)
        case ast.Call(ast.Name("set" | "frozenset" | "str"), [inner]):
            return _subject(inner)
    return node
