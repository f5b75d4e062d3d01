"""What a claim does to its slot. Pure: each function is given the slot's current records.

- A slot has one live value. The same value corroborates it, and another supersedes it.
- A value is protected by a proof, by a slot that needs confirming, or by the conflict policy. A
  claim against it is flagged, and so is a request to forget it: or forgetting first would get any
  claim past.
- A claim or a retraction that is ambiguous is flagged too, even in an empty slot.
- Nor does a protected value or a flag expire, which would empty its slot for any claim.
- A flag is about one value. When that value goes, its flags go with it.
"""

from collections.abc import Iterable, Sequence

from pytest_verel.errors import VerelError
from pytest_verel.memory.conflict_policy import ConflictPolicy
from pytest_verel.memory.records import Record, Status, joined, without
from pytest_verel.memory.scope_writer import MemoryChange
from pytest_verel.memory.slots import Slot

STORED, CORROBORATED, SUPERSEDED, FLAGGED = "stored", "corroborated", "superseded", "flagged"
RETRACTED, REJECTED, CONTRADICTED, CONFIRMED = "retracted", "rejected", "contradicted", "confirmed"
ABSENT, UNCHANGED = "absent", "unchanged"


def live_in(current: Sequence[Record]) -> Record | None:
    """Return the slot's live record. If an alias joined two slots, prefer the proven or newer."""
    live = (record for record in reversed(current) if record.is_live)
    return max(live, key=lambda record: bool(record.proof), default=None)


def live_by_slot(
    slots: Iterable[Slot], current: Sequence[Record]
) -> list[tuple[Slot, Record | None]]:
    return [(slot, live_in([r for r in current if r.slot in slot.keys])) for slot in slots]


def claim(
    new: Record,
    current: Sequence[Record],
    slot: Slot,
    policy: ConflictPolicy,
    *,
    ambiguous: bool = False,
) -> MemoryChange:
    if slot.confirm and new.expires is not None:
        raise VerelError("a value that only a person may change cannot expire")
    live = live_in(current)
    if live is None and ambiguous:
        return MemoryChange(FLAGGED, [_as_flag(new, None, current)])
    if live is None:
        return MemoryChange(STORED, [new, *_cleared(current, Status.SUPERSEDED)])
    is_protected = ambiguous or _is_protected(live, new.source, slot, policy)
    if _says_the_same(live, new):
        if ambiguous:  # a guess is no support
            return MemoryChange(UNCHANGED)
        may_set_expiry = new.expires and new.source == live.source and not is_protected
        expires = new.expires if may_set_expiry else live.expires
        twins = [record for record in current if record.status is Status.LIVE and record != live]
        kept = live.corroborated(new.source).but(expires=expires)
        return MemoryChange(CORROBORATED, [kept, *_cleared(twins, Status.SUPERSEDED)])
    return _flag(new, live, current) if is_protected else supersede(new, current)


def forget(
    source: str,
    current: Sequence[Record],
    slot: Slot,
    policy: ConflictPolicy,
    *,
    ambiguous: bool = False,
) -> MemoryChange:
    if (live := live_in(current)) is None:
        return MemoryChange(ABSENT)
    if not (ambiguous or _is_protected(live, source, slot, policy)):
        return MemoryChange(RETRACTED, _retract(live, current))
    request = Record(
        **live.model_dump(include={"scope", "kind", "subject", "predicate", "text"}),
        source=source,
        supporters=(source,),
        retracts=True,
    )
    return _flag(request, live, current)


def contradict(source: str, current: Sequence[Record]) -> MemoryChange:
    live = live_in(current)
    return MemoryChange(CONTRADICTED, [live.contradicted(source)]) if live else MemoryChange(ABSENT)


def supersede(new: Record, current: Sequence[Record]) -> MemoryChange:
    live, others = live_in(current), _others(current, new)
    doubted = [r.contradicted(new.source) if r.status is Status.LIVE else r for r in others]
    new = new.but(status=Status.LIVE, replaces=live and live.id)
    return MemoryChange(SUPERSEDED, [new, *_cleared(doubted, Status.SUPERSEDED)])


def confirm(record: Record, current: Sequence[Record], person: str) -> MemoryChange:
    """A person applies a flagged change, or stands by a live value. Neither verifies it."""
    if record.status is Status.LIVE:
        upheld = record.corroborated(person).but(doubters=(), rivals=())
        rivals = _others(current, record)
        return MemoryChange(CONFIRMED, [upheld, *_cleared(rivals, Status.SUPERSEDED)])
    live = live_in(current)
    if live is None and record.replaces is None:
        return MemoryChange(STORED, supersede(record.corroborated(person), current).records)
    if live is None or live.id != record.replaces:
        raise VerelError(f"the value that {record.id} would change is no longer the live one")
    if record.retracts:
        retired = _retract(live, _others(current, record))
        return MemoryChange(RETRACTED, [*retired, record.retire(Status.RETRACTED)])
    return supersede(record.corroborated(person), current)


def reject(record: Record, current: Sequence[Record]) -> MemoryChange:
    """A person throws a record out. A flag's doubt goes with it."""
    others = _others(current, record)
    if record.status is Status.LIVE:
        flags = [each for each in others if each.replaces == record.id]
        return MemoryChange(
            REJECTED, [record.retire(Status.REJECTED), *_cleared(flags, Status.REJECTED)]
        )
    still = {name for each in others if each.status is Status.FLAGGED for name in each.supporters}
    cleared = set(record.supporters) - still
    relieved = [
        live.but(
            rivals=without(live.rivals, record.id),
            doubters=tuple(name for name in live.doubters if name not in cleared),
        )
        for live in others
        if record.id in live.rivals
    ]
    return MemoryChange(REJECTED, [record.retire(Status.REJECTED), *relieved])


def _is_protected(live: Record, source: str, slot: Slot, policy: ConflictPolicy) -> bool:
    return bool(live.proof or slot.confirm or policy.protects(live, source))


def _flag(new: Record, live: Record, current: Sequence[Record]) -> MemoryChange:
    flag = _as_flag(new, live.id, current)
    disputed = live.contradicted(new.source).but(rivals=joined(live.rivals, flag.id))
    return MemoryChange(FLAGGED, [flag, disputed])


def _as_flag(new: Record, replaces: str | None, current: Sequence[Record]) -> Record:
    flags = (each for each in current if each.status is Status.FLAGGED)
    earlier = next((each for each in flags if _says_the_same(each, new)), None)
    flag = earlier.corroborated(new.source) if earlier else new.but(expires=None)
    return flag.but(status=Status.FLAGGED, replaces=replaces)


def _retract(live: Record, current: Sequence[Record]) -> list[Record]:
    return _cleared([live, *_others(current, live)], Status.RETRACTED)


def _others(current: Sequence[Record], record: Record) -> list[Record]:
    return [each for each in current if each.id != record.id]


def _cleared(records: Sequence[Record], status: Status) -> list[Record]:
    return [r.retire(status if r.status is Status.LIVE else Status.REJECTED) for r in records]


def _says_the_same(one: Record, other: Record) -> bool:
    sense = [(r.text, {*r.when}, {*r.unless}, r.retracts) for r in (one, other)]
    return sense[0] == sense[1]
