"""mem0, whose own embedder then finds records by meaning.

mem0 has no transactions. A commit is one memory that holds its rows too, and whoever comes next
finishes moving them into memories of their own. Writers take turns by a lock on this machine.
"""

import json
import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import astuple
from pathlib import Path
from typing import Any

from pytest_verel.bus.digests import digest
from pytest_verel.errors import VerelError
from pytest_verel.memory.records import Record, Status
from pytest_verel.memory.stores import protocol
from pytest_verel.memory.stores.protocol import Commit, Row
from pytest_verel.system.files import config_home, locked

_USER, _ALL = "pytest-verel", 1_000_000
_PRIVATE = "a record of pytest-verel"


class Mem0Store:
    """Keeps memory in a `mem0.Memory`, apart from whatever else that holds."""

    def __init__(self, client: Any) -> None:
        self._client, self._vectors = client, client.config.vector_store.config
        self.address = f"mem0:{client.collection_name}"

    def scopes(self) -> list[str]:
        with self._exclusive():
            return [entry["scope"] for entry in self._all(part="entry", position=1)]

    def find(self, scope: str, labels: Sequence[str] | None, limit: int | None = None) -> list[Row]:
        with self._exclusive():
            found = self._all(part="row", space=digest(scope))
        rows = (Row(r["name"], tuple(r["labels"].split()), r["body"], r["recalled"]) for r in found)
        return protocol.best(rows, labels, limit)

    def similar(self, scope: str, query: str, limit: int) -> dict[str, float]:
        filters = {"user_id": _USER, "space": digest(scope), "live": "yes"}
        with self._exclusive():
            found = self._client.search(query, filters=filters, top_k=limit)["results"]
        return {each["metadata"]["name"]: each["score"] for each in found}

    def journal(self, scope: str, start: int | None) -> list[tuple[int, str]]:
        with self._exclusive():
            entries = self._entries(scope)
        return [entry for entry in entries if entry[0] >= start] if start else entries[-1:]

    def commit(self, scope: str, commit: Commit) -> bool:
        with self._exclusive():
            if max(self._entries(scope), default=[0])[0] != commit.position - 1:
                return False
            work = json.dumps([[*map(astuple, commit.rows)], commit.removed])
            entry = {"part": "entry", "position": commit.position, "body": commit.entry}
            self._add(scope, _PRIVATE, entry | {"pending": "yes", "work": work})
            self._finish()
        return True

    def touch(self, scope: str, ids: Sequence[str], time: float) -> None:
        with self._exclusive():
            for row in self._all(part="row", space=digest(scope)):
                if row["name"] in ids:
                    self._client.update(row["id"], metadata={"recalled": time})

    def scrub(self) -> None:
        """mem0 logs each memory's old text, and an embedded Qdrant is SQLite underneath."""
        with self._exclusive():
            ours = {each["id"] for each in self._all()}
            log = self._client.db.connection
            gone = "SELECT memory_id FROM history WHERE event = 'DELETE' AND actor_id = ?"
            ids = {name for (name,) in log.execute(gone, [_USER])} - ours
            with log:
                log.executemany("DELETE FROM history WHERE memory_id = ?", zip(ids))
            log.execute("VACUUM")
            folder = getattr(self._vectors, "path", None)
            for file in Path(folder).glob("collection/*/storage.sqlite") if folder else ():
                with closing(sqlite3.connect(file)) as database:
                    database.execute("VACUUM")

    def _finish(self) -> None:
        for entry in self._all(pending="yes"):
            rows, removed = json.loads(entry["work"])
            names = {*removed, *(row[0] for row in rows)}
            for old in self._all(part="row", space=entry["space"]):
                if old["name"] in names:
                    self._client.delete(old["id"])
            for name, labels, body, recalled in rows:
                record = Record.parse(body, name)
                live = "yes" if record.status is Status.LIVE else "no"
                row = {"name": name, "labels": " ".join(labels), "body": body, "recalled": recalled}
                self._add(entry["scope"], record.gist, row | {"part": "row", "live": live})
            self._client.update(entry["id"], metadata={"pending": "no", "work": ""})

    def _entries(self, scope: str) -> list[tuple[int, str]]:
        entries = self._all(part="entry", space=digest(scope))
        return sorted((entry["position"], entry["body"]) for entry in entries)

    def _add(self, scope: str, text: str, fields: dict[str, Any]) -> None:
        fields |= {"scope": scope, "space": digest(scope), "layout": protocol.LAYOUT}
        message = {"role": "user", "name": _USER, "content": text}
        self._client.add([message], user_id=_USER, metadata=fields, infer=False)

    def _all(self, **fields: object) -> list[dict[str, Any]]:
        found = self._client.get_all(filters={"user_id": _USER, **fields}, top_k=_ALL)["results"]
        for each in found:
            protocol.check_layout(each["metadata"]["layout"], self.address)
        return [each["metadata"] | {"id": each["id"]} for each in found]

    @contextmanager
    def _exclusive(self) -> Iterator[None]:
        try:
            (folder := config_home(os.environ) / "verel/mem0").mkdir(parents=True, exist_ok=True)
            with locked(folder):
                self._finish()
                yield
        except VerelError:
            raise
        except Exception as error:  # each of mem0's providers raises its own
            raise protocol.unusable(self.address, error) from error
