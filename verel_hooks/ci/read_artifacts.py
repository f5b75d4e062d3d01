"""Read the artifacts of a run that happened elsewhere, in order to judge them again.

The receipt's signature is checked with the key beside it. That shows that the files belong
together and arrived whole, and nothing more: the results are taken on the word of that run.
"""

import json
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from pydantic import TypeAdapter

from pytest_verel.bus.digests import sha256
from pytest_verel.bus.integrity_types import Proof
from pytest_verel.bus.models import Adjustment, Report, Shortfall, Tally
from pytest_verel.bus.mutation_types import MutantRecord
from pytest_verel.bus.policy import Approval, Origin, ResolvedPolicy, Role
from pytest_verel.bus.vocabulary import REPORT_SCHEMA, Stage
from pytest_verel.errors import VerelError
from pytest_verel.graders import tests
from pytest_verel.messages.text import read_timestamp
from pytest_verel.outputs.report_json import ReportJson
from pytest_verel.receipts import names
from pytest_verel.receipts.authenticate import SignedStatement, authenticate
from pytest_verel.receipts.keyring import Keyring
from pytest_verel.receipts.names import DEFAULT_FOLDER, PUBLIC_KEY, RECEIPT, REPORT
from pytest_verel.receipts.verify import check_report, read_receipt
from pytest_verel.system import input_limits
from pytest_verel.system.base_commit import Base
from pytest_verel.system.change import Change
from pytest_verel.system.inputs import Checkout
from pytest_verel.system.paths import is_source, lies_in
from verel_hooks.project.errors import RefusedError

_ROLES = {"skipped": Role.SKIPPED, "advisory": Role.ADVISORY, "required": Role.REQUIRED}


@dataclass(frozen=True)
class RunArtifacts:
    receipt: Path
    claim: SignedStatement
    terms: ResolvedPolicy
    change: Change
    tests: Tally
    #: The tests' report comes first.
    reports: list[Report]
    shortfalls: list[Shortfall]
    adjustments: list[Adjustment]
    started: datetime
    mutants: list[MutantRecord]
    evidence: list[Proof]
    confinement: list[str]

    @property
    def source(self) -> dict[str, object]:
        """How a receipt that is built on this one refers to it."""
        return {
            "digest": {"sha256": sha256(self.receipt.read_bytes())},
            "keyId": self.claim.key_id,
            "isolation": self.claim.predicate.get("isolation"),
            "args": self.reports[0].suite.arguments,
        }

    def check_scope(self, checkout: Checkout) -> None:
        """Refuse a run of another folder, or one that listed a source file as its own output."""
        if self.claim.project != checkout.prefix:
            raise RefusedError(
                f"{self.receipt.parent} is a run of the folder {self.claim.project!r}, and not of "
                f"{checkout.prefix!r}. Point --repo at the project."
            )
        repository = checkout.repository
        tracked = repository.tracked() if repository else []
        for path in tracked or filter(is_source, checkout.inputs()):
            if any(lies_in(path, output) for output in self.claim.outputs):
                raise RefusedError(f"{self.receipt.parent} took {path} for an output of its run")


def read_run(folder: Path, keyring: Keyring) -> RunArtifacts:
    if not (folder / RECEIPT).exists() and (folder / DEFAULT_FOLDER).is_dir():
        folder = folder / DEFAULT_FOLDER
    for name in (RECEIPT, REPORT):
        if not (folder / name).is_file():
            raise VerelError(f"{folder} holds no finished run of the gate: it has no {name}")
    input_limits.REPORT.check(folder / REPORT, (folder / REPORT).stat().st_size)
    trust = keyring.trust([folder / PUBLIC_KEY] if (folder / PUBLIC_KEY).is_file() else [])
    try:
        claim = authenticate(read_receipt(folder / RECEIPT), trust)
        check_report(claim, folder)
        return _parse(folder / RECEIPT, claim, json.loads((folder / REPORT).read_bytes()))
    except VerelError as error:
        raise VerelError(f"{folder}: {error}") from error
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise VerelError(f"{folder} does not hold a {REPORT_SCHEMA} and its receipt") from error


def _parse(receipt: Path, claim: SignedStatement, report: ReportJson) -> RunArtifacts:
    policy = claim.predicate["policy"]
    reports = [Report.model_validate(each) for each in report["reports"]]
    is_a_report = report["schema"] == REPORT_SCHEMA and reports[0].name == tests.NAME
    if not (is_a_report and claim.report_digest):
        raise ValueError
    present = names.artifacts_in(receipt.parent)
    for each in reports:
        files = (receipt.parent / names.screenshot(digest) for digest in each.screenshots.values())
        pictures = (file.read_bytes() for file in files if file in present)
        each._pictures = {sha256(png): png for png in pictures}
    roles = {str(name): role for key, role in _ROLES.items() for name in policy[key]}
    origin, approval = policy.get("from"), claim.predicate.get("approval")
    terms = ResolvedPolicy(
        Stage(claim.stage),
        {each.name: roles[each.name] for each in reports if each.name in roles} | roles,
        strict=policy["failOn"] == "warn",
        debt_gates=bool(policy["debtGates"]),
        configuration={file["name"]: file["digest"]["sha256"] for file in policy["configuration"]},
        origin=origin and Origin(str(origin["ref"]), str(origin["gitCommit"])),
        approval=approval and Approval(**approval),
    )
    changed = frozenset(report["changed"])
    graded = changed.intersection([*reports[0].scanned, *reports[0].excluded])
    base = Base(report["base"], report["base_origin"] or "")
    return RunArtifacts(
        receipt,
        claim,
        terms,
        Change(base, base.commit, graded, changed - graded),
        Tally.model_validate(report["tests"]),
        reports,
        [Shortfall.model_validate(each) for each in report["shortfalls"]],
        [Adjustment.model_validate(each) for each in report["adjustments"]],
        read_timestamp(claim.predicate["run"]["startedOn"]),
        TypeAdapter(list[MutantRecord]).validate_python(report.get("mutants", [])),
        TypeAdapter(list[Proof]).validate_python(report.get("evidence", [])),
        TypeAdapter(list[str]).validate_python(report.get("confinement", [])),
    )
