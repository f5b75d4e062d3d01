"""From the graders' reports to the verdict. A session, `attest` and `merge` all end here."""

from dataclasses import replace

from pytest_verel.bus.attestation import ExpectedReceipts
from pytest_verel.bus.digests import sha256
from pytest_verel.bus.gate import Rules, gate
from pytest_verel.bus.models import SELECTION, RunReceipt
from pytest_verel.bus.policy import Role
from pytest_verel.bus.vocabulary import GraderKind
from pytest_verel.engine.plan import WAIVERS
from pytest_verel.engine.redaction import redacted_run
from pytest_verel.engine.severity_overrides import apply_ceiling
from pytest_verel.outputs.outcome import GradedRun, Outcome
from pytest_verel.receipts import manifest
from pytest_verel.receipts.envelope import ReceiptError, check_fields
from pytest_verel.receipts.keys import Signer, Trust, verifier_of
from pytest_verel.receipts.statement import attest
from pytest_verel.system.garbage import seldom_collected


@seldom_collected()
def judge(graded: GradedRun, signer: Signer) -> Outcome:
    graded = redacted_run(graded)  # first, so that the signatures cover what is published
    excused = {shortfall.about for shortfall in graded.shortfalls}
    mutating = [report.name for report in graded.reports if report.grader is GraderKind.MUTATION]
    rules = Rules(
        required=[name for name in graded.terms.named(Role.REQUIRED) if name not in excused],
        advisory=graded.terms.named(Role.ADVISORY),
        strict=graded.terms.strict,
        debt_gates=graded.terms.debt_gates,
        # Another shard's tests may yet kill this one's survivors.
        notices=[WAIVERS, *(mutating if SELECTION in excused else ())],
    )
    capped = apply_ceiling(graded.reports, rules)
    listing = manifest.render(graded.files)
    inputs_digest = sha256(listing)
    result = gate(
        [attest(report, inputs_digest, signer) for report in graded.reports],
        rules,
        ExpectedReceipts(
            lambda receipt: _distrust(receipt, signer), inputs_digest, graded.change.files
        ),
        [shortfall.text for shortfall in graded.shortfalls],
    )
    result.ceiling_clamped = bool(capped)
    return Outcome(
        replace(graded, adjustments=[*graded.adjustments, *capped]), rules, result, listing
    )


def _distrust(receipt: RunReceipt, signer: Signer) -> str | None:
    try:
        check_fields(receipt.model_dump(), Trust([verifier_of(signer)]))
    except ReceiptError as error:
        return str(error)
    return None
