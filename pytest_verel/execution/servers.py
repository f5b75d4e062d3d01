"""The servers that confined runs may reach, and the connections that we make for them."""

import secrets
import socket
import threading
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from functools import partial

from pytest_verel.execution.allowances import Allowances
from pytest_verel.execution.child import addresses
from pytest_verel.execution.child.rules import CONNECTED, REFUSED_SERVER, Rules
from pytest_verel.execution.postgres_relay import Databases, Relay
from pytest_verel.system.threads import in_background

_CONNECT_SECONDS = 10


class Servers:
    def __init__(self, allowed: Allowances) -> None:
        """Every database is open on a server that the settings name."""
        self._allowed, self._used = set(allowed.servers), set[str]()
        self._allowed_databases = allowed.databases
        self._postgres: dict[str, Databases] = {}
        #: The servers that have been seen to speak another protocol.
        self._others: set[str] = set()
        self._lock = threading.Lock()
        #: Goes up whenever servers are added.
        self.generation = 0
        #: Whether a discovery has run all of the user's tests.
        self.are_all_known = False

    def add(self, connections: Iterable[str]) -> None:
        """Add what the user's own tests connected to."""
        with self._lock:
            for connection in connections:
                address, _, database = connection.partition(addresses.DATABASE_SEPARATOR)
                self._used.add(address)
                if database and address not in self._allowed:
                    self._databases_at(address).usable.add(database)
            self.generation += 1

    def __contains__(self, connection: str) -> bool:
        address, _, database = connection.partition(addresses.DATABASE_SEPARATOR)
        if database and address in self._postgres:
            return database in self._postgres[address].usable
        return address in self._used or address in self._allowed

    def listed(self) -> list[str]:
        """A server with a relay comes first, since another name may lead to it too."""
        with self._lock:
            return [*self._postgres, *sorted((self._used | self._allowed) - self._postgres.keys())]

    def connect(self, rules: Rules, server: str, address: str) -> socket.socket | None:
        """Connect on a confined process's behalf, or return None to let it connect by itself."""
        is_unix = addresses.split(address)[1] is None
        if not rules.is_learning and (server in self._allowed or server in self._others):
            with suppress(OSError):  # an overlay would refuse it, unless it is for datagrams
                return _dial(address) if is_unix else None
            return None
        upstream = _dial(address)
        near, far = socket.socketpair() if is_unix else _tcp_pair()
        in_background(lambda: self._relay(rules, server).serve(far, upstream))
        return near

    def open_relays(self, stack: ExitStack, rules: Rules) -> dict[str, tuple[int, str]]:
        """Start the relays for drivers under the audit hook. Return each one's port and token."""
        relays = {}
        for server in [] if rules.is_learning else list(self._postgres):
            listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            stack.callback(_wake, listener)
            # Other users can reach the port, and the server would take them for us.
            relays[server] = (listener.getsockname()[1], token := secrets.token_hex(16))
            in_background(partial(_accept, listener, self._relay(rules, server), server, token))
        return relays

    def _relay(self, rules: Rules, server: str) -> Relay:
        def noting(kind: str) -> Callable[[str], None]:
            return lambda database: rules.note(kind, addresses.with_database(server, database))

        if rules.is_learning:
            return Relay(Databases, noting(REFUSED_SERVER), on_open=noting(CONNECTED))
        on_other = partial(self._others.add, server)
        return Relay(partial(self._databases_at, server), noting(REFUSED_SERVER), on_other)

    def _databases_at(self, server: str) -> Databases:
        return self._postgres.setdefault(server, Databases({*self._allowed_databases}))


def _accept(listener: socket.socket, relay: Relay, server: str, token: str) -> None:
    with suppress(OSError):
        while True:
            client = _without_delay(listener.accept()[0])
            in_background(partial(relay.serve, client, _dial(server), token))


def _wake(listener: socket.socket) -> None:
    with suppress(OSError):  # on Linux, closing alone does not end `accept`
        listener.shutdown(socket.SHUT_RDWR)


def _dial(address: str) -> socket.socket:
    host, port = addresses.split(address)
    if port is not None:
        connection = socket.create_connection((host, port), _CONNECT_SECONDS)
        return _without_delay(connection)
    with ExitStack() as stack:
        connection = stack.enter_context(socket.socket(socket.AF_UNIX))
        connection.settimeout(None)
        connection.connect("\0" + host[1:] if host[0] == "@" else host)
        stack.pop_all()
    return connection


def _tcp_pair() -> tuple[socket.socket, socket.socket]:
    """As `socketpair`, but over TCP, since a client may set options that only TCP takes."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        near = socket.create_connection(listener.getsockname())
        far, peer = listener.accept()
    if peer != near.getsockname():
        near.close()
        far.close()
        raise ConnectionRefusedError
    return _without_delay(near), _without_delay(far)


def _without_delay(connection: socket.socket) -> socket.socket:
    connection.settimeout(None)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection
