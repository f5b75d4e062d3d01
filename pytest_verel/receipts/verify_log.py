"""Check a history of receipts: each one's signature, and that none is missing or out of place."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pytest_verel.bus.digests import sha256
from pytest_verel.receipts.authenticate import authenticate
from pytest_verel.receipts.envelope import Flaw, ReceiptError, decode
from pytest_verel.receipts.history import History
from pytest_verel.receipts.keys import Trust


@dataclass(frozen=True)
class LogEntry:
    #: What the receipt says. Believe it only if there is no flaw.
    predicate: dict[str, Any]
    key_id: str | None
    flaw: Flaw | None

    @property
    def link(self) -> dict[str, Any]:
        return self.part("log")

    def part(self, name: str) -> dict[str, Any]:
        part = self.predicate.get(name)
        return part if isinstance(part, dict) else {}


def read_entry(line: bytes, trust: Trust) -> LogEntry:
    with suppress(ReceiptError, ValueError, LookupError, TypeError, RecursionError):
        envelope = json.loads(line)
        try:
            claim = authenticate(envelope, trust)
        except ReceiptError as error:
            unproven = dict(json.loads(decode(envelope["payload"]))["predicate"])
            return LogEntry(unproven, str(envelope["signatures"][0]["keyid"]), error.flaw)
        return LogEntry(claim.predicate, claim.key_id, None)
    return LogEntry({}, None, Flaw.UNREADABLE)


def breaks(history: History, entries: list[LogEntry], latest: LogEntry | None) -> Iterator[str]:
    """Yield each sign of tampering. `latest` is the checkout's receipt, which must be logged."""
    header = history.header
    if header is None:
        yield "the header is missing or damaged"
        return
    expected, previous = header.first, None
    for number, (line, entry) in enumerate(zip(history.lines, entries, strict=True), 2):
        sequence = entry.link.get("sequence")
        if entry.flaw in (Flaw.UNREADABLE, Flaw.BAD_SIGNATURE):
            yield f"line {number} was edited: it is not as it was signed"
        elif entry.flaw is Flaw.UNKNOWN_KEY:  # which is also how a forged line looks
            yield f"line {number} cannot be checked: no key that is trusted here signed it"
        elif entry.link.get("id") != header.id:
            yield f"line {number} belongs to another history"
        elif sequence != expected:
            yield f"line {number} holds receipt {sequence}, not {expected}: dropped or reordered"
        elif previous and entry.link.get("previous") != previous:
            yield f"line {number - 1} was edited: receipt {sequence} followed something else"
        expected = (sequence if isinstance(sequence, int) else expected) + 1
        previous = sha256(line)

    anchored = latest and latest.flaw is None and latest.link.get("id") == header.id
    last = max(header.last, latest.link["sequence"] if latest and anchored else 0)
    if expected <= last:
        yield f"it ends before receipt {last}, which was dropped"
    elif previous != header.head:
        yield "the last line is not the one that was written"
