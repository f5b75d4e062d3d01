"""A SOCKS5 proxy that lets the browser reach public addresses only.

Every connection comes through it: redirects, subrequests, workers and WebSockets. It connects to
the very address that it has checked, so a name cannot lead elsewhere the second time.
"""

import ipaddress
import select
import socket
import struct
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from socketserver import StreamRequestHandler, ThreadingTCPServer

_GRANTED, _REFUSED = b"\5\0\0\1" + bytes(6), b"\5\2\0\1" + bytes(6)
_BY_NAME = 3
_SECONDS = 30
_NAT64 = ipaddress.ip_network("64:ff9b::/96")


def is_public(text: str) -> bool:
    address = ipaddress.ip_address(text.partition("%")[0])
    if isinstance(address, ipaddress.IPv6Address):
        translated = ipaddress.ip_address(address.packed[-4:]) if address in _NAT64 else None
        if inner := address.ipv4_mapped or address.sixtofour or translated:
            return is_public(str(inner))
        if address.is_site_local or address.is_reserved:
            return False
    return address.is_global and not address.is_multicast


@contextmanager
def guarded(trusted: Collection[str] = ()) -> Iterator[tuple[str, list[str]]]:
    """Yields its URL, and each `host:port` that it refuses. `trusted` ones count as public."""
    refused: list[str] = []

    class Handler(StreamRequestHandler):
        rbufsize = 0

        def handle(self) -> None:
            with suppress(OSError, ValueError, IndexError, struct.error):
                self._take(self._take(2)[1])  # the ways in which it could log in
                self.wfile.write(b"\5\0")
                if self._take(4)[3] != _BY_NAME:  # Chromium gives even an address as a name
                    return
                host = self._take(self._take(1)[0]).decode()
                (port,) = struct.unpack("!H", self._take(2))
                found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
                addresses = [str(entry[4][0]) for entry in found]
                if f"{host}:{port}" in trusted or all(map(is_public, addresses)):
                    self._relay(addresses, port)
                else:
                    refused.append(f"{host}:{port}")
                    self.wfile.write(_REFUSED)

        def _take(self, size: int) -> bytes:
            return bytes(self.connection.recv(size, socket.MSG_WAITALL))

        def _relay(self, addresses: list[str], port: int) -> None:
            with _connected(addresses, port) as far:
                self.wfile.write(_GRANTED)
                other = {far: self.connection, self.connection: far}
                while ready := select.select([*other], [], [], 10 * _SECONDS)[0]:
                    if not (data := ready[0].recv(2**16)):
                        return
                    other[ready[0]].sendall(data)

    with ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads, server.block_on_close = True, False
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"socks5://127.0.0.1:{server.server_address[1]}", refused
        finally:
            server.shutdown()


def _connected(addresses: list[str], port: int) -> socket.socket:
    for address in addresses[:-1]:
        with suppress(OSError):
            return socket.create_connection((address, port), _SECONDS)
    return socket.create_connection((addresses[-1], port), _SECONDS)
