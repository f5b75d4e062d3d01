"""No altered claim verifies. The receipt is the released one, so these need no session."""

import base64
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.damage import altered, places
from support.projects import REPOSITORY

from pytest_verel.bus.digests import canonical
from pytest_verel.receipts.authenticate import authenticate
from pytest_verel.receipts.envelope import Flaw, ReceiptError, seal
from pytest_verel.receipts.keys import PrivateKey, PublicKey, Trust

KEPT = REPOSITORY / "tests/receipts/released/v1/artifacts"
RAW = (KEPT / "receipt.json").read_bytes()
ENVELOPE = json.loads(RAW)
PAYLOAD = base64.b64decode(ENVELOPE["payload"])
STATEMENT = json.loads(PAYLOAD)
INSIDER = PrivateKey(b"i" * 32)
TRUST = Trust([PublicKey.from_pem((KEPT / "signer.pub").read_bytes(), KEPT), INSIDER.public])
GENUINE = authenticate(ENVELOPE, TRUST)
VALUES = st.none() | st.booleans() | st.integers() | st.text() | st.lists(st.text(), max_size=1)


def accepted(envelope):
    """The claim, or None. Any other exception fails the test."""
    try:
        return authenticate(envelope, TRUST)
    except ReceiptError as refusal:
        assert "\n" not in str(refusal)  # noqa: PT017
        return None


@settings(max_examples=5)
@given(VALUES | st.just(...))
def test_every_field_of_the_statement_is_signed(value):
    for path in places(STATEMENT):
        payload = canonical(altered(STATEMENT, path, value))
        forged = ENVELOPE | {"payload": base64.b64encode(payload).decode()}
        assert accepted(forged) is None or payload == PAYLOAD, path


@given(st.sampled_from(list(places(ENVELOPE))), VALUES | st.just(...))
def test_every_field_of_the_envelope_matters_but_the_key_hint(path, value):
    expected = GENUINE if path[-1] == "keyid" else None
    assert accepted(altered(ENVELOPE, path, value)) == expected


@settings(max_examples=500)
@given(st.integers(0, len(RAW) - 1), st.integers(0, 3), st.binary(max_size=3))
def test_no_edit_to_the_files_bytes_changes_what_is_believed(start, cut, inserted):
    try:
        envelope = json.loads(RAW[:start] + inserted + RAW[start + cut :])
    except ValueError:
        return
    assert accepted(envelope) in (None, GENUINE)


@settings(max_examples=300)
@given(st.sampled_from(["payload", "sig"]), st.integers(0), st.integers(1, 255))
def test_no_flipped_bit_verifies(field, position, mask):
    path = ("payload",) if field == "payload" else ("signatures", 0, "sig")
    data = bytearray(
        PAYLOAD if field == "payload" else base64.b64decode(ENVELOPE["signatures"][0]["sig"])
    )
    data[position % len(data)] ^= mask
    assert accepted(altered(ENVELOPE, path, base64.b64encode(data).decode())) is None


@settings(max_examples=3)
@given(VALUES)
def test_even_a_trusted_signer_cannot_alter_anothers_run_receipt(value):
    for path in (
        p for p in places(STATEMENT) if p[:4] == ("predicate", "graders", 0, "runReceipt")
    ):
        forged = altered(STATEMENT, path, value)
        assert accepted(seal(canonical(forged), INSIDER)) is None or forged == STATEMENT, path


@settings(max_examples=3)
@given(VALUES)
def test_a_malformed_statement_is_refused_or_read_but_never_a_crash(value):
    claims = [
        accepted(seal(canonical(altered(STATEMENT, p, value)), INSIDER)) for p in places(STATEMENT)
    ]
    assert None in claims


def test_a_grader_cannot_call_itself_imprecise_to_shed_its_proof():
    forged = altered(STATEMENT, ("predicate", "graders", 0, "runReceipt"), None)
    forged["predicate"]["graders"][0]["precise"] = False
    with pytest.raises(ReceiptError, match="has no run receipt"):
        authenticate(seal(canonical(forged), INSIDER), TRUST)


def test_a_foreign_statement_by_a_trusted_key_is_refused():
    provenance = STATEMENT | {"predicateType": "https://slsa.dev/provenance/v1"}
    with pytest.raises(ReceiptError, match="slsa") as refusal:
        authenticate(seal(canonical(provenance), INSIDER), TRUST)
    assert refusal.value.flaw is Flaw.UNREADABLE


def test_both_base64_alphabets_and_unknown_fields_are_accepted():
    safe = base64.urlsafe_b64encode(PAYLOAD).decode()
    assert accepted(ENVELOPE | {"payload": safe, "later": 1}) == GENUINE
