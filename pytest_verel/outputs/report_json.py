"""`report.json`. Its fields are added to, and never repurposed."""

import json

from pytest_verel.bus.vocabulary import REPORT_SCHEMA, TAXONOMY_VERSION
from pytest_verel.outputs.outcome import Outcome


def render(outcome: Outcome) -> bytes:
    graded, result, base = outcome.graded, outcome.result, outcome.graded.change.base
    report = {
        "schema": REPORT_SCHEMA,
        "taxonomy": TAXONOMY_VERSION,
        "verdict": result.verdict,
        "reasons": result.reasons,
        "failing": sorted(result.failing),
        "error": None,  # only `verel check` sets it, for a run that left no report
        "stage": graded.terms.stage,
        "complete": result.complete,
        "exit_status": outcome.exit_status,
        "base": base.commit,
        "base_origin": base.origin,
        "changed": sorted(graded.change.files | graded.change.others),
        "shortfalls": [shortfall.model_dump() for shortfall in graded.shortfalls],
        "adjustments": [made.model_dump(by_alias=True) for made in graded.adjustments],
        "reports": [report.model_dump() for report in result.reports],
        "tests": graded.tests.model_dump(),
        "mutants": [vars(record) for record in graded.mutants],
        "evidence": [vars(proof) for proof in graded.evidence],
        "confinement": graded.confinement,
    }
    return json.dumps(report, indent=2).encode() + b"\n"
