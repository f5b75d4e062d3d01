"""A module as its functions and its top-level statements, with the names that each one uses.

An outline holds digests and identifiers, and none of the source.
"""

import json
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from functools import cached_property, lru_cache
from typing import Any

#: What stands for the lambdas and generators of a module's statements.
LOOSE_CODE = "<module>"
#: What stands for a part of a library that registers nothing, and so affects only its users.
QUIET_PACKAGE = "(quiet)"
#: It follows a name that is used as a value, and not only to get at an attribute.
AS_VALUE = "!"

# The traits of a unit. No identifier looks like one, so a search of the text finds them.
#: It gets at its own module's globals, or at any module's, in a way that names none.
REFLECTS, REFLECTS_ANYWHERE = "+globals", "+modules"
READS_LINES, HAS_LAMBDA, HAS_WITH = "+lines", "+lambda", "+with"
YIELDS, AWAITS = "+yields", "+awaits"
#: It makes a mock that checks the arguments of a call.
AUTOSPECS = "+autospec"
#: It stores one of its arguments, stores into one, or calls one.
KEEPS_ARGUMENT, FILLS_ARGUMENT, CALLS_ARGUMENT = "+keeps", "+fills", "+calls"
#: It calls what a variable or an expression gives.
CALLS_VALUE = "+indirect"
CACHED, DECORATED = "+cached", "+@"
#: It is a fixture that tests get without naming its function.
UNNAMED_FIXTURE = "+autouse"
#: A statement that is there for its effect, one that only imports, and one that runs no code.
ACTION, IMPORTS, STATIC = "+action", "+import", "+static"


@dataclass(eq=False)
class Unit:
    """A function less the bodies of those inside it, or a statement less the bodies of any."""

    #: A function's qualified name, with a number if it has been used before. Empty for a statement.
    name: str = ""
    first_line: int = 0
    last_line: int = 0
    digest: str = ""
    #: Of a function's signature and docstring.
    header: str = ""
    traits: set[str] = field(default_factory=set)
    #: The globals that a statement defines, and the attributes that its classes do.
    #: For a class, `header` is the digest of its bases and decorators.
    binds: set[str] = field(default_factory=set)
    members: set[str] = field(default_factory=set)
    #: The globals that it uses, and the attributes, which include the names in its strings.
    names: set[str] = field(default_factory=set)
    attributes: set[str] = field(default_factory=set)
    #: Those that it only writes to, and those that it only calls or uses as a type.
    unread: set[str] = field(default_factory=set)
    unopened: set[str] = field(default_factory=set)
    #: What it calls by a bare name, as a method, and what its classes extend.
    calls: set[str] = field(default_factory=set)
    methods: set[str] = field(default_factory=set)
    bases: set[str] = field(default_factory=set)
    #: The names that it may change, and those of them that belong to a module or a class.
    stores: set[str] = field(default_factory=set)
    shared: set[str] = field(default_factory=set)
    #: A function's decorators, and the globals that it hands to a call.
    decorators: set[str] = field(default_factory=set)
    handed: set[str] = field(default_factory=set)
    #: The modules that it imports, and the packages that it calls into or assigns into.
    imports: set[str] = field(default_factory=set)
    packages: set[str] = field(default_factory=set)
    patches: set[str] = field(default_factory=set)

    @cached_property
    def short_name(self) -> str:
        return self.name.rpartition(".")[2].partition("#")[0]

    @property
    def owner(self) -> str:
        """The class or function that it is directly in."""
        return self.name.rpartition(".")[0].rpartition(".")[2]

    @property
    def is_method(self) -> bool:
        return is_a_class(self.owner)

    def encloses(self, other: "Unit") -> bool:
        return self.first_line <= other.first_line <= self.last_line and self is not other


def is_a_class(name: str) -> bool:
    return name.lstrip("_")[:1].isupper()


_TEXTS, _SETS = 5, [each.name for each in fields(Unit)][5:]


@lru_cache(maxsize=2**14)
def _words(text: str) -> Any:
    """Units that are read back share their sets, or each garbage collection would walk them all."""
    return frozenset(text.split())


class Outline:
    def __init__(self, text: str) -> None:
        """It stays text until it is needed, since a name can be ruled out by a search."""
        self.text = text

    @classmethod
    def of(cls, units: list[Unit]) -> "Outline":
        rows = [
            [*[*vars(unit).values()][:_TEXTS], *(" ".join(sorted(vars(unit)[n])) for n in _SETS)]
            for unit in units
        ]
        outline = cls(json.dumps(rows, ensure_ascii=False, separators=(",", ":")))
        vars(outline)["units"] = units
        return outline

    @cached_property
    def units(self) -> list[Unit]:
        rows: list[list[Any]] = json.loads(self.text)
        return [Unit(*row[:_TEXTS], *map(_words, row[_TEXTS:])) for row in rows]

    @cached_property
    def functions(self) -> dict[str, Unit]:
        return {unit.name: unit for unit in self.units if unit.name}

    @cached_property
    def statements(self) -> list[Unit]:
        return [unit for unit in self.units if not unit.name]

    @property
    def imports(self) -> set[str]:
        """What its top-level statements import."""
        return {name for unit in self.statements for name in unit.imports}

    def having(self, kind: str, name: str) -> list[Unit]:
        """Return the units that have this name in that field."""
        return self.index(kind).get(name, []) if name in self.text else []

    def index(self, kind: str) -> dict[str, list[Unit]]:
        if kind not in self._indexes:
            index = self._indexes[kind] = defaultdict(list)
            for unit in self.units:
                for each in [unit.short_name] if kind == "name" else getattr(unit, kind):
                    index[each].append(unit)
        return self._indexes[kind]

    def inside(self, outer: Unit) -> Iterator[Unit]:
        return (unit for unit in self.functions.values() if outer.encloses(unit))

    def functions_at(self, line: int, name: str) -> list[str]:
        """Return the units that a piece of code belongs to. A lambda may be in a signature."""
        ordered = self._in_order
        end = bisect_right(ordered, line, key=lambda unit: unit.first_line)
        if end and ordered[end - 1].first_line == line and ordered[end - 1].short_name == name:
            return [ordered[end - 1].name]
        around = [unit.name for unit in ordered[:end] if unit.last_line >= line]
        is_a_class_body = name.isidentifier() and not around
        return around[-1:] or ([] if is_a_class_body else [LOOSE_CODE])

    @cached_property
    def _in_order(self) -> list[Unit]:
        return sorted(self.functions.values(), key=lambda unit: unit.first_line)

    @cached_property
    def _indexes(self) -> dict[str, dict[str, list[Unit]]]:
        return {}


EMPTY = Outline("[]")
