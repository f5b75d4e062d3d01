"""The functions that the change wrote or edited, and that may have a contract."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

from pytest_verel.graders.project_modules import Modules
from pytest_verel.graders.workspace import Workspace
from pytest_verel.system import source
from pytest_verel.tracing.syntax import first_line

_SIGNS = re.compile(
    r"""(^|["'])\s*(pre|post|inv)(\[.*\])?::?\s|^\s*(import|from) (icontract|deal)\b""",
    re.MULTILINE,
)


@dataclass(frozen=True)
class ContractFunction:
    path: str
    module: str
    #: From the module, as in `Account.withdraw`.
    name: str
    lines: range


@dataclass(frozen=True)
class _Definition:
    node: ast.FunctionDef
    classes: Sequence[ast.ClassDef]

    @property
    def gist(self) -> str:
        """Its source without layout, plus its classes' docstrings and decorators."""
        around = [
            [ast.get_docstring(each), *map(ast.unparse, each.decorator_list)]
            for each in self.classes
        ]
        return f"{around}{ast.unparse(self.node)}"

    @property
    def is_documented(self) -> bool:
        parts: list[ast.FunctionDef | ast.ClassDef] = [self.node, *self.classes]
        return any(p.decorator_list or _SIGNS.search(ast.get_docstring(p) or "") for p in parts)


def targets(workspace: Workspace, modules: Modules) -> Iterator[ContractFunction]:
    @cache
    def mentions_contracts(path: str) -> bool:
        return bool(_SIGNS.search(source.read_text(workspace.root / path)))

    for path in (path for path in workspace.changed if path in modules.names):
        old = workspace.checkout.content_at(workspace.since, path)
        before = {name: function.gist for name, function in _functions(source.decode(old or b""))}
        for name, function in dict(_functions(source.read_text(workspace.root / path))).items():
            may_inherit = any(each.bases for each in function.classes)
            may_have_one = (function.is_documented and mentions_contracts(path)) or (
                may_inherit and any(map(mentions_contracts, modules.names))
            )
            if may_have_one and before.get(name) != function.gist:
                node = function.node
                lines = range(first_line(node), (node.end_lineno or node.lineno) + 1)
                yield ContractFunction(path, modules.names[path], name, lines)


def _functions(text: str) -> Iterator[tuple[str, _Definition]]:
    module = source.parse(text)
    return _functions_in(module.body if module else [], [])


def _functions_in(
    body: Sequence[ast.stmt], classes: Sequence[ast.ClassDef]
) -> Iterator[tuple[str, _Definition]]:
    for node in body:
        if isinstance(node, ast.FunctionDef):
            name = ".".join([*(each.name for each in classes), node.name])
            yield name, _Definition(node, classes)
        elif isinstance(node, ast.ClassDef):
            yield from _functions_in(node.body, [*classes, node])
        elif isinstance(node, ast.If | ast.Try):
            yield from _functions_in([*node.body, *node.orelse], classes)
