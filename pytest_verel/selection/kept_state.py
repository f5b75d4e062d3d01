"""What a long-lived object's new content was computed from, given a test that changed it.

A cache holds what its own code worked out. A registry holds what the test handed to it, which may
come from anything that the test ran.
"""

import re
from collections.abc import Mapping
from typing import NamedTuple

from pytest_verel.selection import outline as traits
from pytest_verel.selection.outline import Unit

_CONSTRUCTOR = re.compile(r"__(init|new|post_init)__")
#: Python calls these without any code naming them.
_IMPLICIT = re.compile(r"__(?!init__|new__)[a-z]+__|__class_getitem__|__post_init__")


class Source(NamedTuple):
    #: The functions that computed it. None for all that the test ran.
    functions: frozenset[str] | None
    #: Whether the test put something of its own there, which a later test may rely on.
    is_set: bool


def always_written(called: Mapping[str, Unit]) -> set[str]:
    """Return the names under which these functions keep results that we may not see."""
    return {unit.short_name for unit in called.values() if traits.CACHED in unit.traits}


def perhaps_written(called: Mapping[str, Unit]) -> set[str]:
    """Return also the names that they both read and write, as a cache does."""
    others = (unit for unit in called.values() if not _CONSTRUCTOR.fullmatch(unit.short_name))
    return always_written(called).union(*(unit.stores - unit.unread for unit in others))


def source_of(name: str, called: Mapping[str, Unit]) -> Source:
    """`called` are the functions that the test ran, by their keys."""
    writers = [key for key, unit in called.items() if name in unit.stores]
    is_set = any(_sets(name, called[key]) for key in writers)
    writers += [key for key, unit in called.items() if unit.short_name == name]
    if is_set or not writers:
        return Source(None, is_set)
    return Source(_reached(writers, called), is_set=False)


def _sets(name: str, unit: Unit) -> bool:
    if _CONSTRUCTOR.fullmatch(unit.short_name) and name not in unit.shared:
        return False  # it fills in a new object
    is_test = unit.short_name.startswith("test")
    return is_test or name in unit.unread or traits.KEEPS_ARGUMENT in unit.traits


def _reached(starts: list[str], called: Mapping[str, Unit]) -> frozenset[str] | None:
    found = [
        *starts,
        *(key for key, unit in called.items() if _IMPLICIT.fullmatch(unit.short_name)),
    ]
    by_name: dict[str, list[str]] = {}
    for key, unit in called.items():
        *outer, own = unit.name.partition("#")[0].split(".")
        # Any class may inherit a constructor, and a function runs those inside it.
        for name in (
            ["(class)"] if _CONSTRUCTOR.fullmatch(own) else [own, *outer[-1:] * bool(outer[1:])]
        ):
            by_name.setdefault(name, []).append(key)
    seen = set(found)
    for key in found:
        unit = called[key]
        if traits.CALLS_BACK in unit.traits and key in starts:
            return None
        makes_objects = any(n.lstrip("_")[:1].isupper() or n == "cls" for n in unit.calls)
        names = {unit.short_name, *unit.names, *unit.attributes, *unit.calls}
        for name in by_name.keys() & (names | {"(class)"} if makes_objects else names):
            found += [other for other in by_name[name] if other not in seen]
            seen.update(by_name.pop(name))
    return frozenset(seen)
