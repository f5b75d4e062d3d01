"""A finished run, as every output sees it."""

from collections.abc import Sequence
from dataclasses import dataclass

from pytest_verel.bus.gate import GateResult, Rules
from pytest_verel.bus.models import CEILING, Adjustment
from pytest_verel.bus.vocabulary import Stage
from pytest_verel.system.change import Change
from pytest_verel.system.inputs import Checkout


@dataclass(frozen=True)
class Outcome:
    result: GateResult
    rules: Rules
    stage: Stage
    checkout: Checkout
    change: Change
    #: The content of `inputs.sha256`.
    manifest: bytes
    adjustments: Sequence[Adjustment]
    exit_status: int

    @property
    def ceiling_clamped(self) -> bool:
        return any(adjustment.by == CEILING for adjustment in self.adjustments)
