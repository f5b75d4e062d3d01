"""The signed record of a run. `docs/receipts.md` describes each field."""

import json
import platform
import sys
import uuid
from datetime import UTC, datetime
from pathlib import Path

from pytest_verel.bus.digests import digest, sha256
from pytest_verel.bus.policy import Role
from pytest_verel.graders.tests import Outcome as TestOutcome
from pytest_verel.outputs import report_json
from pytest_verel.outputs.artifacts import Artifacts
from pytest_verel.outputs.outcome import Outcome
from pytest_verel.receipts.claim import REPORT
from pytest_verel.receipts.keys import Signer
from pytest_verel.receipts.statement import gate_receipt
from pytest_verel.session.judgement import Case
from pytest_verel.system.paths import relative


def publish(
    case: Case, outcome: Outcome, signer: Signer, artifacts: Artifacts, result_file: str | None
) -> None:
    report, result = report_json.render(outcome), outcome.result
    facts = {
        "reasons": result.reasons,
        "isolation": "in-process",
        "run": _run(case, outcome),
        "policy": _policy(case),
        "selection": _selection(case, outcome),
        "base": {"gitCommit": case.change.base.commit} if case.change.base.commit else None,
        "inputs": {"project": case.checkout.prefix, "outputs": sorted(outcome.checkout.outputs)},
        "adjustments": [made.model_dump(by_alias=True) for made in outcome.adjustments],
        "ceilingClamped": outcome.ceiling_clamped,
        "report": {"name": REPORT, "digest": {"sha256": sha256(report)}},
    }
    envelope = gate_receipt(
        result.verdict, result.reports, outcome.rules, sha256(outcome.manifest), facts, signer
    )
    receipt = json.dumps(envelope, indent=2).encode() + b"\n"
    artifacts.write(report, outcome.manifest, signer.public.pem, receipt)
    if result_file:
        Path(result_file).write_bytes(report)


def _run(case: Case, outcome: Outcome) -> dict[str, object]:
    return {
        "id": str(uuid.uuid4()),
        "startedOn": _timestamp(case.started),
        "finishedOn": _timestamp(datetime.now(UTC)),
        "stage": outcome.stage,
        "python": platform.python_version(),
        "platform": sys.platform,
        "exitStatus": outcome.exit_status,
    }


def _policy(case: Case) -> dict[str, object]:
    plan = case.plan
    terms = {
        "required": plan.named(Role.REQUIRED),
        "advisory": plan.named(Role.ADVISORY),
        "skipped": plan.named(Role.SKIPPED),
        "failOn": "warn" if plan.policy.strict else "fail",
        "debtGates": plan.policy.all,
    }
    names = {relative(file, case.checkout.root) for file in plan.sources}
    configuration = [
        {"name": name, "digest": {"sha256": state.sha256}}
        for name, state in case.snapshot.files.items()
        if name in names
    ]
    return {**terms, "digest": {"sha256": digest(terms)}, "configuration": configuration}


def _selection(case: Case, outcome: Outcome) -> dict[str, object]:
    tests = case.tests
    return {
        "complete": outcome.result.complete,
        "args": case.reports[0].suite.arguments,
        "collected": len(tests.collected),
        "executed": tests.executed,
        "deselected": tests.deselected,
        "skipped": tests.number(TestOutcome.SKIPPED),
        "xfailed": tests.number(TestOutcome.XFAILED),
        "nodeIdsDigest": digest(sorted(tests.collected)),
    }


def _timestamp(moment: datetime) -> str:
    return moment.strftime("%Y-%m-%dT%H:%M:%SZ")
