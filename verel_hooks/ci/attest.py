"""Judge a run again and sign it, in a process that runs none of the project's code."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

from pytest_verel.bus.models import CEILING, WAIVED, Adjustment
from pytest_verel.bus.policy import Role, parse_stage
from pytest_verel.bus.vocabulary import IssueKind, Severity
from pytest_verel.engine.approval import settle_requests
from pytest_verel.engine.publish import Published, publish
from pytest_verel.engine.severity_overrides import undo
from pytest_verel.engine.verdict import judge
from pytest_verel.errors import SigningKeyError, VerelError
from pytest_verel.outputs.artifacts import Artifacts
from pytest_verel.outputs.outcome import GradedRun, Isolation
from pytest_verel.receipts.keyring import Keyring
from pytest_verel.receipts.secret_variables import SEED, without_secrets
from pytest_verel.receipts.verify import FilesDifferError, check_files, compare_files
from pytest_verel.system.base_commit import find_base
from pytest_verel.system.change import Change, find_change
from pytest_verel.system.inputs import Checkout
from pytest_verel.system.process import scratch_folder
from verel_hooks.ci.base_policy import BasePolicy, base_policy
from verel_hooks.ci.read_artifacts import RunArtifacts, read_run
from verel_hooks.gate.environment import environment_for
from verel_hooks.gate.pytest_process import gate_flags, run_gate, run_gate_inside
from verel_hooks.gate.sandboxed import for_the_gate
from verel_hooks.project.errors import RefusedError, existing


@dataclass(frozen=True)
class AttestOptions:
    repo: Path
    stage: str | None
    base: str | None
    policy: Path | None
    sandbox: bool
    #: The folder that a test job left. Or else `run`, to make the run now.
    artifacts: Path | None
    run: bool
    pytest_args: Sequence[str]
    approve: bool


def attest(options: AttestOptions, output: IO[bytes] | None = None) -> Published:
    """Sign the run that a test job left, or run the gate now in a child that has no key."""
    run = options.run or options.sandbox
    if (run and options.artifacts) or (options.pytest_args and not run):
        raise VerelError("give either a folder to sign, or --run and any arguments for pytest")
    attester = _Attester(options)
    return attester.run_and_sign(output) if run else attester.sign_folder()


class _Attester:
    def __init__(self, options: AttestOptions) -> None:
        self.keyring = Keyring(dict(os.environ))
        self.checkout = Checkout.at(existing(options.repo), without_secrets(os.environ))
        self.artifacts = Artifacts.at(None, self.checkout.folder)
        if os.environ.get(SEED) == "":  # what CI makes of a secret that it lacks
            raise SigningKeyError(f"{SEED} is set, but empty. Is this job given the secret?")
        self._identity, self._options = self.keyring.identity(), options
        self.accepted = base_policy(
            self.checkout, options.policy, options.base, approve=options.approve
        )
        self._waived = {entry.subject for entry in self.accepted.waivers if not entry.has_expired}
        self._stage = self.accepted.stage if options.stage is None else parse_stage(options.stage)

    def sign_folder(self) -> Published:
        folder = self._options.artifacts or self.artifacts.folder
        self.artifacts.clear(unless_in=[folder])
        return self._sign(read_run(folder, self.keyring), Isolation.DETACHED)

    def run_and_sign(self, output: IO[bytes] | None) -> Published:
        options, settings = self._options, self.accepted.settings
        self.artifacts.clear()
        before = self.checkout.snapshot().digests
        with scratch_folder() as scratch:
            flags = [
                *gate_flags(options.stage, options.base, approve=options.approve),
                *options.pytest_args,
            ]
            flags += ["--verel-supervised", f"--verel-dir={scratch}"]
            if options.sandbox:
                sandbox = for_the_gate(self.checkout, settings, options.stage)
                # What CI says of the base cannot be seen inside.
                ref = options.base or settings.policy(options.stage).base
                base = find_base(self.checkout.repository, ref)
                run_gate_inside(sandbox, [*gate_flags(None, base.commit), *flags], scratch, output)
            else:
                with environment_for(self.checkout, without_secrets(os.environ)) as environ:
                    run_gate(options.repo, flags, environ, output)
            isolation = Isolation.SANDBOXED if options.sandbox else Isolation.SUPERVISED
            return self._sign(read_run(scratch, self.keyring), isolation, before)

    def _sign(
        self, run: RunArtifacts, isolation: Isolation, before: dict[str, str] | None = None
    ) -> Published:
        files = self._same_files(run, before)
        accepted = self.accepted.terms(run.terms.stage)
        change = find_change(self.checkout, files, self._options.base or accepted.base)
        self._check_stage_and_base(run, change)
        approval = self.accepted.approval  # the run's own word for it counts for nothing
        unchanged = files.keys() - (() if approval else change.files)
        if _hooks_are_accepted(run, self.accepted, unchanged):
            terms = run.terms.tightened(self.accepted.spelt_out(run.terms.stage))
            kept = [made for made in run.adjustments if made.by != CEILING]
        else:
            terms = run.terms.tightened(accepted)
            kept = [made for made in run.adjustments if self._stands_alone(made)]
        undo(run.reports, [made for made in run.adjustments if made not in kept])
        settle_requests(run.reports, approval, os.environ)
        if accepted.integrity.changes_need_waiver:
            _demand_waivers(run)
        overruled = set(terms.named(Role.REQUIRED)).intersection(run.terms.named(Role.SKIPPED))
        for report in (report for report in run.reports if report.name in overruled):
            report.summary = (
                "the run left it out, but the accepted policy requires it. A skip counts if it is "
                "in the base's [tool.verel], or in a conftest that the change leaves alone"
            )
        graded = GradedRun(
            replace(terms, approval=approval),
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
            appeared=run.claim.appeared,
            mutants=run.mutants,
            evidence=run.evidence,
            confinement=run.confinement,
        )
        outcome = judge(graded, self._identity.signer)
        return publish(outcome, self._identity, self.artifacts, os.environ)

    def _stands_alone(self, made: Adjustment) -> bool:
        """Return whether an adjustment holds even if the run's conftest hooks are not trusted."""
        if made.by == WAIVED:
            return made.fingerprint in self._waived
        return not made.lowers

    def _same_files(self, run: RunArtifacts, before: dict[str, str] | None) -> dict[str, str]:
        run.check_scope(self.checkout)
        try:
            if before is not None:
                counts = replace(self.checkout, outputs=run.claim.outputs).counts
                foreign = [path for path in before if not counts(path)]
                compare_files(run.claim, self.checkout.root, before, run.receipt, foreign)
            return check_files(run.claim, self.checkout, run.receipt)
        except FilesDifferError as error:
            raise RefusedError(str(error)) from error

    def _check_stage_and_base(self, run: RunArtifacts, change: Change) -> None:
        """Refuse a run that used a weaker stage or another base than is asked for."""
        if not run.terms.stage.covers(self._stage):
            ran, wanted = run.terms.stage.value, self._stage.value
            raise RefusedError(
                f"the stage was {ran}, not {wanted}. If that is right, pass --stage."
            )
        if run.change.base.commit != change.base.commit:
            raise RefusedError(
                f"the run's base was {run.change.base.commit or 'none'}, but here it is "
                f"{change.base.commit or 'none'} ({change.base.origin}). If the run's is right, "
                "pass it as --base."
            )


def _demand_waivers(run: RunArtifacts) -> None:
    for issue in (issue for report in run.reports for issue in report.issues):
        if issue.kind is IssueKind.BEHAVIOUR_CHANGE and issue.severity is Severity.WARNING:
            issue.severity = Severity.ERROR


def _hooks_are_accepted(run: RunArtifacts, accepted: BasePolicy, unchanged: set[str]) -> bool:
    """Trust the run's conftest hooks only if the change left those files alone."""
    hooks = {name for name in run.terms.configuration if name.endswith(".py")}
    return bool(hooks) and accepted.agrees and hooks <= unchanged
