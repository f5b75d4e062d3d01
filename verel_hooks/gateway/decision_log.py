"""The log of decisions: a line of JSON for each."""

from __future__ import annotations

import json
import os
import time
from contextlib import suppress

from pytest_verel.messages.text import clip
from pytest_verel.system.files import keep_private, locked
from pytest_verel.system.masking import Redactor
from verel_hooks.gateway.tool_rules import ActionClass

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pathlib import Path

    from verel_hooks.project.result_entries import DecisionJson

NAME = "decisions.jsonl"
_VERSION = 1
#: Past this, the file takes the place of `NAME.1`.
_MAX_BYTES = 8 * 2**20


def append(
    file: Path | str, tool: str, kind: ActionClass | None, outcome: str, reason: str, **more: str
) -> None:
    texts = {"tool": tool, "outcome": outcome, "reason": reason, **more}
    redactor = Redactor.of(os.environ)
    entry = {
        "version": _VERSION,
        "time": time.strftime("%Y-%m-%dT%H:%M:%S+00:00", time.gmtime()),
        "class": kind and kind.value,
        **{name: clip(redactor.text(text), 2000) for name, text in texts.items()},
    }
    os.makedirs(folder := os.path.dirname(file) or ".", exist_ok=True)
    with locked(folder):
        if os.path.exists(file) and os.path.getsize(file) > _MAX_BYTES:
            os.replace(file, f"{file}.1")
            keep_private(f"{file}.1")
        keep_private(file)
        with open(file, "ab") as log:
            log.write(json.dumps(entry).encode() + b"\n")


def read(file: Path) -> list[DecisionJson]:
    entries: list[DecisionJson] = []
    for line in file.read_bytes().splitlines() if file.exists() else ():
        with suppress(ValueError, RecursionError):  # a write that was cut short
            if isinstance(entry := json.loads(line), dict):
                entries.append(entry)  # type: ignore[arg-type]
    return entries
