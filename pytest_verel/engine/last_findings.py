"""Keep a tool's findings on the working tree. Once those files are committed, they are the base's.

So the first run after a commit need not run the tool a second time.
"""

import json
import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Any

from pytest_verel.bus.digests import sha256
from pytest_verel.engine.workspaces import Workspaces
from pytest_verel.errors import GitError
from pytest_verel.graders.workspace import Workspace
from pytest_verel.system.committed_files import CommittedFiles
from pytest_verel.system.files import PRIVATE, write_atomically
from pytest_verel.system.git import EXECUTABLE, TreeEntry

#: Such files make no difference to a tool that checks none of their kind.
_PROSE = frozenset({".md", ".rst", ".png", ".jpg", ".gif", ".svg"})
_GONE = "000000"

#: A file's hash and whether it is executable, or nothing if it was deleted.
_State = list[str | bool]


class LastFindings:
    def __init__(self, workspaces: Workspaces, workspace: Workspace, key: str) -> None:
        """`key` is a digest of all that the findings depend on besides the inputs."""
        self._workspaces, self._workspace, self._key = workspaces, workspace, key
        self._file = workspace.cache / "last-findings.json"

    def keep(self, answer: Mapping[str, object], also_read: Iterable[str]) -> None:
        """Keep nothing if an input, or a file of `also_read`, was written since the run began."""
        run, root = self._workspaces, self._workspace.root
        change = run.change
        if any(os.path.lexists(root / path) for path in change.others):  # such as a submodule
            return
        assert run.checkout.repository
        if not all(os.path.lexists(root / path) for path in run.checkout.repository.unwatched()):
            return  # a sparse checkout
        with suppress(OSError):
            files = {path: self._state(path) for path in change.files | change.others}
            times = (os.lstat(f"{root}/{path}").st_ctime_ns for path in (*run.inputs, *also_read))
            if all(time < run.started_ns for time in times):
                stored = {**answer, "key": self._key, "since": change.since, "files": files}
                write_atomically(self._file, json.dumps(stored).encode(), mode=PRIVATE)

    def on(self, commit: str, scope: Collection[str]) -> dict[str, Any] | None:
        """Return what was kept, if it is about that commit's files. The tool checks `scope`."""
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError, GitError):
            stored: dict[str, Any] = json.loads(self._file.read_bytes())
            ignored = _PROSE - {PurePosixPath(path).suffix for path in scope}
            if stored["key"] == self._key and self._leads_to(commit, stored, tuple(ignored)):
                return stored
        return None

    def _leads_to(self, commit: str, stored: Mapping[str, Any], ignored: tuple[str, ...]) -> bool:
        """Whether the commit differs from that run's base just as its working tree did."""
        repository = self._workspace.checkout.repository
        assert repository
        files = {p: state for p, state in stored["files"].items() if not p.endswith(ignored)}
        rows = repository.listing("diff-tree", "-r", "--no-renames", stored["since"], commit)
        entries = [each for each in _entries(rows) if not each.path.endswith(ignored)]
        if files.keys() != {each.path for each in entries}:
            return False
        present = [each for each in entries if each.mode != _GONE]
        committed: dict[str, _State] = {
            each.path: [isinstance(content, bytes) and sha256(content), each.mode == EXECUTABLE]
            for each, content in CommittedFiles(repository, commit, present).read(present)
        }
        return all(state == committed.get(path, []) for path, state in files.items())

    def _state(self, path: str) -> _State:
        state = self._workspace.state(path)
        return [state.sha256, os.access(self._workspace.root / path, os.X_OK)] if state else []


def _entries(rows: Sequence[str]) -> Iterator[TreeEntry]:
    """Yield the newer side of each difference."""
    for about, path in zip(rows[::2], rows[1::2], strict=True):
        _, mode, _, object_id, _ = about.split()
        yield TreeEntry(mode, object_id, path)
