"""Rewrite modules for a copy, so that they report to `session/plugins/observing.py`."""

import ast
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from pytest_verel.graders.integrity.edited_code import Definition, EditedCode
from pytest_verel.graders.integrity.file_versions import Version
from pytest_verel.graders.integrity.new_handlers import Handler
from pytest_verel.graders.integrity.value_checks import Form, ValueCheck
from pytest_verel.messages.observing import row_name
from pytest_verel.system import source
from pytest_verel.tracing.syntax import Function, Try

_NAME = "_verel_"
_START = f"""
from pytest_verel.session.plugins.observing import observer_of as {_NAME}
{_NAME} = {_NAME}(__file__)
"""

#: It takes a node, whose own parts are rewritten already, and returns what stands in its place.
_Edit = Callable[[Any], Any]


class Instrumenter:
    """Collects edits. They name nodes by position, since the trees that we have are shared."""

    def __init__(self, code: EditedCode, version: Version) -> None:
        self._versions, self._version = code.versions, version
        self._edits: dict[str, dict[object, list[_Edit]]] = defaultdict(lambda: defaultdict(list))

    def texts(self) -> dict[str, str]:
        return {path: self._text(path) for path in self._edits}

    def check(self, number: int, path: str, check: ValueCheck) -> None:
        only = [tuple(map(row_name, check.constants))] if check.is_partial else []
        if check.form is Form.KEY:
            self._change(path, check.node, lambda lookup: _note_key(lookup, number, only))
            return
        self._add(path, check.subject, lambda subject: _call("subject", number, subject))
        if check.form is Form.EDIT:
            self._add(path, check.node, lambda node: _call("edited", number, node))
        elif isinstance(check.node, ast.expr):
            self._add(path, check.node, lambda n: _call("result", number, n, check.miss, *only))
        else:
            guard = _call("result", number, True, False)
            self._change(path, ast.match_case(check.node, None, []), lambda c: _guard(c, guard))

    def rejection(self, path: str, node: ast.Raise | ast.Assert) -> None:
        def noting(statement: ast.stmt) -> object:
            if not isinstance(statement, ast.Assert):
                return [ast.Expr(_call("rejects")), statement]
            statement.test = ast.BoolOp(ast.Or(), [statement.test, _call("rejects")])
            return statement

        self._add(path, node, noting)

    def watch(self, at: Definition, position: int) -> None:
        """Let near inputs be tried on a function. `position` is among its decorators."""
        decorator = _call("watched", str(at.unit.key))
        self._change(at.path, at.unit.node, lambda f: f.decorator_list.insert(position, decorator))

    def handler(self, number: int, handler: Handler) -> None:
        path, node = handler.at.path, handler.node
        self._change(path, handler.statement, lambda s: _enclose(s, _call("attempt", number)))
        if isinstance(node, ast.ExceptHandler):
            self._change(path, node, lambda clause: _enclose(clause, _call("handling", number)))
        elif isinstance(node, ast.expr):
            self._add(path, node, lambda manager: _call("suppressing", number, manager))
        else:
            self._add(path, node, lambda own: [ast.Expr(_call("leaves_finally", number)), own])

    def errors(self, path: str) -> None:
        """Report each error that passes through the module, even one that it handles."""
        for node in ast.walk(self._versions.tree(self._version, path)):
            if isinstance(node, Function | Try | ast.With | ast.AsyncWith):
                self._change(path, node, lambda block: _enclose(block, _call("raising")))

    def effect(self, path: str, statement: ast.stmt, label: str) -> None:
        self._add(path, statement, lambda done: [done, ast.Expr(_call("did", label))])

    def value(self, path: str, value: ast.expr, label: str) -> None:
        self._add(path, value, lambda given: _call("gave", label, given))

    def _add(self, path: str, node: ast.AST, edit: _Edit) -> None:
        self._edits[path][_place(node)].append(edit)

    def _change(self, path: str, node: ast.AST, change: Callable[[Any], object]) -> None:
        """Change the node in place, before any other edit wraps it."""

        def edit(own: ast.AST) -> ast.AST:
            change(own)
            return own

        self._edits[path][_place(node)].insert(0, edit)

    def _text(self, path: str) -> str:
        module = source.parse(text := self._versions.text(self._version, path))
        assert module
        _Rewriter(self._edits[path]).visit(module)
        futures = (getattr(node, "module", "") == "__future__" for node in module.body)
        start = sum(futures) + (ast.get_docstring(module) is not None)
        module.body[start:start] = ast.parse(_START).body
        shebang = text.partition("\n")[0] if text.startswith("#!") else ""
        return f"{shebang}\n{ast.unparse(ast.fix_missing_locations(module))}\n"


class _Rewriter(ast.NodeTransformer):
    def __init__(self, edits: dict[object, list[_Edit]]) -> None:
        self._edits = edits

    def visit(self, node: ast.AST) -> Any:
        place, result = _place(node), self.generic_visit(node)
        for edit in self._edits.get(place, ()):
            result = edit(result)
        return result


def _place(node: ast.AST) -> tuple[object, ...]:
    if isinstance(node, ast.match_case):  # which has no position of its own
        return ast.match_case, _place(node.pattern)
    names = ("lineno", "col_offset", "end_lineno", "end_col_offset")
    return type(node), *(getattr(node, name, None) for name in names)


def _call(method: str, *arguments: Any) -> ast.Call:
    given = [each if isinstance(each, ast.expr) else ast.Constant(each) for each in arguments]
    return ast.Call(ast.Attribute(ast.Name(_NAME), method), given, [])


def _note_key(lookup: Any, number: int, only: list[tuple[str, ...]]) -> None:
    if isinstance(lookup, ast.Subscript):
        lookup.slice = _call("key", number, lookup.slice, lookup.value, *only)
    else:
        lookup.args[0] = _call("key", number, lookup.args[0], lookup.func.value, *only)


def _guard(case: ast.match_case, guard: ast.expr) -> None:
    case.guard = ast.BoolOp(ast.And(), [guard, case.guard]) if case.guard else guard


def _enclose(block: Any, manager: ast.expr) -> None:
    start = int(isinstance(block, Function) and ast.get_docstring(block) is not None)
    block.body[start:] = [ast.With([ast.withitem(manager)], block.body[start:] or [ast.Pass()])]
