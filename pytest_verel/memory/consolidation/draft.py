"""A scope's rules and principles while they are being revised. It is stored as one change."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from pytest_verel.memory.records import LONGEST_NAME, LONGEST_TEXT, Kind, Record, Status
from pytest_verel.messages.text import clip

SOURCE = "consolidation"


class Step(NamedTuple):
    action: str
    record: Record


class Draft:
    def __init__(
        self,
        scope: str,
        records: Sequence[Record],
        stored_in_slot: Callable[[Record], Sequence[Record]],
    ) -> None:
        self._scope, self._stored_in_slot = scope, stored_in_slot
        self._records = {record.id: record for record in records}
        self._changed: dict[str, Record] = {}
        self._steps: dict[tuple[str, str], Step] = {}

    @property
    def steps(self) -> list[Step]:
        return list(self._steps.values())

    @property
    def changed(self) -> list[Record]:
        return list(self._changed.values())

    def of_kind(self, kind: Kind) -> list[Record]:
        """What consolidation has derived, the retired ones too."""
        return [r for r in self._records.values() if r.kind is kind and r.evidence]

    def live(self, kind: Kind) -> list[Record]:
        return [record for record in self.of_kind(kind) if record.is_live]

    def new(self, kind: Kind, subject: str, predicate: str, text: str, **fields: Any) -> Record:
        return Record(
            scope=self._scope,
            kind=kind,
            subject=clip(subject, LONGEST_NAME),
            predicate=clip(predicate, LONGEST_NAME),
            text=clip(text, LONGEST_TEXT),
            source=SOURCE,
            **fields,
        )

    def has_room_for(self, record: Record) -> bool:
        """Whether no live record holds this record's slot."""
        known = {each.id: each for each in self._stored_in_slot(record)} | self._records
        return not any(r.status is Status.LIVE and r.slot == record.slot for r in known.values())

    def was_thrown_out(self, record: Record) -> bool:
        refused = (Status.RETRACTED, Status.REJECTED)
        twins = (each for each in self.of_kind(record.kind) if each.digest == record.digest)
        return any(each.status in refused and each.evidence == record.evidence for each in twins)

    def put(self, record: Record, action: str) -> Record:
        self._records[record.id] = self._changed[record.id] = record
        self._steps[action, record.id] = Step(action, record)
        return record

    def retire(self, record: Record, action: str, status: Status = Status.SUPERSEDED) -> None:
        flags = self._stored_in_slot(record) if record.rivals else ()
        self._changed |= {f.id: f.retire(Status.REJECTED) for f in flags if f.id in record.rivals}
        self.put(record.retire(status), action)

    def renew(self, old: Record | None, new: Record) -> Record | None:
        """Bring a record up to date with what it is derived from."""
        if old and (old.digest, old.places) == (new.digest, new.places):
            is_weaker = not {*new.doubters} <= {*old.doubters}
            is_stronger = not {*new.supporters} <= {*old.supporters}
            if not (is_weaker or is_stronger or old.evidence != new.evidence):
                return old
            grounds = new.model_dump(include={"evidence", "supporters", "doubters"})
            return self.put(old.but(**grounds), "weakened" if is_weaker else "strengthened")
        if old:
            self.retire(old, "replaced")
        if self.was_thrown_out(new) or not self.has_room_for(new):
            return None
        return self.put(new.but(replaces=old and old.id), "revised" if old else "derived")


def pooled(records: Sequence[Record]) -> dict[str, tuple[str, ...]]:
    """Combine the records' evidence, supporters and doubters, for a record derived from them."""
    return {
        "evidence": tuple(sorted(record.id for record in records)),
        "supporters": tuple(sorted({name for record in records for name in record.supporters})),
        "doubters": tuple(sorted({name for record in records for name in record.doubters})),
    }
