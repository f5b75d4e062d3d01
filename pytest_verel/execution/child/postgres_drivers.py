"""Tell a handler which PostgreSQL server and database each driver has connected to.

The drivers connect in C or in an event loop, where no audit event names the database. The handler
is asked before the caller gets the connection, so nothing has been sent on it yet.
"""

from __future__ import annotations

import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any

from .addresses import spell

#: Given the address and the database, it raises, or returns None, or a relay's port and token.
Handler = Callable[[str, str], "tuple[int, str] | None"]
_Options = dict[str, Any]

_handlers: list[Handler] = []
_Socket = socket.socket


def watch(handler: Handler) -> Callable[[], None]:
    """Add the handler, and return a function that removes it. The latest handler's relay wins."""
    if _AfterImport not in sys.meta_path:
        sys.meta_path.insert(0, _AfterImport)
        for name in _PATCHES.keys() & sys.modules.keys():
            _patch(name, sys.modules[name])
    _handlers.append(handler)
    return lambda: _handlers.remove(handler)


class _AfterImport:
    @staticmethod
    def find_spec(name: str, folders: Any = None, target: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, folders) if name in _PATCHES else None
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_patch(module: Any) -> None:
                execute(module)
                _patch(name, module)

            spec.loader.exec_module = execute_and_patch  # type: ignore[method-assign]
        return spec


def _patch(name: str, module: Any) -> None:
    with suppress(AttributeError):  # a test's stub of that name
        _PATCHES[name](module)


def _relay_for(descriptor: int, database: str) -> tuple[int, str] | None:
    try:
        with _Socket(fileno=socket.dup(descriptor)) as twin:
            address = spell(twin.getpeername())
    except OSError:  # psycopg2 in its asynchronous mode has yet to connect
        return None
    relays = [handler(address, database) for handler in _handlers]
    return next(filter(None, reversed(relays)), None)


def _libpq_relay_options(connection: Any) -> _Options | None:
    """The options with which to connect again, through the relay."""
    relay = _relay_for(connection.fileno(), connection.info.dbname)
    if relay is None:
        return None
    place = {"host": "127.0.0.1", "hostaddr": "127.0.0.1", "port": relay[0]}
    return {**place, "application_name": relay[1], "password": connection.info.password}


def _asyncpg_relay_options(connection: Any) -> _Options | None:
    transport, given = connection._transport, connection._params
    relay = _relay_for(transport.get_extra_info("socket").fileno(), given.database)
    if relay is None:
        return None
    settings = {**(given.server_settings or {}), "application_name": relay[1]}
    place = {"host": "127.0.0.1", "port": relay[0]}
    return {**place, "server_settings": settings, "password": given.password}


def _checked(connect: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(connect)
    def checked(*arguments: Any, **options: Any) -> Any:
        connection = connect(*arguments, **options)
        changes: _Options | None = {}  # so that it is closed if the handler raises
        try:
            changes = _libpq_relay_options(connection) if _handlers else None
        finally:
            if changes is not None:
                connection.close()
        return connect(*arguments, **{**options, **changes}) if changes else connection

    return checked


def _checked_async(
    connect: Callable[..., Any], find_relay: Callable[[Any], _Options | None]
) -> Callable[..., Any]:
    @wraps(connect)
    async def checked(*arguments: Any, **options: Any) -> Any:
        connection = await connect(*arguments, **options)
        changes: _Options | None = {}
        try:
            changes = find_relay(connection) if _handlers else None
        finally:
            if changes is not None:
                await connection.close()
        return await connect(*arguments, **{**options, **changes}) if changes else connection

    return checked


def _patch_psycopg(module: Any) -> None:
    blocking, waiting = module.Connection, module.AsyncConnection
    blocking.connect = classmethod(_checked(blocking.connect.__func__))
    waiting.connect = classmethod(_checked_async(waiting.connect.__func__, _libpq_relay_options))
    module.connect = blocking.connect


def _patch_psycopg2(module: Any) -> None:
    module.connect = _checked(module.connect)


def _patch_asyncpg(module: Any) -> None:
    checked = _checked_async(module.connect, _asyncpg_relay_options)
    module.connect = module.connection.connect = checked


_PATCHES = {"psycopg": _patch_psycopg, "psycopg2": _patch_psycopg2, "asyncpg": _patch_asyncpg}
