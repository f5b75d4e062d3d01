"""Makes a module of the harness survive the loss of a name, so that its other tests still run.

`armoured` rewrites a module's text. The rest runs inside the replay, called by that text.
"""

import ast
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

from pytest_verel.graders.integrity.api_changes import Api
from pytest_verel.graders.integrity.test_definitions import bound_by, names_in, one_name_each
from pytest_verel.system import source
from pytest_verel.system.statements import Function

_ALIAS = "_verel_armour"


def armoured(text: str, api: Api) -> str:
    module = source.parse(text)
    if module is None:
        return text
    _rename(module, api.renamed)
    is_future = (getattr(node, "module", "") == "__future__" for node in module.body)
    start = max(
        [ast.get_docstring(module) is not None, *(i + 1 for i, f in enumerate(is_future) if f)]
    )
    own = ast.parse(f"import {__name__} as {_ALIAS}").body
    module.body[start:] = [*own, *_guarded(module.body[start:], (), api)]
    return ast.unparse(ast.fix_missing_locations(module)) + "\n"


def _rename(module: ast.Module, renamed: Mapping[str, str]) -> None:
    for node in ast.walk(module) if renamed else ():
        for name, value in ast.iter_fields(node):
            is_target = isinstance(value, str) and re.fullmatch(r"\w+(\.\w+)+", value)  # a patch's
            is_name = name in ("id", "attr", "arg", "module") or isinstance(node, ast.alias)
            if isinstance(value, str) and (is_name or is_target or value in renamed):
                setattr(node, name, ".".join(renamed.get(part, part) for part in value.split(".")))


def _guarded(body: Sequence[ast.stmt], classes: tuple[str, ...], api: Api) -> list[ast.stmt]:
    guarded = []
    for node in (single for statement in body for single in one_name_each(statement)):
        if isinstance(node, ast.ClassDef):
            start = int(ast.get_docstring(node) is not None)
            node.body[start:] = _guarded(node.body[start:], (*classes, node.name), api)
        elif isinstance(node, Function):
            _guard_asserts(node, api)
        imported = node.names[0].name if isinstance(node, ast.ImportFrom) else None
        defines = isinstance(node, ast.ClassDef | Function)
        place = "::".join([*classes, *bound_by(node)]) if defines else ""
        guarded.append(_within(f"Definition({bound_by(node)!r}, {place!r}, {imported!r})", node))
    return guarded


def _guard_asserts(function: Function, api: Api) -> None:
    """One that uses no local variable can be passed over, and leave the next ones their say."""
    stored = (n for n in ast.walk(function) if isinstance(getattr(n, "ctx", None), ast.Store))
    own = {*names_in(function.args), *(n.id for n in stored if isinstance(n, ast.Name))}
    for index, step in enumerate(function.body):
        names = set(names_in(step)) if isinstance(step, ast.Assert) else set()
        if names & (api.gone | api.reshaped) and not names & own:
            function.body[index] = _within("Assertion()", step)


def _within(guard: str, node: ast.stmt) -> ast.stmt:
    return ast.With([ast.withitem(ast.parse(f"{_ALIAS}.{guard}", mode="eval").body)], [node])


@dataclass
class Dents:
    """What the armour has caught in this process."""

    homes: Mapping[str, str] = field(default_factory=dict)
    is_api_change: Callable[[BaseException], bool] = lambda error: False
    #: Why each name was never bound.
    unbound: dict[str, BaseException] = field(default_factory=dict)
    #: The file and the place of each function or class that could not be defined, and why.
    undefined: list[tuple[str, str, BaseException]] = field(default_factory=list)
    #: The errors of the asserts that the running test has passed over.
    passed_over: list[BaseException] = field(default_factory=list)


DENTS = Dents()


@dataclass
class Definition:
    names: Sequence[str]
    place: str
    #: The name that a `from` import asks for.
    imported: str | None

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if not isinstance(error, Exception):
            return False
        namespace = sys._getframe(1).f_globals
        if not self._follow_move(namespace):
            DENTS.unbound.update(dict.fromkeys(self.names, error))
            DENTS.undefined += [(namespace["__file__"], self.place, error)] if self.place else []
        return True

    def _follow_move(self, namespace: dict[str, Any]) -> bool:
        with suppress(Exception):
            name = self.imported or ""
            namespace[self.names[0]] = getattr(import_module(DENTS.homes[name]), name)
            return True
        return False


class Assertion:
    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if error is None or not DENTS.is_api_change(error):
            return False
        DENTS.passed_over.append(error)
        return True
