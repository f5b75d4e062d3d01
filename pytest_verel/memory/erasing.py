"""Erase records for good, and expire those whose time is up."""

import json
import secrets
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from pytest_verel.bus.digests import canonical, digest
from pytest_verel.bus.fact_words import name_key
from pytest_verel.errors import ForbiddenError, StoreError
from pytest_verel.memory import attestations, decisions, index_keys
from pytest_verel.memory.decisions import Erased
from pytest_verel.memory.environment import MemoryEnvironment
from pytest_verel.memory.journal import Entry
from pytest_verel.memory.records import DAY, GLOBAL, Kind, Record, Status
from pytest_verel.memory.results import EraseResult
from pytest_verel.memory.scope_writer import MemoryChange, ScopeWriter
from pytest_verel.messages.text import timestamp
from pytest_verel.receipts.authenticate import STATEMENT_TYPE
from pytest_verel.receipts.envelope import Flaw, ReceiptError, seal, unseal

_PREDICATE_TYPE = "urn:pytest-verel:erasure:v1"


def erase_subject(env: MemoryEnvironment, subject: str) -> EraseResult:
    writer = env.writer

    def choose() -> list[str]:
        # Unparsed first, so that a damaged record can be erased too.
        ids = {row.id for row in writer.rows(index_keys.of_subject(subject))}
        try:
            ids.update(record.id for record in env.about(subject) if record.position)
            return sorted(_with_derived(ids, writer))
        except StoreError:
            if ids:
                return sorted(ids)
            raise

    names = [subject, *(slot.subject for slot in env.slots.about(subject))]
    change, texts = erase(writer, choose, names)
    erased = change.erased
    failures = env.fix_records.erase(subject) if env.fix_records else 0
    terms, name = index_keys.query_terms(subject), name_key(subject)
    others = writer.find(
        *(index_keys.of_term(t, live=live) for t in terms[:1] for live in (True, False))
    )
    mentions = [record for record in others if name in name_key(record.gist)]
    return {
        "erased": len(erased),
        "failures": failures,
        "mentions": [*map(env.data, [*mentions, *decisions.quoting(writer, texts)])],
        "decisions": [*map(env.data, change.records)],
        "receipt": receipt(writer, subject, erased, failures) if erased or failures else None,
    }


def _with_derived(ids: set[str], writer: ScopeWriter) -> set[str]:
    """Add the rules and principles derived from these records, since they quote them."""
    derived = writer.find(*index_keys.DERIVED)
    while more := {
        record.id
        for record in derived
        if record.id not in ids
        if not ids.isdisjoint(record.evidence)
        if record.kind is Kind.PRINCIPLE or not _has_other_evidence(record, ids, writer)
    }:
        ids = ids | more
    return ids


def _has_other_evidence(rule: Record, erased: set[str], writer: ScopeWriter) -> bool:
    rest = (name for name in rule.evidence if name not in erased)
    return bool(writer.rows(*map(index_keys.of_id, rest)))


def erase(
    writer: ScopeWriter, choose: Callable[[], Sequence[str]], names: Sequence[str] = ()
) -> tuple[MemoryChange, list[str]]:
    """Erase the chosen records with their attestations, and mask them in decisions.

    `names` are their subject's. It returns the change, and the values that went. It always scrubs
    the files, to finish an interrupted erasure.
    """
    texts: dict[str, str] = {}

    def decide() -> MemoryChange:
        nonlocal texts
        chosen = {*choose()}
        found = decisions.readable(writer, *map(index_keys.of_id, chosen))
        texts = dict.fromkeys(chosen, "") | {r.id: r.text for r in found if r.details is None}
        rows = decisions.readable(writer, index_keys.of_kind(Kind.ATTESTATION))
        erased = sorted({*chosen, *attestations.of_records(rows, chosen)})
        return MemoryChange("erased", decisions.redacted(writer, Erased(texts, names)), erased)

    change = writer.change(decide)
    if writer.scope == GLOBAL and texts:
        elsewhere = _redact_other_scopes(writer, Erased(texts, names))
        change = replace(change, records=[*change.records, *elsewhere])
    _scrub(writer)
    return change, [*texts.values()]


def _redact_other_scopes(writer: ScopeWriter, erased: Erased) -> list[Record]:
    """Any scope's decision may rest on a global record. A server may keep us out of some."""

    def decide(other: ScopeWriter) -> MemoryChange:
        reached = decisions.redacted(other, erased)
        cite_it = [r for r in reached if not erased.texts.keys().isdisjoint(decisions.fact_ids(r))]
        return MemoryChange("erased", cite_it)

    changed: list[Record] = []
    for other in (replace(writer, scope=name) for name in writer.store.scopes() if name != GLOBAL):
        with suppress(ForbiddenError):
            changed += other.change(partial(decide, other)).records
    return changed


def _scrub(writer: ScopeWriter) -> None:
    try:
        writer.store.scrub()
    except ForbiddenError:
        raise
    except StoreError as error:
        raise StoreError(
            f"the records are removed, but the store's files may still hold them: {error}"
        ) from error


def receipt(
    writer: ScopeWriter, subject: str | None, erased: Sequence[str], failures: int
) -> dict[str, Any]:
    """Sign a receipt of an erasure. It holds a salted digest of the subject, not the subject."""
    salt, head = secrets.token_hex(16), writer.head()
    named = digest([salt, subject and name_key(subject)])
    statement = {
        "_type": STATEMENT_TYPE,
        "subject": [{"name": "erased subject", "digest": {"sha256": named}}],
        "predicateType": _PREDICATE_TYPE,
        "predicate": {
            "scope": writer.scope,
            "salt": salt,
            "records": list(erased),
            "failures": failures,
            "head": head and head.digest,
            "erasedOn": timestamp(time.time()),
        },
    }
    return seal(canonical(statement), writer.signer)


def flaws_of(envelope: object, writer: ScopeWriter, entries: Sequence[Entry]) -> list[str]:
    """Check that an erasure's receipt is of this journal, and that its records are still gone.

    An attestation's is checked too, since erasing its value withdraws it.
    """
    try:
        match json.loads(payload := unseal(envelope, writer.trust)[0]):
            case {"predicateType": attestations.PREDICATE_TYPE}:
                return attestations.flaws_of(payload, writer)
            case {"predicateType": kind, "predicate": erasure} if kind == _PREDICATE_TYPE:
                pass
            case _:
                raise ReceiptError(
                    Flaw.UNREADABLE, "it is not the receipt of an erasure or attestation"
                )
    except ReceiptError as error:
        return [f"the receipt does not hold: {error}"]
    is_ours = erasure["head"] in {None, *(entry.digest for entry in entries)}
    if erasure["scope"] != writer.scope or not is_ours:
        return ["the receipt is of another journal, or this one was put back to before it"]
    back = writer.rows(*map(index_keys.of_id, erasure["records"]))
    return [f"record {row.id} was erased, and is back" for row in back]


def expire(writer: ScopeWriter) -> MemoryChange:
    """Mark expired records as such, and end their flags. Recall already ignores them."""

    def decide() -> MemoryChange:
        due = [record for record in writer.find(index_keys.EXPIRING) if record.has_expired]
        flags = writer.find(*(index_keys.of_id(name) for record in due for name in record.rivals))
        ended = [flag.retire(Status.REJECTED) for flag in flags if flag.is_current]
        return MemoryChange(Status.EXPIRED, [*(r.retire(Status.EXPIRED) for r in due), *ended])

    return writer.change(decide)


def retired_before(writer: ScopeWriter, days: float) -> list[str]:
    records, limit = writer.find(*map(index_keys.of_kind, Kind)), time.time() - days * DAY
    return [record.id for record in records if record.retired and record.retired <= limit]
