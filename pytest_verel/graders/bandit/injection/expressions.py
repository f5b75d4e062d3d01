"""Work out the value of an expression, from those of the variables."""

import ast
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from pytest_verel.graders.bandit.injection import guards, library, values
from pytest_verel.graders.bandit.injection.definitions import ADDING, parameters
from pytest_verel.graders.bandit.injection.library import Call
from pytest_verel.graders.bandit.injection.values import (
    HARMLESS,
    HOLE,
    NOTHING,
    Value,
    Variables,
    built,
    collection,
    doubted,
    either,
    outside,
)
from pytest_verel.graders.import_aliases import full_name

if TYPE_CHECKING:
    from pytest_verel.graders.bandit.injection.module_flow import ModuleFlow


class Scope:
    """The variables at one point of a function. Assignments change them in place."""

    def __init__(self, flow: "ModuleFlow", owner: ast.ClassDef | None, names: Variables) -> None:
        self.flow, self.owner, self.names = flow, owner, names

    def given(self, test: ast.expr, holds: bool) -> "Scope":
        return self.with_names(guards.proven(test, holds, self.value))

    def with_names(self, more: Variables) -> "Scope":
        return Scope(self.flow, self.owner, self.names | more)

    def value(self, node: ast.expr) -> Value:
        is_path = isinstance(node, ast.Attribute | ast.Subscript)
        if is_path and (known := self.names.get(ast.unparse(node))):
            return known
        value: Value = getattr(self, f"_{type(node).__name__}", self._other)(node)
        if isinstance(node, ast.JoinedStr | ast.BinOp | ast.Call):
            self.flow.note_text(node, value)
        return value

    def assign(self, target: ast.expr, value: Value) -> None:
        match target:
            case ast.Tuple(members) | ast.List(members):
                fits = len(value.parts) == len(members)
                for at, member in enumerate(members):
                    self.assign(member, value.parts[at] if fits else value.each)
            case ast.Starred(inner):
                self.assign(inner, value)
            case ast.Subscript(whole, key):
                old, keys = self.value(whole), [self.value(key)]
                self.assign(whole, either([old, values.mapping(keys, [value])]))
                self.flow.note_kept(target, value)
            case _:
                name = ast.unparse(target)
                for path in [p for p in self.names if p.startswith((f"{name}.", f"{name}["))]:
                    del self.names[path]
                self.names[name] = value
                if isinstance(target, ast.Attribute):
                    self.flow.note_kept(target, value)

    def _other(self, node: ast.expr) -> Value:
        inner = [self.value(n) for n in ast.iter_child_nodes(node) if isinstance(n, ast.expr)]
        if isinstance(node, ast.Yield | ast.YieldFrom):
            self.flow.note_kept(node, either(inner))
            return outside("yield")
        return HARMLESS if isinstance(node, ast.Compare | ast.UnaryOp) else either(inner)

    def _Constant(self, node: ast.Constant) -> Value:
        text = node.value.decode("latin-1") if isinstance(node.value, bytes) else node.value
        if isinstance(text, str):
            return Value(text.translate(dict.fromkeys(range(3))))
        return NOTHING if text is None else HARMLESS

    def _Name(self, node: ast.Name) -> Value:
        if node.id not in self.names:
            return self.flow.global_name(node.id)
        value = self.names[node.id]
        return doubted(value) if node.id in self.flow.definitions.shared else value

    def _Attribute(self, node: ast.Attribute) -> Value:
        return self.flow.attribute(node, self.value(node.value), self.owner)

    def _Subscript(self, node: ast.Subscript) -> Value:
        whole, _ = self.value(node.value), self.value(node.slice)
        if not isinstance(node.slice, ast.Constant):
            return whole if isinstance(node.slice, ast.Slice) else whole.flat
        key = node.slice.value
        members = dict[object, Value]([*enumerate(whole.parts), *whole.entries])
        return members.get(key) or whole.accessed(f"[{key!r}]")

    def _JoinedStr(self, node: ast.JoinedStr) -> Value:
        return built(node, [self.value(piece) for piece in node.values])

    def _FormattedValue(self, node: ast.FormattedValue) -> Value:
        value, form = self.value(node.value), node.format_spec
        return HARMLESS if form and self.value(form).text.endswith((*"dfxeg%",)) else value

    def _BinOp(self, node: ast.BinOp) -> Value:
        return library.operation(node, self.value(node.left), self.value(node.right))

    def _IfExp(self, node: ast.IfExp) -> Value:
        self.value(node.test)
        choices = ((node.body, True), (node.orelse, False))
        return either(self.given(node.test, holds).value(choice) for choice, holds in choices)

    def _NamedExpr(self, node: ast.NamedExpr) -> Value:
        self.assign(node.target, value := self.value(node.value))
        return value

    def _List(self, node: ast.List | ast.Set | ast.Tuple) -> Value:
        members = [*map(self.value, node.elts)]
        is_fixed = not any(isinstance(member, ast.Starred) for member in node.elts)
        return collection(members, is_tuple=is_fixed and not isinstance(node, ast.Set))

    _Set = _Tuple = _List

    def _Starred(self, node: ast.Starred) -> Value:
        value = self.value(node.value)
        return replace(value.each, text=value.text)

    def _Dict(self, node: ast.Dict) -> Value:
        entries = [*map(self.value, node.values)]
        pairs = [*zip(node.keys, entries, strict=True)]
        keys = [self.value(key) if key else entry.each for key, entry in pairs]
        is_written_out = all(isinstance(key, ast.Constant) for key in node.keys)
        known = zip((key.text for key in keys), entries, strict=True) if is_written_out else ()
        return replace(values.mapping(keys, entries), entries=(*known,))

    def _ListComp(self, node: ast.ListComp | ast.SetComp | ast.GeneratorExp) -> Value:
        return collection([self._inside(node.generators).value(node.elt)])

    _SetComp = _GeneratorExp = _ListComp

    def _DictComp(self, node: ast.DictComp) -> Value:
        scope = self._inside(node.generators)
        return values.mapping([scope.value(node.key)], [scope.value(node.value)])

    def _inside(self, loops: Sequence[ast.comprehension]) -> "Scope":
        scope = self.with_names({})
        for loop in loops:
            scope.assign(loop.target, scope.value(loop.iter).each)
            for test in loop.ifs:
                scope.value(test)
                scope = scope.given(test, True)
        return scope

    def _Lambda(self, node: ast.Lambda) -> Value:
        own = {each.arg: outside(each.arg) for each in parameters(node.args)}
        return self.with_names(own).value(node.body)

    def _Call(self, node: ast.Call) -> Value:
        match node:
            case ast.Call(ast.Name("map"), [function, iterable]):
                return collection([self._applied(node, function, self.value(iterable).each)])
        function, keywords = node.func, node.keywords
        call = Call(
            node,
            full_name(function, self.flow.definitions.imports),
            self.value(function.value) if isinstance(function, ast.Attribute) else None,
            [*map(self.value, node.args)],
            {each.arg or "**": self.value(each.value) for each in keywords},
        )
        self.flow.note_call(call)
        if (own := self.flow.result(call, self)) is not None:
            return own
        self._add_to_receiver(call)
        return library.result(call) or self._unknown(call)

    def _add_to_receiver(self, call: Call) -> None:
        if not (isinstance(function := call.node.func, ast.Attribute) and call.receiver):
            return
        is_buffer = isinstance(function.value, ast.Name) and call.receiver.text != HOLE
        if call.last_name in ADDING:
            self.assign(function.value, library.after_adding(call, call.receiver))
        elif call.last_name == "write" and is_buffer:
            self.assign(function.value, built(call.node, [call.receiver, *call.given]))

    def _unknown(self, call: Call) -> Value:
        for name in (each.id for each in call.node.args if isinstance(each, ast.Name)):
            if self.names.get(name, NOTHING).element:  # it may add to that
                self.names[name] = doubted(self.names[name])
        return outside(f"{call.name.lstrip('.')}()")

    def _applied(self, node: ast.Call, function: ast.expr, argument: Value) -> Value:
        if isinstance(function, ast.Lambda):
            own = {each.arg: argument for each in parameters(function.args)}
            return self.with_names(own).value(function.body)
        call = ast.copy_location(ast.Call(function, [ast.Name("<each>")], []), node)
        return self.with_names({"<each>": argument}).value(call)
