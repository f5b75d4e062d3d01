"""The bus as a library: its pure rules, joined to this machine's keys."""

import json
import os
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from pytest_verel.bus import gate as reducer
from pytest_verel.bus.attestation import ExpectedReceipts
from pytest_verel.bus.digests import sha256
from pytest_verel.bus.fingerprints import assign
from pytest_verel.bus.gate import GateResult, Rules
from pytest_verel.bus.models import Report, RunReceipt
from pytest_verel.bus.vocabulary import GraderKind, Verdict
from pytest_verel.errors import VerelError
from pytest_verel.receipts.authenticate import authenticate
from pytest_verel.receipts.envelope import check_fields, decode
from pytest_verel.receipts.keyring import Keyring
from pytest_verel.receipts.keys import ED25519
from pytest_verel.receipts.statement import attest, gate_receipt

_NO_INPUTS = sha256(b"")


class GateReceipt(BaseModel):
    """The signed envelope around a whole run, as in `receipt.json`.

    Its properties say what it claims. Believe them after `verify_gate_receipt`.
    """

    payloadType: str
    payload: str
    signatures: list[dict[str, Any]]

    @property
    def statement(self) -> dict[str, Any]:
        return dict(json.loads(decode(self.payload)))

    @property
    def verdict(self) -> Verdict:
        return Verdict(self.statement["predicate"]["verdict"])

    @property
    def ceiling_clamped(self) -> bool:
        return bool(self.statement["predicate"]["ceilingClamped"])


@dataclass(frozen=True)
class Verification:
    #: A trusted key signed exactly this. A valid receipt can still record a failure.
    valid: bool
    reason: str
    #: The id of that key.
    runner_identity: str | None = None
    #: Anyone with the public key can check it too.
    public_verifiable: bool = False
    # The rest is for gate receipts.
    verdict: Verdict | None = None
    graders_checked: int = 0
    subject: Any = None


def attest_report(report: Report, *, inputs_digest: str = _NO_INPUTS) -> Report:
    """Return the report, fingerprinted, with a run receipt signed by this machine's key.

    `inputs_digest` names the bytes that were graded, in any way that `gate` is later told too.
    """
    signer = Keyring(os.environ).identity().signer
    return attest(assign(report), inputs_digest, signer)


def gate(
    reports: Iterable[Report],
    required: Collection[str] | None = None,
    *,
    allowed_algs: Collection[str] | None = None,
    inputs_digest: str | None = None,
    changed_files: Collection[str] = (),
    suites: Mapping[str, str] | None = None,
    strict: bool = False,
) -> GateResult:
    """Reduce reports to one verdict.

    Each `required` grader, given by kind or by name, must have a report with a trusted run
    receipt. If given, that receipt must be for `inputs_digest` and for the grader's entry in
    `suites`, and the report must have scanned or excluded all `changed_files`.
    """

    def distrust(receipt: RunReceipt) -> str | None:
        checked = verify_receipt(receipt, allowed_algs=allowed_algs)
        return None if checked.valid else checked.reason

    expected = ExpectedReceipts(distrust, inputs_digest, changed_files, suites or {})
    reports = list(reports)
    names, kinds = {report.name for report in reports}, {kind.value: kind for kind in GraderKind}
    graders = [name if name in names else kinds.get(name, name) for name in required or ()]
    return reducer.gate(reports, Rules(graders, strict=strict), expected)


def build_gate_receipt(
    verdict: Verdict, reports: Iterable[Report], *, subject: Any = None
) -> GateReceipt:
    """Sign a verdict and the reports behind it. `subject` is any JSON value to bind with them."""
    result = gate(reports)
    receipts = (report.run_receipt for report in result.reports if report.run_receipt)
    inputs_digest = next((receipt.inputs_digest for receipt in receipts), _NO_INPUTS)
    facts = {"ceilingClamped": result.ceiling_clamped, "context": subject}
    signer = Keyring(os.environ).identity().signer
    envelope = gate_receipt(Verdict(verdict), result.reports, Rules(), inputs_digest, facts, signer)
    return GateReceipt.model_validate(envelope)


def verify_receipt(
    receipt: RunReceipt, *, allowed_algs: Collection[str] | None = None
) -> Verification:
    """Whether a key that this machine trusts signed the run receipt."""
    try:
        trust = Keyring(os.environ).trust(allowed_algs=allowed_algs)
        key = check_fields(receipt.model_dump(), trust)
    except VerelError as error:
        return Verification(False, str(error))
    return Verification(True, f"signed by {key.key_id}", key.key_id, key.alg == ED25519)


def verify_gate_receipt(
    receipt: GateReceipt, *, allowed_algs: Collection[str] | None = None
) -> Verification:
    """Whether trusted keys signed the envelope and each run receipt in it. No file is compared."""
    try:
        trust = Keyring(os.environ).trust(allowed_algs=allowed_algs)
        claim = authenticate(receipt.model_dump(), trust)
    except VerelError as error:
        return Verification(False, str(error))
    return Verification(
        True,
        f"signed by {claim.key_id}",
        claim.key_id,
        public_verifiable=claim.public,
        verdict=claim.verdict,
        graders_checked=claim.graders_checked,
        subject=claim.predicate.get("context"),
    )
