"""What a client's commit really does, judged by its records and not by the word in its entry.

Whatever a claim, a retraction or a doubt could not have done needs more than the right to write.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from pytest_verel.memory.consolidation.draft import SOURCE as CONSOLIDATION
from pytest_verel.memory.fix_records import GATE
from pytest_verel.memory.records import Kind, Record, Status
from pytest_verel.memory.slots import Slots
from pytest_verel.memory.trusting import HELD_OUT, RECEIPT
from verel_hooks.servers.http.roles import Right

_OPINIONS = {"supporters", "doubters", "rivals"}
_GROUNDS = {"evidence", "counterexamples"}
_VERIFICATION = {"proof", "bases", "refuted"}
#: A claim may set these on any record.
_HARMLESS = {"affirmed", "vector"}
#: These end a value, now or later.
_LIFETIME = {"status", "retired", "expires"}
#: Any other field is as it was first stored, for good.
_CHANGEABLE = {"replaces", *_OPINIONS, *_GROUNDS, *_VERIFICATION, *_HARMLESS, *_LIFETIME}


@dataclass(frozen=True)
class Proposal:
    records: Sequence[Record]
    removed: Sequence[str]
    #: By id: those records as they are stored, with all that shares their slots.
    before: Mapping[str, Record]
    slots: Slots
    #: Whether the scope's conflict policy keeps the caller from replacing a live value.
    policy_protects: Callable[[Record], bool]

    @property
    def pairs(self) -> list[tuple[Record | None, Record]]:
        return [(self.before.get(new.id), new) for new in self.records]

    @cached_property
    def after(self) -> dict[str, Record]:
        records = [*self.before.values(), *self.records]
        return {record.id: record for record in records if record.id not in self.removed}

    def slot_key(self, record: Record) -> tuple[str, str]:
        return self.slots.named(record.subject, record.predicate).keys[0]

    def rights(self) -> set[Right]:
        needed = {
            self._to_change(old, new) if old else self._to_add(new) for old, new in self.pairs
        }
        return needed | {Right.ERASE} if self.removed else needed

    def names(self, *, may_decide: bool) -> Iterator[str]:
        """Those in whose name it speaks: each new source, supporter and doubter."""
        for old, new in self.pairs:
            if may_decide and _is_derived(new):  # it has the names of its evidence
                continue
            named = {*new.supporters} - {*old.supporters} if old else {new.source, *new.supporters}
            if new.is_current:  # a value that a flag replaces is doubted by the flag's source
                named |= {*new.doubters} - {*(old.doubters if old else ())}
            yield from named - ({RECEIPT, HELD_OUT} if _is_judged(old, new) else set())

    def overruled(self) -> list[Record]:
        """The live values that it ends or gives an expiry, with no proof of another value."""
        disproved = {record.replaces for record in self.newly_proven()}
        return [
            old
            for old, new in self.pairs
            if old and old.is_live and not (old.id in disproved or _is_derived(old))
            if new.status is not Status.LIVE or new.expires not in (None, old.expires)
        ]

    def newly_proven(self) -> list[Record]:
        return [new for old, new in self.pairs if new.proof and new.proof != (old and old.proof)]

    def touches_protected(self) -> bool:
        """Whether it gives a proof, or does more to a protected record than add opinions."""
        return any(self._touches_protected(old, new) for old, new in self.pairs)

    def _touches_protected(self, old: Record | None, new: Record) -> bool:
        if old is None:
            return bool(new.proof or (self._needs_confirming(new) and new.expires))
        if not (old.proof or self._needs_confirming(old) or old.status is Status.FLAGGED):
            return bool(new.proof)
        added_to = _OPINIONS | _GROUNDS
        return bool(_lost(old, new) or _changes(old, new) - added_to - _HARMLESS)

    def _to_add(self, new: Record) -> Right:
        if new.kind is Kind.POLICY:
            return Right.SET_POLICY
        is_claim = (
            (new.is_current or new.status is Status.LOGGED)
            and new.source in new.supporters
            and not (_is_derived(new) or _is_judged(None, new) or new.doubters or new.rivals)
            and not self._touches_protected(None, new)
        )
        return Right.WRITE if is_claim else Right.DECIDE

    def _to_change(self, old: Record, new: Record) -> Right:
        changes, lost = _changes(old, new), _lost(old, new)
        if Kind.POLICY in (old.kind, new.kind):
            return Right.SET_POLICY
        if old.status is Status.LOGGED:
            return Right.ERASE
        if changes - _CHANGEABLE or ("supporters" in lost and not _is_derived(old)):
            return Right.ERASE
        is_claim = (
            old.is_current
            and changes <= _OPINIONS | _HARMLESS | _LIFETIME
            and lost <= (set() if new.is_current else {"rivals"})
            and (changes.isdisjoint(_LIFETIME) or self._may_end(old, new))
        )
        return Right.WRITE if is_claim else Right.DECIDE

    def _may_end(self, old: Record, new: Record) -> bool:
        if old.status is Status.FLAGGED:
            return new.status is Status.REJECTED and self._makes_moot(old)
        if old.has_expired:
            return not new.is_current
        is_protected = old.proof or self._needs_confirming(old) or self.policy_protects(old)
        is_decision = new.status in (Status.REJECTED, Status.FLAGGED)
        return bool(old.slot) and not (is_protected or is_decision)

    def _makes_moot(self, flag: Record) -> bool:
        """A flag goes when the value that it disputes goes, or when its empty slot is filled."""
        if (disputed := self.before.get(flag.replaces or "")) and disputed.status is Status.LIVE:
            return not (disputed.id in self.after and self.after[disputed.id].is_current)
        added = (new for old, new in self.pairs if not old and new.slot and new.is_live)
        return self.slot_key(flag) in map(self.slot_key, added)

    def _needs_confirming(self, record: Record) -> bool:
        return bool(record.slot) and self.slots.named(record.subject, record.predicate).confirm


def _changes(old: Record, new: Record) -> set[str]:
    was = old.model_dump()
    return {name for name, value in new.model_dump().items() if was.get(name) != value}


def _lost(old: Record, new: Record) -> set[str]:
    """The lists that it takes from. Whoever has come round to a value no longer doubts it."""
    kept = new.but(doubters=(*new.doubters, *new.supporters))
    return {name for name in _OPINIONS | _GROUNDS if {*getattr(old, name)} - {*getattr(kept, name)}}


def _is_judged(old: Record | None, new: Record) -> bool:
    if old is None:
        return any(getattr(new, name) for name in _VERIFICATION)
    return not _changes(old, new).isdisjoint(_VERIFICATION)


def _is_derived(record: Record) -> bool:
    """Whether consolidation stores such a record."""
    if record.kind is Kind.FAILURE:
        return record.source == GATE
    return record.kind in (Kind.RULE, Kind.PRINCIPLE) and record.source == CONSOLIDATION
