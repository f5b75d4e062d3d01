"""Check a scope's journal, and that its records are just those that the journal accounts for."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pytest_verel.errors import StoreError
from pytest_verel.memory import labels
from pytest_verel.memory.book import Book
from pytest_verel.memory.journal import Entry, digests_of
from pytest_verel.memory.stores.protocol import Row
from pytest_verel.receipts.envelope import Flaw, ReceiptError

_ATTEMPTS = 20


@dataclass(frozen=True)
class Contents:
    entries: Sequence[Entry]
    rows: Sequence[Row]
    #: The ids that the store's index gives for live records.
    indexed: set[str]
    #: The last entry that this machine wrote: its position and digest.
    anchored: tuple[int, str]


def contents_of(book: Book) -> Contents:
    """As they were at one moment."""
    for _ in range(_ATTEMPTS):
        head = book.head()
        anchored = book.anchor(head).read() if head else (0, "")
        rows, live = book.store.find(book.scope, None), book.rows(labels.LIVE)
        entries = book.entries()
        if entries[-1:] == ([head] if head else []):
            return Contents(entries, rows, {row.id for row in live}, anchored)
    raise StoreError(f"the memory at {book.store.address} changes too fast to be read whole")


def problems(book: Book, contents: Contents, known_head: str | None) -> Iterator[str]:
    """`known_head` is the digest of an entry that someone has seen in the journal."""
    entries = contents.entries
    for previous, entry in zip([None, *entries], entries, strict=False):
        if problem := _of_entry(book, entry, previous):
            yield f"entry {entry.position} {problem}"
    digests = {entry.digest for entry in entries}
    position, anchored = contents.anchored
    if position and anchored not in digests:
        yield f"entry {position}, which this machine wrote, is gone: the end was cut off"
    if known_head and known_head not in digests:
        yield f"the journal has no entry {known_head}"
    yield from _of_records(book, contents)


def _of_entry(book: Book, entry: Entry, previous: Entry | None) -> str | None:
    if not entry.fields:
        return "is damaged"
    try:
        entry.check(book.trust)
    except ReceiptError as error:
        if error.flaw in (Flaw.UNKNOWN_KEY, Flaw.REVOKED_KEY):  # as a forged one would be
            return f"cannot be checked: {error}".removesuffix(", or pass --key")
        return "was edited: it is not as it was signed"
    if not entry.follows(previous, book.scope):
        return "does not follow the one before it: entries were dropped, edited or reordered"
    if lost := entry.fields.get("lost"):
        return f"was written after the end had been cut off: there had been {lost} entries"
    return None


def _of_records(book: Book, contents: Contents) -> Iterator[str]:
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
    live = labels.label(book.scope, labels.LIVE)
    if contents.indexed != {row.id for row in contents.rows if live in row.labels}:
        yield "the store's index does not agree with its records"
