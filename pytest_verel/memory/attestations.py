"""Sign what a slot's value is now, for someone who has only the public key.

The receipt holds the value, and goes to the caller. The store keeps only its digest, in a row that
is erased with the value.
"""

import json
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from typing import Any

from pytest_verel.bus.digests import canonical, sha256
from pytest_verel.errors import SigningKeyError
from pytest_verel.memory import index_keys, reconciling
from pytest_verel.memory.environment import MemoryEnvironment
from pytest_verel.memory.records import Kind, Record
from pytest_verel.memory.results import AttestationResult, AttestResult
from pytest_verel.memory.scope_writer import MemoryChange, ScopeWriter
from pytest_verel.memory.slots import Slot
from pytest_verel.messages.text import timestamp
from pytest_verel.receipts.authenticate import STATEMENT_TYPE
from pytest_verel.receipts.envelope import Flaw, ReceiptError, seal, unseal
from pytest_verel.receipts.keys import ED25519, Trust

PREDICATE_TYPE = "urn:pytest-verel:attestation:v1"
_OF_THE_VALUE = ("subject", "predicate", "text", "when", "unless", "source", "trust", "expires")
_TEXTS = ("scope", "id", "subject", "predicate", "text", "trust", "attestedOn")


def attest(env: MemoryEnvironment, slot: Slot, source: str) -> AttestResult:
    writer = env.writer
    if writer.signer.alg != ED25519:
        raise SigningKeyError(
            "no public key can check what a shared secret signs: unset VEREL_RUNNER_SECRET"
        )
    result: AttestResult = {"id": None, "record": None, "receipt": None}

    def decide() -> MemoryChange:
        head = writer.head()
        if (live := reconciling.live_in(writer.find(*slot.labels))) is None:
            result.update({"id": None, "record": None, "receipt": None})
            return MemoryChange(reconciling.ABSENT)
        row = Record.logged(Kind.ATTESTATION, writer.scope, f"of record {live.id}", source)
        data = env.data(live)
        payload = _statement(row, data, head.digest if head else None)
        result.update({"id": row.id, "record": data, "receipt": seal(payload, writer.signer)})
        details = {"record": live.id, "receipt": sha256(payload)}
        return MemoryChange("attested", [row.but(details=details)])

    writer.change(decide)
    return result


def verify(envelope: object, trust: Trust) -> AttestationResult:
    """Check who signed it. Whether the value still holds, or is true, is not checked."""
    try:
        payload, key = unseal(envelope, trust)
    except ReceiptError as error:
        if error.flaw is Flaw.UNREADABLE:
            raise
        return {"valid": False, "reason": str(error), "key_id": None, "attested": None}
    reason = f"signed by {key.key_id}"
    said = _said_in(payload)
    marks = said["trust"] + (", disputed" if said.get("disputed") else "")
    line = "[{}] {subject} {predicate}: {text}".format(marks, **said)
    return {
        "valid": True,
        "reason": reason,
        "key_id": key.key_id,
        "attested": said | {"line": line},
    }


def flaws_of(payload: bytes, writer: ScopeWriter) -> list[str]:
    """Check that an authentic attestation is of this scope, and has not been erased from it."""
    rows = writer.find(index_keys.of_id(_said_in(payload)["id"]))
    if any((row.details or {}).get("receipt") == sha256(payload) for row in rows):
        return []
    return ["the attestation is not in this scope: it is of another, or its value was erased"]


def of_records(attestations: Iterable[Record], ids: Collection[str]) -> list[str]:
    """The ids of those that attest any of these records."""
    return [each.id for each in attestations if str((each.details or {}).get("record")) in ids]


def _statement(row: Record, value: Mapping[str, Any], head: str | None) -> bytes:
    predicate = {name: value[name] for name in (*_OF_THE_VALUE, "belief")} | {
        "scope": row.scope,
        "id": row.id,
        "salt": row.salt,
        "record": value["id"],
        "disputed": bool(value["rivals"]),
        "head": head,
        "attestedBy": row.source,
        "attestedOn": timestamp(row.created),
    }
    subject = [{"name": "fact", "digest": {"sha256": value["digest"]}}]
    header = {"_type": STATEMENT_TYPE, "predicateType": PREDICATE_TYPE}
    return canonical(header | {"subject": subject, "predicate": predicate})


def _said_in(payload: bytes) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        match json.loads(payload):
            case {"predicateType": kind, "predicate": dict(said)} if kind == PREDICATE_TYPE:
                if all(isinstance(said.get(name), str) for name in _TEXTS):
                    return said
    raise ReceiptError(Flaw.UNREADABLE, f"this is no attestation of the type {PREDICATE_TYPE}")
