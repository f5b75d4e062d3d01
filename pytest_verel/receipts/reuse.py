"""When a receipt can stand in for a new run of the same files."""

import os
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from datetime import date, datetime, timezone
from pathlib import Path

from pytest_verel.bus.digests import digest, sha256
from pytest_verel.bus.vocabulary import Stage
from pytest_verel.receipts import manifest
from pytest_verel.receipts.authenticate import SignedStatement, authenticate
from pytest_verel.receipts.keys import Trust
from pytest_verel.receipts.names import REPORT
from pytest_verel.receipts.verify import check_outcome, read_receipt
from pytest_verel.system.base_commit import find_base
from pytest_verel.system.change import find_change
from pytest_verel.system.inputs import Checkout, file_state


@dataclass(frozen=True)
class Fileset:
    """The inputs, and what else a test could tell about a checkout, which a receipt leaves out."""

    digests: Mapping[str, str]
    executables: Collection[str]
    other_paths: Mapping[str, str | None]

    @classmethod
    def on_disk(
        cls, root: Path, digests: Mapping[str, str], other_paths: Collection[str]
    ) -> "Fileset":
        states = {path: file_state(root / path) for path in other_paths}
        executables = [path for path in digests if os.access(f"{root}/{path}", os.X_OK)]
        return cls(digests, executables, {p: state and state.sha256 for p, state in states.items()})

    @property
    def particulars(self) -> str:
        return digest([sorted(self.executables), self.other_paths])


@dataclass(frozen=True)
class PlannedRun:
    """The run that a hook would start."""

    checkout: Checkout
    #: The files are hashed only if all else matches.
    files: Callable[[], Fileset]
    stage: Stage
    surroundings: str


def conditions(
    surroundings: str, files: Fileset, base: str | None, since: str | None, until: date | None
) -> dict[str, str | None]:
    """What a receipt records of its run. `base` is the ref that the policy names, if it does."""
    digests = {"environment": surroundings, "particulars": files.particulars}
    return {**digests, "base": base, "since": since, "until": until.isoformat() if until else None}


def reusable_report(receipt: Path, trust: Trust, question: PlannedRun) -> bytes | None:
    """Return the receipt's report if it covers this run. Raise if it is not a trusted pass.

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
        sha256(manifest.render(files.digests)) == claim.inputs_digest
        and files.particulars == then["particulars"]
        and sha256(report) == claim.report_digest
        and datetime.now(timezone.utc).date()
        <= date.fromisoformat(then["until"] or date.max.isoformat())
        and _has_the_same_base(claim, checkout, files.digests)
    )
    return report if holds else None


def _has_the_same_base(claim: SignedStatement, checkout: Checkout, files: Collection[str]) -> bool:
    then, base = claim.predicate["reuse"], (claim.predicate["base"] or {}).get("gitCommit")
    if base:
        return bool(base == find_base(checkout.repository, then["base"]).commit)
    # Without one the change is measured from HEAD, which may since have taken it in.
    change = find_change(checkout, files, then["base"])
    return change.base.commit is None and (change.since == then["since"] or not change.size)
