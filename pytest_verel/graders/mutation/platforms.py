"""Which branches cannot run here: on this system, with this Python, outside a type checker."""

import ast
import operator
import os
import platform
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib.util import find_spec
from typing import Any

from pytest_verel.graders.mutation.exemptions import assigned_names, dotted
from pytest_verel.system.project_interpreter import project_interpreter

_VERSION = tuple(project_interpreter().version_info)
_FACTS: dict[str, Any] = {
    "sys.platform": sys.platform,
    "sys.version_info": _VERSION,
    "sys.version_info.major": _VERSION[0],
    "sys.version_info.minor": _VERSION[1],
    "sys.implementation.name": sys.implementation.name,
    "os.name": os.name,
    "platform.system": platform.system(),
    "platform.python_implementation": platform.python_implementation(),
    "TYPE_CHECKING": False,
    "__name__": "a module",
    "TESTING": True,
}
#: What projects call the answers, when they import them from elsewhere.
_FLAG = re.compile(
    r"_*((is|on)_?)?(win(dows|32)?|mac(_?os)?|osx|darwin|linux|posix|cygwin|pypy|jython|py\d\w*)",
    re.IGNORECASE,
)
#: Flask's own flag, and its usual counterpart in a project's settings.
_UNDER_TEST = re.compile(r"(app\.testing|(settings|config)\.TESTING)$")
#: "windows" alone is too common a word, unless it is the whole name of a module.
_NAMED_FOR = {
    "win32": re.compile(
        r"(?i:win32|winconsole)|(^|/)_?windows(/|\.py)|(on|for)_windows|^_?Windows[A-Z]"
    ),
    "darwin": re.compile(r"(^|[_/])(darwin|macos|osx)([_/.]|$)", re.IGNORECASE),
}
_COMPARISONS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: lambda a, b: a in b,
    ast.NotIn: lambda a, b: a not in b,
}


class Platform:
    """Reads the conditions of one module. None of the module's code is run."""

    def __init__(self, module: ast.Module) -> None:
        self._flags: dict[str, ast.expr] = {}
        imports = (
            node for node in ast.walk(module) if isinstance(node, ast.Import | ast.ImportFrom)
        )
        self._imported = {(a.asname or a.name).partition(".")[0] for i in imports for a in i.names}
        for node in module.body:
            if isinstance(node, ast.Assign | ast.AnnAssign) and self.is_asked(node.value):
                assert node.value
                names = assigned_names(node)
                if not any(dotted(part) in (*names, *self._flags) for part in ast.walk(node.value)):
                    self._flags.update(dict.fromkeys(names, node.value))

    def is_asked(self, test: ast.AST | None) -> bool:
        """Whether an expression is about the platform, and nothing else."""
        match test:
            case ast.BoolOp(values=values):
                return all(map(self.is_asked, values))
            case ast.UnaryOp(operand=inner) | ast.Subscript(value=inner):
                return self.is_asked(inner)
            case ast.Compare(left=left, comparators=[right]):
                return any(
                    self.is_asked(side) and not self._is_flag(side) for side in (left, right)
                )
            case ast.Call(func=ast.Attribute(value=inner, attr="startswith" | "lower")):
                return self.is_asked(inner)
        return _name(test) in _FACTS or _name(test) in self._flags or self._is_flag(test)

    def _is_flag(self, node: ast.AST | None) -> bool:
        """An imported `WIN` or `compat.is_windows`, and not a game's `Outcome.WIN`."""
        *owners, name = dotted(node).split(".")
        is_spelt_so = bool(_FLAG.fullmatch(name)) and (name.isupper() or "_" in name)
        is_imported = [*owners, name][0] in self._imported
        return is_spelt_so and is_imported and all(owner.islower() for owner in owners)

    def can_be(self, test: ast.expr, outcome: bool) -> bool:
        """Whether a test could make the condition come out this way. In doubt, it could not."""
        match test:
            case ast.UnaryOp(op=ast.Not(), operand=inner):
                return self.can_be(inner, not outcome)
            case ast.BoolOp(op=op, values=values):
                needs = all if isinstance(op, ast.And) is outcome else any
                return needs(self.can_be(value, outcome) for value in values)
        if not self.is_asked(test):
            return True
        with suppress(LookupError, TypeError, ValueError, AttributeError):
            return bool(self._value(test)) is outcome
        return False

    def is_never_chosen(self, part: ast.AST, parent: ast.AST) -> bool:
        """Whether it is the side of a conditional expression that no test can take."""
        if not isinstance(parent, ast.IfExp) or part is parent.test:
            return False
        return not self.can_be(parent.test, part is parent.body)

    def ends_here(self, node: ast.stmt) -> bool:
        """Whether what follows a statement may be for another platform."""
        match node:
            case ast.Assert(test=test):
                return not self.can_be(test, True)
            case ast.If(test=test, body=[*_, ast.Return() | ast.Raise() | ast.Continue()]):
                return not self.can_be(test, False)
            case ast.Import(names=names):
                return any(_is_foreign_module(alias.name) for alias in names)
            case ast.ImportFrom(module=str(name), level=0):
                return _is_foreign_module(name)
        return False

    def _value(self, node: ast.expr) -> Any:
        match node:
            case ast.Compare(left=left, ops=[op], comparators=[right]):
                return _COMPARISONS[type(op)](self._value(left), self._value(right))
            case ast.Subscript(value=inner, slice=ast.Slice(lower=None, upper=ast.expr() as end)):
                return self._value(inner)[: self._value(end)]
            case ast.Subscript(value=inner, slice=index):
                return self._value(inner)[self._value(index)]
            case ast.Call(func=ast.Attribute(value=inner, attr="startswith" | "lower" as method)):
                return getattr(str, method)(self._value(inner), *map(self._value, node.args))
        if (name := _name(node)) in self._flags:
            return self._value(self._flags[name])
        return _FACTS[name] if name else ast.literal_eval(node)


def is_named_for_another(name: str) -> bool:
    return any(sign.search(name) for system, sign in _NAMED_FOR.items() if system != sys.platform)


def catches_missing_import(handler: ast.ExceptHandler) -> bool:
    caught = map(dotted, ast.walk(handler.type)) if handler.type else ()
    return not {"ImportError", "ModuleNotFoundError"}.isdisjoint(caught)


def _name(node: ast.AST | None) -> str:
    name = dotted(node)
    if _UNDER_TEST.search(name):
        return "TESTING"
    return "TYPE_CHECKING" if name.endswith(".TYPE_CHECKING") else name


def _is_foreign_module(name: str) -> bool:
    top = name.partition(".")[0]
    return top in sys.stdlib_module_names and top not in sys.modules and not find_spec(top)
