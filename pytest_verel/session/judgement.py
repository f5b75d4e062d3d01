"""From the graders' reports to the verdict. A session, `attest` and `merge` all end here."""

from dataclasses import replace

from pytest_verel.bus.attestation import Evidence
from pytest_verel.bus.digests import sha256
from pytest_verel.bus.gate import Rules, gate
from pytest_verel.bus.models import SELECTION, RunReceipt
from pytest_verel.bus.mutants import MUTATION
from pytest_verel.bus.policy import Role
from pytest_verel.outputs.outcome import Case, Outcome
from pytest_verel.receipts import manifest
from pytest_verel.receipts.envelope import ReceiptError, check_fields
from pytest_verel.receipts.keys import Signer, Trust, verifier_of
from pytest_verel.receipts.statement import attest
from pytest_verel.session.adjustments import apply_ceiling
from pytest_verel.session.plan import WAIVERS
from pytest_verel.session.redaction import redacted_case


def judge(case: Case, signer: Signer) -> Outcome:
    case = redacted_case(case)  # first, so that the signatures cover what is published
    excused = {shortfall.about for shortfall in case.shortfalls}
    rules = Rules(
        required=[name for name in case.terms.named(Role.REQUIRED) if name not in excused],
        advisory=case.terms.named(Role.ADVISORY),
        strict=case.terms.strict,
        debt_gates=case.terms.debt_gates,
        # Another shard's tests may yet kill this one's survivors.
        notices=[WAIVERS, *([MUTATION] if SELECTION in excused else [])],
    )
    capped = apply_ceiling(case.reports, rules)
    listing = manifest.render(case.files)
    inputs_digest = sha256(listing)
    result = gate(
        [attest(report, inputs_digest, signer) for report in case.reports],
        rules,
        Evidence(lambda receipt: _distrust(receipt, signer), inputs_digest, case.change.files),
        [shortfall.text for shortfall in case.shortfalls],
    )
    result.ceiling_clamped = bool(capped)
    return Outcome(replace(case, adjustments=[*case.adjustments, *capped]), rules, result, listing)


def _distrust(receipt: RunReceipt, signer: Signer) -> str | None:
    try:
        check_fields(receipt.model_dump(), Trust([verifier_of(signer)]))
    except ReceiptError as error:
        return str(error)
    return None
