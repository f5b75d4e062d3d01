"""The places in a module that can be given a type, under names that outlast an edit."""

import ast
import re
from collections.abc import Iterator

from pytest_verel.tracing.syntax import Function

#: Ends the name of a class attribute whose annotation may make it a field.
FIELD = "(field)"
#: The place's name, the type that is there, and its node.
Declaration = tuple[str, ast.expr | None, ast.stmt | ast.arg]


def declarations(parent: ast.AST, scope: str = "") -> Iterator[Declaration]:
    """Of several definitions of one name, only the first counts."""
    seen = set[str]()
    has_fields = isinstance(parent, ast.ClassDef) and (parent.bases or parent.decorator_list)
    for node in _statements_in(parent):
        name = node.name if isinstance(node, Function | ast.ClassDef) else assigned_name(node)
        if name and name not in seen:
            seen.add(name)
            yield from _in_statement(node, f"{scope}.{name}", FIELD if has_fields else "")


def assigned_name(node: ast.stmt) -> str:
    match node:
        case ast.Assign([target]) | ast.AnnAssign(target):
            return str(getattr(target, "id", getattr(target, "attr", "")))
    return ""


def _in_statement(node: ast.stmt, name: str, ending: str) -> Iterator[Declaration]:
    if isinstance(node, Function):
        arguments = (each for each in ast.walk(node.args) if isinstance(each, ast.arg))
        yield from ((f"{name}({each.arg})", each.annotation, each) for each in arguments)
        yield f"{name}()", node.returns, node
    if isinstance(node, ast.Assign | ast.AnnAssign):
        is_alias = re.fullmatch(r"\._?[A-Z]+[a-z]\w*", name)
        yield name + ending, node.value if is_alias else getattr(node, "annotation", None), node
    else:
        yield from declarations(node, name)


def _statements_in(parent: ast.AST) -> Iterator[ast.stmt]:
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, ast.stmt):
            yield node
        if not isinstance(node, Function | ast.ClassDef | ast.expr):
            yield from _statements_in(node)
