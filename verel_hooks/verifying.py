"""Answer "were exactly these files verified?" from a receipt, without running anything."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pytest_verel.bus.policy import parse_stage
from pytest_verel.errors import VerelError
from pytest_verel.receipts.claim import DEFAULT_FOLDER, RECEIPT, Claim, authenticate
from pytest_verel.receipts.envelope import Flaw, ReceiptError
from pytest_verel.receipts.keyring import Keyring
from pytest_verel.receipts.keys import ED25519
from pytest_verel.receipts.verify import FilesDifferError, check_files, check_outcome, read_receipt
from pytest_verel.system.inputs import Checkout


def verify(
    receipt: Path | None,
    repo: Path,
    keys: Sequence[Path],
    stage: str | None,
    require_public: bool,
    signature_only: bool,
) -> dict[str, Any]:
    claim = None
    try:
        wanted = None if stage is None else parse_stage(stage)
        if not repo.is_dir():
            raise VerelError(f"{repo} is not a folder")
        trust = Keyring(os.environ).trust(keys, [ED25519] if require_public else None)
        receipt, folder = _locate(receipt, repo)
        claim = authenticate(read_receipt(receipt), trust)
        if not signature_only:
            check_files(claim, Checkout.at(folder, os.environ), receipt.parent)
            check_outcome(claim, wanted)
    except VerelError as error:
        return _answer(receipt, claim, str(error), error)
    return _answer(receipt, claim, _confirmation(claim, signature_only), None)


def _locate(receipt: Path | None, repo: Path) -> tuple[Path, Path]:
    """The receipt, and the folder that it should be about."""
    if receipt:
        return (receipt / RECEIPT if receipt.is_dir() else receipt), repo
    checkout = Checkout.at(repo, os.environ)
    for folder in checkout.upwards() if checkout.repository else [repo, *repo.resolve().parents]:
        if (folder / DEFAULT_FOLDER).is_dir() or (folder == checkout.root and checkout.repository):
            repo = folder
            break
    file = repo / DEFAULT_FOLDER / RECEIPT
    if not file.exists():
        raise ReceiptError(Flaw.NO_RECEIPT, f"there is no receipt at {file}: run `pytest --verel`")
    return file, repo


def _confirmation(claim: Claim, signature_only: bool) -> str:
    if signature_only:
        return f"signed by {claim.key_id}. Neither its verdict nor the files were checked"
    part = "" if claim.project == "." else f" for {claim.project}/"
    return f"{claim.verdict.value} at {claim.stage}{part} on these files, signed by {claim.key_id}"


def _answer(
    receipt: Path | None, claim: Claim | None, reason: str, problem: VerelError | None
) -> dict[str, Any]:
    flaw = problem.flaw if isinstance(problem, ReceiptError) else None
    answered = problem is None or flaw not in (None, Flaw.UNREADABLE, Flaw.NO_RECEIPT)
    return {
        "schema": "verel-verify/1",
        "valid": problem is None,
        "flaw": flaw and flaw.value,
        "reason": reason,
        "error": None if answered else reason,
        "receipt": receipt and str(receipt),
        "key_id": claim and claim.key_id,
        "verdict": claim and claim.verdict.value,
        "stage": claim and claim.stage,
        "complete": claim and claim.complete,
        "differences": problem.differences if isinstance(problem, FilesDifferError) else {},
    }
