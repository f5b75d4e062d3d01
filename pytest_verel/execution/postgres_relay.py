"""A relay that keeps a confined run to some of a PostgreSQL server's databases.

One server often holds both the tests' database and the developer's. A run may use those that the
user's own tests used and those that it creates, and may neither open nor drop any other.
"""

import re
import select
import socket
import struct
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from pytest_verel.execution.allowances import UNSEEN_DATABASE
from pytest_verel.messages.trial import template_names
from pytest_verel.system.threads import in_background

_CANCEL, _ASKS_FOR_ENCRYPTION = 80877102, (80877103, 80877104)
_LONGEST_STARTUP = 10_000
#: These cannot run in a transaction, so they stand at the start of their message.
_ABOUT_A_DATABASE = re.compile(
    rb"(?:\s|--[^\n]*\n|/\*(?:[^*]|\*(?!/))*\*/)*"
    rb"(create|drop|alter)\s+database\s+(?:if\s+exists\s+)?"
    rb'(?:"((?:[^"]|"")+)"|([^\s;\0]+))',
    re.IGNORECASE | re.DOTALL,
)


@dataclass
class Databases:
    """What is known of one server."""

    usable: set[str] = field(default_factory=set)
    #: All that it had when a confined run first connected. None until then.
    existing: set[str] | None = None


@dataclass(frozen=True)
class Relay:
    #: Asked only once the client has shown that the server is a PostgreSQL.
    databases: Callable[[], Databases]
    #: Told of each database that is refused.
    on_refusal: Callable[[str], None]
    #: Told if the server speaks another protocol, which is then passed on as it is.
    on_other_protocol: Callable[[], None] = lambda: None
    #: If it is given, nothing is refused, and it is told of each database that is opened.
    on_open: Callable[[str], None] | None = None

    def serve(self, client: socket.socket, server: socket.socket, token: str = "") -> None:
        """Relay until either side closes. A `token` must be the client's `application_name`."""
        with client, server, suppress(OSError, EOFError):
            if not (token or (is_postgres := _speaks_postgres(client, server))):
                if is_postgres is not None:
                    self.on_other_protocol()
                answers = in_background(lambda: _copy(server, client))
                _copy(client, server)
                answers.result()
            elif self._log_in(client, server, token):
                in_background(lambda: _copy(server, client))
                self._pass_statements(client, server)
            server.shutdown(socket.SHUT_RDWR)

    def _log_in(self, client: socket.socket, server: socket.socket, token: str) -> bool:
        startup = self._read_startup(client)
        words = [word.decode("utf-8", "replace") for word in startup[8:].split(b"\0")]
        given = dict(zip(words[::2], words[1::2], strict=False))
        if _code(startup) == _CANCEL:
            server.sendall(startup)
        if _code(startup) == _CANCEL or (token and given.get("application_name") != token):
            return False
        name = given.get("database") or given.get("user", "")
        if self.on_open:  # even if it does not exist yet
            self.on_open(name)
        server.sendall(startup)
        # The server decides first, so that a wrong password or name gets its usual error.
        while (message := _read_message(server))[:1] != b"Z":
            client.sendall(message)
            if message[:1] == b"R" and _code(message[1:]) not in (0, 12):  # it awaits an answer
                server.sendall(_read_message(client))
        if not (self.on_open or name in self.databases().usable):
            return self._refuse(client, name)
        if not self.on_open and self.databases().existing is None:
            self.databases().existing = _list_databases(server)
        client.sendall(message)
        return True

    def _read_startup(self, client: socket.socket) -> bytes:
        """Return the start-up packet. Decline encryption, which would hide the database's name."""
        packet = _read_packet(client)
        while _code(packet) in _ASKS_FOR_ENCRYPTION:
            client.sendall(b"N")
            try:
                packet = _read_packet(client)
            except EOFError:
                self.on_refusal(UNSEEN_DATABASE)
                raise
        return packet

    def _pass_statements(self, client: socket.socket, server: socket.socket) -> None:
        unsent = bytearray()
        while more := client.recv(2**16):
            unsent += more
            end = 0
            while (size := _message_size(unsent, end)) and end + size <= len(unsent):
                if name := self._forbidden_database(unsent, end):
                    self._refuse(client, name)
                    return
                end += size
            server.sendall(unsent[:end])
            del unsent[:end]

    def _forbidden_database(self, stream: bytearray, start: int) -> str | None:
        if self.on_open or stream[start] not in b"QP":
            return None
        text = start + 5 if stream[start] == ord("Q") else stream.index(0, start + 5) + 1
        if not (found := _ABOUT_A_DATABASE.match(stream, text)):
            return None
        spelt = found[2].replace(b'""', b'"') if found[2] else found[3].lower()
        name, known = spelt.decode("utf-8", "replace"), self.databases()
        is_new = known.existing is not None and name not in known.existing
        if found[1].lower() != b"create":
            is_ours = any(name in template_names(each) for each in [*known.usable])
            return None if is_new or is_ours or name in known.usable else name
        if is_new:
            known.usable.add(name)
        return None

    def _refuse(self, client: socket.socket, name: str) -> bool:
        self.on_refusal(name)
        text = f'Mthe database "{name}" is refused by verel\'s confinement'
        fields = "\0".join(["SFATAL", "VFATAL", "C42501", text, "", ""])
        client.sendall(_message(b"E", fields.encode()))
        return False


def _speaks_postgres(client: socket.socket, server: socket.socket) -> bool | None:
    """None if the client says nothing. In some other protocols, the server speaks first."""
    watching = select.poll()
    for each in (client, server):
        watching.register(each, select.POLLIN)
    if client.fileno() not in dict(watching.poll()):
        return False
    if not (head := client.recv(8, socket.MSG_PEEK)):
        return None
    size, code = struct.unpack("!II", head) if len(head) == 8 else (0, 0)
    return 8 <= size <= _LONGEST_STARTUP and (
        code >> 16 == 3 or code in (_CANCEL, *_ASKS_FOR_ENCRYPTION)
    )


def _list_databases(server: socket.socket) -> set[str] | None:
    server.sendall(_message(b"Q", b"select datname from pg_catalog.pg_database\0"))
    names = set()
    while (message := _read_message(server))[:1] != b"Z":
        if message[:1] == b"D":
            names.add(message[11:].decode("utf-8", "replace"))
    return names or None


def _copy(source: socket.socket, target: socket.socket) -> None:
    with suppress(OSError):
        while more := source.recv(2**16):
            target.sendall(more)
    with suppress(OSError):
        target.shutdown(socket.SHUT_WR)


def _message(kind: bytes, body: bytes) -> bytes:
    return kind + struct.pack("!I", len(body) + 4) + body


def _message_size(stream: bytearray, start: int) -> int:
    """Return the size of the message at `start`, or 0 if its header has yet to arrive."""
    return (
        1 + int.from_bytes(stream[start + 1 : start + 5], "big") if len(stream) >= start + 5 else 0
    )


def _code(packet: bytes) -> int:
    return int.from_bytes(packet[4:8], "big")


def _read_message(source: socket.socket) -> bytes:
    return _read_exactly(source, 1) + _read_packet(source)


def _read_packet(source: socket.socket) -> bytes:
    head = _read_exactly(source, 4)
    return head + _read_exactly(source, min(int.from_bytes(head, "big"), 2**20) - 4)


def _read_exactly(source: socket.socket, size: int) -> bytes:
    data = b""
    while len(data) < size:
        if not (more := source.recv(size - len(data))):
            raise EOFError
        data += more
    return data
