"""Turn a note into changes to slots. A model reads it beside the values that it may change."""

import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, zip_longest

from pytest_verel.memory import index_keys, prompting, recalling, reconciling, writing
from pytest_verel.memory.conflict_policy import policy_of
from pytest_verel.memory.environment import MemoryEnvironment
from pytest_verel.memory.records import LONGEST_TEXT, Kind, Record
from pytest_verel.memory.scope_writer import MemoryChange
from pytest_verel.memory.slots import Slot
from pytest_verel.messages.text import clip
from pytest_verel.system.llm import Chat
from pytest_verel.system.tokens import PromptTooLongError

_LONGEST_NOTE = 20_000
#: Tokens for the known slots. The later ones are for a model that has no room for the first.
_BUDGETS = (6000, 1500, 400)
#: More records than any budget holds.
_ENOUGH = 1000
#: A search weighs only so many words, so a long note is searched in pieces of this length.
_PIECE = 160
_MATCHES, _LONGEST_VALUE = 25, 200

_Key = tuple[str, str]


@dataclass(frozen=True)
class _Step:
    slot: Slot
    #: None to retract the slot's value.
    record: Record | None
    ambiguous: bool
    #: For a retraction, the value that the note says has ended, if it names one.
    ended: str = ""

    @property
    def key(self) -> _Key:
        return self.slot.keys[0]

    @property
    def is_claim(self) -> bool:
        return bool(self.record and self.record.slot)


def learn(env: MemoryEnvironment, note: object, source: str) -> list[MemoryChange]:
    """Have the model split a note into facts. All are validated before any is stored."""
    note, chat = env.storable("text", note, _LONGEST_NOTE, verbatim=True), env.model()
    source, known = env.source(source), _known(env, note)
    facts = _ask(chat, note, [_line(slot, live) for slot, live in known.values()])
    steps = _settled([_step(env, fact, note, source) for fact in facts])
    read = {key: live.id for key, (_, live) in known.items() if live}
    return [_apply(env, step, note, source, read.get(step.key)) for step in steps]


def _known(env: MemoryEnvironment, note: str) -> dict[_Key, tuple[Slot, Record | None]]:
    """The slots and their values: those that match the note, those declared, and then the rest.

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

    def slots_of(records: Iterator[Record]) -> Iterator[tuple[Slot, Record | None]]:
        for record in records:
            if record.kind is Kind.FACT and record.is_live and record.scope == writer.scope:
                yield env.slots.named(record.subject, record.predicate), record

    values = (
        (slot, reconciling.live_in([r for r in in_declared if r.slot in slot.keys]))
        for slot in declared
    )
    known: dict[_Key, tuple[Slot, Record | None]] = {}
    for slot, live in chain(slots_of(matches), values, slots_of(reversed(rest))):
        known.setdefault(slot.keys[0], (slot, live))
    return known


def _line(slot: Slot, live: Record | None) -> str:
    parts = [
        f"subject {slot.subject!r}",
        f"predicate {slot.predicate!r}",
        f"value {clip(live.text, _LONGEST_VALUE)!r}" if live else "empty",
        "verbatim" if slot.verbatim else "",
        f"meant for {slot.description!r}" if slot.description else "",
    ]
    return ", ".join(filter(None, parts))


def _ask(chat: Chat, note: str, lines: Sequence[str]) -> list[dict[str, str]]:
    for budget in _BUDGETS[:-1]:
        try:
            return prompting.facts_in(note, _within(budget, lines), chat)
        except PromptTooLongError:
            continue
    return prompting.facts_in(note, _within(_BUDGETS[-1], lines), chat)


def _within(budget: int, lines: Sequence[str]) -> Iterator[str]:
    for line in lines:
        if (budget := budget - recalling.tokens_in(f"- {line}\n")) < 0:
            return
        yield line


def _step(env: MemoryEnvironment, fact: Mapping[str, str], note: str, source: str) -> _Step:
    slot, kind = writing.slot_of(env, fact["subject"], fact["predicate"]), fact["kind"]
    text, ambiguous = fact["text"], kind == prompting.UNSURE
    if kind == prompting.RETRACT or (ambiguous and not text):
        return _Step(slot, None, ambiguous, text if text.strip() and text in note else "")
    if slot.verbatim and kind != prompting.EVENT:
        copied = _as_written(env.storable("text", text, LONGEST_TEXT), note)
        text, ambiguous = copied or text, ambiguous or not copied
    record = writing.record_of(env, slot, text, source, event=kind == prompting.EVENT)
    return _Step(slot, record, ambiguous)


def _as_written(text: str, note: str) -> str | None:
    """Find the text in the note, whose case and spacing a model may have tidied."""
    loosely = r"\s+".join(map(re.escape, text.split()))
    patterns = (rf"(?<!\w){each}(?!\w)" for each in (re.escape(text), f"(?i:{loosely})"))
    return next((found[0] for each in patterns if (found := re.search(each, note))), None)


def _settled(steps: Sequence[_Step]) -> list[_Step]:
    """Settle what one note says twice of a slot, so that the order of its facts does not matter."""
    claims = [step for step in steps if step.is_claim and not step.ambiguous]
    settled = []
    for step in steps:
        values = {each.record.text for each in claims if each.record and each.key == step.key}
        if step.record is None and values:
            continue  # the new value retires the old one
        settled.append(replace(step, ambiguous=True) if step.is_claim and len(values) > 1 else step)
    # What is sure goes first, since it would clear the flags of the value that it replaces.
    return sorted(settled, key=lambda step: step.ambiguous)


def _apply(
    env: MemoryEnvironment, step: _Step, note: str, source: str, read: str | None
) -> MemoryChange:
    """`read` is the id of the value that the slot had when the model was asked."""
    if step.record and not step.is_claim:
        return writing.remember(env, step.record)

    def decide(current: Sequence[Record]) -> MemoryChange:
        live, policy = reconciling.live_in(current), policy_of(env.writer)
        has_changed = bool(read and live and live.id != read)
        is_about_another = bool(step.ended and live and not _share_a_word(live.text, note))
        ambiguous = step.ambiguous or has_changed or is_about_another
        if step.record is None:
            return reconciling.forget(source, current, step.slot, policy, ambiguous=ambiguous)
        return reconciling.claim(step.record, current, step.slot, policy, ambiguous=ambiguous)

    return writing.in_slot(env, step.slot, decide)


def _share_a_word(value: str, note: str) -> bool:
    return not {*index_keys.query_terms(value)}.isdisjoint(*index_keys.terms_of([note]))
