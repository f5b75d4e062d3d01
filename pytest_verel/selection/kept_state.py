"""What a long-lived object's new content was computed from, given a test that changed it.

A cache holds what its own code worked out. A registry holds what the test handed to it, which may
come from anything that the test ran.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from functools import cache, cached_property
from typing import NamedTuple

from pytest_verel.messages.selection import FUNCTION, IN_LIBRARY
from pytest_verel.selection import outline as traits
from pytest_verel.selection.import_effects import OF_BUILTINS, ImportEffects
from pytest_verel.selection.outline import AS_VALUE, Unit, is_a_class
from pytest_verel.selection.record import Module

_CONSTRUCTORS = ("__init__", "__new__", "__post_init__")
_OF_WITH = ("__enter__", "__exit__", "__aenter__", "__aexit__")
_WITH = "(with)"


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
        self.factories_of, self.functions_in = cache(self._factories_of), cache(self._functions_in)
        self.is_thread_local = cache(self._is_thread_local)

    def _is_thread_local(self, name: str) -> bool:
        return any("local" in unit.calls for _, unit in self._having("binds", name))

    def _functions_in(self, name: str) -> set[str]:
        """Return the functions that statements put into a global, as into a table of handlers."""
        having, found = self._having, set[str]()
        statements = [u for _, u in having("binds", name) if not (u.members or u.imports)]
        for _, unit in having("shared", name):
            registrar = unit.name.partition(".")[0]
            statements += [each for _, each in having("calls", registrar)] if unit.name else [unit]
        for unit in (each for each in statements if not each.name):
            found |= (unit.names | unit.attributes) - unit.unopened
            found |= unit.binds - {name} if traits.DECORATED in unit.traits else set()
        return {each for each in found if having("name", each)}

    def _factories_of(self, name: str) -> set[str]:
        """Return the functions that were called to make a global, which may be their closure."""
        makers = (unit for _, unit in self._having("binds", name) if not unit.members)
        return {each for unit in makers for each in unit.calls if self._having("name", each)}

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
    def __init__(
        self, called: Mapping[str, Unit], callees: Mapping[str, set[str]], classes: Classes
    ) -> None:
        """`called` are the functions that the test ran. `callees` were seen in any test."""
        self._called, self._callees, self._classes = called, callees, classes

    def _always_written(self) -> set[str]:
        """Return the names under which these functions keep results that we may not see."""
        return {unit.short_name for unit in self._called.values() if traits.CACHED in unit.traits}

    def perhaps_written(self) -> set[str]:
        """Return the names that these functions both read and write, as a cache does."""
        others = (unit for unit in self._called.values() if unit.short_name not in _CONSTRUCTORS)
        return set().union(*(unit.stores - unit.unread for unit in others))

    def sources(self, names: Collection[str]) -> dict[str, Source]:
        """What a cache's own code sets on its way, such as a counter, is part of that cache."""
        in_library = {name.removesuffix(IN_LIBRARY) for name in names if name.endswith(IN_LIBRARY)}
        names = [name for name in names if not name.endswith(IN_LIBRARY)]
        writers = {name: set[str]() for name in self._always_written()}
        writers |= {name: self.writers(name) for name in names}
        found = {name: self._source(name, keys) for name, keys in writers.items()}
        caches = [source for source in found.values() if source.functions]
        for name in (name for name, source in found.items() if source.is_set):
            within = (each for each in caches if each.functions and each.functions >= writers[name])
            found[name] = next(within, found[name])
        for name in (in_library | self._thread_locals()) - found.keys():
            # A fixture or a thread puts its own there each time. Only a test leaves it for others.
            setting = self.writers(name)
            is_set = any(self._called[key].short_name.startswith("test") for key in setting)
            functions = self._reached([*setting]) if setting and not is_set else None
            found[name] = Source(functions, is_set and name in in_library)
        return found

    def _thread_locals(self) -> set[str]:
        """Return those that these functions write to. What another thread has there is unseen."""
        shared = {name for unit in self._called.values() for name in unit.shared}
        return {*filter(self._classes.is_thread_local, shared)}

    def writers(self, name: str) -> set[str]:
        names = {name, *self._classes.factories_of(name)}
        return {
            key
            for key, unit in self._called.items()
            if not names.isdisjoint(unit.stores) and _writes(name, unit)
        }

    def _source(self, name: str, writers: set[str]) -> Source:
        called = self._called
        is_set = any(_sets(name, called[key]) for key in writers)
        starts = [
            *writers,
            *(k for k in self._by_name.get(name, ()) if called[k].short_name == name),
        ]
        is_given = any(traits.CALLS_ARGUMENT in called[key].traits for key in starts)
        if is_set or is_given or not starts:
            return Source(None, is_set)
        reached = self._reached(starts)
        # A coroutine that waits for a task is not on the stack, so any task may be working for it.
        may_wait = any(traits.AWAITS in called[key].traits for key in reached)
        return Source(None if may_wait else reached, is_set=False)

    def _reached(self, starts: list[str]) -> frozenset[str]:
        """Follow the calls that were seen, and the names that the code uses.

        Names cover the rare call that goes unseen since its function had already run in that test.
        """
        found, seen = [*starts], set(starts)
        for key in found:
            named = self._by_name.keys() & self._named_by(self._called[key])
            more = {
                other
                for name in named
                for other in self._by_name[name]
                if name.endswith("()") or self._knows(key, other) or self._is_unmet(key, name)
            }
            outer = key.rpartition(".")[0]  # whose variables a nested function can use
            more |= self._called.keys() & {outer, *self._callees.get(key, ())}
            found += more - seen
            seen |= more
        return frozenset(seen)

    def _is_unmet(self, key: str, method: str) -> bool:
        """Whether it calls such a method, and was never seen to reach one."""
        is_called = method in self._called[key].methods and method not in OF_BUILTINS
        return is_called and not any(c.endswith(f".{method}") for c in self._callees.get(key, ()))

    def _named_by(self, unit: Unit) -> Iterator[str]:
        yield from (unit.name, *unit.names, *unit.attributes, *unit.calls)
        yield from [_WITH] if traits.HAS_WITH in unit.traits else ()
        for table in unit.names | unit.attributes if traits.CALLS_VALUE in unit.traits else ():
            yield from (f"{each}()" for each in self._classes.functions_in(table))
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
            elif name:
                found[_WITH if name in _OF_WITH else name].append(key)
                found[f"{name}()"].append(key)
                if not unit.is_method:  # a function runs those inside it
                    found[outer].append(key)
        return found


def _path_of(key: str) -> str:
    return key.removeprefix(FUNCTION).rpartition("::")[0]


def _writes(name: str, unit: Unit) -> bool:
    """A constructor fills in a new object."""
    return unit.short_name not in _CONSTRUCTORS or name in unit.shared


def _sets(name: str, unit: Unit) -> bool:
    is_test = unit.short_name.startswith("test")
    return is_test or name in unit.unread or traits.KEEPS_ARGUMENT in unit.traits
