"""What a receipt says about its run. `docs/receipts.md` describes each field."""

import platform
import sys
import time
import uuid

from pytest_verel.bus.digests import digest, sha256
from pytest_verel.bus.policy import Role, Terms
from pytest_verel.bus.prose import timestamp
from pytest_verel.bus.vocabulary import TestOutcome
from pytest_verel.outputs.outcome import Case, Outcome
from pytest_verel.receipts.names import REPORT
from pytest_verel.system.inputs import RULES_VERSION

#: The rest are in the report, which the receipt binds.
_MOST_EVIDENCE, _MOST_ADJUSTMENTS = 200, 1000


def describe(outcome: Outcome, report: bytes, url: str | None) -> dict[str, object]:
    case, result = outcome.case, outcome.result
    return {
        "reasons": result.reasons,
        "isolation": case.isolation,
        "confinement": case.confinement,
        "sources": case.sources,
        "reuse": case.reuse,
        "run": _run(outcome, url),
        "policy": _policy(case.terms),
        "selection": _selection(outcome),
        "base": {"gitCommit": case.change.base.commit} if case.change.base.commit else None,
        "inputs": {
            "rules": RULES_VERSION,
            "project": case.checkout.prefix,
            "outputs": sorted(case.checkout.outputs),
            "appeared": sorted(case.appeared),
        },
        "evidence": {
            "count": len(case.evidence),
            "tests": [proof.test for proof in case.evidence[:_MOST_EVIDENCE]],
        },
        "facts": _facts(case),
        "adjustments": [
            made.model_dump(by_alias=True) for made in case.adjustments[:_MOST_ADJUSTMENTS]
        ],
        "screenshots": sorted({sha for each in case.reports for sha in each.screenshots.values()}),
        "adjustmentCount": len(case.adjustments),
        "ceilingClamped": result.ceiling_clamped,
        "report": {"name": REPORT, "digest": {"sha256": sha256(report)}},
    }


def _run(outcome: Outcome, url: str | None) -> dict[str, object]:
    return {
        "id": str(uuid.uuid4()),
        "startedOn": timestamp(outcome.case.started.timestamp()),
        "finishedOn": timestamp(time.time()),
        "stage": outcome.case.terms.stage,
        "python": platform.python_version(),
        "platform": sys.platform,
        "exitStatus": outcome.exit_status,
        "url": url,
    }


def _policy(terms: Terms) -> dict[str, object]:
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
    tests = outcome.case.tests
    return {
        "complete": outcome.result.complete,
        "args": outcome.case.reports[0].suite.arguments,
        "collected": len(tests.outcomes),
        "executed": tests.executed,
        "failed": tests.number(TestOutcome.FAILED),
        "deselected": tests.deselected,
        "skipped": tests.number(TestOutcome.SKIPPED),
        "xfailed": tests.number(TestOutcome.XFAILED),
        "nodeIdsDigest": digest(sorted(tests.outcomes)),
    }


def _facts(case: Case) -> dict[str, list[str]]:
    upheld, refuted = [], []
    for fact, tests in sorted(case.tests.facts.items()):
        outcomes = {case.tests.outcomes.get(test) for test in tests}
        if TestOutcome.FAILED in outcomes:
            refuted.append(fact)
        elif outcomes == {TestOutcome.PASSED}:
            upheld.append(fact)
    return {"upheld": upheld, "refuted": refuted}
