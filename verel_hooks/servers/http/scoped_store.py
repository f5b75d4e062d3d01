"""Limit a memory store to what one token may read and write.

A client reconciles for itself and sends the result, so the server checks each change: the journal
must stay whole, no slot may get two live values, and only a key that the server trusts may erase a
record, give a proof, or change a protected value.
"""

import os
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from pytest_verel.errors import ForbiddenError, VerelError
from pytest_verel.memory import index_keys
from pytest_verel.memory.environment import MemoryEnvironment
from pytest_verel.memory.journal import Entry, digests_of
from pytest_verel.memory.records import Record, Status
from pytest_verel.memory.scope_writer import ScopeWriter
from pytest_verel.memory.slots import Slot, Slots
from pytest_verel.memory.stores.protocol import Commit, Row, Store
from pytest_verel.receipts.envelope import Flaw, ReceiptError
from pytest_verel.receipts.keyring import Keyring
from verel_hooks.servers.http.tokens import Grant

#: All that an untrusted writer may do to a protected record is add to these.
_OPINIONS = ("supporters", "doubters", "rivals", "evidence", "counterexamples")


@dataclass(frozen=True)
class ScopedStore:
    grant: Grant
    #: The served project's memory, whose declared slots hold in its scope.
    home: MemoryEnvironment

    @property
    def store(self) -> Store:
        return self.home.writer.store

    @property
    def address(self) -> str:
        return self.store.address

    def scopes(self) -> list[str]:
        return [*filter(self.grant.covers, self.store.scopes())]

    def find(self, scope: str, labels: Sequence[str] | None, limit: int | None = None) -> list[Row]:
        self.grant.require(scope)
        return self.store.find(scope, labels, limit)

    def journal(self, scope: str, start: int | None) -> list[tuple[int, str]]:
        self.grant.require(scope)
        return self.store.journal(scope, start)

    def commit(self, scope: str, commit: Commit) -> bool:
        self.grant.require(scope, write=True)
        writer = ScopeWriter(self.store, scope, Keyring(os.environ))
        head = writer.head()
        if commit.position != (head.position + 1 if head else 1):
            return False
        try:
            slots = self.home.slots if scope == self.home.writer.scope else Slots()
            _check(writer, head, commit, slots)
        except VerelError:
            if writer.head() != head:  # it was judged by a later state than it was made for
                return False
            raise
        return self.store.commit(scope, commit)

    def touch(self, scope: str, ids: Sequence[str], when: float = 0) -> None:
        self.grant.require(scope)
        if ids:
            self.store.touch(scope, ids, time.time())

    def scrub(self) -> None:
        self.grant.require(None, write=True)
        self.store.scrub()


def _check(writer: ScopeWriter, head: Entry | None, commit: Commit, slots: Slots) -> None:
    entry = Entry(commit.position, commit.entry)
    records = {row.id: Record.parse(row.body, row.id) for row in commit.rows}
    in_scope = (record for record in records.values() if record.scope == writer.scope)
    rows = [Row(record.id, index_keys.labels_of(record), record.body) for record in in_scope]
    accounted = entry.fields.get("stored"), entry.fields.get("erased")
    is_whole = len(rows) == len(commit.rows) and digests_of(rows) == digests_of(commit.rows)
    if not (is_whole and entry.follows(head, writer.scope)):
        raise VerelError("the change is malformed")
    if accounted != (digests_of(rows), [*commit.removed]):
        raise VerelError("the change is not what its entry says")

    def slot_of(record: Record) -> Slot:
        return slots.named(record.subject, record.predicate)

    names = {name for record in records.values() if record.slot for name in slot_of(record).labels}
    before = {record.id: record for record in writer.find(*names, *map(index_keys.of_id, records))}
    after = (r for r in (before | records).values() if r.id not in commit.removed)
    live = Counter(slot_of(r).keys[0] for r in after if r.slot and r.status is Status.LIVE)
    if max(live.values(), default=0) > 1:
        raise VerelError("the change would leave a slot with two live values")
    needs_trust = any(
        _needs_trust(before.get(name), new, slot_of(new)) for name, new in records.items()
    )
    _check_signature(writer, entry, must_be_trusted=needs_trust or bool(commit.removed))


def _needs_trust(old: Record | None, new: Record, slot: Slot) -> bool:
    if old is None:
        return bool(new.proof or (slot.confirm and new.expires))
    if not (old.proof or (slot.confirm and old.slot) or old.status is Status.FLAGGED):
        return bool(new.proof)
    # Whoever has come round to a value no longer doubts it.
    kept = new.but(doubters=(*new.doubters, *new.supporters))
    is_lost = any({*getattr(old, name)} - {*getattr(kept, name)} for name in _OPINIONS)
    rest = {*_OPINIONS, "affirmed", "vector"}
    return is_lost or old.model_dump(exclude=rest) != new.model_dump(exclude=rest)


def _check_signature(writer: ScopeWriter, entry: Entry, *, must_be_trusted: bool) -> None:
    try:
        entry.check(writer.trust)
    except ReceiptError as error:
        if error.flaw is not Flaw.UNKNOWN_KEY:
            raise ForbiddenError(f"the change is refused: {error}") from None
        if must_be_trusted:
            raise ForbiddenError(
                "to erase, verify or change a protected value, the server must trust your key: "
                "give what `verel key show` prints to `verel key trust` there"
            ) from None
