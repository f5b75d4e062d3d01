"""Hold an authentic claim against a checkout, and against what the caller asks of it."""

import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from pytest_verel.bus.digests import sha256
from pytest_verel.bus.prose import some_of
from pytest_verel.bus.vocabulary import Stage, Verdict
from pytest_verel.receipts import manifest
from pytest_verel.receipts.claim import MANIFEST, REPORT, Claim
from pytest_verel.receipts.envelope import Flaw, ReceiptError
from pytest_verel.system.inputs import Checkout

_LARGEST_RECEIPT = 16 * 2**20


class FilesDifferError(ReceiptError):
    def __init__(self, differences: Mapping[str, list[str]]) -> None:
        named = [f"{how} {some_of(paths, 10)}" for how, paths in differences.items() if paths]
        how = "; ".join(named) or f"put the run's {MANIFEST} beside the receipt to see which"
        super().__init__(Flaw.FILES_DIFFER, f"files differ from those that were graded: {how}")
        self.differences = differences


def read_receipt(path: Path) -> object:
    try:
        with path.open("rb") as file:
            data = file.read(_LARGEST_RECEIPT + 1)
        if len(data) > _LARGEST_RECEIPT:
            raise ReceiptError(Flaw.UNREADABLE, f"{path} is over 16 MiB, which no receipt is")
        return json.loads(data)
    except OSError as error:
        raise ReceiptError(Flaw.UNREADABLE, f"cannot read {path}: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise ReceiptError(Flaw.UNREADABLE, f"{path} is not a receipt: it is no JSON") from error


def check_files(claim: Claim, checkout: Checkout, artifacts: Path) -> None:
    """The checkout must hold exactly the graded files. `artifacts` is the receipt's folder."""
    report = artifacts / REPORT
    if report.is_file() and claim.report_digest not in (None, sha256(report.read_bytes())):
        raise ReceiptError(Flaw.REPORT_EDITED, f"{report} is not the report that was signed")
    checkout = replace(checkout, folder=checkout.root / claim.project, outputs=claim.outputs)
    present = checkout.snapshot().digests
    if sha256(manifest.render(present)) == claim.inputs_digest:
        return
    listing = (artifacts / MANIFEST).read_bytes() if (artifacts / MANIFEST).is_file() else b""
    if sha256(listing) != claim.inputs_digest:
        raise FilesDifferError({})
    raise FilesDifferError(manifest.differences(manifest.parse(listing), present))


def check_outcome(claim: Claim, stage: Stage | None) -> None:
    """The run must have been complete, not failing, and of a stage that covers `stage`."""
    why = "; ".join(claim.reasons)
    if claim.verdict is Verdict.FAIL:
        raise ReceiptError(Flaw.FAILING_VERDICT, f"the verdict is fail: {why}")
    if not claim.complete:
        raise ReceiptError(Flaw.INCOMPLETE_RUN, f"the run was incomplete: {why}")
    if stage and not any(claim.stage == ran and ran.covers(stage) for ran in Stage):
        raise ReceiptError(
            Flaw.WEAKER_STAGE, f"the stage was {claim.stage}, which is weaker than {stage.value}"
        )
