"""What a verdict is drawn from, and the finished run as every output sees it."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum

from pytest_verel.bus.gate import GateResult, Rules
from pytest_verel.bus.integrity_types import Proof
from pytest_verel.bus.models import Adjustment, Report, Shortfall, Tally
from pytest_verel.bus.mutation_types import MutantRecord
from pytest_verel.bus.policy import ResolvedPolicy
from pytest_verel.bus.vocabulary import Verdict
from pytest_verel.system.change import Change
from pytest_verel.system.inputs import Checkout
from pytest_verel.system.masking import Redactor


class Isolation(str, Enum):
    """How far the signer stood from the project's code."""

    IN_PROCESS = "in-process"
    MERGED = "merged"
    SUPERVISED = "supervised"
    SANDBOXED = "sandboxed"
    DETACHED = "detached"


@dataclass(frozen=True)
class GradedRun:
    terms: ResolvedPolicy
    checkout: Checkout
    #: The SHA-256 of each input.
    files: Mapping[str, str]
    change: Change
    tests: Tally
    reports: Sequence[Report]
    shortfalls: Sequence[Shortfall]
    adjustments: Sequence[Adjustment]
    started: datetime
    #: pytest's own exit status, which is never lowered.
    status: int = 0
    isolation: Isolation = Isolation.IN_PROCESS
    #: The earlier receipts that this one is built on.
    sources: Sequence[Mapping[str, object]] = ()
    #: The outputs that no option named.
    appeared: Collection[str] = ()
    #: What a hook must find unchanged to answer from this run's receipt.
    reuse: Mapping[str, str | None] | None = None
    mutants: Sequence[MutantRecord] = ()
    evidence: Sequence[Proof] = ()
    #: Each combination of means by which old tests or mutants were confined.
    confinement: Sequence[str] = ()
    #: Knows the secrets that no output may hold.
    redactor: Redactor = field(default_factory=lambda: Redactor.of(os.environ))


@dataclass(frozen=True)
class Outcome:
    graded: GradedRun
    rules: Rules
    result: GateResult
    #: The content of `inputs.sha256`.
    manifest: bytes

    @property
    def exit_status(self) -> int:
        return self.graded.status or int(self.result.verdict is Verdict.FAIL)
