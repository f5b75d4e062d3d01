"""Choose where to grade the index or a commit: the working tree if it matches, or else a copy."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from pytest_verel.bus.digests import sha256
from pytest_verel.execution.git_content import Content, merge_heads
from pytest_verel.execution.ignored_files import Use
from pytest_verel.execution.project_copy import ProjectCopy
from pytest_verel.receipts.reuse import Fileset
from pytest_verel.system.change import differences
from pytest_verel.system.environment_digest import other_paths
from pytest_verel.system.git import EXECUTABLE, SUBMODULE
from pytest_verel.system.inputs import Checkout, file_state
from verel_hooks.project.locate import repository_of


class GradingFolder:
    def __init__(self, project: Checkout, content: Content) -> None:
        self._project, self._content, self._git = project, content, repository_of(project)
        self._inputs, self._other_paths = project.inputs(), other_paths(project)
        others = self._differing_other_paths()
        #: The paths at which the working tree is not the content.
        self.withheld = sorted([*self.differing(self._inputs), *others])
        #: Whether only inputs differ. The history decides the base, and sparse files look equal.
        self.is_otherwise_alike = (
            not others
            and self._git.commit("HEAD") == content.head
            and merge_heads(self._git) == list(content.merging)
            and all((project.root / path).exists() for path in self._git.unwatched())
        )
        self.is_in_place = self.is_otherwise_alike and not self.withheld

    @contextmanager
    def checkout(self) -> Iterator[Checkout]:
        if self.is_in_place:
            yield self._project
            return
        with ProjectCopy.of_content(self._project, self._content, Use.TESTS, self.withheld) as copy:
            yield copy.checkout

    def differing(self, inputs: Collection[str]) -> list[str]:
        edited, deleted = differences(self._project, inputs, self._content.tree)
        return sorted(edited | deleted)

    def files(self) -> Fileset:
        """List the content's files without making a copy. Filters or links prevent a match."""
        withheld, root = set(self.withheld), self._project.root
        states = {path: file_state(root / path) for path in self._inputs if path not in withheld}
        digests = {path: state.sha256 for path, state in states.items() if state}
        same = Fileset.on_disk(root, digests, self._other_paths)
        tree = self._git.tree(self._content.tree) if withheld else []
        entries = [entry for entry in tree if entry.path in withheld]
        if not entries:
            return same
        if any(entry.mode == SUBMODULE for entry in entries):
            return Fileset({}, [], {})
        blobs = zip(entries, self._git.blobs([entry.object_id for entry in entries]), strict=True)
        return Fileset(
            digests | {entry.path: sha256(blob) for entry, blob in blobs},
            [*same.executables, *(entry.path for entry in entries if entry.mode == EXECUTABLE)],
            same.other_paths,
        )

    def _differing_other_paths(self) -> list[str]:
        folders = [path for path in self._other_paths if path.endswith("/")]
        if len(folders) == len(self._other_paths):
            return folders
        tree = self._content.tree
        changed = self._git.listing("diff", "--name-only", "--no-renames", tree, "--")
        return [*folders, *set(changed).intersection(self._other_paths)]
