"""Follow values through every function of one module, and into the functions that those call."""

import ast
import re
from collections.abc import Iterable, Sequence
from functools import cache

from pytest_verel.graders.bandit.injection import guards, sinks, values
from pytest_verel.graders.bandit.injection.definitions import (
    Definitions,
    Store,
    assigned_names,
    parameters,
)
from pytest_verel.graders.bandit.injection.expressions import Scope
from pytest_verel.graders.bandit.injection.library import Call
from pytest_verel.graders.bandit.injection.sinks import Use
from pytest_verel.graders.bandit.injection.statements import Walk
from pytest_verel.graders.bandit.injection.values import (
    CONSTANT,
    DOUBTFUL,
    HARMLESS,
    Value,
    Variables,
    either,
    lines_of,
    merged,
    outside,
)
from pytest_verel.graders.import_aliases import full_name
from pytest_verel.tracing.syntax import Function, defaults

_MAX_DEPTH = 2
_NAMES_A_CONSTANT = re.compile(r"_*[A-Z][A-Z\d_]*|__\w+__|db_table|_meta")
_OF_A_REQUEST = {"GET", "POST", "META", "COOKIES", "FILES"}
_OF_THE_SYSTEM = {"sys.executable", "sys.prefix", "os.sep", "os.devnull", "os.linesep"}


class ModuleFlow:
    def __init__(self, module: ast.Module) -> None:
        self.definitions = Definitions(module)
        #: Where text is run, or leaves the function. Those inside a followed call come apart.
        self.uses: list[Use] = []
        self.uses_in_calls: list[Use] = []
        #: Each text that is put together, with its lines.
        self.texts: list[tuple[range, Value]] = []
        self._following: list[ast.AST] = []
        self._globals: Variables = {}
        self._run, self._member = cache(self._run_anew), cache(self._member_anew)
        walk = Walk(Scope(self, None, {}))
        self._globals = walk.block(module.body, {}) or {}
        # What was followed so far saw no globals.
        self._run.cache_clear()
        self._member.cache_clear()
        self.uses_in_calls.clear()
        self._walk_all(walk.inner, {})

    def note_text(self, node: ast.expr, value: Value) -> None:
        if not isinstance(node, ast.Call) or sinks.fills_in(node):
            self.texts.append((lines_of(node), value))

    def note_call(self, call: Call) -> None:
        self._note(sinks.in_call(call))

    def note_kept(self, node: ast.expr | ast.stmt, value: Value) -> None:
        if not self._following:
            self._note(sinks.in_passing(node, value))

    def global_name(self, name: str) -> Value:
        if name in self.definitions.shared:
            return outside(name)
        if name in self.definitions.enums:
            return HARMLESS
        if (value := self._globals.get(name)) is None:
            full = self.definitions.imports.get(name, name)
            return (
                CONSTANT if _NAMES_A_CONSTANT.fullmatch(full.rpartition(".")[2]) else outside(name)
            )
        # Such a setting is read once, and not for each request.
        return DOUBTFUL if value.traces and name.isupper() else value

    def attribute(self, node: ast.Attribute, whole: Value, owner: ast.ClassDef | None) -> Value:
        name = node.attr
        if (holder := self._class_of(node.value, owner)) and (own := self._member(holder, name)):
            is_built = any(trace.first for trace in own.traces)
            return outside(ast.unparse(node)) if own.traces and not is_built else own
        is_constant = _NAMES_A_CONSTANT.fullmatch(name) and name not in {*_OF_A_REQUEST, "__dict__"}
        if is_constant or full_name(node, self.definitions.imports) in _OF_THE_SYSTEM:
            return CONSTANT
        return whole.accessed(f".{name}")

    def result(self, call: Call, caller: Scope) -> Value | None:
        """Return what a function or class of this module gives for these arguments."""
        match call.node.func:
            case ast.Name(name) if name in self.definitions.enums:
                return HARMLESS
            case ast.Name(name) if name in self.definitions.functions and name not in caller.names:
                functions = [self.definitions.functions[name]]
            case ast.Attribute(whole, name) if holder := self._class_of(whole, caller.owner):
                functions = self.definitions.methods(holder, name)
            case _:
                return None
        if not functions or len(self._following) >= _MAX_DEPTH or {*functions} & {*self._following}:
            return None
        return either([self._follow(function, call, caller) for function in functions])

    def _note(self, uses: Iterable[Use]) -> None:
        (self.uses_in_calls if self._following else self.uses).extend(uses)

    def _walk_all(self, definitions: Sequence[Function | ast.ClassDef], around: Variables) -> None:
        for node in dict.fromkeys(definitions):
            is_class = isinstance(node, ast.ClassDef)
            names = around if isinstance(node, ast.ClassDef) else around | self._parameters(node)
            walk, end = self._walk(node, names)
            self._walk_all(walk.inner, around if is_class else end or names)

    def _walk(
        self, node: Function | ast.ClassDef, names: Variables
    ) -> tuple[Walk, Variables | None]:
        owner = node if isinstance(node, ast.ClassDef) else self.definitions.owners[node]
        walk = Walk(Scope(self, owner, names))
        return walk, merged([walk.block(node.body, names), *walk.exits])

    def _parameters(self, function: Function) -> Variables:
        enums = self.definitions.enums
        return {
            each.arg: guards.by_annotation(each.annotation, enums) or outside(each.arg)
            for each in parameters(function.args)
        }

    def _follow(self, function: Function, call: Call, caller: Scope) -> Value:
        passed, given = _passed(function, call), {}
        if passed is not None:
            given = {n: Scope(self, None, {}).value(node) for n, node in defaults(function).items()}
            given |= {name: value for name, (_, value) in passed.items()}
        value, end = self._run(function, tuple(given.items()))
        # It may have checked an argument, or added to one.
        for name, (node, _) in (passed or {}).items():
            if name in end and isinstance(node, ast.Name) and node.id in caller.names:
                caller.names[node.id] = end[name]
        return value

    def _run_anew(
        self, function: Function, given: tuple[tuple[str, Value], ...]
    ) -> tuple[Value, Variables]:
        """Return its result, and in the end those parameters that it never assigns to."""
        self._following.append(function)
        walk, end = self._walk(function, self._parameters(function) | dict(given))
        self._following.pop()
        is_opaque = not (walk.returned and _is_plain(function))
        value = either([*walk.returned, *[outside(f"{function.name}()")] * is_opaque])
        kept = dict(given).keys() - assigned_names(function)
        return value, {name: end[name] for name in kept} if end else {}

    def _class_of(self, node: ast.expr, owner: ast.ClassDef | None) -> ast.ClassDef | None:
        name = node.id if isinstance(node, ast.Name) else ""
        return owner if name in ("self", "cls") else self.definitions.classes.get(name)

    def _member_anew(self, owner: ast.ClassDef, name: str) -> Value | None:
        methods = (each for each in self.definitions.methods(owner, name) if each.decorator_list)
        found = [self._run(each, ())[0] for each in methods if each not in self._following]
        found += map(self._stored, self.definitions.stores(owner, name))
        return either(found) if found else None

    def _stored(self, store: Store) -> Value:
        if store.value is None:
            return outside("a field")
        if store.value in self._following:
            return values.NOTHING
        function = store.function
        names = (
            {name: outside(name) for name in self.definitions.local_names(function)}
            if function
            else {}
        )
        self._following.append(store.value)
        value = Scope(self, store.owner, names).value(store.value)
        self._following.pop()
        return value


def _passed(function: Function, call: Call) -> dict[str, tuple[ast.expr, Value]] | None:
    """Return each argument by its parameter's name, or None if a star hides which is which."""
    node, signature = call.node, function.args
    if "**" in call.keywords or any(isinstance(each, ast.Starred) for each in node.args):
        return None
    order = [each.arg for each in (*signature.posonlyargs, *signature.args)]
    order = order[1:] if call.receiver and order[:1] in (["self"], ["cls"]) else order
    passed = dict(zip(order, zip(node.args, call.arguments, strict=True), strict=False))
    named = {*order, *(each.arg for each in signature.kwonlyargs)}
    return passed | {
        k.arg: (k.value, call.keywords[k.arg]) for k in node.keywords if k.arg in named
    }


def _is_plain(function: Function) -> bool:
    """Whether its decorators leave its result alone."""
    names = map(ast.unparse, function.decorator_list)
    return all(re.search("method|property|cache|override", name) for name in names)
