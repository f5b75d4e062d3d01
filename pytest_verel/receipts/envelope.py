"""DSSE envelopes: https://github.com/secure-systems-lab/dsse/blob/master/protocol.md"""

import base64
from collections.abc import Mapping
from enum import Enum
from typing import Any

from pytest_verel.bus.digests import canonical
from pytest_verel.errors import VerelError
from pytest_verel.receipts.keys import ED25519, HMAC, Signer, Trust, Verifier

IN_TOTO = "application/vnd.in-toto+json"
_RUN_RECEIPT = "application/vnd.pytest-verel.run-receipt+json"


class Flaw(str, Enum):
    """Why a receipt does not verify. Scripts branch on these values."""

    NO_RECEIPT = "no-receipt"
    UNREADABLE = "unreadable"
    UNKNOWN_KEY = "unknown-key"
    REVOKED_KEY = "revoked-key"
    BAD_SIGNATURE = "bad-signature"
    ALGORITHM_REFUSED = "algorithm-refused"
    REPORT_EDITED = "report-edited"
    OTHER_PROJECT = "other-project"
    FILES_DIFFER = "files-differ"
    FAILING_VERDICT = "failing-verdict"
    INCOMPLETE_RUN = "incomplete-run"
    UNAPPROVED = "unapproved"
    WEAKER_STAGE = "weaker-stage"


class ReceiptError(VerelError):
    def __init__(self, flaw: Flaw, message: str) -> None:
        super().__init__(message)
        self.flaw = flaw


def seal(payload: bytes, signer: Signer) -> dict[str, Any]:
    signature = signer.sign(_pre_authentication_encoding(IN_TOTO, payload))
    return {
        "payloadType": IN_TOTO,
        "payload": _encode(payload),
        "signatures": [{"keyid": signer.key_id, "sig": _encode(signature)}],
    }


def unseal(envelope: Any, trust: Trust) -> tuple[bytes, Verifier]:
    """The payload, and the trusted key that signed it. Its meaning is not checked."""
    match envelope:
        case {"payloadType": str(kind), "payload": str(text), "signatures": [*signatures]} if (
            kind == IN_TOTO and all(isinstance(entry, dict) for entry in signatures)
        ):
            payload = decode(text)
        case _:
            raise ReceiptError(Flaw.UNREADABLE, "this is no DSSE envelope of an in-toto statement")
    claims = [(entry.get("keyid"), entry.get("sig")) for entry in signatures[:10]]
    return payload, _signer_of(_pre_authentication_encoding(IN_TOTO, payload), claims, trust)


def sign_fields(
    fields: Mapping[str, object], signer: Signer, kind: str = _RUN_RECEIPT
) -> dict[str, Any]:
    """The fields with their signature beside them. It holds for no other `kind` of message."""
    signed = {"version": 1, **fields, "alg": signer.alg, "key_id": signer.key_id}
    message = _pre_authentication_encoding(kind, canonical(signed))
    return signed | {"signature": _encode(signer.sign(message))}


def check_fields(fields: Mapping[str, object], trust: Trust, kind: str = _RUN_RECEIPT) -> Verifier:
    """The trusted key that signed these fields. What they say is not checked."""
    signed = {name: value for name, value in fields.items() if name != "signature"}
    message = _pre_authentication_encoding(kind, canonical(signed))
    return _signer_of(message, [(fields.get("key_id"), fields.get("signature"))], trust)


def decode(text: object) -> bytes:
    """DSSE allows both base64 alphabets."""
    try:
        return base64.b64decode(str(text).replace("-", "+").replace("_", "/"), validate=True)
    except ValueError:
        raise ReceiptError(Flaw.UNREADABLE, "the receipt holds damaged base64") from None


def _signer_of(message: bytes, claims: list[tuple[object, object]], trust: Trust) -> Verifier:
    # A key id is only a hint: every trusted key is tried, and the hint just words the refusal.
    signatures = [decode(signature) for _, signature in claims]
    signers = [key for key in trust.keys if any(key.verifies(message, s) for s in signatures)]
    for key in signers:
        if trust.allows(key.alg) and key.key_id not in trust.revoked:
            return key

    named = signers[0].key_id if signers else str(claims[0][0] or "")[:80] if claims else ""
    if named in trust.revoked:
        raise ReceiptError(Flaw.REVOKED_KEY, f"revoked key: {named} has been revoked here")
    alg = HMAC if named.startswith(HMAC) else ED25519
    if not trust.allows(alg):
        raise ReceiptError(Flaw.ALGORITHM_REFUSED, f"its algorithm, {alg}, is not allowed here")
    if not claims or any(key.key_id == named for key in trust.keys):
        raise ReceiptError(Flaw.BAD_SIGNATURE, "bad signature: the receipt is not as it was signed")
    remedy = "set VEREL_RUNNER_SECRET" if alg == HMAC else "see `verel key trust`, or pass --key"
    raise ReceiptError(Flaw.UNKNOWN_KEY, f"unknown key: {named!r} is not trusted here; {remedy}")


def _pre_authentication_encoding(kind: str, payload: bytes) -> bytes:
    return b"DSSEv1 %d %b %d %b" % (len(kind), kind.encode(), len(payload), payload)


def _encode(data: bytes) -> str:
    return base64.b64encode(data).decode()
