"""Calls on a cache or a database session that can be dropped without changing an answer."""

import ast
import re
from collections.abc import Sequence

from pytest_verel.graders.mutation.exemptions import assigned_names, dotted

_MAKER = re.compile(r"(^|\.)([A-Z]\w*(\.\w+)?|_*(new|make|build|create|copy)\w*)$")
#: Such a value differs each time, so the cache is its only home.
_UNREPEATABLE = re.compile(r"rand|secret|token|uuid|nonce|now|time|generate|create", re.IGNORECASE)


def fills_cache(body: Sequence[ast.stmt], index: int, scope: ast.AST) -> bool:
    """Whether it is the `cache.set(key, value)` of a function that looked there first, in vain."""
    match body[index]:
        case ast.Expr(ast.Call(ast.Attribute(owner, "set"), [key, ast.Name(id=value), *_])):
            if "cache" not in dotted(owner).lower():
                return False
        case _:
            return False
    assignments = [node for node in ast.walk(scope) if isinstance(node, ast.Assign)]
    read = {
        n for each in assignments if _gets(each.value, owner, key) for n in assigned_names(each)
    }
    made = (node for node in body[:index] if value in assigned_names(node))
    calls = [dotted(n) for node in made for n in ast.walk(node) if isinstance(n, ast.Call)]
    is_repeatable = bool(calls) and not any(map(_UNREPEATABLE.search, calls))
    returned = (node.value for node in ast.walk(scope) if isinstance(node, ast.Return))
    is_answer = value in map(dotted, returned)
    return is_repeatable and is_answer and _follows_a_miss(body, index, scope, read)


def _gets(node: ast.expr, cache: ast.expr, key: ast.expr) -> bool:
    match node:
        case ast.Call(ast.Attribute(owner, "get"), [asked, *_]):
            return ast.dump(owner) == ast.dump(cache) and ast.dump(asked) == ast.dump(key)
    return False


def _follows_a_miss(body: Sequence[ast.stmt], index: int, scope: ast.AST, read: set[str]) -> bool:
    for node in ast.walk(scope):
        match node:
            case ast.If(ast.Compare(found, [ast.Is()]) | ast.UnaryOp(ast.Not(), found)):
                if node.body is body and dotted(found) in read:
                    return True
            case ast.If(ast.Compare(found, [ast.IsNot()]) | found, [ast.Return()]):
                if node in body[:index] and dotted(found) in read:
                    return True
    return False


def commit_beside(body: Sequence[ast.stmt], index: int, scope: ast.AST) -> ast.stmt | None:
    """Return the `commit()` whose own mutant asks the same question as this call beside it.

    A session already holds a row that it loaded, and reads it again by itself after a commit.
    """
    match body[index]:
        case ast.Expr(ast.Await(value=call) | call) if isinstance(call, ast.Call) and call.args:
            row, (session, _, verb) = ast.unparse(call.args[0]), dotted(call).rpartition(".")
        case _:
            return None
    if not row.isidentifier():
        return None
    if verb == "refresh":
        beside = body[index - 1 : index]
    elif verb == "add" and index and _edits_row(body[index - 1], row) and not _makes(scope, row):
        beside = body[index + 1 : index + 2]
    else:
        return None
    calls = (node for node in beside if isinstance(node, ast.Expr))
    return next((call for call in calls if dotted(call.value) == f"{session}.commit"), None)


def _edits_row(statement: ast.stmt, row: str) -> bool:
    match statement:
        case ast.Assign(targets=[part]) | ast.AugAssign(target=part) | ast.Expr(value=part):
            return dotted(part).startswith(f"{row}.")
    return False


def _makes(scope: ast.AST, row: str) -> bool:
    """Whether the name may hold a new object, as from `Item(...)` or `Item.model_validate(...)`."""
    made = (n for n in ast.walk(scope) if isinstance(n, ast.Assign | ast.AnnAssign) and n.value)
    values = (part for n in made if row in assigned_names(n) for part in ast.walk(n))
    return any(isinstance(v, ast.Call) and _MAKER.search(dotted(v)) for v in values)
