"""Whether an edit only spells the same statement in another way.

That is an imported name that is reached by another route, such as `UTC` for `timezone.utc`, or a
call that is there for a type checker, and returns its argument.
"""

import ast
from collections.abc import Mapping

from pytest_verel.system.statements import own_word, parts

#: For each name that a module imports, the names that lead to it from the top.
Imports = Mapping[str, tuple[str, ...]]

_FOR_TYPE_CHECKERS = {("typing", "cast"), ("typing_extensions", "cast"), ("sqlmodel", "col")}


def imports_of(module: ast.Module) -> Imports:
    """Leave out a name that the module binds in another way too, since it may mean either."""
    found: dict[str, tuple[str, ...]] = {}
    rebound = set()
    for node in ast.walk(module):
        match node:
            case ast.Import(names=aliases):
                routes = ((alias.asname, (*alias.name.split("."),)) for alias in aliases)
                found |= {name or route[0]: route if name else route[:1] for name, route in routes}
            case ast.ImportFrom(module=package, names=aliases, level=level):
                start = (*filter(None, ["." * level, *(package or "").split(".")]),)
                found |= {alias.asname or alias.name: (*start, alias.name) for alias in aliases}
            case (
                ast.Name(id=name, ctx=ast.Store())
                | ast.arg(arg=name)
                | ast.FunctionDef(name=name)
                | ast.AsyncFunctionDef(name=name)
                | ast.ClassDef(name=name)
            ):
                rebound.add(name)
    return {name: route for name, route in found.items() if name not in rebound}


def is_respelt(old: ast.AST, old_imports: Imports, new: ast.AST, new_imports: Imports) -> bool:
    pending = [(old, new)]
    while pending:
        was, now = pending.pop()
        was, now = _unwrapped(was, old_imports), _unwrapped(now, new_imports)
        if _lead_to_the_same(_route(was, old_imports), _route(now, new_imports)):
            continue
        old_parts, new_parts = parts(was), parts(now)
        if own_word(was, old_parts) != own_word(now, new_parts):
            return False
        pending += zip(old_parts, new_parts, strict=True)
    return True


def _unwrapped(node: ast.AST, imports: Imports) -> ast.AST:
    if isinstance(node, ast.Call) and node.args and not node.keywords:
        return node.args[-1] if _route(node.func, imports) in _FOR_TYPE_CHECKERS else node
    return node


def _route(node: ast.AST, imports: Imports) -> tuple[str, ...]:
    """Return nothing unless it is a dotted name that starts with an import."""
    names: list[str] = []
    while isinstance(node, ast.Attribute):
        names.insert(0, node.attr)
        node = node.value
    return (*imports[node.id], *names) if isinstance(node, ast.Name) and node.id in imports else ()


def _lead_to_the_same(one: tuple[str, ...], other: tuple[str, ...]) -> bool:
    """Whether they are one route, or one is a package's own short name for the other."""
    match sorted([one, other], key=len):
        case [("datetime", "UTC"), ("datetime", "timezone", "utc")]:
            return True
        case [(package, name), (top, module, same)] if (package, name) == (top, same):
            # `numpy.emath.sqrt` is not `numpy.sqrt`.
            return module.startswith("_") or module.removesuffix("s") == name.lower()
    return bool(one) and one == other
