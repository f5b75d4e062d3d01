"""SQLite, in the file that failure memory is in."""

import json
import sqlite3
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from pytest_verel.memory.database import opened, vacuum
from pytest_verel.memory.stores.encryptable import Convert, EncryptableStore
from pytest_verel.memory.stores.protocol import (
    Commit,
    Row,
    check_home_of,
    path_of,
    rarity,
    unusable,
)

# Made by the first write and not by a migration, so that the gate works without FTS5.
_INDEX = """CREATE VIRTUAL TABLE IF NOT EXISTS labelled
    USING fts5(labels, content='', tokenize=ascii, detail=none, columnsize=0)"""
_ADD_TO_INDEX = "INSERT INTO labelled (rowid, labels) SELECT number, labels"
_ROWS = "SELECT id, labels, body, recalled FROM records"
_AMONG = "IN (SELECT value FROM json_each(?))"
#: How many matches a search weighs. Past that, it takes the newest that have the most labels.
_POOL = 1000
_MAX_COMMON_LABELS = 6
#: Until the index is merged it keeps the labels of deleted rows, and each search steps over them.
_MERGE = "INSERT INTO labelled (labelled) VALUES ('optimize')"
_WRITES_PER_MERGE = 5000


class LocalStore(EncryptableStore):
    def __init__(self, address: str, *, is_own: bool = False) -> None:
        """`is_own` marks the project's own file, whose folder need not exist yet."""
        self.file, self._is_own = path_of(address), is_own
        self.address = str(self.file)

    def scopes(self) -> list[str]:
        return [scope for (scope,) in self._read("SELECT DISTINCT scope FROM journal")]

    def find(self, scope: str, labels: Sequence[str] | None, limit: int | None = None) -> list[Row]:
        if labels is None:
            return [*map(_row, self._read(f"{_ROWS} WHERE scope = ?", scope))]
        if not (labels and self._exists()):
            return []
        with self._connected(writing=False) as database:
            if not database.execute("PRAGMA table_info(labelled)").fetchall():
                return []
            found = _search(database, labels, limit) if limit else _matches(database, _any(labels))
            # The plus keeps SQLite from walking the whole scope by its index.
            query = f"{_ROWS} WHERE +scope = ? AND number {_AMONG}"
            return [*map(_row, database.execute(query, [scope, json.dumps(found)]))]

    def journal(self, scope: str, start: int | None) -> list[tuple[int, str]]:
        order = "position" if start else "position DESC LIMIT 1"
        query = "SELECT position, entry FROM journal WHERE scope = ? AND position >= ? ORDER BY "
        return [*map(tuple, self._read(query + order, scope, start or 0))]

    def commit(self, scope: str, commit: Commit) -> bool:
        with self._connected(writing=True) as database:
            last = "SELECT coalesce(max(position), 0) FROM journal WHERE scope = ?"
            if database.execute(last, [scope]).fetchone()[0] != commit.position - 1:
                return False
            database.execute(_INDEX)
            entry = [scope, commit.position, commit.entry]
            database.execute("INSERT INTO journal VALUES (?, ?, ?)", entry)
            old = [scope, json.dumps([*commit.removed, *(row.id for row in commit.rows)])]
            theirs = f"FROM records WHERE scope = ? AND id {_AMONG}"
            unindex = (
                "INSERT INTO labelled (labelled, rowid, labels) SELECT 'delete', number, labels"
            )
            database.execute(f"{unindex} {theirs}", old)
            database.execute(f"DELETE {theirs}", old)
            database.executemany(
                "INSERT INTO records VALUES (NULL, ?, ?, ?, ?, ?)",
                (
                    [scope, row.id, " ".join(row.labels), row.body, row.recalled]
                    for row in commit.rows
                ),
            )
            database.execute(f"{_ADD_TO_INDEX} {theirs}", old)
            (written,) = database.execute("SELECT coalesce(max(number), 0) FROM records").fetchone()
            if written % _WRITES_PER_MERGE < len(commit.rows):
                database.execute(_MERGE)
        return True

    def touch(self, scope: str, ids: Sequence[str], time: float) -> None:
        with self._connected(writing=True, durable=False) as database:
            update = "UPDATE records SET recalled = ? WHERE scope = ? AND id = ?"
            database.executemany(update, ([time, scope, name] for name in ids))

    def scrub(self) -> None:
        if self._exists():
            with connected(self.file, writing=True) as database:
                database.execute(_INDEX)
                database.execute(_MERGE)
                vacuum(database)

    def rewrite(self, key_id: str, convert: Convert) -> int:
        with self._connected(writing=True) as database:
            database.execute("PRAGMA secure_delete = ON")  # in case we never get to `scrub`
            numbers = database.execute("SELECT number FROM records").fetchall()
            update = "UPDATE records SET labels = ?, body = ? WHERE number = ?"
            for (number,) in numbers:
                old = database.execute(
                    "SELECT * FROM records WHERE number = ?", [number]
                ).fetchone()
                new = convert(old["scope"], _row(old))
                database.execute(update, [" ".join(new.labels), new.body, number])
            database.execute(_INDEX)
            database.execute("INSERT INTO labelled (labelled) VALUES ('delete-all')")
            database.execute(f"{_ADD_TO_INDEX} FROM records")
            database.execute("DELETE FROM encryption")
            if key_id:
                database.execute("INSERT INTO encryption VALUES (?)", [key_id])
        return len(numbers)

    def _exists(self) -> bool:
        if not self._is_own:
            check_home_of(self.file)
        return self.file.exists()

    def _read(self, query: str, *values: object) -> list[sqlite3.Row]:
        if not self._exists():
            return []
        with self._connected(writing=False) as database:
            return database.execute(query, values).fetchall()

    @contextmanager
    def _connected(self, *, writing: bool, durable: bool = True) -> Iterator[sqlite3.Connection]:
        with connected(self.file, writing=writing, durable=durable) as database:
            self.check_key(database.execute("SELECT max(key_id) FROM encryption").fetchone()[0])
            yield database


@contextmanager
def connected(file: Path, *, writing: bool, durable: bool = True) -> Iterator[sqlite3.Connection]:
    """Open one transaction, and turn SQLite's errors into a `StoreError`."""
    try:
        with opened(file, writing=writing, durable=durable) as database:
            yield database
    except (sqlite3.Error, OSError) as error:
        raise unusable(str(file), error) from error


def _search(database: sqlite3.Connection, labels: Sequence[str], limit: int) -> list[int]:
    """Rank rows by rare labels first. bm25() would score every row that has a common word."""
    count = "SELECT count(*) FROM (SELECT 1 FROM labelled WHERE labelled MATCH ? LIMIT ?)"
    sizes = {
        each: database.execute(count, [_any([each]), 2 * _POOL]).fetchone()[0] for each in labels
    }
    rare: list[str] = []
    common: list[str] = []
    room = _POOL
    for label in sorted(filter(sizes.get, sizes), key=sizes.__getitem__):
        room -= sizes[label]
        (rare if room >= 0 else common).append(label)
    del common[_MAX_COMMON_LABELS:]

    scores: Counter[int] = Counter()
    queries = {label: _any([label]) for label in rare}
    queries |= {label: f"({_any(rare)}) AND {_any([label])}" for label in common if rare}
    for label, query in queries.items():
        scores.update(dict.fromkeys(_matches(database, query), rarity(sizes[label])))
    found = [number for number, _ in scores.most_common(limit)]
    newest: list[int] = []
    while common and len(newest) < limit // 2:
        newest += _matches(database, " AND ".join(_any([label]) for label in common), limit // 2)
        common.pop()
    return [*found, *newest]


def _matches(database: sqlite3.Connection, query: str, limit: int = -1) -> list[int]:
    as_one = """SELECT json_group_array(rowid) FROM (  -- quicker than a row for each
        SELECT rowid FROM labelled WHERE labelled MATCH ? ORDER BY rowid DESC LIMIT ?)"""
    return list(json.loads(database.execute(as_one, [query, limit]).fetchone()[0]))


def _any(labels: Sequence[str]) -> str:
    return " OR ".join(f'"{label}"' for label in labels)


def _row(row: sqlite3.Row) -> Row:
    return Row(row["id"], tuple(row["labels"].split()), row["body"], row["recalled"])
