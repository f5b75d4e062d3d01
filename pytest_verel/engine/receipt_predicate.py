"""What a receipt says about its run. `docs/guide/receipts.md` describes each field."""

import sys
import time
import uuid
from dataclasses import asdict

from pytest_verel.bus.digests import digest, sha256
from pytest_verel.bus.policy import ResolvedPolicy, Role
from pytest_verel.engine.approval import requests_in
from pytest_verel.messages.test_run import TestOutcome
from pytest_verel.messages.text import timestamp
from pytest_verel.outputs.outcome import GradedRun, Outcome
from pytest_verel.receipts.names import REPORT
from pytest_verel.system.inputs import RULES_VERSION
from pytest_verel.system.project_interpreter import project_interpreter

#: The rest are in the report, which the receipt binds.
_MAX_EVIDENCE, _MAX_ADJUSTMENTS = 200, 1000


def describe(outcome: Outcome, report: bytes, url: str | None) -> dict[str, object]:
    graded, result = outcome.graded, outcome.result
    requests, approval = requests_in(result.reports), graded.terms.approval
    return {
        "reasons": result.reasons,
        "isolation": graded.isolation,
        "confinement": graded.confinement,
        "sources": graded.sources,
        "reuse": graded.reuse,
        "run": _run(outcome, url),
        "policy": _policy(graded.terms),
        "selection": _selection(outcome),
        "base": {"gitCommit": graded.change.base.commit} if graded.change.base.commit else None,
        "inputs": {
            "rules": RULES_VERSION,
            "project": graded.checkout.prefix,
            "outputs": sorted(graded.checkout.outputs),
            "appeared": sorted(graded.appeared),
        },
        "evidence": {
            "count": len(graded.evidence),
            "tests": [proof.test for proof in graded.evidence[:_MAX_EVIDENCE]],
        },
        "facts": _facts(graded),
        "adjustments": [
            made.model_dump(by_alias=True) for made in graded.adjustments[:_MAX_ADJUSTMENTS]
        ],
        "screenshots": sorted(
            {sha for each in graded.reports for sha in each.screenshots.values()}
        ),
        "adjustmentCount": len(graded.adjustments),
        "requests": [{"fingerprint": r.fingerprint, "message": r.message} for r in requests],
        **({"approval": asdict(approval)} if approval else {}),
        "ceilingClamped": result.ceiling_clamped,
        "report": {"name": REPORT, "digest": {"sha256": sha256(report)}},
    }


def _run(outcome: Outcome, url: str | None) -> dict[str, object]:
    return {
        "id": str(uuid.uuid4()),
        "startedOn": timestamp(outcome.graded.started.timestamp()),
        "finishedOn": timestamp(time.time()),
        "stage": outcome.graded.terms.stage,
        "python": project_interpreter().version,
        "platform": sys.platform,
        "exitStatus": outcome.exit_status,
        "url": url,
    }


def _policy(terms: ResolvedPolicy) -> dict[str, object]:
    rules = {
        "required": terms.named(Role.REQUIRED),
        "advisory": terms.named(Role.ADVISORY),
        "skipped": terms.named(Role.SKIPPED),
        "failOn": "warn" if terms.strict else "fail",
        "debtGates": terms.debt_gates,
    }
    files = [{"name": n, "digest": {"sha256": d}} for n, d in terms.configuration.items()]
    origin = terms.origin and {"ref": terms.origin.ref, "gitCommit": terms.origin.commit}
    return {**rules, "digest": {"sha256": digest(rules)}, "configuration": files, "from": origin}


def _selection(outcome: Outcome) -> dict[str, object]:
    tests = outcome.graded.tests
    return {
        "complete": outcome.result.complete,
        "args": outcome.graded.reports[0].suite.arguments,
        "collected": len(tests.outcomes),
        "executed": tests.just_run.number(TestOutcome.PASSED, TestOutcome.FAILED),
        "reused": len(tests.reused),
        "failed": tests.number(TestOutcome.FAILED),
        "deselected": tests.deselected,
        "skipped": tests.number(TestOutcome.SKIPPED),
        "xfailed": tests.number(TestOutcome.XFAILED),
        "nodeIdsDigest": digest(sorted(tests.outcomes)),
    }


def _facts(graded: GradedRun) -> dict[str, list[str]]:
    upheld, refuted = [], []
    for fact, tests in sorted(graded.tests.facts.items()):
        outcomes = {graded.tests.outcomes.get(test) for test in tests}
        if TestOutcome.FAILED in outcomes:
            refuted.append(fact)
        elif outcomes == {TestOutcome.PASSED}:
            upheld.append(fact)
    return {"upheld": upheld, "refuted": refuted}
