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

    def rights(self) -> set[Right]:
        needed = {
            self._to_change(old, new) if old else self._to_add(new) for old, new in self.pairs
        }
        return needed | {Right.ERASE} if self.removed else needed

    def names(self) -> Iterator[str]:
        """Those whom it newly names as a source, a supporter or a doubter."""
        for old, new in self.pairs:
            if _is_derived(new):  # it has those of its evidence
                continue
            named = {*new.supporters} - {*(old.supporters if old else ())}
            named |= {*new.doubters} - {*(old.doubters if old else ())}
            if old is None:
                named.add(new.source)
            yield from named - ({RECEIPT, HELD_OUT} if _is_judged(old, new) else set())

    def overrules(self) -> bool:
        """Whether it ends a value that the policy protects, with no proof of another."""
        proven = {new.replaces for old, new in self.pairs if new.proof and _is_judged(old, new)}
        return any(
            old.is_live and self.policy_protects(old)
            for old, new in self.pairs
            if old and _changes(old, new) & _LIFETIME
            if not (old.id in proven or _is_judged(old, new) or _is_derived(old))
        )

    def gives_proof(self) -> bool:
        return any(new.proof and new.proof != (old and old.proof) for old, new in self.pairs)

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
        is_claim = (
            new.is_current
            and new.source in new.supporters
            and not (_is_derived(new) or _is_judged(None, new) or new.doubters or new.rivals)
            and not self._touches_protected(None, new)
        )
        return Right.WRITE if is_claim else Right.DECIDE

    def _to_change(self, old: Record, new: Record) -> Right:
        changes, lost = _changes(old, new), _lost(old, new)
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
        if old.status is Status.FLAGGED:  # a flag goes with the value that it disputes
            disputed = self.after.get(old.replaces or "")
            is_moot = not (disputed and disputed.status is Status.LIVE)
            return new.status is Status.REJECTED and is_moot
        if old.has_expired:
            return not new.is_current
        is_protected = old.proof or self._needs_confirming(old) or self.policy_protects(old)
        is_decision = new.status in (Status.REJECTED, Status.FLAGGED)
        return bool(old.slot) and not (is_protected or is_decision)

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
