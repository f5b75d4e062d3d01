"""`report.json`. Its fields are added to, and never repurposed."""

import json

from pytest_verel.bus.vocabulary import REPORT_SCHEMA, TAXONOMY_VERSION
from pytest_verel.outputs.outcome import Outcome


def render(outcome: Outcome) -> bytes:
    case, result, base = outcome.case, outcome.result, outcome.case.change.base
    report = {
        "schema": REPORT_SCHEMA,
        "taxonomy": TAXONOMY_VERSION,
        "verdict": result.verdict,
        "reasons": result.reasons,
        "failing": sorted(result.failing),
        "error": None,  # only `verel check` sets it, for a run that left no report
        "stage": case.terms.stage,
        "complete": result.complete,
        "exit_status": outcome.exit_status,
        "base": base.commit,
        "base_origin": base.origin,
        "changed": sorted(case.change.files | case.change.others),
        "shortfalls": [shortfall.model_dump() for shortfall in case.shortfalls],
        "adjustments": [made.model_dump(by_alias=True) for made in case.adjustments],
        "reports": [report.model_dump() for report in result.reports],
        "tests": case.tests.model_dump(),
        "mutants": [vars(record) for record in case.mutants],
        "evidence": [vars(proof) for proof in case.evidence],
        "confinement": case.confinement,
    }
    return json.dumps(report, indent=2).encode() + b"\n"
