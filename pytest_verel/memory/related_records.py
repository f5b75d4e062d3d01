"""Follow values that are themselves subjects: from Bob's employer to that company's owner."""

import re
from collections.abc import Collection, Iterator, Sequence

from pytest_verel.bus.fact_words import name_key
from pytest_verel.memory import index_keys
from pytest_verel.memory.environment import MemoryEnvironment
from pytest_verel.memory.records import LONGEST_NAME, VALUE_KINDS, Record

_HOPS, _PER_HOP, _MOST_ITEMS = 3, 10, 20
_BETWEEN_ITEMS = re.compile(r"[,;\n]|\s(?:and|or|&)\s")
_ARTICLE = re.compile(r"^(?:the|an?|our) ")


def related_to(
    env: MemoryEnvironment, start: Sequence[Record], terms: Collection[str], skip: Collection[str]
) -> list[Record]:
    """The live values within a few hops, the nearest first. Each hop prefers the query's terms."""
    related: list[Record] = []
    seen, scopes = {*skip, *(record.id for record in start)}, [*env.writer.visible_scopes()]
    for _ in range(_HOPS):
        names = {name for record in start if record.slot for name in _names_in(record.text)}
        names |= {slot.subject for name in names for slot in env.slots.about(name)}
        found = (r for scope in scopes for r in scope.find(*map(index_keys.of_subject, names)))
        new = (r for r in found if r.kind in VALUE_KINDS and r.is_live and r.id not in seen)
        start = sorted(new, key=lambda r: -len({*r.terms.split()} & {*terms}))[:_PER_HOP]
        seen.update(record.id for record in start)
        related += start
    return related


def items_of(value: str) -> list[str]:
    """The items of a list such as `Stripe, Adyen and PayPal`."""
    return [item for item in _BETWEEN_ITEMS.split(value) if item.strip()]


def _names_in(value: str) -> Iterator[str]:
    """The value, and each item if it is a list."""
    for item in (value, *items_of(value)[:_MOST_ITEMS]):
        if 0 < len(name := name_key(item)) <= LONGEST_NAME:
            bare = name.strip(".`'\"")
            yield from (name, bare, _ARTICLE.sub("", bare))
