"""Taking records away: for good, or because their time is up."""

import json
import secrets
import time
from collections.abc import Callable, Sequence
from typing import Any

from pytest_verel.bus.digests import canonical, digest
from pytest_verel.bus.facts import name_key
from pytest_verel.errors import StoreError
from pytest_verel.memory import index_keys
from pytest_verel.memory.environment import MemoryEnvironment
from pytest_verel.memory.journal import Entry
from pytest_verel.memory.records import DAY, Kind, Record, Status
from pytest_verel.memory.scope_writer import Change, ScopeWriter
from pytest_verel.messages.text import timestamp
from pytest_verel.receipts.claim import STATEMENT_TYPE
from pytest_verel.receipts.envelope import Flaw, ReceiptError, seal, unseal

_PREDICATE_TYPE = "urn:pytest-verel:erasure:v1"


def erase_subject(home: MemoryEnvironment, subject: str) -> dict[str, Any]:
    book = home.book

    def choose() -> list[str]:
        # Unparsed first, so that a damaged record can be erased too.
        ids = {row.id for row in book.rows(index_keys.of_subject(subject))}
        try:
            ids.update(record.id for record in home.about(subject) if record.position)
            return sorted(_with_what_rests_on(ids, book))
        except StoreError:
            if ids:
                return sorted(ids)
            raise

    erased = erase(book, choose)
    failures = home.episodes.erase(subject) if home.episodes else 0
    terms, name = index_keys.query_terms(subject), name_key(subject)
    others = book.find(
        *(index_keys.of_term(t, live=live) for t in terms[:1] for live in (True, False))
    )
    return {
        "erased": len(erased),
        "failures": failures,
        "mentions": [home.data(record) for record in others if name in name_key(record.gist)],
        "receipt": receipt(book, subject, erased, failures) if erased or failures else None,
    }


def _with_what_rests_on(ids: set[str], book: ScopeWriter) -> set[str]:
    """A rule has words that all its failures had, and a principle quotes each of its rules."""
    derived = [
        r for r in book.find(*map(index_keys.of_kind, (Kind.RULE, Kind.PRINCIPLE))) if r.evidence
    ]
    while more := {
        record.id
        for record in derived
        if record.id not in ids
        if not ids.isdisjoint(record.evidence)
        if record.kind is Kind.PRINCIPLE or not _outlasts(record, ids, book)
    }:
        ids = ids | more
    return ids


def _outlasts(rule: Record, erased: set[str], book: ScopeWriter) -> bool:
    return bool(
        book.rows(*(index_keys.of_id(name) for name in rule.evidence if name not in erased))
    )


def erase(book: ScopeWriter, choose: Callable[[], Sequence[str]]) -> Sequence[str]:
    """The files are rewritten even if nothing is chosen, which finishes an interrupted erasure."""
    erased = book.change(lambda: Change("erased", erased=choose())).erased
    try:
        book.store.scrub()
    except StoreError as error:
        raise StoreError(
            f"the records are removed, but the store's files may still hold them: {error}"
        ) from error
    return erased


def receipt(
    book: ScopeWriter, subject: str | None, erased: Sequence[str], failures: int
) -> dict[str, Any]:
    """Whoever has it can test a guess at the subject. The store keeps nothing of the kind."""
    salt, head = secrets.token_hex(16), book.head()
    named = digest([salt, subject and name_key(subject)])
    statement = {
        "_type": STATEMENT_TYPE,
        "subject": [{"name": "erased subject", "digest": {"sha256": named}}],
        "predicateType": _PREDICATE_TYPE,
        "predicate": {
            "scope": book.scope,
            "salt": salt,
            "records": list(erased),
            "failures": failures,
            "head": head and head.digest,
            "erasedOn": timestamp(time.time()),
        },
    }
    return seal(canonical(statement), book.signer)


def flaws_of(envelope: object, book: ScopeWriter, entries: Sequence[Entry]) -> list[str]:
    """An erasure's receipt holds if it is of this journal, and its records have not come back."""
    try:
        match json.loads(unseal(envelope, book.trust)[0]):
            case {"predicateType": kind, "predicate": erasure} if kind == _PREDICATE_TYPE:
                pass
            case _:
                raise ReceiptError(Flaw.UNREADABLE, "it is not the receipt of an erasure")
    except ReceiptError as error:
        return [f"the receipt does not hold: {error}"]
    is_ours = erasure["head"] in {None, *(entry.digest for entry in entries)}
    if erasure["scope"] != book.scope or not is_ours:
        return ["the receipt is of another journal, or this one was put back to before it"]
    back = book.rows(*map(index_keys.of_id, erasure["records"]))
    return [f"record {row.id} was erased, and is back" for row in back]


def expire(book: ScopeWriter) -> Change:
    """Recall has ignored them already. This only settles their status."""

    def decide() -> Change:
        due = (record for record in book.find(index_keys.EXPIRING) if record.has_expired)
        return Change(Status.EXPIRED, [record.retire(Status.EXPIRED) for record in due])

    return book.change(decide)


def retired_before(book: ScopeWriter, days: float) -> list[str]:
    records, limit = book.find(*map(index_keys.of_kind, Kind)), time.time() - days * DAY
    return [record.id for record in records if record.retired and record.retired <= limit]
