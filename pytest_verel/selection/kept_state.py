"""What a long-lived object's new content was computed from, given a test that changed it.

A cache holds what its own code worked out. A registry holds what the test handed to it, which may
come from anything that the test ran.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, cached_property
from typing import NamedTuple

from pytest_verel.messages.selection import FUNCTION
from pytest_verel.selection import outline as traits
from pytest_verel.selection.import_effects import OF_BUILTINS, ImportEffects
from pytest_verel.selection.outline import AS_VALUE, Unit, is_a_class
from pytest_verel.selection.record import Module

_CONSTRUCTORS = ("__init__", "__new__", "__post_init__")
_OF_WITH = ("__enter__", "__exit__", "__aenter__", "__aexit__")
#: Python calls these without any code naming them, and the first kind for objects of any class.
_CONVERSION = re.compile(r"__(str|repr|format|bytes|fspath|int|float|a?iter|a?next|len|getitem)__")
_OPERATOR = re.compile(
    r"__([ri]?(add|sub|mul|matmul|truediv|floordiv|mod|pow|[lr]shift|and|or|xor)|neg|pos|abs|invert"
    r"|eq|ne|[lg][te]|hash|bool|index|round|contains|reversed|await|missing|(get|set|del)(item|attr)?"
    r"|getattribute|(deep)?copy)__"
)
_ALWAYS, _OPERATORS, _WITH, _ANY_CLASS = "(always)", "(operators)", "(with)", "(any)()"


class Source(NamedTuple):
    #: The functions that computed it. None for all that the test ran.
    functions: frozenset[str] | None
    #: Whether the test put something of its own there, which a later test may rely on.
    is_set: bool


class Classes:
    """The project's classes, by their bare names."""

    def __init__(self, modules: Mapping[str, Module]) -> None:
        self._modules, self._having = modules, ImportEffects(modules, ()).having
        self.ancestors, self.is_known_to = cache(self._ancestors), cache(self._is_known_to)
        self.held_in, self._made_from = cache(self._held_in), cache(self._find_made_from)

    def _held_in(self, name: str) -> set[str]:
        """Return the functions that statements put into a global, as into a table of handlers.

        One may get there through other globals, or lie inside a function that was called for it.
        """
        found = [*self._made_from(name)]
        for each in found:
            if not self._having("name", each):
                found += self._made_from(each).difference(found)
        return {each for each in found if self._having("name", each)}

    def _find_made_from(self, name: str) -> set[str]:
        having, found = self._having, set[str]()
        statements = [unit for _, unit in having("binds", name) if not unit.members]
        for _, unit in having("shared", name):
            registrar = unit.name.partition(".")[0]
            statements += [each for _, each in having("calls", registrar)] if unit.name else [unit]
        for unit in (each for each in statements if not each.name):
            found |= (unit.names | unit.attributes) - unit.unopened
            found |= unit.calls if name in unit.binds else set()
            found |= unit.binds - {name} if traits.DECORATED in unit.traits else set()
        return found

    def _ancestors(self, name: str) -> set[str]:
        """With the class itself."""
        found = [name]
        for each in found:
            found += {b for _, maker in self._having("binds", each) for b in maker.bases} - {*found}
        return set(found)

    def _is_known_to(self, path: str, name: str) -> bool:
        """Whether that module names the class, or one that it extends."""
        text = self._modules[path].outline.text if path in self._modules else ""
        own = (each for each in self.ancestors(name) if self._having("binds", each))
        return any(re.search(rf"\b{each}\b", text) for each in {name, *own})


class KeptState:
    def __init__(self, called: Mapping[str, Unit], classes: Classes) -> None:
        """`called` are the functions that the test ran, by their keys."""
        self._called, self._classes = called, classes

    def always_written(self) -> set[str]:
        """Return the names under which these functions keep results that we may not see."""
        return {unit.short_name for unit in self._called.values() if traits.CACHED in unit.traits}

    def perhaps_written(self) -> set[str]:
        """Return also the names that they both read and write, as a cache does."""
        others = (unit for unit in self._called.values() if unit.short_name not in _CONSTRUCTORS)
        return self.always_written().union(*(unit.stores - unit.unread for unit in others))

    def sources(self, names: Iterable[str]) -> dict[str, Source]:
        """What a cache's own code sets on its way, such as a counter, is part of that cache."""
        writers = {name: self._writers(name) for name in names}
        found = {name: self._source(name, keys) for name, keys in writers.items()}
        caches = [source for source in found.values() if source.functions]
        for name in (name for name, source in found.items() if source.is_set):
            within = (each for each in caches if each.functions and each.functions >= writers[name])
            found[name] = next(within, found[name])
        return found

    def _writers(self, name: str) -> set[str]:
        return {
            key for key, unit in self._called.items() if name in unit.stores and _writes(name, unit)
        }

    def _source(self, name: str, writers: set[str]) -> Source:
        called = self._called
        is_set = any(_sets(name, called[key]) for key in writers)
        starts = [
            *writers,
            *(k for k in self._by_name.get(name, ()) if called[k].short_name == name),
        ]
        if is_set or not starts or any(traits.CALLS_BACK in called[key].traits for key in starts):
            return Source(None, is_set)
        return Source(self._reached(starts), is_set=False)

    def _reached(self, starts: list[str]) -> frozenset[str]:
        """Follow names. Many classes have a `get` or a `__len__`, and those would lead everywhere.

        So a function of which the caller's module knows nothing counts, with what it uses in its
        own class or module, and no more.
        """
        found, distant = [*starts], [*self._by_name.get(_ALWAYS, ())]
        seen = set(found)
        for key in found:
            for name in self._by_name.keys() & self._named_by(self._called[key]):
                others = [other for other in self._by_name[name] if other not in seen]
                known = [each for each in others if name.endswith("()") or self._knows(key, each)]
                found += known
                seen.update(known)
                distant += others
        paths = {_path_of(key) for key in found}
        for key in self._by_name.get(_OPERATORS, ()):
            owner = self._called[key].owner
            distant += [key] if any(self._classes.is_known_to(p, owner) for p in paths) else []
        distant = [*set(distant) - seen]
        seen.update(distant)
        for key in distant:
            unit = self._called[key]
            for name in self._by_name.keys() & (unit.calls | unit.attributes):
                near = {each for each in self._by_name[name] if self._is_near(key, each, name)}
                distant += near - seen
                seen |= near
        return frozenset(seen)

    def _is_near(self, key: str, other: str, name: str) -> bool:
        unit, owner = self._called[key], self._called[other].owner
        return owner == unit.owner if owner else name in unit.calls

    def _named_by(self, unit: Unit) -> Iterator[str]:
        yield from (unit.name, *unit.names, *unit.attributes, *unit.calls)
        yield from ["__call__"] if traits.CALLS_BACK in unit.traits else ()
        yield from [_ANY_CLASS, "__call__"] if "__call__" in unit.methods else ()  # in a metaclass
        used = unit.names | unit.attributes  # as `table` and `other_module.table`
        held = (each for name in used for each in self._classes.held_in(name))
        yield from (f"{each}()" for each in (*unit.decorators, *held))
        yield from [_WITH] if traits.HAS_WITH in unit.traits else ()
        own = unit.owner
        makes_its_own = (
            not unit.calls.isdisjoint(["cls", "super", "type"]) or "__class__" in unit.methods
        )
        for name in filter(is_a_class, [*unit.calls, *unit.methods, own * makes_its_own]):
            yield from (f"{each}()" for each in self._classes.ancestors(name))

    def _knows(self, key: str, other: str) -> bool:
        path, there = _path_of(key), _path_of(other)
        caller, called = self._called[key], self._called[other]
        if is_a_class(owner := called.owner):
            is_common = called.short_name in OF_BUILTINS and path != there
            return not is_common and self._classes.is_known_to(path, owner)
        if owner:
            return path == there
        return (
            called.name in caller.calls | caller.names
            or called.name + AS_VALUE in caller.attributes
        )

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        """The functions, by what leads to each."""
        found = defaultdict(list)
        for key, unit in self._called.items():
            name, outer = unit.short_name, unit.name.rpartition(".")[0]
            if name in _CONSTRUCTORS:
                found[f"{unit.owner}()"].append(key)
                found[_ANY_CLASS].append(key)
            elif not name or _CONVERSION.fullmatch(name):
                found[_ALWAYS].append(key)
            elif _OPERATOR.fullmatch(name):
                found[_OPERATORS].append(key)
            else:
                found[_WITH if name in _OF_WITH else name].append(key)
                if unit.is_method:  # a global may hold it, bound to its object
                    found[f"{name}()"].append(key)
                else:  # a function runs those inside it
                    found[outer].append(key)
                    found[unit.name.partition(".")[0] + "()"].append(key)
        return found


def _path_of(key: str) -> str:
    return key.removeprefix(FUNCTION).rpartition("::")[0]


def _writes(name: str, unit: Unit) -> bool:
    """A constructor fills in a new object."""
    return unit.short_name not in _CONSTRUCTORS or name in unit.shared


def _sets(name: str, unit: Unit) -> bool:
    is_test = unit.short_name.startswith("test")
    return is_test or name in unit.unread or traits.KEEPS_ARGUMENT in unit.traits
