"""The keys by which records are found.

A store sees only labels: digests of a scope and a name. So a query is never read as search syntax
or SQL, and a label of one scope finds nothing in another.
"""

import hashlib
import re
import sqlite3
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import closing

from pytest_verel.bus.fact_words import name_key
from pytest_verel.errors import StoreError
from pytest_verel.memory.records import Kind, Record, Status

LIVE, FLAGGED, EXPIRING, PROVEN_RULE = "live", "flagged", "expiring", "proven rule"

_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
#: These scripts put no space between words, so each character is a term.
_UNSPACED = re.compile("([\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af])")
_STOP_WORDS = re.compile(
    r"""\b(a|about|an|and|are|as|at|be|by|can|did|do|does|for|from|how|i|in|is|it|of|on|or|our
    |should|that|the|this|to|was|we|what|when|where|which|who|why|with)\b""",
    re.VERBOSE | re.IGNORECASE,
)
_MAX_QUERY_TERMS = 32


def of_id(name: str) -> str:
    return f"id {name}"


def of_kind(kind: Kind) -> str:
    return f"kind {kind}"


#: The kinds that consolidation derives from other records.
DERIVED = (of_kind(Kind.RULE), of_kind(Kind.PRINCIPLE))


def of_subject(subject: str) -> str:
    return f"subject {name_key(subject)}"


def of_slot(slot: tuple[str, str]) -> str:
    """Return a slot's key. Only current records have it, so a write reads no history."""
    return "slot {}\n{}".format(*slot)


def of_fact(digest: str) -> str:
    return f"fact {digest}"


def of_term(term: str, *, live: bool = True) -> str:
    return f"term {term}" if live else f"past term {term}"


def label(scope: str, name: str) -> str:
    spelt = f"{scope}\0{name}".encode(errors="backslashreplace")
    return hashlib.blake2s(spelt, digest_size=8).hexdigest()


def labels_of(record: Record) -> tuple[str, ...]:
    return tuple(label(record.scope, name) for name in _names(record))


def _names(record: Record) -> Iterator[str]:
    is_live = record.status is Status.LIVE
    yield from (of_id(record.id), of_kind(record.kind))
    yield from [] if record.kind is Kind.POLICY else [of_subject(record.subject)]
    yield from (of_term(term, live=is_live) for term in record.terms.split())
    if record.is_current:
        yield from (LIVE if is_live else FLAGGED, of_fact(record.digest))
        yield from [of_slot(record.slot)] if record.slot else []
        yield from [] if record.expires is None else [EXPIRING]
        yield from [PROVEN_RULE] if is_live and record.proof and record.when else []


def terms_of(texts: Sequence[str]) -> list[list[str]]:
    """The stems of each text, by SQLite's own tokenizer, whichever store they are for."""
    terms: list[list[str]] = [[] for _ in texts]
    try:
        with closing(sqlite3.connect(":memory:")) as database:
            database.execute(
                "CREATE VIRTUAL TABLE texts USING "
                "fts5(text, content='', tokenize='porter unicode61 remove_diacritics 2')"
            )
            database.execute("CREATE VIRTUAL TABLE stems USING fts5vocab(texts, instance)")
            rows = enumerate(map(_spaced, texts))
            database.executemany("INSERT INTO texts (rowid, text) VALUES (?, ?)", rows)
            for number, term in database.execute("SELECT DISTINCT doc, term FROM stems"):
                terms[number].append(term)
    except sqlite3.OperationalError as error:
        raise StoreError(f"memory needs a Python whose SQLite has FTS5: {error}") from error
    return terms


def with_terms(records: Sequence[Record]) -> list[Record]:
    texts = ["" if r.status is Status.LOGGED else " ".join([r.gist, *r.places]) for r in records]
    terms = terms_of(texts) if records else []
    return [r.but(terms=" ".join(stems)) for r, stems in zip(records, terms, strict=True)]


def without_stop_words(text: str) -> str:
    return _STOP_WORDS.sub(" ", text)


def query_terms(query: str) -> list[str]:
    telling, whole = terms_of([without_stop_words(query), query])
    return sorted(telling or whole, key=len, reverse=True)[:_MAX_QUERY_TERMS]


def _spaced(text: str) -> str:
    """Add spaces, so that `KeyError` is found by that word and by `key`."""
    text = unicodedata.normalize("NFKC", text.encode(errors="replace").decode())
    return _UNSPACED.sub(r" \1 ", f"{text} {_HUMP.sub(' ', text)}").replace("\0", " ")
