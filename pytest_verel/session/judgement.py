"""From the graders' reports to the verdict."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

import pytest

from pytest_verel.bus.attestation import Evidence
from pytest_verel.bus.digests import sha256
from pytest_verel.bus.gate import Rules, gate
from pytest_verel.bus.models import Report, RunReceipt
from pytest_verel.bus.policy import Role
from pytest_verel.bus.prose import count, some_of
from pytest_verel.bus.vocabulary import Status, Verdict
from pytest_verel.graders.tests import TestRun
from pytest_verel.outputs.outcome import Outcome
from pytest_verel.receipts import manifest
from pytest_verel.receipts.envelope import ReceiptError, check_run_receipt
from pytest_verel.receipts.keys import Signer, Trust
from pytest_verel.receipts.statement import attest
from pytest_verel.session.adjustments import Adjuster
from pytest_verel.session.drift import Drift, measure_drift
from pytest_verel.session.plan import Plan
from pytest_verel.system.change import Change
from pytest_verel.system.inputs import Checkout, Snapshot


@dataclass(frozen=True)
class Case:
    """Everything that a verdict is drawn from."""

    plan: Plan
    checkout: Checkout
    snapshot: Snapshot
    change: Change
    tests: TestRun
    reports: Sequence[Report]
    #: The ways in which the caller cut the test suite down.
    cuts: Sequence[str]
    started: datetime


def judge(case: Case, config: pytest.Config, signer: Signer) -> Outcome:
    reports, rules = list(case.reports), _rules(case)
    adjuster = Adjuster(reports)
    adjuster.consult_hooks(config)
    adjuster.apply_ceiling(rules)
    drift = measure_drift(case.snapshot, case.checkout.snapshot(case.snapshot))
    reports += [drift.report] if drift.report else []

    listing = manifest.render(case.snapshot.digests)
    inputs_digest = sha256(listing)
    result = gate(
        [attest(report, inputs_digest, signer) for report in reports],
        rules,
        Evidence(lambda receipt: _distrust(receipt, signer), inputs_digest, case.change.files),
        [*_shortfalls(case, drift)],
    )
    return Outcome(
        result,
        rules,
        case.plan.stage,
        replace(case.checkout, outputs=[*case.checkout.outputs, *drift.appeared]),
        case.change,
        listing,
        adjuster.made,
        exit_status=case.tests.last_status or int(result.verdict is Verdict.FAIL),
    )


def _rules(case: Case) -> Rules:
    excused = {report.name for report in _excused(case)}
    return Rules(
        required=[name for name in case.plan.named(Role.REQUIRED) if name not in excused],
        advisory=case.plan.named(Role.ADVISORY),
        strict=case.plan.policy.strict,
        debt_gates=case.plan.policy.all,
    )


def _excused(case: Case) -> list[Report]:
    """Required graders that did not run, through no fault of the change."""
    return [
        report
        for report in case.reports
        if case.plan.roles[report.name] is Role.REQUIRED
        and report.status is not Status.RAN
        and report.verdict is not Verdict.FAIL
    ]


def _shortfalls(case: Case, drift: Drift) -> Iterator[str]:
    yield from case.cuts
    if unfinished := case.tests.unfinished:
        yield f"{count(len(unfinished), 'test')} did not run"
    elif case.tests.stopped_by or any(f.phase == "collect" for f in case.tests.failures):
        yield "the tests did not all run"
    yield from (f"{name} was skipped by a flag" for name in case.plan.skipped_by_flag)
    yield from (f"{report.name} could not run" for report in _excused(case))
    if drift.rewritten:
        yield f"{some_of(drift.rewritten)} was written to during the run, and then put back"


def _distrust(receipt: RunReceipt, signer: Signer) -> str | None:
    try:
        check_run_receipt(receipt.model_dump(), Trust([signer.public]))
    except ReceiptError as error:
        return str(error)
    return None
