"""Limit a memory store to what one caller may read and write.

A client reconciles for itself and sends the result, so the server checks each change: the journal
must stay whole, no slot may get two live values, the caller's role must allow what the change does,
and only a key that the server trusts may give a proof.
"""

import os
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from pytest_verel.errors import ForbiddenError, VerelError
from pytest_verel.memory import index_keys
from pytest_verel.memory.callers import authority_of, with_role
from pytest_verel.memory.environment import MemoryEnvironment
from pytest_verel.memory.journal import Entry, digests_of
from pytest_verel.memory.records import Record, Status
from pytest_verel.memory.scope_writer import ScopeWriter
from pytest_verel.memory.slots import Slots
from pytest_verel.memory.stores.protocol import Commit, Row, Store
from pytest_verel.receipts.envelope import Flaw, ReceiptError
from pytest_verel.receipts.keyring import Keyring
from verel_hooks.servers.http.proposal import Proposal
from verel_hooks.servers.http.roles import WRITER, Caller, Right


@dataclass(frozen=True)
class ScopedStore:
    caller: Caller
    #: The served project's memory, whose declared slots hold in its scope.
    home: MemoryEnvironment

    @property
    def store(self) -> Store:
        return self.home.writer.store

    @property
    def address(self) -> str:
        return self.store.address

    def scopes(self) -> list[str]:
        return [*filter(self.caller.roles_in, self.store.scopes())]

    def source_in(self, scope: str) -> str | None:
        self.caller.require(scope, Right.WRITE)
        role = self.caller.highest_role_in(scope)
        return None if role == WRITER else with_role(self.caller.name, role)

    def find(self, scope: str, labels: Sequence[str] | None, limit: int | None = None) -> list[Row]:
        self.caller.require(scope, Right.EXPORT if labels is None else Right.READ)
        return self.store.find(scope, labels, limit)

    def journal(self, scope: str, start: int | None) -> list[tuple[int, str]]:
        self.caller.require(scope, Right.READ)
        return self.store.journal(scope, start)

    def commit(self, scope: str, commit: Commit) -> bool:
        self.caller.require(scope, Right.WRITE)
        head = (writer := self._writer(scope)).head()
        if commit.position != (head.position + 1 if head else 1):
            return False
        try:
            self._check(writer, head, commit)
        except VerelError:
            if writer.head() != head:  # it was judged by a later state than it was made for
                return False
            raise
        return self.store.commit(scope, commit)

    def touch(self, scope: str, ids: Sequence[str], when: float = 0) -> None:
        self.caller.require(scope, Right.READ)
        if ids:
            self.store.touch(scope, ids, time.time())

    def scrub(self) -> None:
        self.caller.require(None, Right.ERASE)
        self.store.scrub()

    def _writer(self, scope: str) -> ScopeWriter:
        return ScopeWriter(self.store, scope, Keyring(os.environ))

    def _check(self, writer: ScopeWriter, head: Entry | None, commit: Commit) -> None:
        scope, entry = writer.scope, Entry(commit.position, commit.entry)
        slots = self.home.slots if scope == self.home.writer.scope else Slots()
        records = _records_in(commit, entry, head, scope)
        source = self.source_in(scope)
        before = _stored(writer, records, slots)
        proposal = Proposal(records, commit.removed, before, slots, lambda live: False)
        _check_slots(proposal)
        rights = proposal.rights()
        for right in (right for right in reversed(Right) if right in rights):
            self.caller.require(scope, right)
        _check_names(proposal, source)
        if self.caller.highest_role_in(scope) == WRITER:
            needs_trust = Right.ERASE in rights or proposal.touches_protected()
        else:
            needs_trust = proposal.gives_proof()
        _check_signature(writer, entry, must_be_trusted=needs_trust)


def _records_in(commit: Commit, entry: Entry, head: Entry | None, scope: str) -> list[Record]:
    records = {row.id: Record.parse(row.body, row.id) for row in commit.rows}
    in_scope = (record for record in records.values() if record.scope == scope)
    rows = [Row(record.id, index_keys.labels_of(record), record.body) for record in in_scope]
    accounted = entry.fields.get("stored"), entry.fields.get("erased")
    is_whole = len(rows) == len(commit.rows) and digests_of(rows) == digests_of(commit.rows)
    if not (is_whole and entry.follows(head, scope)):
        raise VerelError("the change is malformed")
    if accounted != (digests_of(rows), [*commit.removed]):
        raise VerelError("the change is not what its entry says")
    return [*records.values()]


def _stored(writer: ScopeWriter, records: Sequence[Record], slots: Slots) -> dict[str, Record]:
    """These records as they are stored, those that they replace, and the rest of their slots."""
    names = {name for r in records if r.slot for name in slots.named(r.subject, r.predicate).labels}
    ids = {name for record in records for name in (record.id, record.replaces) if name}
    return {record.id: record for record in writer.find(*names, *map(index_keys.of_id, ids))}


def _check_slots(proposal: Proposal) -> None:
    live = (r for r in proposal.after.values() if r.slot and r.status is Status.LIVE)
    counts = Counter(proposal.slots.named(r.subject, r.predicate).keys[0] for r in live)
    if max(counts.values(), default=0) > 1:
        raise VerelError("the change would leave a slot with two live values")


def _check_names(proposal: Proposal, source: str | None) -> None:
    """A caller that could choose its name could corroborate itself, or borrow authority."""
    for name in proposal.names():
        if source and name != source:
            raise ForbiddenError(f"this token writes as {source!r}, and not as {name!r:.320}")
        if not source and authority_of(name):
            raise ForbiddenError(f"only the server may add a role to a name: {name!r:.320}")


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
