"""Sign an outcome, and write its artifacts and its line in the receipt log."""

import json
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from pytest_verel.bus.digests import sha256
from pytest_verel.engine import receipt_predicate
from pytest_verel.errors import VerelError
from pytest_verel.outputs import github, gitlab, html, report_json, sarif
from pytest_verel.outputs.artifacts import Artifacts
from pytest_verel.outputs.outcome import Outcome
from pytest_verel.outputs.terminal import Terminal
from pytest_verel.receipts import names
from pytest_verel.receipts.history import History, extending, history_file
from pytest_verel.receipts.keyring import Identity
from pytest_verel.receipts.keys import PrivateKey
from pytest_verel.receipts.statement import gate_receipt
from pytest_verel.system import input_limits
from pytest_verel.system.ci import run_url
from pytest_verel.system.garbage import seldom_collected


@dataclass(frozen=True)
class Published:
    outcome: Outcome
    #: The content of `report.json`.
    report: bytes
    receipt: Path
    notes: list[str]
    envelope: object

    def show(self, terminal: Terminal, environ: Mapping[str, str]) -> None:
        notes = [*map(self.outcome.graded.redactor.text, self.notes)]
        if github.is_running(environ):
            terminal.verbatim(github.annotations(self.outcome))
            notes += github.add_step_summary(self.outcome, notes, environ)
        terminal.summary(self.outcome, self.receipt, notes)

    def retract(self, why: str, environ: Mapping[str, str]) -> None:
        """Take the receipt out of the log, and correct the job's summary."""
        with suppress(OSError, VerelError):
            with extending(history_file(self.outcome.graded.checkout)) as history:
                history.retract(self.envelope)
            if github.is_running(environ):
                github.withdraw_step_summary(why, environ)


@seldom_collected()
def publish(
    outcome: Outcome,
    identity: Identity,
    artifacts: Artifacts,
    environ: Mapping[str, str],
    *,
    logged: bool = True,
) -> Published:
    signer, result, report = identity.signer, outcome.result, report_json.render(outcome)
    files = {
        names.REPORT: report,
        names.MANIFEST: outcome.manifest,
        names.HTML: html.render(outcome, identity),
        names.SARIF: sarif.render(outcome),
        names.CODE_QUALITY: gitlab.render(outcome),
    }
    for pictures in (each._pictures for each in outcome.graded.reports):
        files |= {names.screenshot(digest): png for digest, png in pictures.items()}
    if isinstance(signer, PrivateKey):
        files[names.PUBLIC_KEY] = signer.public.pem
    facts = receipt_predicate.describe(outcome, report, run_url(environ)) | {
        "keyOrigin": identity.origin
    }

    with _Log(history_file(outcome.graded.checkout) if logged else None) as log:
        facts["log"] = log.history and log.history.link
        envelope = gate_receipt(
            result.verdict, result.reports, outcome.rules, sha256(outcome.manifest), facts, signer
        )
        receipt = json.dumps(envelope, indent=2).encode() + b"\n"
        input_limits.RECEIPT.check("this run's receipt", len(receipt))  # or it would never verify
        artifacts.write(files | {names.RECEIPT: receipt})
        log.append(envelope)
    notes = [note for note in (identity.note, log.trouble) if note]
    return Published(outcome, report, artifacts.receipt, notes, envelope)


class _Log(ExitStack):
    """Appends to the receipt log. An error there becomes a note, and never fails the run."""

    def __init__(self, file: Path | None) -> None:
        super().__init__()
        self.history: History | None = None
        self.trouble: str | None = None
        try:
            self.history = self.enter_context(extending(file)) if file else None
        except (OSError, VerelError) as error:
            self._note(error)

    def append(self, envelope: object) -> None:
        try:
            if self.history:
                self.history.append(envelope)
        except OSError as error:
            self._note(error)

    def _note(self, error: Exception) -> None:
        self.trouble = f"this receipt is not in `verel log`: {error}"
