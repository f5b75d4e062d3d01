"""Helpers for syntax trees, which both the tracer and the graders need."""

import ast
import sys

Function = ast.FunctionDef | ast.AsyncFunctionDef
if sys.version_info >= (3, 11):
    Try = ast.Try | ast.TryStar
else:
    Try = ast.Try


def bodies(node: ast.AST) -> list[list[ast.stmt]]:
    """The lists of statements directly inside a statement, in order."""
    clauses = [*getattr(node, "handlers", ()), *getattr(node, "cases", ())]
    found = [
        getattr(node, "body", None),
        *(clause.body for clause in clauses),
        getattr(node, "orelse", None),
        getattr(node, "finalbody", None),
    ]
    return [body for body in found if body]


def first_line(node: ast.stmt) -> int:
    return min(part.lineno for part in [node, *getattr(node, "decorator_list", ())])


def defaults(function: ast.FunctionDef | ast.AsyncFunctionDef) -> dict[str, ast.expr]:
    arguments = function.args
    with_default = [*arguments.posonlyargs, *arguments.args][::-1]
    pairs = [
        *[*zip(with_default, arguments.defaults[::-1], strict=False)][::-1],
        *zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True),
    ]
    return {parameter.arg: default for parameter, default in pairs if default}
