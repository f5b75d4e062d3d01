"""The signed hash chain over a scope's changes.

An entry holds the digest of each record that it stored, and no text. So a record can be erased and
the chain stays whole.
"""

import json
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pytest_verel.bus.digests import canonical, digest, sha256
from pytest_verel.errors import StoreError
from pytest_verel.memory.stores.protocol import Row
from pytest_verel.messages.text import timestamp
from pytest_verel.receipts.envelope import check_fields, sign_fields
from pytest_verel.receipts.keys import Signer, Trust
from pytest_verel.system.files import write_atomically

_KIND = "application/vnd.pytest-verel.memory-entry+json"


@dataclass(frozen=True)
class Entry:
    position: int
    text: str

    @property
    def digest(self) -> str:
        return sha256(self.text.encode(errors="replace"))

    @property
    def fields(self) -> dict[str, Any]:
        """The entry's JSON, or {} if it is damaged. Only `check` shows that it is authentic."""
        with suppress(ValueError, RecursionError):
            match fields := json.loads(self.text):
                case {"version": int(version)} if version > 1:
                    raise StoreError("the journal is from a later pytest-verel: upgrade")
                case {"scope": str(), "stored": dict(), "erased": [*erased]}:
                    return dict(fields) if all(isinstance(each, str) for each in erased) else {}
        return {}

    @property
    def changed(self) -> set[str]:
        return {*self.fields.get("stored", ()), *self.fields.get("erased", ())}

    def check(self, trust: Trust) -> None:
        check_fields(self.fields, trust, _KIND)

    def follows(self, previous: "Entry | None", scope: str) -> bool:
        link = [self.fields.get(name) for name in ("scope", "position", "previous")]
        position = previous.position + 1 if previous else 1
        return link == [scope, position, previous and previous.digest]


def next_entry(head: Entry | None, fields: Mapping[str, object], signer: Signer) -> Entry:
    position = head.position + 1 if head else 1
    link = {
        "position": position,
        "previous": head and head.digest,
        "time": timestamp(time.time()),
    }
    return Entry(position, canonical(sign_fields({**fields, **link}, signer, _KIND)).decode())


def digests_of(rows: Sequence[Row]) -> dict[str, str]:
    return {row.id: digest([row.body, row.labels]) for row in rows}


@dataclass(frozen=True)
class JournalPosition:
    position: int
    digest: str

    def is_among(self, entries: Sequence[Entry]) -> bool:
        return any(e.position == self.position and e.digest == self.digest for e in entries)


@dataclass(frozen=True)
class Anchor:
    """The last entry that this machine wrote, kept outside the store.

    A chain whose end was cut off is still a chain: only this shows that there was more.
    """

    file: Path

    @classmethod
    def of(cls, folder: Path, address: str, scope: str) -> "Anchor":
        return cls(folder / "memory_anchors" / f"{digest([address, scope])[:24]}.json")

    def read(self) -> JournalPosition | None:
        with suppress(OSError, ValueError):
            match json.loads(self.file.read_bytes()):
                case {"version": 1, "position": int(position), "digest": str(known)}:
                    return JournalPosition(position, known)
        return None

    def advance(self, entry: Entry) -> None:
        """Save the entry's position. Failing to is no error, since the change is stored."""
        fields = {"version": 1, "position": entry.position, "digest": entry.digest}
        with suppress(OSError):
            self.file.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(self.file, canonical(fields))
