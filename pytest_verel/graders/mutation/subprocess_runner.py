"""The slow but sure way to run a trial: a new pytest, in a copy that has the mutant on disk."""

import os
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from queue import Empty, SimpleQueue

from pytest_verel.execution.confined_run import ConfinedRun
from pytest_verel.execution.confinement import Confinement
from pytest_verel.execution.launcher import LOG, PytestLauncher
from pytest_verel.execution.project_copy import ProjectCopy
from pytest_verel.graders.mutation.trial import Process
from pytest_verel.graders.workspace import Workspace
from pytest_verel.messages.json_files import write_request
from pytest_verel.messages.trace_request import ProbedFile
from pytest_verel.messages.trial import PROBES, TrialRequest
from pytest_verel.system import source
from pytest_verel.system.files import remove_folder
from pytest_verel.tracing import probes

_PLUGIN = "pytest_verel.session.plugins.one_mutant"


class SubprocessRunner:
    collects = True

    def __init__(
        self,
        workspace: Workspace,
        launcher: PytestLauncher,
        confinement: Confinement,
        targets: Mapping[str, ProbedFile],
        suite: Sequence[str],
    ) -> None:
        self._workspace, self._targets, self._suite = workspace, targets, tuple(suite)
        self._launcher, self._confinement = launcher, confinement
        self._idle: SimpleQueue[_Copy] = SimpleQueue()

    @contextmanager
    def start(self, request: TrialRequest, folder: Path) -> Iterator[tuple[Process, ConfinedRun]]:
        try:
            copy = self._idle.get_nowait()
        except Empty:
            copy = _Copy(self._workspace, self._launcher, [*self._targets.values()])
        write_request(folder, replace(request, suite=self._suite, original=self._workspace.root))
        arguments = ["-p", _PLUGIN, f"--verel-trial={folder}"]
        with (
            copy.edited(self._texts(request, folder)),
            self._confinement.run([folder, copy.home]) as run,
            copy.launcher.started(arguments, folder / LOG, run) as child,
        ):
            yield child, run
        if copy.is_intact():  # a mutant may have deleted what the next one's tests need
            self._idle.put(copy)
        else:
            remove_folder(copy.home)

    def _texts(self, request: TrialRequest, folder: Path) -> dict[str, bytes]:
        if request.is_traced:
            (folder / PROBES).mkdir()
            marks = (folder / PROBES).as_posix()
            return {p: probes.probed_text(t, marks).encode() for p, t in self._targets.items()}
        if not (request.mutant and request.mutant.edit):
            return {}
        path = request.mutant.path
        return {path: source.encode(request.mutant.edit.apply(self._targets[path].text))}


class _Copy:
    def __init__(
        self, workspace: Workspace, launcher: PytestLauncher, targets: list[ProbedFile]
    ) -> None:
        self.home = Path(tempfile.mkdtemp(prefix="copy-", dir=workspace.scratch))
        self._copy = ProjectCopy.of_working_tree(workspace.checkout, workspace.inputs, self.home)
        self._root = self._copy.root
        installed = {file: str(self._root / t.path) for t in targets for file in t.locations}
        self.launcher = launcher.in_copy(self._copy, installed)
        self._listing, self._second = self._list(), int(time.time()) + 1

    @contextmanager
    def edited(self, texts: Mapping[str, bytes]) -> Iterator[None]:
        for path, text in texts.items():
            self._write(path, text)
        yield
        for path in texts:
            if (self._root / path).is_file():
                self._write(path, (self._copy.original.root / path).read_bytes())
                self._listing[str(self._root / path)] = _stamp(self._root / path)

    def is_intact(self) -> bool:
        return self._list() == self._listing

    def _write(self, path: str, text: bytes) -> None:
        self._copy.write(path, text)
        # Python would take the last mutant's bytecode, if size and second are the same.
        self._second += 1
        os.utime(self._root / path, (self._second, self._second))

    def _list(self) -> dict[str, tuple[int, int]]:
        listing = {}
        for folder, subfolders, names in os.walk(self._root):
            subfolders[:] = set(subfolders) - {"__pycache__", ".pytest_cache"}
            listing[folder] = (0, 0)
            listing.update({str(f): _stamp(f) for f in (Path(folder, name) for name in names)})
        return listing


def _stamp(file: Path) -> tuple[int, int]:
    status = file.lstat()
    return status.st_size, status.st_ctime_ns
