"""A mypy cache that can be believed, by keeping notes beside it.

mypy takes a file as unchanged if its size and the whole second of its time are. So we note the
hash behind each such pair that the cache has met, and start afresh when one comes back different.

mypy also replays a module's errors under the path where it first read that text. So we note
which module each path has been, and move such errors to where the module is now.
"""

import json
import shutil
from collections.abc import Mapping
from pathlib import Path

from pytest_verel.graders.mypy.output import Output
from pytest_verel.graders.workspace import Workspace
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
    seen = _read(ledger)
    if not 0 < len(seen) < _MOST_ENTRIES or any(seen.get(k, v) != v for k, v in now.items()):
        if folder.exists():
            shutil.rmtree(folder)
        seen = {}
    _add(ledger, seen, now)
    return folder


def rehome_errors(workspace: Workspace, output: Output) -> None:
    ledger = workspace.cache / "modules.json"
    earlier = _read(ledger)
    homes = {module: path for path, module in output.modules.items()}
    for issue in output.issues:
        if issue.path in earlier and issue.path not in output.modules:
            issue.path = homes.get(earlier[issue.path], issue.path)
    _add(ledger, earlier, output.modules)


def _read(ledger: Path) -> dict[str, str]:
    try:
        return dict(json.loads(ledger.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def _add(ledger: Path, known: dict[str, str], more: Mapping[str, str]) -> None:
    if not more.items() <= known.items():
        write_atomically(ledger, json.dumps({**known, **more}).encode())
