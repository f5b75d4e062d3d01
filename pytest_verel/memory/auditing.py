"""Check a scope's journal, and that its records are just those that the journal accounts for."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pytest_verel.errors import StoreError
from pytest_verel.memory.journal import Entry, JournalPosition, digests_of
from pytest_verel.memory.scope_writer import ScopeWriter
from pytest_verel.memory.stores.protocol import Row
from pytest_verel.receipts.envelope import Flaw, ReceiptError
from pytest_verel.receipts.keys import Trust

_ATTEMPTS, _LARGEST_BATCH, _MAX_FILLING = 20, 200, 100


@dataclass(frozen=True)
class Contents:
    entries: Sequence[Entry]
    rows: Sequence[Row]
    #: The last entry that this machine wrote.
    anchored: JournalPosition | None


def contents_of(writer: ScopeWriter) -> Contents:
    """Read the journal and the rows, retrying until both are from one moment."""
    for _ in range(_ATTEMPTS):
        anchored, head = writer.anchor.read(), writer.head()
        rows, entries = writer.store.find(writer.scope, None), writer.entries()
        if entries[-1:] == ([head] if head else []):
            return Contents(entries, rows, anchored)
    raise StoreError(f"the memory at {writer.store.address} changes too fast to be read whole")


def problems(writer: ScopeWriter, contents: Contents, known_head: str | None) -> Iterator[str]:
    """Yield each sign of tampering. `known_head` is the digest of an entry that must be there."""
    entries, trust = contents.entries, writer.trust
    for previous, entry in zip([None, *entries], entries, strict=False):
        if problem := _of_entry(entry, previous, writer.scope, trust):
            yield f"entry {entry.position} {problem}"
    if contents.anchored and not contents.anchored.is_among(entries):
        yield (
            f"entry {contents.anchored.position}, which this machine wrote, is gone. If you "
            f"removed or restored the store yourself, delete {writer.anchor.file}"
        )
    if known_head and known_head not in (entry.digest for entry in entries):
        yield f"the journal has no entry {known_head}"
    yield from _of_records(contents)
    yield from _of_index(writer, contents)


def _of_entry(entry: Entry, previous: Entry | None, scope: str, trust: Trust) -> str | None:
    if not entry.fields:
        return "is damaged"
    try:
        entry.check(trust)
    except ReceiptError as error:
        if error.flaw in (Flaw.UNKNOWN_KEY, Flaw.REVOKED_KEY):  # as a forged one would be
            return f"cannot be checked: {error}".removesuffix(", or pass --key")
        return "was edited: it is not as it was signed"
    if not entry.follows(previous, scope):
        return "does not follow the one before it: entries were dropped, edited or reordered"
    return None


def _of_records(contents: Contents) -> Iterator[str]:
    expected: dict[str, str] = {}
    for fields in (entry.fields for entry in contents.entries):
        expected |= fields.get("stored", {})
        for name in fields.get("erased", ()):
            expected.pop(name, None)
    present = digests_of(contents.rows)
    for name in sorted(expected.keys() | present.keys()):
        if name not in present:
            yield f"record {name} is gone, and was not erased"
        elif name not in expected:
            yield f"record {name} is there, and no entry accounts for it"
        elif present[name] != expected[name]:
            yield f"record {name} was edited"


def _of_index(writer: ScopeWriter, contents: Contents) -> Iterator[str]:
    """Yield each record that is missing from the index, where recall would not find it."""
    wrong: set[str] = set()
    for batch, expected in _batches(contents.rows):
        wrong |= expected ^ {row.id for row in writer.store.find(writer.scope, batch)}
    for entry in writer.entries(contents.entries[-1].position + 1) if contents.entries else ():
        wrong -= entry.changed
    yield from (f"record {name} is not indexed as it was stored" for name in sorted(wrong))


def _batches(rows: Sequence[Row]) -> Iterator[tuple[list[str], set[str]]]:
    """Yield batches of labels, each with the ids of the rows that a search for it must find.

    No row has two labels of one batch, since one would find it even if the other was lost.
    """
    bearers: defaultdict[str, set[str]] = defaultdict(set)
    for row in rows:
        for label in row.labels:
            bearers[label].add(row.id)
    filling: list[tuple[list[str], set[str]]] = []
    for label, ids in bearers.items():
        batch = next((each for each in filling if ids.isdisjoint(each[1])), None)
        if batch is None:
            filling.append(batch := ([], set()))
        batch[0].append(label)
        batch[1].update(ids)
        if len(batch[0]) == _LARGEST_BATCH or len(filling) > _MAX_FILLING:
            filling.remove(full := batch if len(batch[0]) == _LARGEST_BATCH else filling[0])
            yield full
    yield from filling
