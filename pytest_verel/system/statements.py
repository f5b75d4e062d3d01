"""A module as lists of statements, without what cannot change its behaviour.

That is layout, comments, docstrings, types, and the text of an exception.
"""

import ast
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeGuard

from pytest_verel.tracing.syntax import Function, bodies, defaults

Definition = Function | ast.ClassDef
#: The line and column at which a node starts, and those at which it ends.
Span = tuple[int, int, int | None, int | None]

_TOP: tuple[tuple[str, ...], int] = ((), 0)
_NOT_BEHAVIOUR = frozenset({"annotation", "returns", "type_params", "type_comment", "ctx"})


@dataclass(frozen=True, eq=False)
class Statement:
    """A statement less its body."""

    #: One for each node, in order, and where each stands.
    words: tuple[str, ...]
    spans: tuple[Span, ...]
    in_function: bool
    #: The words of the statement that it is directly inside, and which of its clauses.
    clause: tuple[tuple[str, ...], int]
    node: ast.stmt

    @property
    def lines(self) -> set[int]:
        return {span[0] for span in self.spans}


def statements_by_scope(module: ast.Module) -> dict[str, list[Statement]]:
    """Group statements by their scope's qualified name. A definition starts its own scope."""
    scopes = defaultdict(list)
    pending = [(node, "", False, _TOP) for node in reversed(module.body)]
    while pending:
        node, scope, in_function, clause = pending.pop()
        if isinstance(node, Definition):
            scope, clause = f"{scope}.{node.name}".lstrip("."), _TOP
            in_function |= isinstance(node, Function)
        if is_prose(node):
            continue
        words, spans = zip(*_words(node), strict=True)
        scopes[scope].append(Statement(words, spans, in_function, clause, node))
        for index, body in reversed([*enumerate(bodies(node))]):
            is_level = isinstance(node, Definition) or (index and _returns_early(node))
            inner = clause if is_level else (words, index)
            pending += [(child, scope, in_function, inner) for child in reversed(body)]
    return scopes


def _returns_early(node: ast.stmt) -> bool:
    """Whether it is an `if` whose body always leaves, so that its `else` is not really nested."""
    leaving = ast.Return | ast.Raise | ast.Continue | ast.Break
    return isinstance(node, ast.If) and isinstance(node.body[-1], leaving)


def parts(node: ast.AST) -> list[ast.AST]:
    """The nodes directly inside one, less statements and types."""
    if _is_annotated(node):
        return _constraints(node)
    values = (value for name, value in ast.iter_fields(node) if name not in _NOT_BEHAVIOUR)
    items = (item for value in values for item in (value if isinstance(value, list) else [value]))
    own = [item for item in items if isinstance(item, ast.AST) and not isinstance(item, ast.stmt)]
    return [*own, *_constraints(getattr(node, "annotation", None))]


def _constraints(annotation: ast.AST | None) -> list[ast.AST]:
    """The calls in a type such as `Annotated[int, Field(gt=0)]`, which do run."""
    types = filter(_is_annotated, ast.walk(annotation)) if annotation else ()
    listed = (item for each in types for item in ast.iter_child_nodes(each.slice))
    return [item for item in listed if isinstance(item, ast.Call)]


def _is_annotated(node: ast.AST) -> TypeGuard[ast.Subscript]:
    match node:
        case ast.Subscript(value=ast.Name(id="Annotated") | ast.Attribute(attr="Annotated")):
            return True
    return False


def span_of(node: ast.AST) -> Span | None:
    """None for a node with no place of its own, such as an operator."""
    if isinstance(node, ast.stmt | ast.expr | ast.keyword | ast.arg | ast.pattern):
        return node.lineno, node.col_offset, node.end_lineno, node.end_col_offset
    return None


def is_prose(node: ast.stmt) -> bool:
    """A docstring, `...`, or a bare annotation."""
    if isinstance(node, ast.AnnAssign):
        return node.value is None and not _constraints(node.annotation)
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def is_text(node: ast.AST) -> bool:
    return isinstance(node, ast.JoinedStr) or (
        isinstance(node, ast.Constant) and isinstance(node.value, str)
    )


def is_message(node: ast.AST) -> bool:
    """Text, in any of the ways to format it."""
    match node:
        case ast.BinOp(left=text) | ast.Call(func=ast.Attribute(value=text, attr="format")):
            return is_message(text)
        case ast.IfExp(body=one, orelse=other):
            return is_message(one) and is_message(other)
    return is_text(node)


def _words(statement: ast.stmt) -> Iterator[tuple[str, Span]]:
    whole = span_of(statement)
    assert whole
    yield type(statement).__name__.removeprefix("Ann") + _names(statement), whole
    pending = [(part, whole) for part in reversed(parts(statement))]
    labels = _labels(statement)
    while pending:
        node, around = pending.pop()
        span, label = span_of(node) or around, labels.get(node, "")
        if isinstance(statement, ast.Raise) and is_message(node):
            yield "text", span
        else:
            inner = parts(node)
            yield label + own_word(node, inner), span
            pending += [(part, span) for part in reversed(inner)]
            labels |= _labels(node)


def own_word(node: ast.AST, inner: list[ast.AST]) -> str:
    """What a node is, given its parts, and less what they are."""
    if isinstance(node, ast.Constant):
        return hex(node.value) if type(node.value) is int else repr(node.value)
    return f"{type(node).__name__}{_names(node)}/{len(inner)}"


def _labels(node: ast.AST) -> dict[ast.AST, str]:
    """Say what the values in a node are for, so that a diff tells `a=0` from `b=0`."""
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef():
            return {value: f"{name}=" for name, value in defaults(node).items()}
        case ast.Dict(keys=keys, values=values):
            pairs = zip(keys, values, strict=True)
            return {value: f"{ast.unparse(key)}=" for key, value in pairs if key and is_text(key)}
        case (
            ast.keyword(arg=name, value=ast.Constant() as value)
            | ast.Assign(targets=[ast.Name(id=name)], value=ast.Constant() as value)
            | ast.AnnAssign(target=ast.Name(id=name), value=ast.Constant() as value)
        ):
            return {value: f"{name}="}
        case ast.UnaryOp(operand=operand):
            return {operand: "opposite "}
    return {}


def _names(node: ast.AST) -> str:
    if isinstance(node, Definition):  # renaming one changes none of its logic
        return ""
    return "".join(f" {value}" for _, value in ast.iter_fields(node) if isinstance(value, str))
