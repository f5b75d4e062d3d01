"""What one version's code offers and the other's does not, and whether a failure is only that."""

import ast
import inspect
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from types import FrameType

from pytest_verel.graders.integrity.file_versions import Version, Versions
from pytest_verel.graders.integrity.split_change import Sides
from pytest_verel.graders.integrity.test_definitions import bound_by, names_in
from pytest_verel.system.statements import Function

_BAD_CALL = re.compile(
    r"([\w.<>]+)\(\) (got (an unexpected|multiple|some positional)|missing \d+ required|takes )"
)
#: A qualified name, and the parameters that it takes.
_Offer = tuple[tuple[str, ...], list[str]]
_CONTAINERS = ("module", "type", "function")
_QUOTED_NAME = re.compile(r"(?:attribute|name|named) '([\w.]+)'")


@dataclass(frozen=True)
class Api:
    #: The names of modules, functions, classes and attributes that have left their place.
    gone: frozenset[str] = frozenset()
    #: The functions and classes that take other parameters, and those that only take more.
    reshaped: frozenset[str] = frozenset()
    widened: frozenset[str] = frozenset()
    #: What some of the names became, and the module that each new top-level name is in.
    renamed: Mapping[str, str] = field(default_factory=dict)
    homes: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def missing_from(cls, code: Version, sides: Sides) -> "Api":
        """For the other version's tests, on this version's code."""
        versions = sides.versions
        gone, came, reshaped, widened = set[str](), set[str](), set[str](), set[str]()
        homes: dict[str, str] = {}
        for old_path, path in _counterparts(sides, code):
            had, has = (
                dict(_offers(versions, code.other, old_path)),
                dict(_offers(versions, code, path)),
            )
            gone |= {name[-1] for name in had.keys() - has.keys()}
            came |= {name[-1] for name in has.keys() - had.keys()}
            for name in (name for name in had.keys() & has.keys() if had[name] != has[name]):
                is_wider = set(had[name]) < set(has[name])
                (widened if is_wider else reshaped).add(name[-1])
            for node in versions.tree(code, path).body:
                fresh = [name for name in bound_by(node) if (name,) not in had]
                if not isinstance(node, ast.Import | ast.ImportFrom):
                    homes |= dict.fromkeys(fresh, module_name(versions, code, path))
        renamed = _renames(sides, code.other, gone - came, came - gone)
        return cls(frozenset(gone), frozenset(reshaped), frozenset(widened), renamed, homes)

    def new_parameter(self, error: BaseException, frames: Sequence[FrameType]) -> str:
        """It keeps an old test from running, but removes nothing that the test was about."""
        name = _badly_called(error, frames, self.widened)
        return name and f"`{name}` has a new parameter"

    def explain(self, error: BaseException, frames: Sequence[FrameType]) -> str:
        """`frames` are those of the code that lie between the test and the error."""
        name = missing_name(error)
        if name in self.gone or name in self.renamed.values():
            owner = type(getattr(error, "obj", None))
            # A bug that returns None does not remove the attributes of what it should return.
            is_of_a_value = owner.__module__ == "builtins" and owner.__name__ not in _CONTAINERS
            has_owner = isinstance(error, AttributeError) and error.name is not None
            is_direct = all(frame.f_code.co_name.startswith("__getattr") for frame in frames)
            if is_direct and not (has_owner and is_of_a_value):
                return f"`{name}` was removed or renamed"
        called = _badly_called(error, frames, self.reshaped)
        return called and f"`{called}` takes other parameters"


def _badly_called(error: BaseException, frames: Sequence[FrameType], among: frozenset[str]) -> str:
    call = _BAD_CALL.match(str(error)) if isinstance(error, TypeError) else None
    passes_on = inspect.CO_VARKEYWORDS | inspect.CO_VARARGS
    is_direct = all(frame.f_code.co_flags & passes_on for frame in frames)
    return call[1] if call and is_direct and not among.isdisjoint(call[1].split(".")) else ""


def _counterparts(sides: Sides, code: Version) -> Iterator[tuple[str, str]]:
    """Each changed module's path in the other version and in this, as for a move into `src/`."""
    moves = moved_modules(sides, code)
    for path in (path for path in sides.code if path.endswith(".py")):
        if path not in moves.values():
            yield moves.get(path, path), path


def moved_modules(sides: Sides, code: Version) -> dict[str, str]:
    """Those that keep their name under another path: this version's, and the other's."""
    versions = sides.versions
    own, other = (
        {
            module_name(versions, version, path): path
            for path in sides.code
            if path.endswith(".py") and not versions.has(version.other, path)
        }
        for version in (code, code.other)
    )
    return {own[name]: other[name] for name in own.keys() & other.keys()}


def missing_name(error: BaseException) -> str | None:
    if not isinstance(error, ImportError | AttributeError | NameError):
        return None
    quoted = _QUOTED_NAME.findall(str(error))  # mocks and `from` imports set no `name`
    return str(quoted[-1] if quoted else error.name or "").rpartition(".")[2]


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


def _renames(sides: Sides, tests: Version, gone: set[str], came: set[str]) -> dict[str, str]:
    """The tests show a rename: they say the same thing with another name, and drop the old one."""
    modules = [path for path in sides.harness if path.endswith(".py")] if gone and came else []
    before, after = (
        [sides.versions.tree(v, path) for path in modules] for v in (tests, tests.other)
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
