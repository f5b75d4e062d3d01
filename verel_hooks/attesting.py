"""Judge a run again and sign it, in a process that runs none of the project's code."""

import os
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

from pytest_verel.bus.models import CEILING, Adjustment
from pytest_verel.bus.policy import Role, parse_stage
from pytest_verel.bus.vocabulary import Severity
from pytest_verel.errors import VerelError
from pytest_verel.outputs.artifacts import Artifacts
from pytest_verel.outputs.outcome import Case, Isolation
from pytest_verel.receipts.keyring import Keyring, without_secrets
from pytest_verel.receipts.verify import FilesDifferError, check_files, compare_files
from pytest_verel.session.adjustments import undo
from pytest_verel.session.judgement import judge
from pytest_verel.session.publication import Publication, publish
from pytest_verel.system.change import Change, find_change
from pytest_verel.system.inputs import Checkout
from verel_hooks.accepted import Accepted, accepted_policy
from verel_hooks.checking import gate_flags
from verel_hooks.child import run_gate
from verel_hooks.handover import Handover, read_handover
from verel_hooks.results import RefusedError, existing


@dataclass(frozen=True)
class Request:
    repo: Path
    stage: str | None
    base: str | None
    policy: Path | None


def attest(
    request: Request,
    folder: Path | None,
    run: bool,
    pytest_args: Sequence[str],
    output: IO[bytes] | None,
) -> Publication:
    """Sign what a test job left in `folder`, or with `run`, what a child with no key finds now."""
    if folder if run else pytest_args:
        raise VerelError("give either a folder to sign, or --run and any arguments for pytest")
    notary = _Notary(request)
    if run:
        return _supervise(notary, request, pytest_args, output)
    handover = read_handover(folder or notary.artifacts.folder, notary.keyring)
    return notary.sign(handover, Isolation.DETACHED)


def _supervise(
    notary: "_Notary", request: Request, arguments: Sequence[str], output: IO[bytes] | None
) -> Publication:
    notary.artifacts.clear()
    before = notary.checkout.snapshot().digests
    with tempfile.TemporaryDirectory(prefix="verel-") as scratch:
        flags = [*gate_flags(request.stage, request.base), *arguments]
        flags += ["--verel-supervised", f"--verel-dir={scratch}"]
        run_gate(request.repo, flags, without_secrets(os.environ), output)
        return notary.sign(
            read_handover(Path(scratch), notary.keyring), Isolation.SUPERVISED, before
        )


class _Notary:
    def __init__(self, request: Request) -> None:
        self.keyring = Keyring(dict(os.environ))
        self.checkout = Checkout.at(existing(request.repo), without_secrets(os.environ))
        self.artifacts = Artifacts.at(None, self.checkout.folder)
        self._identity = self.keyring.identity()
        self._stage = None if request.stage is None else parse_stage(request.stage)
        self._accepted = accepted_policy(self.checkout, request.policy, request.base)

    def sign(
        self, run: Handover, isolation: Isolation, before: dict[str, str] | None = None
    ) -> Publication:
        files = self._same_files(run, before)
        change = find_change(self.checkout, files, self._accepted.base)
        self._check_question(run, change)
        terms = run.terms.tightened(self._accepted.terms(run.terms.stage))
        if _hooks_are_accepted(run, self._accepted, change):
            terms, kept = run.terms, [made for made in run.adjustments if made.by != CEILING]
        else:
            kept = list(filter(_raises_severity, run.adjustments))
        undo(run.reports, [made for made in run.adjustments if made not in kept])
        overruled = set(terms.named(Role.REQUIRED)).intersection(run.terms.named(Role.SKIPPED))
        for report in (report for report in run.reports if report.name in overruled):
            report.summary = "the run left it out, but the accepted policy requires it"
        case = Case(
            terms,
            replace(self.checkout, outputs=run.claim.outputs),
            files,
            change,
            run.tests,
            run.reports,
            run.shortfalls,
            kept,
            run.started,
            isolation=isolation,
            sources=[run.source],
        )
        outcome = judge(case, self._identity.signer)
        return publish(outcome, self._identity, self.artifacts, os.environ)

    def _same_files(self, run: Handover, before: dict[str, str] | None) -> dict[str, str]:
        run.check_scope(self.checkout)
        try:
            if before is not None:
                counts = replace(self.checkout, outputs=run.claim.outputs).counts
                compare_files(run.claim, before, run.receipt, [p for p in before if not counts(p)])
            return check_files(run.claim, self.checkout, run.receipt)
        except FilesDifferError as error:
            raise RefusedError(str(error)) from error

    def _check_question(self, run: Handover, change: Change) -> None:
        """A run could make itself easy by its choice of stage, or of base."""
        if self._stage and not run.terms.stage.covers(self._stage):
            raise RefusedError(f"the stage was {run.terms.stage.value}, not {self._stage.value}")
        if run.change.base.commit != change.base.commit:
            raise RefusedError(
                f"the run's base was {run.change.base.commit or 'none'}, but here it is "
                f"{change.base.commit or 'none'} ({change.base.origin}). If the run's is right, "
                "pass it as --base."
            )


def _hooks_are_accepted(run: Handover, accepted: Accepted, change: Change) -> bool:
    """We cannot run a conftest, but one that the change left alone is the base's policy too."""
    hooks = {name for name in run.terms.configuration if name.endswith(".py")}
    return bool(hooks) and accepted.agrees and hooks.isdisjoint(change.files)


def _raises_severity(adjustment: Adjustment) -> bool:
    return list(Severity).index(adjustment.after) > list(Severity).index(adjustment.before)
