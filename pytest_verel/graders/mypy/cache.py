"""Work around two ways in which mypy's own cache gives wrong results.

mypy takes a file as unchanged if its size and the whole second of its time are. So we note the
hash behind each such pair that the cache has met, and start afresh when one comes back different.

mypy also replays a module's errors under the path where it first read that text. So we note
which module each path has been, and move such errors to where the module is now.
"""

import json
import shutil
from collections.abc import Collection, Mapping
from pathlib import Path

from pytest_verel.graders.mypy.output import MypyOutput
from pytest_verel.graders.workspace import Workspace
from pytest_verel.system.environment_digest import ignored_modules
from pytest_verel.system.files import write_atomically

_MAX_ENTRIES = 200_000


def validated_cache(workspace: Workspace) -> Path:
    folder, file = workspace.cache / "mypy", workspace.cache / "seen.json"
    now = {
        f"{path} {state.size} {state.modified_ns // 10**9}": state.sha256
        for path in (*workspace.inputs, *ignored_modules(workspace.checkout))
        if path.endswith((".py", ".pyi")) and (state := workspace.state(path))
    }
    seen = _read(file)
    if not 0 < len(seen) < _MAX_ENTRIES or any(seen.get(k, v) != v for k, v in now.items()):
        if folder.exists():
            shutil.rmtree(folder)
        seen = {}
    _add(file, seen, now)
    return folder


def fix_cached_paths(workspace: Workspace, output: MypyOutput) -> None:
    file = workspace.cache / "modules.json"
    earlier = _read(file)
    homes = {module: path for path, module in output.modules.items()}
    for issue in output.issues:
        if issue.path in earlier and issue.path not in output.modules:
            issue.path = homes.get(earlier[issue.path], issue.path)
    _add(file, earlier, output.modules)


class Stoppers:
    """The files that mypy last stopped at. While all stay as they were, it would stop again."""

    def __init__(self, workspace: Workspace, suite: str) -> None:
        self._workspace, self._suite = workspace, suite
        self._file = workspace.cache / "stoppers.json"

    def recall(self, chosen: Collection[str]) -> list[str]:
        stored = _read(self._file)
        paths = [path for path in chosen if path in stored]
        return paths if stored == self._marks(paths) else []

    def keep(self, paths: Collection[str]) -> None:
        write_atomically(self._file, json.dumps(self._marks(paths)).encode())

    def _marks(self, paths: Collection[str]) -> dict[str, str]:
        states = {path: self._workspace.state(path) for path in paths}
        return {path: f"{self._suite} {state and state.sha256}" for path, state in states.items()}


def _read(file: Path) -> dict[str, str]:
    try:
        return dict(json.loads(file.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def _add(file: Path, known: dict[str, str], more: Mapping[str, str]) -> None:
    if not more.items() <= known.items():
        write_atomically(file, json.dumps({**known, **more}).encode())
