"""When a receipt can stand in for a new run of the same files."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime
from pathlib import Path

from pytest_verel.bus.digests import sha256
from pytest_verel.bus.vocabulary import Stage
from pytest_verel.receipts import manifest
from pytest_verel.receipts.claim import Claim, authenticate
from pytest_verel.receipts.keys import Trust
from pytest_verel.receipts.names import REPORT
from pytest_verel.receipts.verify import check_outcome, read_receipt
from pytest_verel.system.base import find_base
from pytest_verel.system.change import find_change
from pytest_verel.system.environment import ignored_files
from pytest_verel.system.inputs import Checkout


def conditions(
    checkout: Checkout,
    surroundings: str | None,
    base: str | None,
    since: str | None,
    expiries: Collection[date],
) -> dict[str, str | None] | None:
    """What a receipt records of its run. `base` is the ref that the policy names, if it does."""
    ignored = surroundings and ignored_files(checkout)
    until = min(expiries).isoformat() if expiries else None
    recorded = {"environment": surroundings, "ignored": ignored, "until": until}
    return recorded | {"base": base, "since": since} if ignored else None


@dataclass(frozen=True)
class Question:
    """The run that a hook would start."""

    checkout: Checkout
    #: The SHA-256 of each file to be graded. They are hashed only if all else matches.
    files: Callable[[], Mapping[str, str]]
    stage: Stage
    surroundings: str


def standing_report(receipt: Path, trust: Trust, question: Question) -> bytes | None:
    """The receipt's report, if it answers the question. Raises if it is no trusted pass.

    The policy needs no check of its own: its settings and hooks are among the files.
    """
    claim, checkout = authenticate(read_receipt(receipt), trust), question.checkout
    check_outcome(claim)
    then = claim.predicate.get("reuse") or {}
    asked = (question.stage.value, checkout.prefix, question.surroundings)
    if (claim.stage, claim.project, then.get("environment")) != asked:
        return None
    files, report = question.files(), receipt.with_name(REPORT).read_bytes()
    holds = (
        sha256(manifest.render(files)) == claim.inputs_digest
        and sha256(report) == claim.report_digest
        and datetime.now(UTC).date() <= date.fromisoformat(then["until"] or date.max.isoformat())
        and _has_the_same_base(claim, checkout, files)
        and then["ignored"] == ignored_files(checkout)
    )
    return report if holds else None


def _has_the_same_base(claim: Claim, checkout: Checkout, files: Collection[str]) -> bool:
    then, base = claim.predicate["reuse"], (claim.predicate["base"] or {}).get("gitCommit")
    if base:
        return bool(base == find_base(checkout.repository, then["base"]).commit)
    # Without one the change is measured from HEAD, which may since have taken it in.
    change = find_change(checkout, files, then["base"])
    return change.base.commit is None and (change.since == then["since"] or not change.size)
