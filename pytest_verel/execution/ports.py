"""Which local ports have a server on them."""

import os
import re
import sys
from contextlib import suppress
from pathlib import Path

from pytest_verel.system import process

#: In the kernel's tables, a TCP socket that listens and a UDP socket that has no peer.
_WAITING = {"tcp": "0A", "tcp6": "0A", "udp": "07", "udp6": "07"}


def busy_ports() -> set[int]:
    if sys.platform != "linux":
        return _from_netstat()
    ports = set()
    for table, state in _WAITING.items():
        with suppress(FileNotFoundError):  # IPv6 is off
            rows = map(str.split, Path("/proc/net", table).read_text("ascii").splitlines())
            ports |= {int(row[1].partition(":")[2], 16) for row in rows if row[3] == state}
    return ports


def _from_netstat() -> set[int]:
    """Ask netstat, since psutil would need root on macOS."""
    finished = process.run(["netstat", "-an"], cwd=Path.home(), env=os.environ, timeout=60)
    return ports_in_netstat(finished.stdout if finished else "")


def ports_in_netstat(table: str) -> set[int]:
    """Return the local port of each row whose other end is a wildcard, as a server's is."""
    server = r"(?im)^\s*(?:tcp|udp).*?[.:](\d+)\s+(?:\*|0\.0\.0\.0|\[::\])[.:][*0](?:\s|$)"
    return {int(port) for port in re.findall(server, table)}
