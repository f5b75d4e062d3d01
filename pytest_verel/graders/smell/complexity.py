"""McCabe's cyclomatic complexity: one, and one more for each decision."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property

from pytest_verel.system import statements
from pytest_verel.tracing import syntax

#: The share of lines that two functions must have in common.
_SAME_FUNCTION, _SAME_BY_NAME = 0.8, 0.5


@dataclass(frozen=True, eq=False)
class Function:
    path: str
    name: str
    node: syntax.Function

    @cached_property
    def complexity(self) -> int:
        """The number of paths through it. Nested functions are counted separately."""
        total, pending = 1, list[ast.AST](self.node.body)
        for node in pending:
            if not isinstance(node, statements.Definition):
                total += _decisions(node)
                pending += ast.iter_child_nodes(node)
        return total

    def may_have_been(self, other: "Function") -> bool:
        """Whether `other` is likely this function before it was renamed or moved."""
        mine, theirs = (ast.unparse(each.node).splitlines()[1:] for each in (self, other))
        likeness = SequenceMatcher(None, mine, theirs, autojunk=False).ratio()
        return likeness >= (_SAME_BY_NAME if self.name == other.name else _SAME_FUNCTION)


def functions(path: str, module: ast.Module) -> Iterator[Function]:
    pending: list[tuple[ast.AST, str]] = [(module, "")]
    for node, scope in pending:
        if isinstance(node, statements.Definition):
            scope = f"{scope}.{node.name}".lstrip(".")
        if isinstance(node, syntax.Function):
            yield Function(path, scope, node)
        children = ast.iter_child_nodes(node)
        pending += [(child, scope) for child in children if not isinstance(child, ast.expr)]


def _decisions(node: ast.AST) -> int:
    match node:
        case (
            ast.If() | ast.IfExp() | ast.For() | ast.AsyncFor() | ast.While() | ast.ExceptHandler()
        ):
            return 1
        case ast.BoolOp(values=values):
            return len(values) - 1
        case ast.comprehension(ifs=conditions):
            return 1 + len(conditions)
        case ast.match_case(pattern, guard):
            is_default = isinstance(pattern, ast.MatchAs) and not (pattern.pattern or guard)
            return int(not is_default)
    return 0
