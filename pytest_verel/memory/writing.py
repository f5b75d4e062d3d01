"""Turn what a caller asks to remember or forget into a change to the store."""

import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial

from pytest_verel.bus.fact_words import condition_words
from pytest_verel.errors import VerelError
from pytest_verel.memory import index_keys, reconciling
from pytest_verel.memory.conflict_policy import policy_of
from pytest_verel.memory.environment import MemoryEnvironment
from pytest_verel.memory.fix_records import GATE, family_of
from pytest_verel.memory.records import DAY, LONGEST_TEXT, Kind, Record, Status
from pytest_verel.memory.scope_writer import MemoryChange
from pytest_verel.memory.slots import Slot

_BATCH = 100


def amount(what: str, number: object, *, least: float = 0) -> float:
    if isinstance(number, int | float) and least <= number <= 1e6:
        return number
    raise VerelError(f"{what} must be a number from {least} to 1,000,000, not {number!r}")


def slot_of(env: MemoryEnvironment, subject: object, predicate: object) -> Slot:
    return env.slots.named(env.storable("subject", subject), env.storable("predicate", predicate))


def source_of(env: MemoryEnvironment, given: object) -> str:
    if (source := env.source(given)) == GATE:
        raise VerelError(f"the source {GATE!r} is the gate's own")
    return source


def record_of(
    env: MemoryEnvironment,
    slot: Slot,
    text: object,
    source: str,
    *,
    event: bool = False,
    when: Iterable[str] = (),
    days: float | None = None,
) -> Record:
    words, source = tuple(condition_words(texts_of("when", when))), source_of(env, source)
    if when and (event or not words):
        raise VerelError("a rule is no event, and needs words that tell one failure from another")
    return Record(
        scope=env.writer.scope,
        kind=Kind.EVENT if event else Kind.RULE if words else Kind.FACT,
        subject=slot.subject,
        predicate=slot.predicate,
        text=env.storable("text", text, LONGEST_TEXT, verbatim=slot.verbatim),
        source=source,
        supporters=(source,),
        when=words,
        expires=None if days is None else time.time() + DAY * amount("the expiry in days", days),
    )


def remember(env: MemoryEnvironment, record: Record) -> MemoryChange:
    slot = env.slots.named(record.subject, record.predicate)
    if record.slot is None:
        return env.writer.change(lambda: MemoryChange(reconciling.STORED, [record]))
    return in_slot(
        env, slot, lambda current: reconciling.claim(record, current, slot, policy_of(env.writer))
    )


def update(env: MemoryEnvironment, slot: Slot, text: object, source: str) -> MemoryChange:
    """Correct a slot's value. It keeps its kind, a rule its condition, and a value its expiry."""
    record = record_of(env, slot, text, source)

    def decide(current: Sequence[Record]) -> MemoryChange:
        if (live := reconciling.live_in(current)) is None:
            return MemoryChange(reconciling.ABSENT)
        new = record.but(**live.model_dump(include={"kind", "when", "unless", "places"}))
        new = new.but(expires=None if slot.confirm else live.expires)
        return reconciling.claim(new, current, slot, policy_of(env.writer))

    return in_slot(env, slot, decide)


def forget(env: MemoryEnvironment, slot: Slot, source: str) -> MemoryChange:
    source = env.source(source)
    return in_slot(
        env, slot, lambda current: reconciling.forget(source, current, slot, policy_of(env.writer))
    )


def in_slot(
    env: MemoryEnvironment, slot: Slot, decide: Callable[[Sequence[Record]], MemoryChange]
) -> MemoryChange:
    return env.writer.change(lambda: decide(env.writer.find(*slot.labels)))


def by_id(
    env: MemoryEnvironment, name: str, decide: Callable[[Record, Sequence[Record]], MemoryChange]
) -> MemoryChange:
    def with_its_slot() -> MemoryChange:
        found = env.writer.find(index_keys.of_id(name))
        if not (found and found[0].is_current):
            raise VerelError(f"no live or flagged record has the id {name!r}")
        slot = env.slots.named(found[0].subject, found[0].predicate)
        return decide(found[0], env.writer.find(*slot.labels) if found[0].slot else [])

    return env.writer.change(with_its_slot)


def failure_of(
    env: MemoryEnvironment, text: object, fixed_in: Iterable[str], source: str
) -> Record:
    text = env.storable("text", text, LONGEST_TEXT)
    slot = Slot(text.split()[0].rstrip(":")[:300] or "failure", family_of(text))
    places = tuple(env.storable("file", file) for file in texts_of("fixed_in", fixed_in))
    return record_of(env, slot, text, source).but(kind=Kind.FAILURE, places=places)


def store_fixes(env: MemoryEnvironment) -> int:
    """Copy the gate's fixes into the store, where rules can cite them."""
    number = 0
    while stored := env.writer.change(
        lambda: MemoryChange("absorbed", env.unstored_fixes()[:_BATCH])
    ).records:
        number += len(stored)
    return number


def embed_all(env: MemoryEnvironment) -> int:
    if env.embedder is None:
        raise VerelError("embeddings are off, or need an extra: install pytest-verel[embeddings]")
    (embedder := env.embedder).fetch(insist=True)
    embedder.vectors(["a model that cannot be loaded must say so"])
    lacking = (record for record in env.writer.find(index_keys.LIVE) if not record.vector)
    ids = [index_keys.of_id(record.id) for record in lacking]

    def embed(names: Sequence[str]) -> MemoryChange:
        live = [record for record in env.writer.find(*names) if record.status is Status.LIVE]
        return MemoryChange("embedded", embedder.embedded(live))

    for start in range(0, len(ids), _BATCH):
        env.writer.change(partial(embed, ids[start : start + _BATCH]))
    return len(ids)


def texts_of(what: str, given: object) -> list[str]:
    texts = [given] if isinstance(given, str) else [*given] if isinstance(given, Iterable) else [0]
    if not all(isinstance(text, str) for text in texts):
        raise VerelError(f"`{what}` must be a string, or a list of them")
    return [*map(str, texts)]
