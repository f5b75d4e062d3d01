"""Which functions one may have run: those that it was seen to call, and those that it names.

Names cover the rare call that goes unseen since its function had already run in that test.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache

from pytest_verel.messages.selection import CONSTRUCTORS, FUNCTION
from pytest_verel.selection import outline as traits
from pytest_verel.selection.classes import Classes
from pytest_verel.selection.import_effects import OF_BUILTINS
from pytest_verel.selection.outline import AS_VALUE, Unit, is_a_class

_OF_WITH = ("__enter__", "__exit__", "__aenter__", "__aexit__")
_WITH = "(with)"


class CallGraph:
    def __init__(
        self, functions: Mapping[str, Unit], callees: Mapping[str, set[str]], classes: Classes
    ) -> None:
        """`functions` and `callees` are those of a whole run, so each answer serves all tests."""
        self._functions, self._callees, self.classes = functions, callees, classes
        self._names_of = {key: {*_names_of(unit)} for key, unit in functions.items()}
        #: The functions, by what leads to each.
        self._by_name: defaultdict[str, set[str]] = defaultdict(set)
        for key, names in self._names_of.items():
            for name in names:
                self._by_name[name].add(key)
        self._named = cache(lambda key: self._by_name.keys() & self._named_by(functions[key]))
        self._candidates, self._leads_to = cache(self._find_candidates), cache(self._may_lead_to)

    def called(self, name: str) -> set[str]:
        return {k for k in self._by_name.get(name, ()) if self._functions[k].short_name == name}

    def reached(self, starts: Iterable[str], among: Collection[str]) -> frozenset[str]:
        found = [*{*starts}]
        unseen = {*among}.difference(found)
        for key in found:
            more = [other for other in unseen & self._candidates(key) if self._leads_to(key, other)]
            unseen.difference_update(more)
            found += more
        return frozenset(found)

    def _find_candidates(self, key: str) -> set[str]:
        return self._certain(key).union(*map(self._by_name.__getitem__, self._named(key)))

    def _certain(self, key: str) -> set[str]:
        """With the function around it, whose variables it can use."""
        return {key.rpartition(".")[0], *self._callees.get(key, ())}

    def _may_lead_to(self, key: str, other: str) -> bool:
        names = self._named(key) & self._names_of[other]
        if other in self._certain(key) or any(name.endswith("()") for name in names):
            return True
        return self._knows(key, other) or any(self._is_unmet(key, name) for name in names)

    def _is_unmet(self, key: str, method: str) -> bool:
        """Whether it calls such a method, and was never seen to reach one."""
        is_called = method in self._functions[key].methods and method not in OF_BUILTINS
        return is_called and not any(c.endswith(f".{method}") for c in self._callees.get(key, ()))

    def _named_by(self, unit: Unit) -> Iterator[str]:
        yield from (unit.name, *unit.names, *unit.attributes, *unit.calls)
        yield from [_WITH] if traits.HAS_WITH in unit.traits else ()
        for table in unit.names | unit.attributes if traits.CALLS_VALUE in unit.traits else ():
            yield from (f"{each}()" for each in self.classes.functions_in(table))
        own = unit.owner
        makes_its_own = (
            not unit.calls.isdisjoint(["cls", "super", "type"]) or "__class__" in unit.methods
        )
        for name in filter(is_a_class, [*unit.calls, *unit.methods, own * makes_its_own]):
            yield from (f"{each}()" for each in self.classes.ancestors(name))

    def _knows(self, key: str, other: str) -> bool:
        path, there = _path_of(key), _path_of(other)
        caller, called = self._functions[key], self._functions[other]
        if is_a_class(owner := called.owner):
            is_common = called.short_name in OF_BUILTINS and path != there
            return not is_common and self.classes.is_known_to(path, owner)
        if owner:
            return path == there
        return (
            called.name in caller.calls | caller.names
            or called.name + AS_VALUE in caller.attributes
        )


def _names_of(unit: Unit) -> Iterator[str]:
    """Yield what code would spell to run it."""
    if (name := unit.short_name) in CONSTRUCTORS:
        yield f"{unit.owner}()"
    elif name:
        yield from (_WITH if name in _OF_WITH else name, f"{name}()")
        if not unit.is_method:  # a function runs those inside it
            yield unit.name.rpartition(".")[0]


def _path_of(key: str) -> str:
    return key.removeprefix(FUNCTION).rpartition("::")[0]
