"""The local history of receipts: a header line, then one receipt a line, oldest first.

Each receipt names the digest of the line before it *inside its signed statement*, so the chain
cannot be mended without the key. The header says where the chain starts and ends.
"""

import json
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from pytest_verel.bus.digests import canonical, sha256
from pytest_verel.errors import VerelError
from pytest_verel.system.files import PRIVATE, locked, write_atomically
from pytest_verel.system.inputs import Checkout

VERSION = 1
#: Past this the oldest receipts go. It holds about 150.
MOST_BYTES = 2**20


@dataclass(frozen=True)
class Header:
    id: str
    #: The sequence numbers of the oldest and the newest receipt, and the newest line's digest.
    first: int = 1
    last: int = 0
    head: str | None = None
    version: int = VERSION


@dataclass(frozen=True)
class History:
    file: Path
    #: None if the first line is no header.
    header: Header | None
    lines: list[bytes]

    @classmethod
    def read(cls, file: Path) -> "History":
        try:
            with file.open("rb") as opened:
                first, *lines = opened.read(64 * MOST_BYTES).splitlines() or [b""]
        except FileNotFoundError:
            return cls(file, Header(str(uuid.uuid4())), [])
        header = _parse_header(first, file)
        return cls(file, header, lines if header else [first, *lines])

    @property
    def link(self) -> dict[str, object]:
        """What the next receipt must say to follow on."""
        assert self.header
        return {
            "id": self.header.id,
            "sequence": self.header.last + 1,
            "previous": self.header.head,
        }

    def append(self, envelope: object) -> None:
        """Add a receipt. It links to the header's digest, so an edit to old lines stays visible."""
        assert self.header
        lines = [*self.lines, canonical(envelope)]
        size, dropped = sum(map(len, lines)), 0
        while size > MOST_BYTES and dropped < len(lines) - 1:
            size, dropped = size - len(lines[dropped]), dropped + 1
        header = replace(
            self.header,
            first=self.header.first + dropped,
            last=self.header.last + 1,
            head=sha256(lines[-1]),
        )
        self._write(header, lines[dropped:])

    def retract(self, envelope: object) -> None:
        """Take a receipt out again, unless a later one already links to it."""
        assert self.header
        if self.lines == [canonical(envelope)]:
            self.file.unlink()
        elif self.lines[-1:] == [canonical(envelope)]:
            header = replace(self.header, last=self.header.last - 1, head=sha256(self.lines[-2]))
            self._write(header, self.lines[:-1])

    def _write(self, header: Header, lines: list[bytes]) -> None:
        content = b"\n".join([canonical(asdict(header)), *lines, b""])
        write_atomically(self.file, content, mode=PRIVATE)


def history_file(checkout: Checkout) -> Path:
    # In a folder of its own, to have a lock of its own.
    return checkout.state_folder() / "log" / "receipts.jsonl"


@contextmanager
def extending(file: Path) -> Iterator[History]:
    """The history, kept from other runs until the block ends."""
    file.parent.mkdir(parents=True, exist_ok=True)
    with locked(file.parent):
        history = History.read(file)
        # With a damaged header a new chain starts. The old lines stay, as the evidence.
        yield history if history.header else replace(history, header=Header(str(uuid.uuid4())))


def _parse_header(line: bytes, file: Path) -> Header | None:
    fields: Any = None
    with suppress(ValueError, RecursionError):
        fields = json.loads(line)
    match fields:
        case {"version": int(version)} if version > VERSION:
            raise VerelError(f"{file} was written by a later version of pytest-verel")
        case {"id": str(name), "first": int(first), "last": int(last), "head": str(head)}:
            return Header(name, first, last, head)
    return None
