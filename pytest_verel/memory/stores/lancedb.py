"""LanceDB, in a local folder. Rows and the journal share a table, so that one merge is a commit."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

import lancedb
import pyarrow as arrow

from pytest_verel.bus.digests import digest
from pytest_verel.memory.stores import protocol
from pytest_verel.memory.stores.encryptable import Convert, EncryptableStore
from pytest_verel.memory.stores.protocol import Commit, Row
from pytest_verel.system.files import locked

#: Filters are SQL text, so only digests and numbers go into them.
_SCHEMA = arrow.schema(
    {
        **dict.fromkeys(["key", "space", "scope", "id", "body"], arrow.string()),
        "position": arrow.int64(),  # 0 for a row
        "labels": arrow.list_(arrow.string()),
        "recalled": arrow.float64(),
    },
    metadata={"layout": str(protocol.LAYOUT)},
)
_COMMITS_PER_COMPACTION = 20


class LancedbStore(EncryptableStore):
    def __init__(self, address: str) -> None:
        self._folder = protocol.path_of(address)
        self.address = str(self._folder)

    def scopes(self) -> list[str]:
        with self._table() as table:
            return [entry["scope"] for entry in _select(table, "position = 1")]

    def find(self, scope: str, labels: Sequence[str] | None, limit: int | None = None) -> list[Row]:
        if labels is not None and not labels:
            return []
        having = f" AND array_has_any(labels, [{_quoted(labels)}])" if labels else ""
        with self._table() as table:
            found = _select(table, f"{_within(scope)} AND position = 0{having}")
        return protocol.best(map(_row, found), labels, limit)

    def journal(self, scope: str, start: int | None) -> list[tuple[int, str]]:
        with self._table() as table:
            first = start or max(_length(table, scope), 1)
            entries = _select(table, f"{_within(scope)} AND position >= {first:d}")
        return sorted((entry["position"], entry["body"]) for entry in entries)

    def commit(self, scope: str, commit: Commit) -> bool:
        entry = Row(f"#{commit.position}", (), commit.entry)
        places = [(entry, commit.position), *((row, 0) for row in commit.rows)]
        common = {"space": digest(scope), "scope": scope}
        data = [vars(r) | common | {"key": digest([scope, r.id]), "position": p} for r, p in places]
        with self._table() as table:
            if _length(table, scope) != commit.position - 1:
                return False
            merge = (
                table.merge_insert("key").when_matched_update_all().when_not_matched_insert_all()
            )
            if commit.removed:
                merge = merge.when_not_matched_by_source_delete(_among(scope, commit.removed))
            merge.execute(arrow.Table.from_pylist(data, _SCHEMA))
            if not commit.position % _COMMITS_PER_COMPACTION:
                table.optimize(cleanup_older_than=timedelta())
        return True

    def touch(self, scope: str, ids: Sequence[str], time: float) -> None:
        with self._table() as table:
            table.update(_among(scope, ids), {"recalled": time})

    def scrub(self) -> None:
        with self._opened() as table:
            # Compaction leaves a file alone if few of its rows are deleted.
            table.add(table.to_arrow(), mode="overwrite")
            table.optimize(cleanup_older_than=timedelta(), delete_unverified=True)

    def rewrite(self, key_id: str, convert: Convert) -> int:
        with self._table() as table:
            data = table.to_arrow().to_pylist()
            rows = [fields for fields in data if not fields["position"]]
            for fields in rows:
                fields |= vars(convert(fields["scope"], _row(fields)))
            metadata = {"layout": str(protocol.layout_for(key_id)), "key_id": key_id}
            new = arrow.Table.from_pylist(data, _SCHEMA.with_metadata(metadata))
            lancedb.connect(self._folder).create_table("verel", new, mode="overwrite")
        return len(rows)

    @contextmanager
    def _table(self) -> Iterator[Any]:
        with self._opened() as table:
            self.check_key(_key_id(table))
            yield table

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        """Lance would accept two merges of one position, so processes take turns."""
        protocol.check_home_of(self._folder)
        try:
            self._folder.mkdir(exist_ok=True)
            with locked(self._folder), warnings.catch_warnings():
                warnings.filterwarnings("ignore", ".*cleanup_older_than")  # nobody else is reading
                database = lancedb.connect(self._folder)
                if (self._folder / "verel.lance/_versions").exists():
                    table = database.open_table("verel")
                else:
                    table = database.create_table("verel", schema=_SCHEMA)
                layout = table.schema.metadata[b"layout"].decode()
                protocol.check_layout(layout, self.address, _key_id(table))
                yield table
        except (OSError, RuntimeError, ValueError) as error:
            raise protocol.unusable(self.address, error) from error


def _key_id(table: Any) -> str:
    return str(table.schema.metadata.get(b"key_id", b"").decode())


def _row(fields: dict[str, Any]) -> Row:
    return Row(fields["id"], tuple(fields["labels"]), fields["body"], fields["recalled"])


def _select(table: Any, condition: str) -> list[dict[str, Any]]:
    return list(table.search().where(condition).limit(None).to_list())


def _length(table: Any, scope: str) -> int:
    entries = table.search().where(_within(scope)).select(["position"]).limit(None).to_arrow()
    return int(max(entries["position"].to_pylist(), default=0))


def _within(scope: str) -> str:
    return f"space = '{digest(scope)}'"


def _among(scope: str, ids: Iterable[str]) -> str:
    return f"key IN ({_quoted(digest([scope, name]) for name in ids)})"


def _quoted(digests: Iterable[str]) -> str:
    return ", ".join(f"'{bytes.fromhex(each).hex()}'" for each in digests)
