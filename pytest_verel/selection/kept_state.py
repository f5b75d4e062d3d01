"""What a long-lived object's new content was computed from, given a test that changed it.

A cache holds what its own code worked out. A registry holds what the test handed to it, which may
come from anything that the test ran.
"""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from pytest_verel.messages.selection import CONSTRUCTORS, IN_CLIENT, IN_LIBRARY
from pytest_verel.selection import outline as traits
from pytest_verel.selection.call_graph import CallGraph
from pytest_verel.selection.known_names import REMOVES
from pytest_verel.selection.outline import Unit


class Source(NamedTuple):
    #: The functions that computed it. None for all that the test ran.
    functions: frozenset[str] | None
    #: Whether the test put something of its own there, which a later test may rely on.
    is_set: bool


class KeptState:
    def __init__(self, called: Mapping[str, Unit], graph: CallGraph) -> None:
        """`called` are the functions that the test ran."""
        self._called, self._graph, self._classes = called, graph, graph.classes

    def _always_written(self) -> set[str]:
        """Return the names under which these functions keep results that we may not see."""
        return {unit.short_name for unit in self._called.values() if traits.CACHED in unit.traits}

    def perhaps_written(self) -> set[str]:
        """Return the names that these functions both read and write, as a cache does."""
        others = (unit for unit in self._called.values() if unit.short_name not in CONSTRUCTORS)
        return set().union(*(unit.stores - unit.unread for unit in others))

    def sources(self, names: Collection[str]) -> dict[str, Source]:
        """What a cache's own code sets on its way, such as a counter, is part of that cache."""
        in_library = {name.removesuffix(IN_LIBRARY) for name in names if name.endswith(IN_LIBRARY)}
        clients = {name.removesuffix(IN_CLIENT) for name in names if name.endswith(IN_CLIENT)}
        names = [name for name in names if not name.endswith((IN_LIBRARY, IN_CLIENT))]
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
            is_known = setting and not is_set
            functions = self._graph.reached(setting, self._called) if is_known else None
            found[name] = Source(functions, is_set and name in in_library)
        return found | dict.fromkeys(clients, Source(None, is_set=True))

    def _thread_locals(self) -> set[str]:
        """Return those that these functions write to. What another thread has there is unseen."""
        shared = {name for unit in self._called.values() for name in unit.shared}
        return {*filter(self._classes.is_thread_local, shared)}

    def may_have_emptied(self, name: str) -> bool:
        """Whether a function took something out. One that also puts something in is a cache's."""
        writers = (self._called[key] for key in self.writers(name))
        return any(
            not REMOVES.isdisjoint(unit.methods) and traits.KEEPS_ARGUMENT not in unit.traits
            for unit in writers
        )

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
        starts = writers | (called.keys() & self._graph.called(name))
        is_given = any(traits.CALLS_ARGUMENT in called[key].traits for key in starts)
        if is_set or is_given or not starts:
            return Source(None, is_set)
        reached = self._graph.reached(starts, called)
        # A coroutine that waits for a task is not on the stack, so any task may be working for it.
        may_wait = any(traits.AWAITS in called[key].traits for key in reached)
        return Source(None if may_wait else reached, is_set=False)


def _writes(name: str, unit: Unit) -> bool:
    """A constructor fills in a new object."""
    return unit.short_name not in CONSTRUCTORS or name in unit.shared


def _sets(name: str, unit: Unit) -> bool:
    is_test = unit.short_name.startswith("test")
    return is_test or name in unit.unread or traits.KEEPS_ARGUMENT in unit.traits
