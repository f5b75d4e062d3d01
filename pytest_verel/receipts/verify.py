"""Check an authentic receipt against a checkout, and against what the caller requires."""

import json
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from pytest_verel.bus.digests import sha256
from pytest_verel.bus.vocabulary import Stage, Verdict
from pytest_verel.errors import VerelError
from pytest_verel.messages.text import some_of
from pytest_verel.receipts import line_ends, manifest
from pytest_verel.receipts.authenticate import SignedStatement
from pytest_verel.receipts.envelope import Flaw, ReceiptError
from pytest_verel.receipts.names import MANIFEST, REPORT, artifacts_in
from pytest_verel.system import input_limits
from pytest_verel.system.inputs import Checkout, file_state
from pytest_verel.system.paths import is_source, lies_in, relative


class FilesDifferError(ReceiptError):
    def __init__(self, differences: Mapping[str, list[str]], converted: Collection[str]) -> None:
        """The `converted` files differ in nothing but their line ends."""
        rest = {how: set(paths).difference(converted) for how, paths in differences.items()}
        named = [f"{how} {some_of(paths, 10)}" for how, paths in rest.items() if paths]
        if converted:
            named.append(
                f"only the line ends (LF, CRLF) of {some_of(converted)}. Check out with the same "
                "core.autocrlf as the run had, or put `* text=auto eol=lf` in .gitattributes"
            )
        how = "; ".join(named) or f"put the run's {MANIFEST} beside the receipt to see which"
        super().__init__(Flaw.FILES_DIFFER, f"files differ from those that were graded: {how}")
        self.differences, self.line_ends = differences, list(converted)


def read_receipt(path: Path) -> object:
    if path.exists() and not path.is_file():  # reading a pipe might never end
        raise ReceiptError(Flaw.UNREADABLE, f"{path} is not a file")
    try:
        return json.loads(input_limits.RECEIPT.read(path))
    except VerelError as error:
        raise ReceiptError(Flaw.UNREADABLE, str(error)) from error
    except FileNotFoundError as error:
        raise ReceiptError(Flaw.NO_RECEIPT, f"there is no receipt at {path}") from error
    except OSError as error:
        raise ReceiptError(Flaw.UNREADABLE, f"cannot read {path}: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise ReceiptError(Flaw.UNREADABLE, f"{path} is not a receipt: it is no JSON") from error


def check_report(claim: SignedStatement, artifacts: Path) -> None:
    """A report beside the receipt must be the signed one. The receipt may also travel alone."""
    state = file_state(artifacts / REPORT)
    if state and claim.report_digest not in (None, state.sha256):
        is_converted = line_ends.among(artifacts, {REPORT: claim.report_digest or ""})
        how = ": its line ends were converted" if is_converted else ""
        raise ReceiptError(
            Flaw.REPORT_EDITED, f"{artifacts / REPORT} is not the one that was signed{how}"
        )
    for file in (file for file in artifacts_in(artifacts) if file.suffix == ".png"):
        is_signed = file.stem in claim.predicate.get("screenshots", ())
        if is_signed and (state := file_state(file)) and state.sha256 != file.stem:
            raise ReceiptError(Flaw.REPORT_EDITED, f"{file} is not the one that was signed")


def check_project(claim: SignedStatement, checkout: Checkout) -> None:
    """A run of one folder hashes the whole repository, but vouches for that folder alone."""
    if not lies_in(checkout.prefix, claim.project):
        raise ReceiptError(
            Flaw.OTHER_PROJECT,
            f"the receipt is for the folder {claim.project!r} alone. Verify it with --repo there",
        )


def check_files(claim: SignedStatement, checkout: Checkout, receipt: Path) -> dict[str, str]:
    """The checkout must hold exactly the graded files. Returns their digests."""
    checkout = replace(checkout, folder=checkout.root / claim.project)
    present = replace(checkout, outputs=_still_outputs(claim, checkout)).snapshot().digests
    return compare_files(claim, checkout.root, present, receipt, downloads(checkout, [receipt]))


def _still_outputs(claim: SignedStatement, checkout: Checkout) -> list[str]:
    """Return the run's outputs, except those where files have since been committed."""
    if not (claim.outputs and checkout.repository):
        return claim.outputs
    tracked = checkout.repository.tracked()
    sources = [path for path in tracked if is_source(path)]
    return [
        output
        for output in claim.outputs
        if not any(lies_in(p, output) for p in (tracked if output in claim.appeared else sources))
    ]


def downloads(checkout: Checkout, receipts: Iterable[Path]) -> set[str]:
    """Where artifacts lie in the checkout, if that is where CI has put them."""
    files = (file for receipt in receipts for file in [receipt, *artifacts_in(receipt.parent)])
    return {path for file in files if (path := relative(file.absolute(), checkout.root))}


def compare_files(
    claim: SignedStatement,
    root: Path,
    present: dict[str, str],
    receipt: Path,
    foreign: Collection[str],
) -> dict[str, str]:
    """Return the graded files, or raise. `foreign` paths count only if they were graded."""
    rest = {path: digest for path, digest in present.items() if path not in foreign}
    for files in (rest, present):
        if sha256(manifest.render(files)) == claim.inputs_digest:
            return files
    state = file_state(receipt.parent / MANIFEST)
    if state is None or state.sha256 != claim.inputs_digest:
        raise FilesDifferError({}, line_ends.throughout(root, rest, claim.inputs_digest))
    graded = manifest.parse((receipt.parent / MANIFEST).read_bytes())
    files = {path: digest for path, digest in present.items() if path in rest or path in graded}
    if files != graded:
        differences = manifest.differences(graded, files)
        changed = {path: graded[path] for path in differences["changed"]}
        raise FilesDifferError(differences, line_ends.among(root, changed))
    return files


def check_outcome(claim: SignedStatement) -> None:
    """The run must have been complete, and not failing."""
    why = "; ".join(claim.reasons)
    if claim.verdict is Verdict.FAIL:
        raise ReceiptError(Flaw.FAILING_VERDICT, f"the verdict is fail: {why}")
    if not claim.complete:
        raise ReceiptError(
            Flaw.INCOMPLETE_RUN, f"the run was incomplete: {why.replace('incomplete: ', '')}"
        )


def check_approval(claim: SignedStatement) -> None:
    """What the change asked to be excused from must have been approved."""
    requests = [request["message"] for request in claim.predicate.get("requests", ())]
    if requests and not claim.predicate.get("approval"):
        raise ReceiptError(
            Flaw.UNAPPROVED,
            f"nobody approved what the change asks for: {some_of(requests, 3)}. "
            "A person can, with `verel check --approve`",
        )


def check_stage(claim: SignedStatement, stage: Stage | None) -> None:
    if stage and not any(claim.stage == ran and ran.covers(stage) for ran in Stage):
        raise ReceiptError(
            Flaw.WEAKER_STAGE, f"the stage was {claim.stage}, which is weaker than {stage.value}"
        )
    if stage and stage.covers(Stage.PRE_MERGE) and claim.predicate["selection"].get("reused"):
        raise ReceiptError(Flaw.INCOMPLETE_RUN, "the run reused the results of earlier ones")
