"""Turn a note into changes to slots. A model proposes them, and what is ambiguous is flagged."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from pytest_verel.bus.fact_words import name_key
from pytest_verel.errors import ModelError, VerelError
from pytest_verel.memory import index_keys, known_slots, prompting, reconciling, writing
from pytest_verel.memory.conflict_policy import policy_of
from pytest_verel.memory.environment import MemoryEnvironment
from pytest_verel.memory.known_slots import KnownSlot, SlotKey
from pytest_verel.memory.records import LONGEST_TEXT, Record
from pytest_verel.memory.related_records import items_of
from pytest_verel.memory.scope_writer import MemoryChange
from pytest_verel.memory.slots import Slot
from pytest_verel.system.llm import Chat
from pytest_verel.system.prompt_size import PromptTooLongError

_LONGEST_NOTE = 20_000
#: Tokens for the known slots. The later ones are for a model that has no room for the first.
_BUDGETS = (6000, 1500, 400)
#: A value with a longer item is a sentence with commas, and no list.
_WORDS_PER_ITEM = 3

_Known = Mapping[SlotKey, KnownSlot]


@dataclass(frozen=True)
class Learned:
    slot: Slot
    change: MemoryChange
    #: Why it is ambiguous, if it is.
    ambiguity: str | None


@dataclass(frozen=True)
class _Step:
    slot: Slot
    #: None to retract the slot's value.
    record: Record | None
    ambiguity: str | None
    #: For a retraction, the value that the note says has ended, if it names one.
    ended: str | None = None

    @property
    def key(self) -> SlotKey:
        return self.slot.keys[0]

    @property
    def is_claim(self) -> bool:
        return bool(self.record and self.record.slot)


def learn(env: MemoryEnvironment, note: object, source: str) -> list[Learned]:
    """Have the model split a note into facts. All are validated before any is stored."""
    note, chat = env.storable("text", note, _LONGEST_NOTE, verbatim=True), env.model()
    source, known = writing.source_of(env, source), known_slots.for_note(env, note)
    facts, budget = _ask(chat, note, [*known.values()])
    try:
        steps = [_step(env, fact, note, source, known, budget) for fact in facts]
    except VerelError as error:
        raise ModelError(f"nothing was stored, since in the model's answer {error}") from None
    steps = _settled([*_redirected(steps, known)])
    return [_apply(env, step, note, source, known.get(step.key)) for step in steps]


def _ask(chat: Chat, note: str, known: Sequence[KnownSlot]) -> tuple[list[dict[str, str]], int]:
    """Return the model's facts, and the budget that it had room for."""
    *larger, least = _BUDGETS
    for budget in larger:
        with suppress(PromptTooLongError):
            return prompting.facts_in(note, known_slots.lines_within(budget, known), chat), budget
    return prompting.facts_in(note, known_slots.lines_within(least, known), chat), least


def _step(
    env: MemoryEnvironment,
    fact: Mapping[str, str],
    note: str,
    source: str,
    known: _Known,
    budget: int,
) -> _Step:
    slot = writing.slot_of(env, fact["subject"], fact["predicate"])
    text, kind, shown = fact["text"], fact["kind"], known.get(slot.keys[0])
    slot = shown.slot if shown else slot  # it keeps its spelling
    ambiguity = "the model finds the note hedged or unclear" if kind == prompting.UNSURE else None
    if kind == prompting.RETRACT or (ambiguity and not text.strip()):
        return _Step(slot, None, ambiguity, _as_written(text, note) if text.strip() else None)
    if kind == prompting.EVENT:
        return _Step(slot, writing.record_of(env, slot, text, source, event=True), None)
    if shown and shown.is_cut(budget):
        ambiguity = ambiguity or "the model saw only the start of the old value"
    if slot.verbatim:
        copied = _as_written(env.storable("text", text, LONGEST_TEXT), note)
        text = copied or text
        ambiguity = ambiguity or (None if copied else "the note does not have this verbatim value")
    return _Step(slot, writing.record_of(env, slot, text, source), ambiguity)


def _as_written(text: str, note: str) -> str | None:
    """Find the text in the note, whose case and spacing a model may have tidied.

    It must stand whole: `eu-west` is not in `eu-west-1`, nor `3` in `3.10`.
    """
    loosely = r"\s+".join(map(re.escape, text.split()))
    patterns = (
        rf"(?<!\w)(?<!\w[-./@]){each}(?![-./:@]?\w)"
        for each in (re.escape(text), f"(?i:{loosely})")
    )
    return next((found[0] for each in patterns if (found := re.search(each, note))), None)


def _redirected(steps: Sequence[_Step], known: _Known) -> Iterator[_Step]:
    """A model may end a value under a name of its own. Flag the slots that do have that value."""
    values = {key: name_key(each.live.text) for key, each in known.items() if each.live}
    named = {step.key for step in steps}
    for step in steps:
        is_lost = step.record is None and step.key not in values
        ended = name_key(step.ended or step.slot.subject)
        holders = [key for key in values if is_lost and values[key] == ended and key not in named]
        ambiguity = "the note ends this value, and the model named another slot"
        yield from (step, *(_Step(known[key].slot, None, ambiguity) for key in holders))


def _settled(steps: Sequence[_Step]) -> list[_Step]:
    """Settle what one note says twice of a slot, so that the order of its facts does not matter."""
    settled = []
    for step in steps:
        claims = [each for each in steps if each.is_claim and each.key == step.key]
        values = {each.record.text for each in claims if each.record and not each.ambiguity}
        if step.record is None and values:
            continue  # the new value retires the old one
        is_one_of_two = step.is_claim and len(values) > 1
        settled.append(
            replace(step, ambiguity="the note gives the slot two values") if is_one_of_two else step
        )
    # What is sure goes first, since it would clear the flags of the value that it replaces.
    return sorted(settled, key=lambda step: bool(step.ambiguity))


def _apply(
    env: MemoryEnvironment, step: _Step, note: str, source: str, read: KnownSlot | None
) -> Learned:
    """`read` is the slot as it was when the model was asked."""
    if step.record and not step.is_claim:
        return Learned(step.slot, writing.remember(env, step.record), None)
    ambiguity = None

    def decide(current: Sequence[Record]) -> MemoryChange:
        nonlocal ambiguity
        live, policy = reconciling.live_in(current), policy_of(env.writer)
        ambiguity = step.ambiguity or (_ambiguity(step, live, note, read) if live else None)
        if step.record is None:
            return reconciling.forget(source, current, step.slot, policy, ambiguous=bool(ambiguity))
        return reconciling.claim(step.record, current, step.slot, policy, ambiguous=bool(ambiguity))

    change = writing.in_slot(env, step.slot, decide)
    return Learned(step.slot, change, ambiguity)


def _ambiguity(step: _Step, live: Record, note: str, read: KnownSlot | None) -> str | None:
    """What is ambiguous only beside the value that the slot has now."""
    if read and live.id != (read.live and read.live.id):
        return "the value changed while the model was answering"
    if step.record:
        return None
    if step.ended and not any(_mentioned([live.text], note)):
        return "the note ends another value than the slot has"
    items = items_of(live.text)
    is_list = all(len(item.split()) <= _WORDS_PER_ITEM for item in items)
    if is_list and {*_mentioned(items, note)} == {True, False}:
        return "the note ends only a part of the list"
    return None


def _mentioned(values: Iterable[str], note: str) -> Iterator[bool]:
    """For each value, whether it shares a word with the note."""
    (terms,) = index_keys.terms_of([note])
    return (not {*index_keys.query_terms(value)}.isdisjoint(terms) for value in values)
