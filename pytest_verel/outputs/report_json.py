"""`report.json`. Its fields are added to, and never repurposed."""

import json

from pytest_verel.bus.vocabulary import REPORT_SCHEMA, TAXONOMY_VERSION
from pytest_verel.outputs.outcome import Outcome


def render(outcome: Outcome) -> bytes:
    result, base = outcome.result, outcome.change.base
    report = {
        "schema": REPORT_SCHEMA,
        "taxonomy": TAXONOMY_VERSION,
        "verdict": result.verdict,
        "reasons": result.reasons,
        "error": None,  # only `verel check` sets it, for a run that left no report
        "stage": outcome.stage,
        "complete": result.complete,
        "exit_status": outcome.exit_status,
        "base": base.commit,
        "base_origin": base.origin,
        "changed": sorted(outcome.change.files | outcome.change.others),
        "adjustments": [made.model_dump(by_alias=True) for made in outcome.adjustments],
        "reports": [report.model_dump() for report in result.reports],
    }
    return json.dumps(report, indent=2).encode() + b"\n"
