"""Rewrite a module of the harness to survive the loss of a name, so that its other tests run."""

import ast
import re
from collections.abc import Mapping, Sequence

from pytest_verel.graders.integrity.test_definitions import bound_by, names_in, one_name_each
from pytest_verel.messages.replay import ApiChanges
from pytest_verel.system import source
from pytest_verel.tracing.syntax import Function

_GUARDS, _ALIAS = "pytest_verel.session.plugins.replay_missing_names", "_verel_guards"


def with_guards(text: str, api: ApiChanges) -> str:
    module = source.parse(text)
    if module is None:
        return text
    _rename(module, api.renamed)
    is_future = (getattr(node, "module", "") == "__future__" for node in module.body)
    start = max(
        [ast.get_docstring(module) is not None, *(i + 1 for i, f in enumerate(is_future) if f)]
    )
    own = ast.parse(f"import {_GUARDS} as {_ALIAS}").body
    module.body[start:] = [*own, *_guarded(module.body[start:], (), api)]
    return ast.unparse(ast.fix_missing_locations(module)) + "\n"


def _rename(module: ast.Module, renamed: Mapping[str, str]) -> None:
    for node in ast.walk(module) if renamed else ():
        for name, value in ast.iter_fields(node):
            is_target = isinstance(value, str) and re.fullmatch(r"\w+(\.\w+)+", value)  # a patch's
            is_name = name in ("id", "attr", "arg", "module") or isinstance(node, ast.alias)
            if isinstance(value, str) and (is_name or is_target or value in renamed):
                setattr(node, name, ".".join(renamed.get(part, part) for part in value.split(".")))


def _guarded(body: Sequence[ast.stmt], classes: tuple[str, ...], api: ApiChanges) -> list[ast.stmt]:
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
        guarded.append(
            _within(f"DefinitionGuard({bound_by(node)!r}, {place!r}, {imported!r})", node)
        )
    return guarded


def _guard_asserts(function: Function, api: ApiChanges) -> None:
    """Guard each assert that uses a lost name and no local variable, so that the next ones run."""
    stored = (n for n in ast.walk(function) if isinstance(getattr(n, "ctx", None), ast.Store))
    own = {*names_in(function.args), *(n.id for n in stored if isinstance(n, ast.Name))}
    for index, step in enumerate(function.body):
        names = set(names_in(step)) if isinstance(step, ast.Assert) else set()
        if names & (api.gone | api.reshaped) and not names & own:
            function.body[index] = _within("AssertGuard()", step)


def _within(guard: str, node: ast.stmt) -> ast.stmt:
    return ast.With([ast.withitem(ast.parse(f"{_ALIAS}.{guard}", mode="eval").body)], [node])
