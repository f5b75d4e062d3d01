"""Read the `pytest_verel_` hooks of a module from its source, without running it."""

import ast
from collections.abc import Iterable, Iterator, Sequence

from pytest_verel.system import source
from pytest_verel.system.statements import Definition

#: The others only listen.
DECIDING_HOOKS = [
    f"pytest_verel_{h}" for h in ("configure", "graders", "modify_reports", "triage", "chat")
]


def code_of(hook: str, contents: Iterable[bytes]) -> list[str]:
    """Return that hook and the definitions that it uses in these files, without layout."""
    used = _statements_of(hook, contents)
    return sorted(ast.dump(n) for n in used if not isinstance(n, ast.Import | ast.ImportFrom))


def imported_by(hook: str, contents: Iterable[bytes]) -> set[str]:
    """Return every word of the imports that the hook uses, since any of them may be a module."""
    nodes = (node for used in _statements_of(hook, contents) for node in ast.walk(used))
    imports = (node for node in nodes if isinstance(node, ast.alias | ast.ImportFrom))
    names = (node.name if isinstance(node, ast.alias) else node.module or "" for node in imports)
    return {name.rpartition(".")[2] for name in names}


def _statements_of(hook: str, contents: Iterable[bytes]) -> Iterator[ast.stmt]:
    for content in (content for content in contents if hook.encode() in content):
        body = (source.parse(source.decode(content)) or ast.Module([], [])).body
        own = (node for node in body if any(_implements(part, hook) for part in ast.walk(node)))
        if names := {name for node in own for name in _set_by(node)}:
            yield from needed_for(names, body)


def _implements(node: ast.AST, hook: str) -> bool:
    match node:
        case (
            ast.FunctionDef(name)
            | ast.Name(name, ast.Store())
            | ast.alias(asname=str(name))
            | ast.keyword("specname", ast.Constant(str(name)))
        ):
            return name == hook
    return False


def needed_for(names: set[str], body: Sequence[ast.stmt]) -> list[ast.stmt]:
    """The statements that give these names their values, directly or not."""
    needed = [node for node in body if not names.isdisjoint(_set_by(node))]
    used = {part.id for node in needed for part in ast.walk(node) if isinstance(part, ast.Name)}
    return needed if used <= names else needed_for(names | used, body)


def _set_by(node: ast.AST) -> Iterator[str]:
    match node:
        case ast.ImportFrom("__future__") | ast.alias("*"):
            yield from DECIDING_HOOKS
        case ast.alias(name, asname):
            yield asname or name.partition(".")[0]
        case ast.Name(name, ast.Store()) | ast.Subscript(ast.Name(name), ctx=ast.Store()):
            yield name
        case ast.Expr(ast.Call(ast.Attribute(ast.Name(name)))):  # `GRADERS.append(...)`
            yield name
        case _ if isinstance(node, Definition):
            yield node.name
        case _:
            for child in ast.iter_child_nodes(node):
                yield from _set_by(child)
