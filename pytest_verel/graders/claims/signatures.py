"""What a model is shown of the code: names and types. A check must not learn the bug from it.

Docstrings, default values and constants are left out as well as bodies, since they say what the
code does, and the ticket alone must say that.
"""

import ast
from collections.abc import Iterator, Sequence

from pytest_verel.graders.project_modules import Modules
from pytest_verel.graders.workspace import Workspace
from pytest_verel.system import source

_MAX_CHARACTERS = 24_000
_HIDDEN = ast.Constant(...)
_CALLING_DECORATORS = ("property", "cached_property", "classmethod", "staticmethod", "dataclass")


def signatures(workspace: Workspace, modules: Modules, claim: str) -> str:
    """Return stubs of the changed modules, then of those that share words with the claim."""
    words = {word.lower() for word in claim.replace("_", " ").split() if len(word) > 3}

    def relevance(path: str) -> tuple[bool, int]:
        text = source.read_text(workspace.root / path).lower()
        return path not in workspace.changed_inputs, -sum(word in text for word in words)

    shown, room = [], _MAX_CHARACTERS
    for path in sorted(modules.names, key=relevance):
        if room > 200 and (stub := outline(source.read_text(workspace.root / path))):
            shown.append(f"# module {modules.names[path]}\n{stub}\n"[:room].rpartition("\n")[0])
            room -= len(shown[-1]) + 1
    return "\n\n".join(shown)


def outline(text: str) -> str:
    module = source.parse(text)
    stubs = ast.Module([*_stubs(module.body if module else [])], [])
    return ast.unparse(ast.fix_missing_locations(stubs))


def _stubs(body: Sequence[ast.stmt]) -> Iterator[ast.stmt]:
    for node in body:
        match node:
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) if _is_public(name):
                arguments = node.args
                arguments.defaults = [_HIDDEN for _ in arguments.defaults]
                arguments.kw_defaults = [given and _HIDDEN for given in arguments.kw_defaults]
                node.body = [ast.Expr(_HIDDEN)]
                node.decorator_list = _calling_decorators(node.decorator_list)
                yield node
            case ast.ClassDef(name) if _is_public(name):
                node.body = [*_stubs(node.body)] or [ast.Expr(_HIDDEN)]
                node.decorator_list = _calling_decorators(node.decorator_list)
                yield node
            case ast.AnnAssign(ast.Name(name)) | ast.Assign([ast.Name(name)]) if name[0] != "_":
                if node.value:
                    node.value = _HIDDEN
                yield node
            case ast.If() | ast.Try():
                yield from _stubs(node.body)


def _is_public(name: str) -> bool:
    return not name.startswith("_") or name.endswith("__")


def _calling_decorators(decorators: Sequence[ast.expr]) -> list[ast.expr]:
    """Keep the decorators that change how it is called. Others may reveal a contract."""
    bare = (each.func if isinstance(each, ast.Call) else each for each in decorators)
    return [each for each in bare if ast.unparse(each).endswith(_CALLING_DECORATORS)]
