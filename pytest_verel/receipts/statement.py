"""The in-toto statement inside a gate receipt. `docs/guide/receipts.md` describes each field."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from pytest_verel import __version__
from pytest_verel.bus.attestation import bindings
from pytest_verel.bus.digests import canonical
from pytest_verel.bus.gate import Rules
from pytest_verel.bus.models import Report, RunReceipt
from pytest_verel.bus.vocabulary import IMPRECISE_GRADERS, Verdict
from pytest_verel.receipts.authenticate import PREDICATE_TYPE, STATEMENT_TYPE
from pytest_verel.receipts.envelope import seal, sign_fields
from pytest_verel.receipts.keys import Signer
from pytest_verel.receipts.names import MANIFEST


def attest(report: Report, inputs_digest: str, signer: Signer) -> Report:
    """Return the report with its signed run receipt."""
    fields = sign_fields(bindings(report) | {"inputs_digest": inputs_digest}, signer)
    return report.model_copy(update={"run_receipt": RunReceipt.model_validate(fields)})


def gate_receipt(
    verdict: Verdict,
    reports: Iterable[Report],
    rules: Rules,
    inputs_digest: str,
    facts: Mapping[str, object],
    signer: Signer,
) -> dict[str, Any]:
    """The signed envelope around a whole run. `facts` are further fields of its predicate."""
    statement = {
        "_type": STATEMENT_TYPE,
        "subject": [{"name": MANIFEST, "digest": {"sha256": inputs_digest}}],
        "predicateType": PREDICATE_TYPE,
        "predicate": {
            **facts,
            "verdict": verdict,
            "producer": {"name": "pytest-verel", "version": __version__},
            "graders": [_grader_line(report, rules) for report in reports],
        },
    }
    return seal(canonical(statement), signer)


def _grader_line(report: Report, rules: Rules) -> dict[str, object]:
    bound, receipt = bindings(report), report.run_receipt
    return {
        "name": report.name,
        "kind": report.grader,
        "toolVersion": report.suite.version,
        "precise": report.grader not in IMPRECISE_GRADERS,
        "required": rules.requires(report),
        "status": report.status,
        "verdict": report.verdict,
        "summary": report.summary,
        "notes": report.notes,
        "suiteDigest": bound["suite_sha"],
        "inputsDigest": receipt.inputs_digest if receipt else None,
        "resultDigest": bound["result_digest"],
        "coverageDigest": bound["coverage"],
        "filesScanned": len(report.scanned),
        "issueCounts": Counter(i.severity.value if i.new else "debt" for i in report.issues),
        "runReceipt": receipt.model_dump() if receipt else None,
    }
