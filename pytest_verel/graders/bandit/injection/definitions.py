"""One module's functions and classes, and the variables that several functions can write to."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from pytest_verel.graders.import_aliases import imported_names
from pytest_verel.tracing.syntax import Function

#: The methods that put their arguments into the object.
ADDING = {"append", "appendleft", "extend", "insert", "add", "update", "setdefault"}


class Store(NamedTuple):
    #: None for a field, which the caller of the class sets.
    value: ast.expr | None
    function: Function | None
    owner: ast.ClassDef | None


class Definitions:
    def __init__(self, module: ast.Module) -> None:
        self.imports = imported_names(module)
        self.functions = {node.name: node for node in module.body if isinstance(node, Function)}
        self.classes: dict[str, ast.ClassDef] = {}
        #: The class that each function stands in, at any depth.
        self.owners: dict[Function, ast.ClassDef | None] = {}
        #: The names that a function writes to, though they are not its own.
        self.shared: set[str] = set()
        self._stores = defaultdict[str, list[Store]](list)
        self._family, self.local_names = cache(self._relatives), cache(_local_names)
        self._visit(module, None, None)
        self.enums = {name for name, node in self.classes.items() if _is_enum(node)}

    def stores(self, owner: ast.ClassDef, attribute: str) -> list[Store]:
        family = [None, *self._family(owner)]
        return [store for store in self._stores[attribute] if store.owner in family]

    def methods(self, owner: ast.ClassDef, name: str) -> list[Function]:
        members = (node for each in self._family(owner) for node in each.body)
        return [node for node in members if isinstance(node, Function) and node.name == name]

    def _relatives(self, owner: ast.ClassDef) -> list[ast.ClassDef]:
        """The class, with its bases and subclasses in this module."""
        return [
            other
            for other in self.classes.values()
            if other is owner or other.name in _bases(owner) or owner.name in _bases(other)
        ]

    def _visit(
        self, parent: ast.AST, function: Function | None, owner: ast.ClassDef | None
    ) -> None:
        for node in _in_scope(parent):
            if isinstance(node, Function):
                self.owners[node] = owner
                self._visit(node, node, owner)
            elif isinstance(node, ast.ClassDef):
                self.classes[node.name] = node
                self._visit(node, None, node)
            elif isinstance(node, ast.Global | ast.Nonlocal):
                self.shared.update(node.names)
            for target, value in _writes(node):
                if isinstance(target, ast.Name) and isinstance(parent, ast.ClassDef):
                    self._declare(target.id, node, value, parent)
                else:
                    self._store(target, Store(value, function, owner))

    def _store(self, target: ast.expr, store: Store) -> None:
        if isinstance(target, ast.Attribute):
            is_own = ast.unparse(target.value) in ("self", "cls")
            self._stores[target.attr].append(store if is_own else store._replace(owner=None))
        elif isinstance(target, ast.Name) and store.function:
            self.shared |= {target.id} - self.local_names(store.function)

    def _declare(
        self, name: str, node: ast.AST, value: ast.expr | None, owner: ast.ClassDef
    ) -> None:
        has_fields = owner.decorator_list or {*_bases(owner)} - {*self.classes, "ABC"}
        is_annotated = isinstance(node, ast.AnnAssign) and not name.isupper()
        is_field = has_fields and is_annotated and "ClassVar" not in ast.unparse(node)
        if is_field or value:
            self._stores[name].append(Store(None if is_field else value, None, owner))


def parameters(arguments: ast.arguments) -> list[ast.arg]:
    named = [*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs]
    return [*named, *filter(None, [arguments.vararg, arguments.kwarg])]


def assigned_names(function: Function) -> set[str]:
    names = (node for node in _in_scope(function) if isinstance(node, ast.Name))
    return {name.id for name in names if isinstance(name.ctx, ast.Store)}


def _local_names(function: Function) -> set[str]:
    return assigned_names(function).union(each.arg for each in parameters(function.args))


def _in_scope(parent: ast.AST) -> Iterator[ast.AST]:
    pending = [*ast.iter_child_nodes(parent)]
    for node in pending:
        yield node
        if not isinstance(node, Function | ast.ClassDef):
            pending += ast.iter_child_nodes(node)


def _writes(node: ast.AST) -> Iterator[tuple[ast.expr, ast.expr | None]]:
    match node:
        case ast.Assign(targets, value):
            yield from ((inner, value) for target in targets for inner in _variables(target))
        case ast.AnnAssign(target=target, value=given) | ast.AugAssign(target=target, value=given):
            yield from ((inner, given) for inner in _variables(target))
        case ast.Call(ast.Attribute(target, name), arguments, keywords) if name in ADDING:
            yield from ((target, each) for each in [*arguments, *(k.value for k in keywords)])


def _variables(target: ast.expr) -> list[ast.expr]:
    if isinstance(target, ast.Tuple | ast.List):
        return [inner for each in target.elts for inner in _variables(each)]
    return _variables(target.value) if isinstance(target, ast.Subscript) else [target]


def _bases(node: ast.ClassDef) -> list[str]:
    return [ast.unparse(base).rpartition(".")[2] for base in node.bases]


def _is_enum(node: ast.ClassDef) -> bool:
    return any(re.search("(Enum|Choices)$", base) for base in _bases(node))
