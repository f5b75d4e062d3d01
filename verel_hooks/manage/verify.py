"""Answer "were exactly these files verified, by whom, under what policy?" from a receipt."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from pytest_verel.bus.policy import parse_stage
from pytest_verel.errors import VerelError
from pytest_verel.receipts import verify as checks
from pytest_verel.receipts.authenticate import SignedStatement, authenticate
from pytest_verel.receipts.envelope import Flaw, ReceiptError
from pytest_verel.receipts.keyring import Keyring
from pytest_verel.receipts.keys import ED25519
from pytest_verel.receipts.names import DEFAULT_FOLDER, RECEIPT
from pytest_verel.receipts.secret_variables import without_secrets
from pytest_verel.receipts.verify import FilesDifferError, read_receipt
from pytest_verel.system.inputs import Checkout
from verel_hooks.project.errors import existing
from verel_hooks.project.locate import repository_of
from verel_hooks.project.results import VerifyResult


def verify(
    receipt: Path | None,
    repo: Path,
    keys: Sequence[Path],
    stage: str | None,
    require_public: bool,
    signature_only: bool,
    commit: str | None,
) -> VerifyResult:
    claim = None
    try:
        wanted = None if stage is None else parse_stage(stage)
        trust = Keyring(os.environ).trust(keys, [ED25519] if require_public else None)
        checkout = Checkout.at(existing(repo), without_secrets(os.environ))
        if receipt is None:
            receipt, checkout = _latest(checkout)
        elif receipt.is_dir():
            receipt = receipt / RECEIPT
        claim = authenticate(read_receipt(receipt), trust)
        if not signature_only:
            checks.check_report(claim, receipt.parent)
            checks.check_project(claim, checkout)
            with _files_of(checkout, commit) as files:
                checks.check_files(claim, files, receipt)
            checks.check_outcome(claim)
            checks.check_approval(claim)
        checks.check_stage(claim, wanted)
    except (VerelError, OSError) as error:
        return _answer(receipt, claim, str(error), error)
    return _answer(receipt, claim, _confirmation(claim, signature_only), None)


@contextmanager
def _files_of(checkout: Checkout, commit: str | None) -> Iterator[Checkout]:
    if commit is None:
        yield checkout
    else:
        from pytest_verel.execution.git_content import committed
        from verel_hooks.commits.grading_folder import GradingFolder

        content = committed(repository_of(checkout), commit)
        with GradingFolder(checkout, content).checkout() as files:
            yield files


def _latest(checkout: Checkout) -> tuple[Path, Checkout]:
    """Find the nearest project that has a receipt, and return the receipt and the project."""
    here = checkout.folder
    folders = checkout.upwards() if checkout.repository else [here, *here.parents]
    home = next((folder for folder in folders if (folder / DEFAULT_FOLDER).is_dir()), here)
    file = home / DEFAULT_FOLDER / RECEIPT
    if not file.exists():
        raise ReceiptError(
            Flaw.NO_RECEIPT, f"there is no receipt at {file}: run `pytest --verel`, or see --repo"
        )
    return file, checkout if checkout.repository else Checkout(home, here, None)


def _confirmation(claim: SignedStatement, signature_only: bool) -> str:
    if signature_only:
        return f"signed by {claim.key_id}. Neither its verdict nor the files were checked"
    part = "" if claim.project == "." else f" for {claim.project}/"
    return f"{claim.verdict.value} at {claim.stage}{part} on these files, signed by {claim.key_id}"


def _answer(
    receipt: Path | None, claim: SignedStatement | None, reason: str, problem: Exception | None
) -> VerifyResult:
    flaw = problem.flaw if isinstance(problem, ReceiptError) else None
    answered = problem is None or flaw not in (None, Flaw.UNREADABLE, Flaw.NO_RECEIPT)
    return {
        "schema": "verel-verify/1",
        "valid": problem is None,
        "flaw": flaw.value if flaw else None,
        "reason": reason,
        "error": None if answered else reason,
        "receipt": str(receipt) if receipt else None,
        "key_id": claim.key_id if claim else None,
        "public_verifiable": claim.public if claim else None,
        "verdict": claim.verdict.value if claim else None,
        "stage": claim.stage if claim else None,
        "complete": claim.complete if claim else None,
        "project": claim.project if claim else None,
        "differences": dict(problem.differences) if isinstance(problem, FilesDifferError) else {},
        "line_ends": problem.line_ends if isinstance(problem, FilesDifferError) else [],
        "predicate": dict(claim.predicate) if claim else None,
    }
