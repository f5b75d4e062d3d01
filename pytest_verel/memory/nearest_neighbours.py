"""The live records that are nearest in meaning to a query. It needs NumPy, as fastembed does."""

import base64
import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache

import numpy

from pytest_verel.memory import index_keys
from pytest_verel.memory.embeddings import DIMENSIONS, Embedder
from pytest_verel.memory.journal import Entry
from pytest_verel.memory.records import Record, Status
from pytest_verel.memory.scope_writer import ScopeWriter

#: Comparing signs is quick and rough, so it only chooses which to compare properly.
_SHORTLIST = 500
#: How many records without an embedding one recall embeds for itself, and does not store.
_MAX_UNEMBEDDED = 200
_MAX_UPDATES = 500


class Neighbours:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._head: Entry | None = None
        self._vectors: dict[str, bytes] = {}
        #: The texts of the live records that have no embedding.
        self.lacking: dict[str, str] = {}
        self._tabulate()

    def nearest(
        self, writer: ScopeWriter, embedder: Embedder, query: str, limit: int
    ) -> dict[str, float]:
        """Return the cosine between the query and each of the nearest records, by id."""
        with self._lock:
            is_outdated = self._follow(writer)
            if not (self._vectors or self.lacking):
                return {}
            embedder.fetch()
            unembedded = list(self.lacking)[-_MAX_UNEMBEDDED:]
            wanted, *vectors = embedder.vectors([query, *map(self.lacking.pop, unembedded)])
            self._vectors.update(zip(unembedded, vectors, strict=True))
            if is_outdated or unembedded:
                self._tabulate()
            return self._compare(numpy.frombuffer(wanted, "int8"), limit)

    def _follow(self, writer: ScopeWriter) -> bool:
        if (head := writer.head()) == self._head:
            return False
        since = writer.entries(self._head.position) if self._head else []
        changed = {name for entry in since[1:] for name in entry.changed}
        if since[:1] == [self._head] and len(changed) <= _MAX_UPDATES:
            records = writer.find(*map(index_keys.of_id, changed))
        else:
            changed, records = {*self._vectors, *self.lacking}, writer.find(index_keys.LIVE)
        for name in changed:
            self._vectors.pop(name, None)
            self.lacking.pop(name, None)
        self._take(records)
        self._head = head
        return True

    def _take(self, records: Sequence[Record]) -> None:
        for record in (record for record in records if record.status is Status.LIVE):
            vector = b""
            with suppress(ValueError):
                vector = base64.b64decode(record.vector or "")
            if len(vector) == DIMENSIONS and any(vector):
                self._vectors[record.id] = vector
            else:
                self.lacking[record.id] = record.gist

    def _tabulate(self) -> None:
        self._ids = list(self._vectors)
        table = numpy.frombuffer(b"".join(self._vectors.values()), "int8")
        self._table = table.reshape(len(self._ids), DIMENSIONS)
        self._signs = numpy.packbits(self._table > 0, axis=1).view("uint64").T.copy()

    def _compare(self, wanted: numpy.ndarray, limit: int) -> dict[str, float]:
        signs = numpy.packbits(wanted > 0).view("uint64")
        distances = numpy.bitwise_count(self._signs ^ signs[:, None]).sum(axis=0, dtype="uint16")
        rows = distances.argsort(kind="stable")[:_SHORTLIST]
        near, query = self._table[rows].astype("float32"), wanted.astype("float32")
        cosines = near @ query / numpy.linalg.norm(near, axis=1) / numpy.linalg.norm(query)
        return {self._ids[rows[n]]: float(cosines[n]) for n in cosines.argsort()[-limit:]}


@lru_cache(maxsize=32)
def neighbours_in(address: str, scope: str) -> Neighbours:
    return Neighbours()
