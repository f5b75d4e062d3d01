"""Follow the variables through the statements of one function, along every way at once."""

import ast
from collections.abc import Sequence
from dataclasses import replace

from pytest_verel.graders.bandit.injection import library
from pytest_verel.graders.bandit.injection.expressions import Scope
from pytest_verel.graders.bandit.injection.values import (
    HARMLESS,
    NOTHING,
    Value,
    Variables,
    doubted,
    merged,
    outside,
)
from pytest_verel.tracing.syntax import Function


class Walk:
    """A method for a statement returns the variables after it, or None if it never ends."""

    def __init__(self, start: Scope) -> None:
        self._start = start
        self.returned: list[Value] = []
        #: The variables at each `return`.
        self.exits: list[Variables] = []
        #: The functions and classes that it defines.
        self.inner: list[Function | ast.ClassDef] = []
        self._jumps: list[Variables] = []

    def block(self, body: Sequence[ast.stmt], names: Variables | None) -> Variables | None:
        for node in body:
            if names is None:
                break
            names = getattr(self, f"_{type(node).__name__}", self._other)(node, self._at(names))
        return names

    def _at(self, names: Variables) -> Scope:
        return Scope(self._start.flow, self._start.owner, dict(names))

    def _other(self, node: ast.stmt, scope: Scope) -> Variables | None:
        if isinstance(node, Function | ast.ClassDef):
            self.inner.append(node)
        elif isinstance(node, ast.Break | ast.Continue):
            self._jumps.append(scope.names)
        elif isinstance(node, ast.Expr):
            scope.value(node.value)
        is_last = isinstance(node, ast.Raise | ast.Break | ast.Continue)
        return None if is_last or library.ends_the_program(node) else scope.names

    def _Return(self, node: ast.Return, scope: Scope) -> None:
        self.returned.append(value := scope.value(node.value) if node.value else NOTHING)
        self.exits.append(scope.names)
        scope.flow.note_kept(node, value)

    def _Assign(self, node: ast.Assign | ast.AnnAssign, scope: Scope) -> Variables:
        if node.value:
            value = scope.value(node.value)
            if isinstance(node.value, ast.Name) and value.element:  # either name can add to it
                scope.assign(node.value, value := doubted(value))
            elif isinstance(node.value, ast.BinOp | ast.ListComp | ast.SetComp) and value.element:
                value = replace(value, origin=node.value)
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                scope.assign(target, value)
        return scope.names

    _AnnAssign = _Assign

    def _AugAssign(self, node: ast.AugAssign, scope: Scope) -> Variables:
        operation = ast.copy_location(ast.BinOp(node.target, node.op, node.value), node)
        scope.assign(node.target, scope.value(operation))
        return scope.names

    def _Assert(self, node: ast.Assert, scope: Scope) -> Variables:
        scope.value(node.test)
        return scope.given(node.test, True).names

    def _If(self, node: ast.If, scope: Scope) -> Variables | None:
        scope.value(node.test)
        ways = ((node.body, True), (node.orelse, False))
        return merged(
            [self.block(body, scope.given(node.test, holds).names) for body, holds in ways]
        )

    def _For(self, node: ast.For | ast.AsyncFor | ast.While, scope: Scope) -> Variables | None:
        outer, self._jumps, names = self._jumps, [], scope.names
        for _ in range(2):  # the second round sees what the first one assigned
            scope = self._at(names)
            if isinstance(node, ast.While):
                scope.value(node.test)
            else:
                scope.assign(node.target, scope.value(node.iter).each)
            end = self.block(node.body, scope.names)
            before, names = names, merged([names, end, *self._jumps]) or {}
            if names == before:
                break
        if end and not self._jumps and isinstance(node, ast.For):
            names |= _checked_by(node, end)
        jumps, self._jumps = self._jumps, outer
        return merged([self.block(node.orelse, names), *jumps])

    _AsyncFor = _While = _For

    def _With(self, node: ast.With | ast.AsyncWith, scope: Scope) -> Variables | None:
        for item in node.items:
            value = scope.value(item.context_expr)
            if item.optional_vars:
                scope.assign(item.optional_vars, value)
        return self.block(node.body, scope.names)

    _AsyncWith = _With

    def _Try(self, node: ast.Try, scope: Scope) -> Variables | None:
        steps: list[Variables | None] = [scope.names]
        for statement in node.body:
            steps.append(self.block([statement], steps[-1]))
        anywhere = merged(steps) or {}
        ends = [self.block(node.orelse, steps[-1])]
        for handler in node.handlers:
            caught = {handler.name: outside(handler.name)} if handler.name else {}
            ends.append(self.block(handler.body, anywhere | caught))
        self.block(node.finalbody, anywhere)
        return self.block(node.finalbody, merged(ends))

    _TryStar = _Try

    def _Match(self, node: ast.Match, scope: Scope) -> Variables | None:
        subject, ends = scope.value(node.subject), []
        for case in node.cases:
            parts = [*ast.walk(case.pattern)]
            is_literal = all(
                isinstance(p, ast.MatchOr | ast.MatchValue | ast.Constant) for p in parts
            )
            names = {ast.unparse(node.subject): HARMLESS} if is_literal else {}
            names |= {name: subject.flat for p in parts if (name := getattr(p, "name", None))}
            ends.append(self.block(case.body, scope.names | names))
        last = node.cases[-1]
        is_whole = isinstance(last.pattern, ast.MatchAs) and not (
            last.pattern.pattern or last.guard
        )
        return merged([*ends, None if is_whole else scope.names])


def _checked_by(loop: ast.For, end: Variables) -> Variables:
    """A loop that raises for each member that is not allowed leaves a harmless collection."""
    if not (isinstance(loop.target, ast.Name) and isinstance(loop.iter, ast.Name)):
        return {}
    names = (n for n in ast.walk(loop) if isinstance(n, ast.Name) and n.id == loop.target.id)
    is_reassigned = sum(isinstance(name.ctx, ast.Store) for name in names) > 1
    member, whole = end[loop.target.id], end.get(loop.iter.id, NOTHING)
    is_checked = whole.each.traces and not (member.traces or is_reassigned)
    return {loop.iter.id: replace(whole, element=member)} if is_checked else {}
