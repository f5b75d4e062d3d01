"""Redis 6.2 or newer, or Valkey. It needs no module."""

import json
import time
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from pytest_verel.bus.digests import digest
from pytest_verel.errors import SettingsError
from pytest_verel.memory.stores import protocol
from pytest_verel.memory.stores.encryptable import Convert, EncryptableStore
from pytest_verel.memory.stores.protocol import Commit, Row

_T = TypeVar("_T")
_LAYOUT, _SCOPES, _KEY_ID = "verel:layout", "verel:scopes", "verel:key_id"
#: While it exists writers wait, or each of their commits would make `rewrite` start again.
_REWRITING = "verel:rewriting"


class RedisStore(EncryptableStore):
    def __init__(self, url: str) -> None:
        self.address = protocol.public(url)
        try:
            self._redis: Any = redis.Redis.from_url(
                url,
                decode_responses=True,
                socket_connect_timeout=protocol.CONNECT_SECONDS,
                socket_timeout=protocol.ANSWER_SECONDS,
                retry=Retry(NoBackoff(), 0),
            )
        except ValueError:
            raise SettingsError("give a URL such as redis://host:6379/0") from None
        weakref.finalize(self, self._redis.close)

    def scopes(self) -> list[str]:
        return self._transaction(lambda pipe: list(pipe.smembers(_SCOPES)))

    def find(self, scope: str, labels: Sequence[str] | None, limit: int | None = None) -> list[Row]:
        def read(pipe: Any) -> list[Row]:
            sets = [_key(scope, label) for label in labels or ()]
            if labels is None:
                ids = pipe.hkeys(_key(scope, "rows"))
            elif limit and sets:
                ids = pipe.zunion({key: protocol.rarity(pipe.scard(key)) for key in sets})[-limit:]
            else:
                ids = list(sets and pipe.sunion(sets))
            rows = _rows(pipe, scope, ids)
            pipe.multi()
            pipe.ping()  # which fails, and starts us again, if the journal has grown meanwhile
            return rows

        return self._transaction(read, _key(scope, "journal"))

    def journal(self, scope: str, start: int | None) -> list[tuple[int, str]]:
        with self._connected(), self._redis.pipeline() as pipe:
            self.check_key(self._stored_key_id(self._redis))
            key = _key(scope, "journal")
            length, entries = pipe.llen(key).lrange(key, (start or 0) - 1, -1).execute()
        return list(enumerate(entries, length - len(entries) + 1))

    def commit(self, scope: str, commit: Commit) -> bool:
        def write(pipe: Any) -> bool:
            if pipe.llen(journal) != commit.position - 1 or pipe.exists(_REWRITING):
                return False
            old = _rows(pipe, scope, [*commit.removed, *(row.id for row in commit.rows)])
            pipe.multi()
            _replace(pipe, scope, old, commit.rows)
            pipe.rpush(journal, commit.entry).sadd(_SCOPES, scope).setnx(_LAYOUT, protocol.LAYOUT)
            return True

        return self._transaction(write, journal := _key(scope, "journal"))

    def touch(self, scope: str, ids: Sequence[str], time: float) -> None:
        with self._connected():
            self.check_key(self._stored_key_id(self._redis))
            self._redis.hset(_key(scope, "recalled"), mapping=dict.fromkeys(ids, time))

    def scrub(self) -> None:
        with self._connected():
            self._stored_key_id(self._redis)  # a later layout is left alone
            if self._settled()["aof_enabled"]:
                self._redis.bgrewriteaof()
            # A server that keeps no snapshot must not be made to write one.
            if self._settled().get("rdb_saves") or self._redis.config_get("save")["save"]:
                self._redis.bgsave()
            state = self._settled()
        if "err" in (state["aof_last_bgrewrite_status"], state["rdb_last_bgsave_status"]):
            raise protocol.unusable(self.address, "it could not rewrite its files")

    def rewrite(self, key_id: str, convert: Convert) -> int:
        def write(pipe: Any) -> int:
            pipe.set(_REWRITING, 1, ex=protocol.ANSWER_SECONDS)
            scopes = pipe.smembers(_SCOPES)
            for scope in scopes:
                pipe.watch(_key(scope, "journal"))
            old = {scope: _rows(pipe, scope, pipe.hkeys(_key(scope, "rows"))) for scope in scopes}
            pipe.multi()
            for scope, rows in old.items():
                _replace(pipe, scope, rows, [convert(scope, row) for row in rows])
            pipe.mset({_LAYOUT: protocol.layout_for(key_id), _KEY_ID: key_id})
            return sum(map(len, old.values()))

        try:
            return self._transaction(write, _SCOPES)
        finally:
            with suppress(redis.RedisError):  # it expires
                self._redis.delete(_REWRITING)

    def _transaction(self, work: Callable[[Any], _T], *watched: str) -> _T:
        """Do the work, and again if the key's id or one of `watched` changed meanwhile."""

        def checked(pipe: Any) -> _T:
            self.check_key(self._stored_key_id(pipe))
            return work(pipe)

        with self._connected():
            answer: _T = self._redis.transaction(
                checked, _KEY_ID, *watched, value_from_callable=True
            )
        return answer

    def _stored_key_id(self, client: Any) -> str:
        layout, key_id = client.mget(_LAYOUT, _KEY_ID)
        protocol.check_layout(layout or protocol.LAYOUT, self.address, key_id)
        return key_id or ""

    def _settled(self) -> dict[str, Any]:
        busy = ("aof_rewrite_in_progress", "aof_rewrite_scheduled", "rdb_bgsave_in_progress")
        while any(map((state := self._redis.info("persistence")).get, busy)):
            time.sleep(0.05)
        return dict(state)

    @contextmanager
    def _connected(self) -> Iterator[None]:
        try:
            yield
        except (redis.RedisError, ValueError) as error:
            raise protocol.unusable(self.address, error) from error


def _key(scope: str, name: str) -> str:
    return f"verel:{digest(scope)[:24]}:{name}"


def _replace(pipe: Any, scope: str, old: Sequence[Row], new: Sequence[Row]) -> None:
    rows, recalled = _key(scope, "rows"), _key(scope, "recalled")
    for row in old:
        pipe.hdel(rows, row.id).hdel(recalled, row.id)
    for label, ids in _ids_by_label(old).items():
        pipe.srem(_key(scope, label), *ids)
    for row in new:
        pipe.hset(rows, row.id, json.dumps([row.labels, row.body]))
        pipe.hset(recalled, row.id, row.recalled)
    for label, ids in _ids_by_label(new).items():
        pipe.sadd(_key(scope, label), *ids)


def _ids_by_label(rows: Sequence[Row]) -> dict[str, list[str]]:
    ids = defaultdict(list)
    for row in rows:
        for label in row.labels:
            ids[label].append(row.id)
    return ids


def _rows(pipe: Any, scope: str, ids: Sequence[str]) -> list[Row]:
    if not ids:
        return []
    packed, times = (pipe.hmget(_key(scope, name), ids) for name in ("rows", "recalled"))
    found = ((n, *json.loads(row), t) for n, row, t in zip(ids, packed, times, strict=True) if row)
    return [Row(name, tuple(labels), body, float(t or 0)) for name, labels, body, t in found]
