"""A rewritten expectation: what a test expected, what it expects now, and the cause."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pytest_verel.messages.text import count

#: Stands for the side that lacks a key, an item or a line.
ABSENT = "absent"
_LONGEST_LINE = 100


@dataclass(frozen=True)
class ValueChange:
    #: The expression that has the value, and the place within it: `invoice(3)['vat']`.
    subject: str
    old: str
    new: str

    def lines(self) -> list[str]:
        if len(line := f"{self.subject}: was {self.old}, now {self.new}") <= _LONGEST_LINE:
            return [line]
        return [f"{self.subject}:", f"  was {self.old}", f"  now {self.new}"]


@dataclass(frozen=True)
class Cause:
    """A hunk of the change."""

    path: str
    line: int | None
    #: Its lines, each after a `-` or a `+`.
    diff: list[str]
    #: Whether an old value comes back without it. If not, it is only a candidate.
    is_proven: bool

    @property
    def heading(self) -> str:
        place = f"{self.path}:{self.line}" if self.line else self.path
        return f"caused by {place}" if self.is_proven else f"perhaps caused by {place}"


@dataclass(frozen=True)
class Rewrite:
    """An issue's `rewrite` in `report.json`."""

    test: str
    values: list[ValueChange]
    #: How many more values differ. Those that are most like another are the ones left out.
    left_out: int
    causes: list[Cause]

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Rewrite":
        values = [ValueChange(**value) for value in data["values"]]
        return cls(data["test"], values, data["left_out"], [Cause(**c) for c in data["causes"]])

    def shortened(self, limit: int) -> "Rewrite":
        values = _most_telling(self.values, limit)
        return replace(self, values=values, left_out=self.left_out + len(self.values) - len(values))

    def lines(self) -> list[str]:
        lines = [line for value in self.values for line in value.lines()]
        lines += [f"and {count(self.left_out, 'more value')}"] if self.left_out else []
        for cause in self.causes:
            lines += [cause.heading, *(f"  {line}" for line in cause.diff)]
        return lines


def about_rewrites(number: int) -> str:
    verb = "expects" if number == 1 else "expect"
    return f"{count(number, 'test')} now {verb} something else. Check that each new value is right"


def _most_telling(changes: Sequence[ValueChange], limit: int) -> list[ValueChange]:
    """Choose one change of each sort before a second of any, and keep their order.

    So a field that every row has gained cannot crowd out the one amount that is wrong.
    """
    seen: Counter[object] = Counter()
    ranks = []
    for change in changes:
        *_, field = ["", *re.findall(r"[^\W\d]+", change.subject)]
        old, new = (Counter(re.findall(r"\w+|\S", text)) for text in (change.old, change.new))
        first_word = re.search(r"[^\W\d]+|$", change.new if change.old == ABSENT else change.old)
        sorts = (field, _shape(old - new), _shape(new - old)), (field, first_word and first_word[0])
        ranks.append(sorted(seen[sort] for sort in sorts))
        seen.update(sorts)
    chosen = sorted(range(len(changes)), key=ranks.__getitem__)[:limit]
    return [changes[index] for index in sorted(chosen)]


def _shape(tokens: Counter[str]) -> frozenset[str]:
    return frozenset("0" if t.isdigit() else "a" if t[0].isalnum() else t for t in tokens)
