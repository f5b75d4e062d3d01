"""Each file of the project, as the base has it and as it is now."""

import ast
from collections.abc import Collection, Iterable, Iterator
from enum import Enum
from functools import cache, cached_property

from pytest_verel.graders.workspace import Workspace
from pytest_verel.system import source
from pytest_verel.system.committed_files import CommittedFiles, FileContent
from pytest_verel.system.git import SUBMODULE, TreeEntry


class Version(Enum):
    BASE = "base"
    NOW = "now"

    @property
    def other(self) -> "Version":
        return NOW if self is BASE else BASE


BASE, NOW = Version.BASE, Version.NOW


class Versions:
    def __init__(self, workspace: Workspace, others: Collection[str]) -> None:
        """`others` are the deleted files, and the submodules that moved."""
        assert workspace.checkout.repository
        self._workspace, self._repository = workspace, workspace.checkout.repository
        self.root, self.prefix = workspace.root, workspace.checkout.prefix
        differing = {*workspace.changed_inputs, *others, *self._changed_data()}
        self.changed = frozenset(p for p in differing if not (self.root / p).is_dir())
        self.text, self.tree = cache(self._text), cache(self._tree)

    def files(self, version: Version) -> frozenset[str]:
        return self._base_files if version is BASE else frozenset(self._workspace.inputs)

    def has(self, version: Version, path: str) -> bool:
        return path in (self._base_files if version is BASE else self._workspace.inputs)

    def at_base(self, paths: Iterable[str]) -> Iterator[tuple[TreeEntry, FileContent]]:
        """Those of these changed files that the base has."""
        return self._committed.read([self._entries[p] for p in paths if p in self._entries])

    @property
    def unavailable(self) -> Collection[str]:
        """The base's files that were asked for, and that git cannot check out here."""
        return self._committed.unavailable

    def _changed_data(self) -> Iterator[str]:
        """Look again, since with `--snapshot-update` the session itself rewrites snapshots."""
        assert self._workspace.since
        since, inputs = self._workspace.since, self._workspace.inputs
        paths = self._repository.listing(
            "diff", "--name-only", "--no-renames", since, "--", ":!*.py"
        )
        return (path for path in paths if path in inputs)

    def _text(self, version: Version, path: str) -> str:
        """Empty if that version has no such file."""
        if version is NOW or path not in self.changed:
            return source.read_text(self.root / path) if path in self._workspace.inputs else ""
        if path.endswith(".py"):
            return self._old_modules.get(path, "")
        return "".join(_decoded(content) for _, content in self.at_base([path]))

    def _tree(self, version: Version, path: str) -> ast.Module:
        """Empty if it cannot be parsed, which is for the static graders to report."""
        if version is BASE and path not in self.changed:
            return self.tree(NOW, path)
        return source.parse(self.text(version, path)) or ast.Module([], [])

    @cached_property
    def _entries(self) -> dict[str, TreeEntry]:
        assert self._workspace.since
        tree = self._repository.tree(self._workspace.since) if self.changed else []
        return {e.path: e for e in tree if e.path in self.changed and e.mode != SUBMODULE}

    @cached_property
    def _committed(self) -> CommittedFiles:
        assert self._workspace.since
        return CommittedFiles(self._repository, self._workspace.since, self._entries.values())

    @cached_property
    def _base_files(self) -> frozenset[str]:
        return frozenset(self._workspace.inputs).difference(self.changed).union(self._entries)

    @cached_property
    def _old_modules(self) -> dict[str, str]:
        modules = self.at_base(path for path in self.changed if path.endswith(".py"))
        return {entry.path: _decoded(content) for entry, content in modules}


def _decoded(content: FileContent) -> str:
    return source.decode(content) if isinstance(content, bytes) else source.read_text(content)
