"""Servers' addresses as the rules spell them, and which of them a run may reach.

An address is `host:port`, the real path of a Unix socket, or `@name` for an abstract one. Every
address of this machine is `localhost`.
"""

from __future__ import annotations

import ipaddress
import socket
from collections.abc import Collection
from contextlib import suppress
from functools import cache
from typing import Any

from .rules import Rules, is_inside
from .unmocked import os, path

LOCALHOST = "localhost"
DATABASE_SEPARATOR = "\0"
_DNS_PORT = 53
#: The C library asks these for names of hosts and users, and sends its log to the last two.
_SYSTEM_SOCKETS = (
    *("/run/nscd", "/run/systemd/resolve", "/run/systemd/userdb", "/var/lib/sss"),
    *("/run/avahi-daemon", "/run/systemd/journal", "/dev/log"),
)
# A test may replace either with one that refuses to work.
_Socket, _look_up = socket.socket, socket.getaddrinfo


def spell(address: Any) -> str:
    """Spell an address of the `socket` module. One of another family gives an empty string."""
    if not isinstance(address, tuple):
        name = os.fsdecode(bytes(address) if isinstance(address, bytearray) else address)
        return "@" + name[1:] if name[:1] == "\0" else name and path.realpath(name)
    if len(address) < 2 or not isinstance(address[0], str | bytes) or type(address[1]) is not int:
        return ""
    host = os.fsdecode(address[0]).removeprefix("::ffff:")
    return f"{LOCALHOST if _is_local(host) else host}:{address[1]}"


def with_database(address: str, database: str) -> str:
    """How the log names one database of a PostgreSQL server."""
    return f"{address}{DATABASE_SEPARATOR}{database}" if database else address


def split(address: str) -> tuple[str, int | None]:
    """The host and the port, or the whole address and None for a Unix socket."""
    host, _, port = address.rpartition(":")
    return (address, None) if address[:1] in "/@" else (host, int(port))


def is_foreign(rules: Rules, address: str, bound: Collection[str]) -> bool:
    """Whether another program's server may be there. `bound` are the run's own addresses."""
    host, port = split(address)
    if port is not None:
        return port not in (0, _DNS_PORT) and (host != LOCALHOST or port in rules.busy_ports)
    if not address or address in bound or is_inside(address, [*rules.scratch, *_SYSTEM_SOCKETS]):
        return False
    return address[0] == "@" or path.exists(address)


def listed_as(rules: Rules, address: str) -> str | None:
    """The entry of `rules.servers` that this address belongs to."""
    if address in rules.servers:
        return address
    host, port = split(address)
    if port is None or host == LOCALHOST:
        return None
    namesakes = (server for server in rules.servers if split(server)[1] == port)
    return next((s for s in namesakes if _numbers(split(s)[0]) & _numbers(host)), None)


def _numbers(host: str) -> set[str]:
    with suppress(OSError, UnicodeError):
        return {str(row[4][0]) for row in _look_up(host, None)}
    return set()


@cache
def _is_local(host: str) -> bool:
    try:
        number = ipaddress.ip_address(host)
    except ValueError:
        return host.lower() in ("", LOCALHOST, socket.gethostname().lower())
    if number.is_loopback or number.is_unspecified or number.is_multicast:
        return not number.is_multicast
    family = socket.AF_INET if number.version == 4 else socket.AF_INET6
    with suppress(OSError), _Socket(family, socket.SOCK_DGRAM) as probe:
        probe.bind((host, 0))  # which works only for an address of our own
        return True
    return False
