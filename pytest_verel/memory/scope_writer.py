"""One scope of a store. Every change goes through `ScopeWriter.change`.

A change is decided on what the scope holds, and stored only if the journal has not grown since.
Otherwise it is decided again. So writers need no lock, and none can leave two live values.
"""

import random
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property

from pytest_verel.errors import ForbiddenError, StoreError
from pytest_verel.memory import index_keys
from pytest_verel.memory.journal import Anchor, Entry, digests_of, next_entry
from pytest_verel.memory.records import GLOBAL, Record, in_order
from pytest_verel.memory.stores.protocol import Commit, Row, Store
from pytest_verel.receipts.envelope import ReceiptError, check_fields, sign_fields
from pytest_verel.receipts.keyring import Keyring
from pytest_verel.receipts.keys import Signer, Trust

_PROOF = "application/vnd.pytest-verel.memory-proof+json"
_TIMEOUT_SECONDS = 120


@dataclass(frozen=True)
class MemoryChange:
    #: What became of the request. The journal keeps this word.
    outcome: str
    #: The first is the one that the request was about.
    records: Sequence[Record] = ()
    erased: Sequence[str] = ()


@dataclass(frozen=True)
class ScopeWriter:
    store: Store
    scope: str
    keyring: Keyring
    #: Gives new live records their embeddings, if it can.
    embed: Callable[[Sequence[Record]], Sequence[Record]] = list
    after_writing: Callable[[], None] = lambda: None

    @property
    def trust(self) -> Trust:
        """Read anew, since a key may have been made or revoked."""
        return self.keyring.trust()

    @cached_property
    def signer(self) -> Signer:
        return self.keyring.identity().signer

    @property
    def anchor(self) -> Anchor:
        return Anchor.of(self.keyring.folder, self.store.address, self.scope)

    def rows(self, *names: str, limit: int | None = None) -> list[Row]:
        return self.store.find(self.scope, [index_keys.label(self.scope, n) for n in names], limit)

    def find(self, *names: str, limit: int | None = None) -> list[Record]:
        """The records that have any of these index keys, the oldest first."""
        return self.parsed(self.rows(*names, limit=limit)) if names else []

    def parsed(self, rows: Sequence[Row]) -> list[Record]:
        records = (Record.parse(row.body, row.id, row.recalled) for row in rows)
        return in_order([record for record in records if record.scope == self.scope])

    def visible_scopes(self) -> Iterator["ScopeWriter"]:
        """Yield this scope, and the global one if the token allows."""
        yield self
        with suppress(ForbiddenError):
            if self.scope != GLOBAL and (shared := replace(self, scope=GLOBAL)).head():
                yield shared

    def entries(self, start: int = 1) -> list[Entry]:
        return [Entry(*entry) for entry in self.store.journal(self.scope, start)]

    def head(self) -> Entry | None:
        return next((Entry(*entry) for entry in self.store.journal(self.scope, None)), None)

    def change(self, decide: Callable[[], MemoryChange]) -> MemoryChange:
        deadline, pause = time.monotonic() + _TIMEOUT_SECONDS, 0.005
        while time.monotonic() < deadline:
            head, change = self.head(), decide()
            if not (change.records or change.erased):
                return change
            if stored := self._commit(head, change):
                return stored
            time.sleep(random.uniform(0, pause := min(2 * pause, 0.5)))  # nosec B311
        raise StoreError(f"the memory at {self.store.address} is too busy. Nothing was stored")

    def proven(self, record: Record, by: str, basis: str, when: float) -> Record:
        """Return the record with a signed proof. `basis` is the receipt's or the cases' digest."""
        fields = {**_subject_of(record), "by": by, "basis": basis, "time": int(when)}
        proof = sign_fields(fields, self.signer, _PROOF)
        return record.corroborated(by).but(proof=proof, expires=None)

    def verifier(self) -> Callable[[Record], bool]:
        """Return a test of whether a trusted key signed a record's proof. It reads keys once."""
        trust = cache(self.keyring.trust)

        def is_verified(record: Record) -> bool:
            with suppress(ReceiptError):
                if record.proof and _subject_of(record).items() <= record.proof.items():
                    return bool(check_fields(record.proof, trust(), _PROOF))
            return False

        return is_verified

    def is_verified(self, record: Record) -> bool:
        return self.verifier()(record)

    def _commit(self, head: Entry | None, change: MemoryChange) -> MemoryChange | None:
        position = head.position + 1 if head else 1
        records = self._indexed(change.records, position)
        rows = [Row(r.id, index_keys.labels_of(r), r.body, r.recalled) for r in records]
        fields = {
            "scope": self.scope,
            "action": change.outcome,
            "stored": digests_of(rows),
            "erased": list(change.erased),
        }
        entry, anchored = next_entry(head, fields, self.signer), self.anchor.read()
        if not self.store.commit(self.scope, Commit(position, entry.text, rows, change.erased)):
            return None
        # If the anchored entry is gone, advancing the anchor would hide that from an audit.
        if (
            anchored is None
            or anchored.is_among([head] if head else [])
            or anchored.is_among(self.entries(anchored.position))
        ):
            self.anchor.advance(entry)
        self.after_writing()
        return MemoryChange(change.outcome, records, change.erased)

    def _indexed(self, records: Sequence[Record], position: int) -> Sequence[Record]:
        new = [record for record in records if not record.position]
        ready = {r.id: r.but(position=position) for r in index_keys.with_terms(self.embed(new))}
        return [ready.get(record.id, record) for record in records]


def _subject_of(record: Record) -> dict[str, str | int]:
    return {"version": 1, "scope": record.scope, "record": record.id, "fact": record.digest}
