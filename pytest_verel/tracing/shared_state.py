"""Notice when a test leaves a long-lived object changed, as by filling a cache or a registry.

Such an object is one that a module or a shared fixture leads to. `gc.get_referents` lists what
they all hold in one call, and runs none of the project's code.
"""

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from contextvars import ContextVar
from functools import cache, partial
from gc import get_referents
from operator import eq, is_
from threading import local
from types import (
    CellType,
    FunctionType,
    GeneratorType,
    MemberDescriptorType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any
from weakref import WeakValueDictionary

from pytest_verel.messages.selection import IN_CLIENT, IN_LIBRARY
from pytest_verel.tracing.audit_events import address
from pytest_verel.tracing.code_owners import is_standard
from pytest_verel.tracing.http_clients import client_state
from pytest_verel.tracing.library_habits import is_djangos_settings, renewed_on

_DEEPEST, _MOST_OBJECTS, _BATCH, _SHALLOW = 5, 2000, 16, 2
_CLIENT_DEPTH, _TABLE_DEPTH, _MOST_NEIGHBOURS = 2, 3, 30
#: Of a larger container, only the size is compared.
_LARGEST = 200
_CONTAINERS = (dict, list, set, deque)
_SIMPLE = frozenset({str, bytes, int, float, bool, type(None)})
_WRAPPERS = (property, classmethod, staticmethod, partial, CellType)
_NAMESPACES = (SimpleNamespace, local, Mapping)
_OF_DECORATORS = {"pytestmark", "__wrapped__", "__isabstractmethod__", "__override__", "__final__"}
#: Python itself writes these.
_INCIDENTAL = frozenset(
    {
        *("__builtins__", "__warningregistry__", "__slotnames__", "__annotations__", "__spec__"),
        *("__loader__", "__annotations_cache__", "__dataclass_fields__", "__annotate_func__"),
        "pytestmark",
    }
)


class _Watched:
    """An object that can change, with the name by which code gets at it."""

    __slots__ = ("__weakref__", "contents", "depth", "members", "name", "owner", "parts")

    def __init__(self, owner: Any, name: str, depth: int, *, is_container: bool) -> None:
        self.owner, self.name, self.depth = owner, name, depth
        self.parts = _parts(owner)
        self.contents = get_referents(*self.parts)
        self.members = None if is_container else _members(owner)

    def changes(self) -> Iterator[str]:
        """Yield the names of what has changed since the last time."""
        contents = get_referents(*self.parts)
        if not _are_same(contents, self.contents):
            self.contents = contents
            if (before := self.members) is None:
                yield self.name
                return
            self.members = now = _members(self.owner)
            for name in before.keys() | now.keys():
                if before.get(name, self) is not now.get(name, self):
                    yield from () if type(now.get(name)) is ModuleType else [name]

    def inside(self) -> Iterable[tuple[str, object]]:
        if self.members is None:
            return ((self.name, value) for value in self.contents)
        return self.members.items()


class _Measured:
    """An object that is compared by one figure, or a library's by what its tables hold."""

    def __init__(
        self, name: str, measure: Callable[[], Any], is_same: Callable[[Any, Any], bool]
    ) -> None:
        self.name, self._measure, self._is_same, self._last = name, measure, is_same, measure()

    def has_changed(self) -> bool:
        last, self._last = self._last, (now := self._measure())
        return not self._is_same(now, last)


class _Rows:
    """Lists deep in a table. There are many, so only their sizes are compared."""

    def __init__(self) -> None:
        self._names: list[str] = []
        self._lists: list[list[object]] = []
        self._sizes: list[int] = []

    def add(self, name: str, items: list[object]) -> None:
        self._names.append(name)
        self._lists.append(items)
        self._sizes.append(len(items))

    def changes(self) -> list[str]:
        before, self._sizes = self._sizes, [*map(len, self._lists)]
        if before == self._sizes:
            return []
        return [
            n for n, was, now in zip(self._names, before, self._sizes, strict=True) if was != now
        ]


class _Batch:
    """A few objects that are compared in one go."""

    __slots__ = ("contents", "parts", "watched")

    def __init__(self, watched: list[_Watched]) -> None:
        self.watched, self.parts = watched, [part for each in watched for part in each.parts]
        self.contents = get_referents(*self.parts)


class _Group:
    """The objects that one module or fixture leads to."""

    def __init__(self, name: str, root: object) -> None:
        self.name, self.root = name, root
        self.known: set[int] = set()
        self.batches: list[_Batch] = []
        self.rows = _Rows()
        #: How many it may have before we look again for those that are still in use.
        self.limit = 0
        #: Whether it may hold objects that its root no longer leads to.
        self.is_stale = False
        self.measured: list[_Measured] = []
        #: By a name in it, the files of the modules that it can change without running their code.
        self.neighbours: dict[str, set[str]] = {}

    def add_neighbour(self, name: str, home: str, depth: int) -> None:
        if depth == 1:
            self.neighbours.setdefault(name, set()).add(home)


class SharedState:
    def __init__(self, is_own: Callable[[str], bool]) -> None:
        """`is_own` tells whether a file is one of the project's."""
        self._is_own = is_own
        self._groups: dict[str, _Group] = {}
        #: An object in two groups is watched once, so that a change is not charged to two tests.
        self._watched: WeakValueDictionary[int, _Watched] = WeakValueDictionary()
        self._measured: WeakValueDictionary[int, _Measured] = WeakValueDictionary()
        self._clients: WeakValueDictionary[int, _Measured] = WeakValueDictionary()

    def add(self, key: str, name: str, root: object) -> None:
        """Watch a module under its file, or the value of a fixture under any other key."""
        group = self._groups[key] = _Group(name, root)
        self._explore(key, [(name, root, 0)])
        group.limit = 2 * len(group.known) + _BATCH

    def forget(self, key: str) -> None:
        """Let go of a fixture's value, which a test may expect to be freed."""
        self._groups.pop(key, None)

    def name_of(self, value: object) -> str | None:
        """Return the name by which code gets at a watched object."""
        watched = self._watched.get(address(value)) or self._measured.get(address(value))
        return watched.name if watched else None

    def let_go(self) -> None:
        """Let go of all that the roots no longer lead to, as of the last `changes`."""
        stale = [(key, each.name, each.root) for key, each in self._groups.items() if each.is_stale]
        for key, name, root in stale:
            self.add(key, name, root)

    def changes(
        self, keys: Iterable[str] | None, named: Callable[[], set[str]], ignored: type | None
    ) -> set[str]:
        """Return the names of what has changed in these groups and next to them, or in all.

        `named` gives the names in the code that ran.
        """
        groups = self._groups
        wanted = groups.keys() & (groups if keys is None else keys)
        beside = groups.keys() & self._next_to(wanted, cache(named))
        changed: set[str] = set()
        for key in wanted | beside:
            group, fresh = groups[key], list[tuple[str, object, int]]()
            # The first batches hold a module's globals and classes, which others may assign to.
            for batch in group.batches if key in wanted else group.batches[:_SHALLOW]:
                now = get_referents(*batch.parts)
                if len(now) != len(batch.contents) or not all(map(is_, now, batch.contents)):
                    batch.contents, group.is_stale = now, True
                    fresh += _catch_up(batch, changed, ignored)
            if key in wanted and (resized := group.rows.changes()):
                changed.update(resized)
                group.is_stale = True
            changed.update(each.name for each in group.measured if each.has_changed())
            if len(group.known) > group.limit:
                self.add(key, group.name, group.root)
            elif fresh:
                self._explore(key, fresh)
        return changed

    def _next_to(self, keys: Iterable[str], named: Callable[[], set[str]]) -> set[str]:
        """Of a package that exports very many names, only those in use."""
        found: set[str] = set()
        for key in keys:
            homes = self._groups[key].neighbours
            exports_all = len(homes) > _MOST_NEIGHBOURS and key.endswith("__init__.py")
            names = homes.keys() & named() if exports_all else homes
            found.update(*map(homes.__getitem__, names))
        return found

    def _explore(self, key: str, pending: list[tuple[str, object, int]]) -> None:
        group, found = self._groups[key], list[_Watched]()
        for name, value, depth in pending:
            is_too_far = depth > _DEEPEST or len(found) > _MOST_OBJECTS
            if is_too_far or type(value) in _SIMPLE or (identity := address(value)) in group.known:
                continue
            group.measured += self._as_a_client(name, value) if depth <= _CLIENT_DEPTH else ()
            if (home := self._home(value)) and home != key:
                group.add_neighbour(name, home, depth)
            elif type(value) is list and depth >= _TABLE_DEPTH:
                group.known.add(identity)
                group.rows.add(name, value)
                pending += [
                    (name, each, depth + 1) for each in value[:_LARGEST] if type(each) is not tuple
                ]
            elif measure := _measure(value):
                group.known.add(identity)
                figure = _Measured(name, measure, _is_same_figure)
                group.measured.append(self._measured.setdefault(identity, figure))
                pending += [(name, table, _DEEPEST) for table in _results_of(value)]
            elif (inside := _held_by(value)) is not None:
                pending += [(name, each, depth + 1) for each in inside]
            elif home or self._can_change(type(value)):
                group.known.add(identity)
                new = self._watched.get(identity) or _Watched(
                    value, name, depth, is_container=self._is_container(type(value))
                )
                found.append(new)
                self._watched[identity] = new
                pending += [(*pair, depth + 1) for pair in new.inside()]
            elif depth <= 1 and (measure := _public_tables(value)):
                group.known.add(identity)
                tables = _Measured(name + IN_LIBRARY, measure, _are_same)
                group.measured.append(self._measured.setdefault(identity, tables))
        if found and group.batches:
            found += group.batches.pop().watched
        group.batches += [_Batch(found[n : n + _BATCH]) for n in range(0, len(found), _BATCH)]

    def _as_a_client(self, name: str, value: object) -> Iterator[_Measured]:
        if state := client_state(value):
            yield self._clients.setdefault(address(value), _Measured(name + IN_CLIENT, state, eq))

    def _home(self, value: Any) -> str | None:
        """Return the file, if it is one of the project's modules or classes."""
        if issubclass(type(value), type):
            value = sys.modules.get(type.__dict__["__dict__"].__get__(value).get("__module__"))
        file = _namespace(value).get("__file__") if issubclass(type(value), ModuleType) else None
        return file if type(file) is str and self._is_own(file) else None

    def _is_container(self, kind: type) -> bool:
        """Code knows a library's mapping by its name, and not by the attributes that hold it."""
        if issubclass(kind, (*_CONTAINERS, CellType, GeneratorType)):
            return True
        bases = kind.__mro__ if issubclass(kind, Mapping) else ()
        holders = (each for each in bases if "__getitem__" in vars(each) and each is not Mapping)
        return not all(map(self._home, holders))

    def _can_change(self, kind: type) -> bool:
        """The objects of libraries are left alone, but for caches. Most change all the time."""
        if issubclass(kind, (type, ModuleType)):
            return False
        if issubclass(kind, (*_CONTAINERS, CellType, GeneratorType)) or kind is FunctionType:
            return True
        is_environ = kind.__module__ == "os"
        return bool(self._home(kind)) or (issubclass(kind, _NAMESPACES) and not is_environ)


def _catch_up(
    batch: _Batch, changed: set[str], ignored: type | None
) -> Iterator[tuple[str, object, int]]:
    """Add the names that have changed, and yield what they now lead to."""
    for each in batch.watched:
        if names := {*each.changes()}:
            changed |= set() if each.owner is ignored else names
            yield from (
                (name, value, each.depth + 1) for name, value in each.inside() if name in names
            )


def _held_by(value: Any) -> list[object] | None:
    """Return what an object holds, if the object itself does not change."""
    kind = type(value)
    if kind is FunctionType:
        defaults = [*(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values()]
        cells = [cell for cell in value.__closure__ or () if not _holds_a_class(cell)]
        has_own = value.__dict__.keys() - _OF_DECORATORS
        return [*cells, *defaults, *([value.__dict__] if has_own else ())]
    if kind in (tuple, frozenset):
        return [*value] if len(value) <= _LARGEST else []
    return get_referents(value) if kind in _WRAPPERS and kind is not CellType else None


def _holds_a_class(cell: CellType) -> bool:
    return any(issubclass(type(each), type) for each in get_referents(cell))


def _measure(value: Any) -> Callable[[], object] | None:
    kind = type(value)
    if kind.__name__ == "_lru_cache_wrapper":
        code = getattr(value.__wrapped__, "__code__", None)
        is_pythons = code and is_standard(code.co_filename)  # as `urlsplit` is
        return None if is_pythons else lambda: value.cache_info().misses
    if kind is ContextVar:
        return partial(value.get, None)
    if not issubclass(kind, _CONTAINERS):
        return None
    size = partial(next(each for each in _CONTAINERS if issubclass(kind, each)).__len__, value)
    return size if size() > _LARGEST else None


def _results_of(value: object) -> list[Any]:
    """Return the table inside an `lru_cache`. One that is cleared may get as many misses again."""
    tables = get_referents(value) if type(value).__name__ == "_lru_cache_wrapper" else ()
    return [each for each in tables if type(each) is dict and each is not vars(value)][-1:]


def _public_tables(value: object) -> Callable[[], object] | None:
    """Measure what a library's object offers to be changed, such as `dependency_overrides`."""
    if issubclass(type(value), (type, ModuleType)) or is_djangos_settings(type(value)):
        return None
    members = _namespace(value)
    tables = (name for name, each in members.items() if issubclass(type(each), dict))
    names = [name for name in tables if type(name) is str and not name.startswith("_")]
    return (lambda: get_referents(*map(members.get, names))) if names else None


def _parts(owner: Any) -> list[object]:
    if issubclass(type(owner), type):
        return get_referents(type.__dict__["__dict__"].__get__(owner))
    if issubclass(type(owner), ModuleType):
        return [_namespace(owner)]
    return [owner, _namespace(owner)]


def _members(owner: Any) -> dict[str, object]:
    kind = type(owner)
    found = dict(_parts(owner)[-1])  # type: ignore[call-overload]
    for base in () if issubclass(kind, (type, ModuleType)) else kind.__mro__:
        for name, slot in vars(base).items() if "__slots__" in vars(base) else ():
            with suppress(AttributeError):
                found |= {name: slot.__get__(owner)} if type(slot) is MemberDescriptorType else {}
    is_a_test_case = "_class_cleanups" in found and issubclass(kind, type)
    ignored = _INCIDENTAL | renewed_on(owner) if is_a_test_case else _INCIDENTAL
    return {n: value for n, value in found.items() if type(n) is str and n not in ignored}


def _namespace(owner: object) -> dict[str, Any]:
    """Return its `__dict__`, without waking a proxy or a lazy module."""
    with suppress(Exception):
        read: Any = local if issubclass(type(owner), local) else object
        if type(found := read.__getattribute__(owner, "__dict__")) is dict:
            return found
    return {}


def _is_same_figure(one: object, other: object) -> bool:
    return one is other or (type(one) is int and one == other)


def _are_same(one: list[object], other: list[object]) -> bool:
    return len(one) == len(other) and all(map(is_, one, other))
