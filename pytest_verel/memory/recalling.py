"""Find what bears on a query, rank it, and fit it into a budget. The same for every store."""

import math
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from pytest_verel.errors import ModelError, StoreError, VerelError
from pytest_verel.memory import index_keys
from pytest_verel.memory.embeddings import Embedder
from pytest_verel.memory.environment import MemoryEnvironment
from pytest_verel.memory.formatting import line_of
from pytest_verel.memory.reconciling import live_by_slot
from pytest_verel.memory.records import VALUE_KINDS, Kind, Record, in_order
from pytest_verel.memory.related_records import related_to
from pytest_verel.memory.scope_writer import ScopeWriter
from pytest_verel.memory.slots import Slots
from pytest_verel.memory.stores.protocol import SearchesByMeaning, rarity
from pytest_verel.messages.text import count, fenced

_CANDIDATES, _NEWEST = 25, 100
#: Below this cosine, texts are unrelated.
_RELATED = 0.25
_VERIFIED_BONUS = 1.25
#: A recall within this many seconds of the last would change too little to be worth a write.
_FRESH = 600


@dataclass(frozen=True)
class Query:
    text: str
    limit: int
    #: In tokens.
    budget: int
    history: bool
    #: Also follow the values that are themselves subjects.
    related: bool = False
    kinds: Collection[Kind] = (*VALUE_KINDS, Kind.EVENT, Kind.FAILURE)


@dataclass(frozen=True)
class Recalled:
    #: Each record with its line. So many at the start are critical.
    lines: Sequence[tuple[Record, str]]
    critical: int
    #: How many of the best matches did not fit the budget.
    omitted: int
    notes: Sequence[str]

    @property
    def records(self) -> list[Record]:
        return [record for record, _ in self.lines]

    @property
    def text(self) -> str:
        return fenced(line for _, line in self.lines)

    def only(self, records: Sequence[Record]) -> "Recalled":
        critical = sum(record in records for record in self.records[: self.critical])
        lines = [(record, line) for record, line in self.lines if record in records]
        return replace(self, lines=lines, critical=critical)


def tokens_in(text: str) -> int:
    """An estimate on the safe side, since we do not know the reader's tokenizer."""
    return math.ceil(len(text.encode()) / 3)


def recall(env: MemoryEnvironment, query: Query) -> Recalled:
    notes: list[str] = []
    critical, best = find(env, query, notes)
    lines = _fit(env, critical, best, query.budget)
    _refresh(env.writer, [record for record, _ in lines if record.position])
    return Recalled(lines, len(critical), len(critical) + len(best) - len(lines), notes)


def filled_up(env: MemoryEnvironment, found: Recalled, query: Query) -> Recalled:
    """Spend the rest of the budget on other facts, the newest first.

    A model can answer from a record that shares no word with the question.
    """
    newest = env.writer.find(index_keys.LIVE, index_keys.of_kind(Kind.FACT), limit=_NEWEST)[::-1]
    taken, (_, outranked) = {r.id for r in found.records}, in_declared_slots(env.writer, env.slots)
    others = [
        record
        for record in newest
        if record.kind is Kind.FACT and record.id not in taken
        if query.history or (record.is_live and record.id not in outranked)
    ]
    critical, best = found.records[: found.critical], found.records[found.critical :]
    return replace(found, lines=_fit(env, critical, [*best, *others], query.budget))


def find(
    env: MemoryEnvironment, query: Query, notes: list[str]
) -> tuple[list[Record], list[Record]]:
    """Return the critical records and the best matches. It writes nothing."""
    writer, terms = env.writer, index_keys.query_terms(query.text)
    # A stem can end otherwise than its word does: "retri" is that of "retry".
    fix_records = env.unstored_fixes([term[: max(len(term) - 1, 3)] for term in terms])
    candidates = {record.id: record for record in index_keys.with_terms(fix_records)}
    nearness: dict[str, float] = {}
    for each in writer.visible_scopes():
        candidates |= {record.id: record for record in _by_words(each, query, terms)}
        near = _nearest(each, query, env.embedder, notes)
        more = each.find(*map(index_keys.of_id, near.keys() - candidates.keys()))
        candidates |= {record.id: record for record in more}
        nearness |= near
    critical, outranked = in_declared_slots(writer, env.slots)
    wanted = [
        r for r in candidates.values() if query.history or (r.is_live and r.id not in outranked)
    ]
    is_verified, always = writer.verifier(), {record.id for record in critical}
    ranked = _ranked([r for r in wanted if r.kind in query.kinds], terms, nearness, is_verified)
    best = [record for record in ranked if record.id not in always][: query.limit]
    if query.related:
        matches = [*(record for record in ranked if record.id in always), *best]
        best += related_to(env, matches, terms, always | outranked)
    return critical, best


def in_declared_slots(writer: ScopeWriter, slots: Slots) -> tuple[list[Record], set[str]]:
    """The critical values, and the ids that lost when an alias joined their slot to another."""
    current = writer.find(*(name for slot in slots.declared for name in slot.labels))
    values = live_by_slot(slots.declared, current)
    outranked = {record.id for record in current} - {live.id for _, live in values if live}
    return [live for slot, live in values if live and slot.critical], outranked


def _nearest(
    writer: ScopeWriter, query: Query, embedder: Embedder | None, notes: list[str]
) -> dict[str, float]:
    nearest: dict[str, float] = {}
    if isinstance(writer.store, SearchesByMeaning):
        nearest = writer.store.similar(writer.scope, query.text, _CANDIDATES)
    elif embedder:
        from pytest_verel.memory.nearest_neighbours import neighbours_in

        neighbours = neighbours_in(writer.store.address, writer.scope)
        try:
            nearest = neighbours.nearest(writer, embedder, query.text, _CANDIDATES // 2)
            if lacking := len(neighbours.lacking):
                notes.append(f"`verel memory embed` would embed {count(lacking, 'more record')}")
        except ModelError as error:
            notes[:] = [f"only words were compared: {error}"]
    return {name: cosine for name, cosine in nearest.items() if cosine >= _RELATED}


def _by_words(writer: ScopeWriter, query: Query, terms: Sequence[str]) -> Iterator[Record]:
    for live in (True, False) if query.history else (True,):
        names = (index_keys.of_term(term, live=live) for term in terms)
        yield from writer.find(*names, limit=_CANDIDATES + query.limit)


def _ranked(
    records: Sequence[Record],
    terms: Sequence[str],
    nearness: Mapping[str, float],
    is_verified: Callable[[Record], bool],
) -> list[Record]:
    """Sort by relevance, then adjust for belief, reachability and trust."""
    shared = {record.id: set(record.terms.split()).intersection(terms) for record in records}
    counts = Counter(term for each in shared.values() for term in each)
    whole = sum(rarity(counts[term]) for term in terms) or 1

    def score(record: Record) -> float:
        words = sum(rarity(counts[term]) for term in shared[record.id]) / whole
        brevity = 1 + 0.2 / (1 + len(record.terms) / 100)
        standing = 0.6 + 0.2 * record.belief + 0.2 * record.reachability
        bonus = _VERIFIED_BONUS if record.is_live and is_verified(record) else 1
        return (words * brevity + nearness.get(record.id, 0)) * standing * bonus

    relevant = [record for record in records if shared[record.id] or record.id in nearness]
    # A failure that keeps coming back would fill the answer by itself.
    latest = {(r.gist, r.places) if r.kind is Kind.FAILURE else r.id: r for r in in_order(relevant)}
    return sorted(latest.values(), key=score, reverse=True)


def _fit(
    env: MemoryEnvironment, critical: Sequence[Record], ranked: Sequence[Record], budget: int
) -> list[tuple[Record, str]]:
    """Return the critical records and those others that fit the budget, each with its line."""
    is_verified = env.writer.verifier()

    def with_line(record: Record, *marks: str) -> tuple[Record, str]:
        is_verbatim = env.slots.named(record.subject, record.predicate).verbatim
        return record, line_of(record, is_verified(record), *marks, "verbatim" * is_verbatim)

    def size(lines: Sequence[tuple[Record, str]]) -> int:
        return tokens_in(fenced(line for _, line in lines))

    shown = [with_line(record, "critical") for record in critical]
    if (needed := size(shown)) > budget:
        raise VerelError(f"the critical facts alone need {needed} tokens: raise the budget")
    for each in map(with_line, ranked):
        if size([*shown, each]) <= budget:
            shown.append(each)
    return shown


def _refresh(writer: ScopeWriter, records: Sequence[Record]) -> None:
    """Note that the records were recalled. A read-only store is no error."""
    now = time.time()
    faded = [r for r in records if r.is_live and now - max(r.recalled, r.affirmed) > _FRESH]
    for scope in {record.scope for record in faded}:
        with suppress(StoreError):
            writer.store.touch(scope, [record.id for record in faded if record.scope == scope], now)
