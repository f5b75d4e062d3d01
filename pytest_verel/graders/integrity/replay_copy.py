"""A copy of the project that takes its code from one version and its harness from another."""

import os
import tempfile
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from pathlib import Path, PurePosixPath

from pytest_verel.execution.launcher import PytestLauncher
from pytest_verel.execution.project_copy import ProjectCopy
from pytest_verel.graders.integrity import doctests
from pytest_verel.graders.integrity.api_changes import api_changes, module_name, moved_modules
from pytest_verel.graders.integrity.file_versions import BASE, NOW, Version
from pytest_verel.graders.integrity.missing_names import with_guards
from pytest_verel.graders.integrity.split_change import SplitChange
from pytest_verel.graders.integrity.test_definitions import names_in
from pytest_verel.graders.workspace import Workspace
from pytest_verel.messages.replay import ApiChanges, ReplayRequest, Selection
from pytest_verel.system import source
from pytest_verel.system.interpreters import IMPORTABLE
from pytest_verel.system.project_interpreter import project_interpreter
from pytest_verel.system.stale_bytecode import drop_bytecode

_COMPILED = (".so", ".pyd")


class ReplayCopy:
    def __init__(
        self,
        workspace: Workspace,
        change: SplitChange,
        launcher: PytestLauncher,
        code: Version,
        harness: Version,
        edits: Mapping[str, str] = {},
    ) -> None:
        """`edits` are texts that replace those of some modules."""
        self._change, self._versions = change, change.versions
        self.home = Path(tempfile.mkdtemp(prefix="replay-", dir=workspace.scratch))
        self._copy = ProjectCopy.of_working_tree(workspace.checkout, workspace.inputs, self.home)
        self._copy.add_bytecode({*workspace.inputs} - self._versions.changed)
        self.root = self._copy.root
        self.guarded: set[str] = set()
        self.code, self.harness = code, harness
        if code is BASE:
            self._revert(set(change.code).difference(change.settings))
        if harness is BASE:
            self._revert([*change.harness, *change.settings])
        for path, text in edits.items():
            self._write(path, text)
        for path in change.documented if code is not harness else ():
            if (text := source.read_text(self.root / path)) and self._versions.has(code, path):
                self._write(path, doctests.grafted(text, self._versions.tree(harness, path)))

        modules = [p for p in change.code if p.endswith(".py") and self._versions.has(code, p)]
        self._delete_compiled(modules)
        self.launcher = launcher.in_copy(self._copy, dict(self._installed()))
        if edits and not project_interpreter().has("pytest_verel"):
            # The edited modules import it, also in a process that a test starts.
            environ = self.launcher.environ
            longer = {"PYTHONPATH": environ["PYTHONPATH"] + os.pathsep + IMPORTABLE}
            self.launcher = replace(self.launcher, environ={**environ, **longer})
        self.api = api_changes(change, code) if code is not harness else ApiChanges()
        # Only a module in a package has a name that is certain.
        names = {name for p in modules if "." in (name := module_name(self._versions, code, p))}
        roots = {
            str((self.root / path).parents[module_name(self._versions, code, path).count(".")])
            for path in (moved_modules(change, code) if code is not harness else ())
            if not path.endswith("__init__.py")
        }
        self.harness_modules = frozenset(change.modules(harness))
        self._request = ReplayRequest(
            Selection(), self.root, workspace.root, self.harness_modules, self.api, names, roots
        )
        lost = self.api.gone | self.api.reshaped
        changed = (path for path in change.harness if lost and path.endswith(".py"))
        self.add_guards([p for p in changed if lost & {*names_in(self._versions.tree(harness, p))}])

    def request(self, selection: Selection) -> ReplayRequest:
        return replace(self._request, selection=selection)

    def add_guards(self, paths: Collection[str]) -> bool:
        """Guard these modules against missing names. Return whether any of them was not yet."""
        bare = set(paths) - self.guarded
        for path in bare:
            self._write(path, with_guards(self._versions.text(self.harness, path), self.api))
        self.guarded |= bare
        return bool(bare)

    def remove_databases(self, databases: Collection[str]) -> None:
        for path in databases:
            for suffix in ("", "-wal", "-shm"):
                self._copy.place(path + suffix).unlink(missing_ok=True)

    def _revert(self, paths: Collection[str]) -> None:
        for path in paths:
            self._copy.remove(path)
        for entry, content in self._versions.at_base(paths):
            self._copy.write_entry(entry, content)

    def _write(self, path: str, text: str) -> None:
        drop_bytecode(self._copy.place(path))
        self._copy.write(path, source.encode(text))

    def _delete_compiled(self, modules: Collection[str]) -> None:
        """Delete modules that were compiled in place, which Python would prefer to the source."""
        for file in (self._copy.place(p) for p in modules if (self.root / p).parent.is_dir()):
            for twin in file.parent.iterdir():
                if twin.name.partition(".")[0] == file.stem and twin.suffix in _COMPILED:
                    twin.unlink()

    def _installed(self) -> Iterator[tuple[str, str]]:
        """After a plain `pip install .`, as under tox, the tests import from site-packages."""
        for package in {*map(self._top_of, self._change.code)} - {None}:
            own = self.root / str(package)
            for folder in project_interpreter().site_folders:
                twin = Path(folder, own.name)
                if twin.exists() and not twin.is_symlink():
                    self._copy_built_files(twin, str(package))
                    yield str(twin.resolve()), str(own)

    def _top_of(self, path: str) -> str | None:
        """The outermost package around a file, or the module itself if that is in `src`."""
        packages = [
            str(folder)
            for folder in PurePosixPath(path).parents
            if any(self._versions.has(version, f"{folder}/__init__.py") for version in Version)
        ]
        folder = str(PurePosixPath(path).parent).removesuffix("src").rstrip("/") or "."
        is_top_module = path.endswith(".py") and folder == self._versions.prefix
        return packages[-1] if packages else path if is_top_module else None

    def _copy_built_files(self, twin: Path, package: str) -> None:
        for file in twin.rglob("*"):
            path = f"{package}/{file.relative_to(twin).as_posix()}"
            is_source = self._versions.has(BASE, path) or self._versions.has(NOW, path)
            if file.is_file() and file.suffix != ".pyc" and not is_source:
                self._copy.write(path, file.read_bytes(), file.stat().st_mode)
        self._delete_compiled([path for path in self._change.code if path.endswith(".py")])
