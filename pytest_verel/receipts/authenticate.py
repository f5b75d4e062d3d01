"""Decide whether a gate receipt is authentic, and read what it claims.

Nothing here reads the disk, and only bytes whose signature held are parsed.
"""

import json
from dataclasses import dataclass
from typing import Any

from pytest_verel.bus.vocabulary import IMPRECISE_GRADERS, Verdict
from pytest_verel.receipts.envelope import Flaw, ReceiptError, check_fields, unseal
from pytest_verel.receipts.keys import ED25519, Trust, Verifier
from pytest_verel.system.inputs import RULES_VERSION

STATEMENT_TYPE = "https://in-toto.io/Statement/v1"
PREDICATE_TYPE = "urn:pytest-verel:gate:v1"

#: Each field of a grader's line, and the field of its run receipt that must agree with it.
_BOUND = {
    "name": "name",
    "kind": "grader",
    "suiteDigest": "suite_sha",
    "inputsDigest": "inputs_digest",
    "resultDigest": "result_digest",
    "coverageDigest": "coverage",
}


@dataclass(frozen=True)
class SignedStatement:
    """What a trusted key said. Whether it is good news, or about these files, is unchecked."""

    key_id: str
    #: Every signature in it can be checked with a public key.
    public: bool
    verdict: Verdict
    inputs_digest: str
    graders_checked: int
    reasons: list[str]
    complete: bool
    stage: str | None
    project: str
    outputs: list[str]
    #: Those of them that no option named: they just turned up during the run.
    appeared: list[str]
    report_digest: str | None
    #: All of it, for what is shown and not decided on.
    predicate: dict[str, Any]


def authenticate(envelope: object, trust: Trust) -> SignedStatement:
    payload, key = unseal(envelope, trust)
    try:
        statement = json.loads(payload)
        kind = statement["predicateType"]
        if (statement["_type"], kind) != (STATEMENT_TYPE, PREDICATE_TYPE):
            raise ReceiptError(Flaw.UNREADABLE, f"this is a {kind!r:.80}, not a {PREDICATE_TYPE!r}")
        return _read(statement, key, trust)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise ReceiptError(
            Flaw.UNREADABLE, f"the statement is malformed: {error!r:.200}"
        ) from error


def _read(statement: dict[str, Any], key: Verifier, trust: Trust) -> SignedStatement:
    predicate = statement["predicate"]
    inputs_digest = statement["subject"][0]["digest"]["sha256"]
    inputs = predicate.get("inputs", {})
    if inputs.get("rules", RULES_VERSION) > RULES_VERSION:
        raise ReceiptError(Flaw.UNREADABLE, "this receipt needs a later pytest-verel")
    # The kind says which graders must prove that they ran. The line's own `precise` does not.
    provable = [
        line
        for line in predicate["graders"]
        if line["runReceipt"] or line["kind"] not in IMPRECISE_GRADERS
    ]
    keys = [key, *(_check_grader(line, inputs_digest, trust) for line in provable)]
    return SignedStatement(
        key_id=key.key_id,
        public=all(each.alg == ED25519 for each in keys),
        verdict=Verdict(predicate["verdict"]),
        inputs_digest=inputs_digest,
        graders_checked=len(provable),
        reasons=[str(reason) for reason in predicate.get("reasons", [])],
        complete=predicate.get("selection", {}).get("complete") is True,
        stage=predicate.get("run", {}).get("stage"),
        project=str(inputs.get("project", ".")),
        outputs=[str(path) for path in inputs.get("outputs", [])],
        appeared=[str(path) for path in inputs.get("appeared", [])],
        report_digest=predicate.get("report", {}).get("digest", {}).get("sha256"),
        predicate=predicate,
    )


def _check_grader(line: dict[str, Any], inputs_digest: str, trust: Trust) -> Verifier:
    name, receipt = line["name"], line["runReceipt"]
    if not receipt:
        raise ReceiptError(Flaw.BAD_SIGNATURE, f"the grader {name!r} has no run receipt")
    key = check_fields(receipt, trust)
    agrees = all(line[ours] == receipt[theirs] for ours, theirs in _BOUND.items())
    if not agrees or receipt["inputs_digest"] != inputs_digest:
        raise ReceiptError(Flaw.BAD_SIGNATURE, f"the run receipt of {name!r} is from another run")
    return key
