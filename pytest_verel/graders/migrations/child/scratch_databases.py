"""Give each SQLAlchemy engine an empty database of its own kind, in place of the one it names."""

import asyncio
import secrets
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from sqlalchemy import event
from sqlalchemy.engine import URL, Engine
from sqlalchemy.util import greenlet_spawn

from .messages import NEEDS_POSTGRES, Finding, Server

_MARK = "verel"
#: The drivers' options that set the search path.
_KEPT = ("options", "server_settings")


class ScratchDatabases:
    def __init__(
        self, folder: Path, server: Server | None, report: Callable[[Finding], None]
    ) -> None:
        self._folder, self._server, self._report = folder, server, report
        self._names: dict[str, str] = {}
        self._engines: set[Any] = set()
        self._drops: list[tuple[Callable[[], None], bool]] = []

    def __enter__(self) -> "ScratchDatabases":
        event.listen(Engine, "do_connect", self._connect)
        event.listen(Engine, "engine_connect", self._check)
        return self

    def __exit__(self, *exception: object) -> None:
        for drop, is_async in self._drops:
            asyncio.run(greenlet_spawn(drop)) if is_async else drop()

    def forget_connections(self) -> None:
        """An asynchronous one belongs to an event loop that has ended."""
        for engine in self._engines:
            engine.pool = engine.pool.recreate()  # `dispose(close=False)` needs 1.4.33

    def _connect(self, dialect: Any, record: Any, arguments: Any, options: Any) -> Any:
        record.info[_MARK] = True
        real = str([*arguments, *(options.get(key) for key in ("host", "database", "dbname"))])
        name = self._names.get(real) or f"verel_{secrets.token_hex(8)}"
        if dialect.name == "sqlite":
            self._names[real] = name
            return dialect.connect(str(self._folder / name), **options)
        if dialect.name != "postgresql" or not self._server:
            if dialect.name == "postgresql":
                self._report(Finding(NEEDS_POSTGRES))
            raise ConnectionError(f"there is no {dialect.name} server for a scratch database")
        connect = partial(_connect_to, self._server, dialect, {**options})
        if real not in self._names:
            run = partial(_run, dialect, partial(connect, self._server.database))
            run(f"CREATE DATABASE {name}")
            drop = partial(run, f"DROP DATABASE {name} WITH (FORCE)")
            self._drops.append((drop, dialect.is_async))
            self._names[real] = name
        return connect(name)

    def _check(self, connection: Any, *_: object) -> None:
        self._engines.add(connection.engine)
        if _MARK not in connection.info:
            raise ConnectionError("an engine with a `creator` cannot be given a scratch database")


def _connect_to(server: Server, dialect: Any, given: dict[str, Any], database: str) -> Any:
    login = (server.user, None) if server.user else (given.get("user"), given.get("password"))
    url = URL.create("postgresql", *login, server.host, server.port, database)
    arguments, options = dialect.create_connect_args(url)
    return dialect.connect(*arguments, **options, **{k: given[k] for k in _KEPT if k in given})


def _run(dialect: Any, connect: Callable[[], Any], statement: str) -> None:
    connection = connect()
    try:
        dialect.set_isolation_level(connection, "AUTOCOMMIT")
        connection.cursor().execute(statement)
    finally:
        connection.close()
