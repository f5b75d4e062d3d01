"""The servers that the user's own tests connect to, which confined runs may then reach too."""

from contextlib import suppress
from typing import Any

from pytest_verel.execution.child import addresses, postgres_drivers
from pytest_verel.tracing import audit_events

_EVENTS = frozenset({"socket.connect", "socket.sendto", "socket.getaddrinfo"})


class ConnectionRecorder:
    """Notes what this process connects to, by Python's sockets or by a PostgreSQL driver."""

    def __init__(self) -> None:
        self._seen: set[str] = set()
        self._raw: set[tuple[Any, ...]] = set()
        self._names: set[tuple[str, int]] = set()
        self._is_active = True
        self._unwatch = postgres_drivers.watch(self._note_database)
        audit_events.listen(_EVENTS, self._note)

    def stop(self) -> set[str]:
        """Return each address, or each address with its database, as the log of a run spells it."""
        if self._is_active:  # an audit hook cannot be removed
            self._is_active = False
            self._unwatch()
        spelt = self._seen | {addresses.spell(address) for address in list(self._raw)}
        # A host's name may stand for another number next time.
        remote = (addresses.split(a) for a in spelt if addresses.DATABASE_SEPARATOR not in a)
        ports = {port for host, port in remote if host != addresses.LOCALHOST}
        named = {addresses.spell(name) for name in list(self._names) if name[1] in ports}
        return (spelt | {name for name in named if not name.startswith(addresses.LOCALHOST)}) - {""}

    def _note(self, event: str, arguments: tuple[Any, ...]) -> None:
        if not self._is_active:
            return
        with suppress(Exception):  # which would fail the user's test
            if event == "socket.getaddrinfo":
                self._names.add((arguments[0], int(arguments[1])))
            elif isinstance(arguments[1], tuple):
                self._raw.add(arguments[1][:2])  # spelling it may take a socket of our own
            else:
                self._seen.add(addresses.spell(arguments[1]))

    def _note_database(self, address: str, database: str) -> None:
        self._seen.add(addresses.with_database(address, database))
