"""The slots and values that a model is shown beside a note."""

import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, zip_longest

from pytest_verel.memory import index_keys, recalling, reconciling
from pytest_verel.memory.environment import MemoryEnvironment
from pytest_verel.memory.records import Kind, Record
from pytest_verel.memory.slots import Slot
from pytest_verel.messages.text import clip

#: More records than any budget holds.
_ENOUGH = 1000
#: A search weighs only so many words, so a long note is searched in pieces of this length.
_PIECE = 160
_MATCHES = 25

SlotKey = tuple[str, str]


@dataclass(frozen=True)
class KnownSlot:
    slot: Slot
    live: Record | None

    def is_cut(self, budget: int) -> bool:
        """Whether the model sees only the start of its value."""
        return bool(self.live and len(self.live.text) > _longest_value(budget))

    def line(self, budget: int) -> str:
        slot, live = self.slot, self.live
        parts = [
            f"subject {slot.subject!r}",
            f"predicate {slot.predicate!r}",
            f"value {clip(live.text, _longest_value(budget))!r}" if live else "empty",
            "verbatim" if slot.verbatim else "",
            f"meant for {slot.description!r}" if slot.description else "",
        ]
        return ", ".join(filter(None, parts))


def for_note(env: MemoryEnvironment, note: str) -> dict[SlotKey, KnownSlot]:
    """Those that match the note, those declared, and then the rest.

    The rest are there because a note may share nothing with the value that it changes.
    """
    writer, declared = env.writer, env.slots.declared
    queries = (
        recalling.Query(piece, _MATCHES, 0, history=False, kinds=(Kind.FACT,))
        for piece in textwrap.wrap(note, _PIECE)
    )
    found = (chain(*reversed(recalling.find(env, query, []))) for query in queries)
    matches = (record for rank in zip_longest(*found) for record in rank if record)
    in_declared = writer.find(*(name for slot in declared for name in slot.labels))
    rest = writer.find(index_keys.LIVE, index_keys.of_kind(Kind.FACT), limit=_ENOUGH)

    def slots_of(records: Iterator[Record]) -> Iterator[KnownSlot]:
        for record in records:
            if record.kind is Kind.FACT and record.is_live and record.scope == writer.scope:
                yield KnownSlot(env.slots.named(record.subject, record.predicate), record)

    values = (KnownSlot(*each) for each in reconciling.live_by_slot(declared, in_declared))
    known: dict[SlotKey, KnownSlot] = {}
    for each in chain(slots_of(matches), values, slots_of(reversed(rest))):
        known.setdefault(each.slot.keys[0], each)
    return known


def lines_within(budget: int, known: Iterable[KnownSlot]) -> Iterator[str]:
    left = budget
    for line in (each.line(budget) for each in known):
        if (left := left - recalling.tokens_in(f"- {line}\n")) < 0:
            return
        yield line


def _longest_value(budget: int) -> int:
    """In characters. It leaves room for a dozen long values."""
    return max(budget // 6, 200)
