"""Redis 6.2 or newer, or Valkey. It needs no module."""

import json
import time
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from pytest_verel.bus.digests import digest
from pytest_verel.errors import SettingsError
from pytest_verel.memory.stores import protocol
from pytest_verel.memory.stores.protocol import Commit, Row

_LAYOUT, _SCOPES = "verel:layout", "verel:scopes"


class RedisStore:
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
        with self._connected():
            return list(self._redis.smembers(_SCOPES))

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

        with self._connected():
            journal = _key(scope, "journal")
            return list(self._redis.transaction(read, journal, value_from_callable=True))

    def journal(self, scope: str, start: int | None) -> list[tuple[int, str]]:
        with self._connected(), self._redis.pipeline() as pipe:
            key = _key(scope, "journal")
            length, entries = pipe.llen(key).lrange(key, (start or 0) - 1, -1).execute()
        return list(enumerate(entries, length - len(entries) + 1))

    def commit(self, scope: str, commit: Commit) -> bool:
        def write(pipe: Any) -> bool:
            if pipe.llen(journal) != commit.position - 1:
                return False
            old = _rows(pipe, scope, [*commit.removed, *(row.id for row in commit.rows)])
            pipe.multi()
            for row in old:
                pipe.hdel(_key(scope, "rows"), row.id).hdel(_key(scope, "recalled"), row.id)
                for label in row.labels:
                    pipe.srem(_key(scope, label), row.id)
            for row in commit.rows:
                pipe.hset(_key(scope, "rows"), row.id, json.dumps([row.labels, row.body]))
                pipe.hset(_key(scope, "recalled"), row.id, row.recalled)
                for label in row.labels:
                    pipe.sadd(_key(scope, label), row.id)
            pipe.rpush(journal, commit.entry).sadd(_SCOPES, scope).setnx(_LAYOUT, protocol.LAYOUT)
            return True

        with self._connected():
            journal = _key(scope, "journal")
            return bool(self._redis.transaction(write, journal, value_from_callable=True))

    def touch(self, scope: str, ids: Sequence[str], time: float) -> None:
        with self._connected():
            self._redis.hset(_key(scope, "recalled"), mapping=dict.fromkeys(ids, time))

    def scrub(self) -> None:
        with self._connected():
            if self._settled()["aof_enabled"]:
                self._redis.bgrewriteaof()
            # A server that keeps no snapshot must not be made to write one.
            if self._settled().get("rdb_saves") or self._redis.config_get("save")["save"]:
                self._redis.bgsave()
            state = self._settled()
        if "err" in (state["aof_last_bgrewrite_status"], state["rdb_last_bgsave_status"]):
            raise protocol.unusable(self.address, "it could not rewrite its files")

    def _settled(self) -> dict[str, Any]:
        busy = ("aof_rewrite_in_progress", "aof_rewrite_scheduled", "rdb_bgsave_in_progress")
        while any(map((state := self._redis.info("persistence")).get, busy)):
            time.sleep(0.05)
        return dict(state)

    @contextmanager
    def _connected(self) -> Iterator[None]:
        try:
            protocol.check_layout(self._redis.get(_LAYOUT) or protocol.LAYOUT, self.address)
            yield
        except (redis.RedisError, ValueError) as error:
            raise protocol.unusable(self.address, error) from error


def _key(scope: str, name: str) -> str:
    return f"verel:{digest(scope)[:24]}:{name}"


def _rows(pipe: Any, scope: str, ids: Sequence[str]) -> list[Row]:
    if not ids:
        return []
    packed, times = (pipe.hmget(_key(scope, name), ids) for name in ("rows", "recalled"))
    found = ((n, *json.loads(row), t) for n, row, t in zip(ids, packed, times, strict=True) if row)
    return [Row(name, tuple(labels), body, float(t or 0)) for name, labels, body, t in found]
