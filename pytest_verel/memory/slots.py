"""The slots that a project declares, in `[[tool.verel.memory.slots]]`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pytest_verel.bus.fact_words import name_key
from pytest_verel.errors import SettingsError
from pytest_verel.memory import index_keys


@dataclass(frozen=True)
class Slot:
    subject: str
    predicate: str
    #: Other subjects and predicates, in pairs, that mean this slot.
    aliases: Sequence[Sequence[str]] = ()
    #: It is recalled whatever the query.
    critical: bool = False
    #: Its value changes only when a person confirms.
    confirm: bool = False
    #: Its value is stored as it was given, and a model may only copy it from a note.
    verbatim: bool = False
    #: What belongs in it, for a model.
    description: str = ""

    @property
    def keys(self) -> list[tuple[str, str]]:
        names = [(self.subject, self.predicate), *self.aliases]
        return [(name_key(subject), name_key(predicate)) for subject, predicate in names]

    @property
    def labels(self) -> list[str]:
        """A value may have been stored under an alias before that was declared."""
        return [*map(index_keys.of_slot, self.keys)]


class Slots:
    def __init__(self, tables: Iterable[Mapping[str, Any]] = ()) -> None:
        self.declared = [Slot(**table) for table in tables]
        self._by_key: dict[tuple[str, str], Slot] = {}
        for slot in self.declared:
            for key in slot.keys:
                if self._by_key.setdefault(key, slot) is not slot:
                    where = "[tool.verel.memory], or its `slots_file`"
                    raise SettingsError("{}: two slots are named {} {}".format(where, *key))

    def named(self, subject: str, predicate: str) -> Slot:
        return self._by_key.get((name_key(subject), name_key(predicate)), Slot(subject, predicate))

    def about(self, subject: str) -> list[Slot]:
        """The declared ones that have this subject among their names."""
        key = name_key(subject)
        return [slot for slot in self.declared if any(each == key for each, _ in slot.keys)]
