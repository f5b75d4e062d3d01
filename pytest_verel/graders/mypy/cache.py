"""A mypy cache that cannot pass a file it has not read.

mypy takes a file as unchanged if its size and the whole second of its time are. So we note the
hash behind each such pair that the cache has met, and start afresh when one comes back different.
"""

import json
import shutil
from pathlib import Path

from pytest_verel.graders.project import Workspace
from pytest_verel.system.files import write_atomically
from pytest_verel.system.inputs import file_state

_MOST_ENTRIES = 200_000


def trustworthy_cache(workspace: Workspace) -> Path:
    folder, ledger = workspace.cache / "mypy", workspace.cache / "seen.json"
    now = {
        f"{path} {state.size} {state.modified_ns // 10**9}": state.sha256
        for path in workspace.inputs
        if path.endswith((".py", ".pyi")) and (state := file_state(workspace.root / path))
    }
    try:
        seen = dict(json.loads(ledger.read_bytes()))
    except (OSError, ValueError, TypeError):
        seen = {}
    if not 0 < len(seen) < _MOST_ENTRIES or any(seen.get(k, v) != v for k, v in now.items()):
        if folder.exists():
            shutil.rmtree(folder)
        seen = {}
    if not now.keys() <= seen.keys():
        write_atomically(ledger, json.dumps(seen | now).encode())
    return folder
