"""Find the names and parameters that one version of the code has and the other lacks."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath

from pytest_verel.graders.integrity.file_versions import Version, Versions
from pytest_verel.graders.integrity.split_change import SplitChange
from pytest_verel.graders.integrity.test_definitions import bound_by, names_in
from pytest_verel.messages.replay import ApiChanges
from pytest_verel.tracing.syntax import Function

#: A qualified name, and the parameters that it takes.
_Offer = tuple[tuple[str, ...], list[str]]


def api_changes(change: SplitChange, code: Version) -> ApiChanges:
    """Return what the other version's tests would miss in this version of the code."""
    versions = change.versions
    gone, came, reshaped, widened = set[str](), set[str](), set[str](), set[str]()
    defined_in: dict[str, str] = {}
    lost, gained = (defaultdict[tuple[str, ...], list[list[str]]](list) for _ in range(2))
    for old_path, path in _counterparts(change, code):
        had = dict(_offers(versions, code.other, old_path))
        has = dict(_offers(versions, code, path))
        gone |= {name[-1] for name in had.keys() - has.keys()}
        came |= {name[-1] for name in has.keys() - had.keys()}
        for name in had.keys() ^ has.keys():
            (lost if name in had else gained)[name].append((had | has)[name])
        for name in (name for name in had.keys() & has.keys() if had[name] != has[name]):
            is_wider = set(had[name]) < set(has[name])
            (widened if is_wider else reshaped).add(name[-1])
        for node in versions.tree(code, path).body:
            fresh = [name for name in bound_by(node) if (name,) not in had]
            if not isinstance(node, ast.Import | ast.ImportFrom):
                defined_in |= dict.fromkeys(fresh, module_name(versions, code, path))
    # A removed function's tests call its namesake in another module, which may not fit them.
    for name in lost.keys() & gained.keys():
        has_only_moved = all(new in lost[name] for new in gained[name])
        for old in (old for old in lost[name] if old not in gained[name]):
            is_wider = not has_only_moved and any(set(old) < set(new) for new in gained[name])
            (widened if is_wider else reshaped).add(name[-1])
    renamed = _renames(change, code.other, gone - came, came - gone)
    return ApiChanges(frozenset(gone), frozenset(reshaped), frozenset(widened), renamed, defined_in)


def _counterparts(change: SplitChange, code: Version) -> Iterator[tuple[str, str]]:
    """Each changed module's path in the other version and in this, as for a move into `src/`."""
    moves = moved_modules(change, code)
    for path in (path for path in change.code if path.endswith(".py")):
        if path not in moves.values():
            yield moves.get(path, path), path


def moved_modules(change: SplitChange, code: Version) -> dict[str, str]:
    """For each module that moved and kept its name, map its path here to the other version's."""
    versions = change.versions
    own, other = (
        {
            module_name(versions, version, path): path
            for path in change.code
            if path.endswith(".py") and not versions.has(version.other, path)
        }
        for version in (code, code.other)
    )
    return {own[name]: other[name] for name in own.keys() & other.keys()}


def module_name(versions: Versions, version: Version, path: str) -> str:
    file = PurePosixPath(path)
    parts = [] if file.stem == "__init__" else [file.stem]
    for folder in file.parents:
        if not versions.has(version, f"{folder}/__init__.py"):
            break
        parts.insert(0, folder.name)
    return ".".join(parts)


def _offers(versions: Versions, version: Version, path: str) -> Iterator[_Offer]:
    if versions.has(version, path):
        yield ("", module_name(versions, version, path).rpartition(".")[2]), []
        yield from _members(versions.tree(version, path).body, ())


def _members(body: Iterable[ast.AST], outer: tuple[str, ...]) -> Iterator[_Offer]:
    for node in body:
        if isinstance(node, ast.ClassDef):
            fields = (part for part in node.body if isinstance(part, ast.AnnAssign))
            taken = [name + "=" * bool(part.value) for part in fields for name in bound_by(part)]
            yield (*outer, node.name), [*taken, str([*map(ast.unparse, node.bases)])]
            yield from _members(node.body, (*outer, node.name))
        elif isinstance(node, Function):
            yield (*outer, node.name), [*_parameters(node.args)]
            for part in ast.walk(node) if outer else ():
                if isinstance(part, ast.Attribute) and isinstance(part.ctx, ast.Store):
                    yield (*outer, part.attr), []
        elif isinstance(node, ast.stmt) and bound_by(node):
            yield from (((*outer, name), []) for name in bound_by(node))
        elif not isinstance(node, ast.expr):
            yield from _members(ast.iter_child_nodes(node), outer)


def _parameters(given: ast.arguments) -> Iterator[str]:
    """Each with marks for how it may be passed, and whether it may be left out."""
    positional = [*given.posonlyargs, *given.args]
    for index, parameter in enumerate(positional, len(given.defaults) - len(positional)):
        yield parameter.arg + "/" * (parameter in given.posonlyargs) + "=" * (index >= 0)
    for parameter, default in zip(given.kwonlyargs, given.kw_defaults, strict=True):
        yield f",{parameter.arg}" + "=" * bool(default)
    yield from (stars for stars, spare in [("*", given.vararg), ("**", given.kwarg)] if spare)


def _renames(change: SplitChange, tests: Version, gone: set[str], came: set[str]) -> dict[str, str]:
    """Find renames: where the tests drop a name, and have the same statement with a new one."""
    modules = [path for path in change.harness if path.endswith(".py")] if gone and came else []
    before, after = (
        [change.versions.tree(v, path) for path in modules] for v in (tests, tests.other)
    )
    gone = gone.difference(name for tree in after for name in names_in(tree))
    came = came.difference(name for tree in before for name in names_in(tree))
    old, new = dict(_phrases(before, gone)), dict(_phrases(after, came))
    return {old[phrase]: new[phrase] for phrase in sorted(old.keys() & new.keys(), key=len)}


def _phrases(trees: Iterable[ast.Module], names: set[str]) -> Iterator[tuple[str, str]]:
    """Each call or simple statement that has one of the names, with a gap where that stood."""
    for node in (node for tree in trees if names for node in ast.walk(tree)):
        is_telling = isinstance(node, ast.Call) and (node.args or node.keywords)
        if is_telling or isinstance(node, ast.Assert | ast.Assign | ast.ImportFrom):
            subject = node.module or "" if isinstance(node, ast.ImportFrom) else None
            for name in names.intersection(
                names_in(node) if subject is None else subject.split(".")
            ):
                yield re.sub(rf"\b{name}\b", "\0", ast.unparse(node)), name
