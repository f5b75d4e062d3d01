"""List and check the receipts that were signed in a repository."""

import os
from pathlib import Path

from pytest_verel.errors import VerelError
from pytest_verel.receipts.history import History, history_file
from pytest_verel.receipts.keyring import Keyring
from pytest_verel.receipts.names import DEFAULT_FOLDER, RECEIPT
from pytest_verel.receipts.verify_log import LogEntry, breaks, read_entry
from pytest_verel.system.inputs import Checkout
from verel_hooks.project.errors import existing
from verel_hooks.project.result_entries import LogEntryJson
from verel_hooks.project.results import LogResult


def log(repo: Path) -> LogResult:
    empty = LogResult(schema="verel-log/1", intact=False, path=None, problems=[], entries=[])
    try:
        checkout, trust = Checkout.at(existing(repo), os.environ), Keyring(os.environ).trust()
        # The receipt first: a run that ends meanwhile can then only make the history longer.
        receipt = checkout.folder / DEFAULT_FOLDER / RECEIPT
        latest = read_entry(receipt.read_bytes(), trust) if receipt.is_file() else None
        history = History.read(history_file(checkout))
    except (VerelError, OSError) as error:
        return empty | {"error": str(error)}
    entries = [read_entry(line, trust) for line in history.lines]
    problems = list(breaks(history, entries, latest))
    return empty | {
        "error": None,
        "intact": not problems,
        "path": str(history.file),
        "problems": problems,
        "entries": [_row(entry) for entry in entries],
    }


def _row(entry: LogEntry) -> LogEntryJson:
    return {
        "sequence": entry.link.get("sequence"),
        "time": entry.part("run").get("finishedOn"),
        "verdict": entry.predicate.get("verdict"),
        "stage": entry.part("run").get("stage"),
        "complete": entry.part("selection").get("complete"),
        "isolation": entry.predicate.get("isolation"),
        "key_id": entry.key_id,
        "flaw": entry.flaw.value if entry.flaw else None,
    }
