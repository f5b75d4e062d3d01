"""Find the new `raise` and `assert` statements by which a new condition validates its input."""

import ast
from collections.abc import Iterator, Sequence

from pytest_verel.graders.integrity.edited_code import Definition, EditedCode
from pytest_verel.graders.integrity.file_versions import BASE
from pytest_verel.graders.integrity.new_conditions import Condition
from pytest_verel.graders.integrity.test_definitions import names_in

Rejection = ast.Raise | ast.Assert


def new_rejections(
    code: EditedCode, conditions: Sequence[Condition]
) -> Iterator[tuple[str, Rejection]]:
    checks = {check.node for condition in conditions for check in condition.checks}
    # A condition may reach its `raise` through a variable, or as the result of its function.
    names = {condition.at.unit.key.name for condition in conditions}
    for node in (n for condition in conditions for n in ast.walk(condition.at.unit.node)):
        if isinstance(node, ast.Assign | ast.AnnAssign) and not checks.isdisjoint(ast.walk(node)):
            stored = (n for n in ast.walk(node) if isinstance(getattr(n, "ctx", None), ast.Store))
            names |= {name for target in stored for name in names_in(target)} - {"self"}
    old = {at.unit.key: len(_rejections(at)) for at in code.edited(BASE)}
    for at in code.reachable:
        own = _rejections(at)
        for rejection in own if len(own) > old.get(at.unit.key, 0) else ():
            around = _deciding(at, rejection)
            if not (checks.isdisjoint(ast.walk(around)) and names.isdisjoint(names_in(around))):
                yield at.path, rejection


def _rejections(at: Definition) -> list[Rejection]:
    """A bare `raise` only lets an error go on."""
    nodes = (node for node in ast.walk(at.unit.node) if isinstance(node, Rejection))
    return [node for node in nodes if isinstance(node, ast.Assert) or node.exc]


def _deciding(at: Definition, rejection: Rejection) -> ast.AST:
    """Return the statement that holds it, with all the clauses of that statement."""
    if isinstance(rejection, ast.Assert):
        return rejection
    parents = {child: n for n in ast.walk(at.unit.node) for child in ast.iter_child_nodes(n)}
    node = parents[rejection]
    while not isinstance(node, ast.stmt) or getattr(parents.get(node), "orelse", []) == [node]:
        node = parents[node]
    return node
