"""Doctests are tests inside the code, so a replay puts one version's into the other's code."""

import ast
import doctest
from collections.abc import Iterator

from pytest_verel.system import source

_Holder = ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef


def examples(module: ast.Module) -> dict[str, list[object]]:
    """Return the examples of the module and of its functions and classes, by qualified name."""
    return {name: _examples(ast.get_docstring(node) or "") for name, node in _holders(module)}


def without_examples(text: str) -> ast.Module | None:
    """Parse the text without its doctests. Other docstrings stay: one may be a command's help."""
    module = source.parse(text)
    for _, node in _holders(module) if module else ():
        if ">>>" in (ast.get_docstring(node) or ""):
            del node.body[0]
    return module


def grafted(code: str, donor: ast.Module) -> str:
    """`code`, with the donor's docstrings wherever their examples differ."""
    module = source.parse(code)
    if module is None:
        return code
    theirs, is_edited = {name: ast.get_docstring(n) for name, n in _holders(donor)}, False
    for name, node in _holders(module):
        own, wanted = ast.get_docstring(node), theirs.get(name) or ""
        if _examples(own or "") != _examples(wanted):
            node.body[: own is not None] = [ast.Expr(ast.Constant(wanted))]
            is_edited = True
    return ast.unparse(module) if is_edited else code


def _holders(node: _Holder, name: str = "") -> Iterator[tuple[str, _Holder]]:
    yield name, node
    pending = list(node.body) if isinstance(node, ast.Module | ast.ClassDef) else []
    for child in pending:
        if isinstance(child, ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            marks = (getattr(decorator, "attr", "") for decorator in child.decorator_list)
            if {"setter", "deleter"}.isdisjoint(marks):  # which have their getter's name
                yield from _holders(child, f"{name}.{child.name}".lstrip("."))
        else:
            pending += [part for part in ast.iter_child_nodes(child) if isinstance(part, ast.stmt)]


def _examples(docstring: str) -> list[object]:
    try:
        found = doctest.DocTestParser().get_examples(docstring)
    except ValueError:  # such as a flag that only pytest knows
        return [docstring]
    return [(example.source, example.want, example.options) for example in found]
