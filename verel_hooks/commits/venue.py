"""Where some content is graded: in the working tree if it holds just that, else in a replica."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from pytest_verel.bus.digests import sha256
from pytest_verel.system.change import differences
from pytest_verel.system.git import SUBMODULE
from pytest_verel.system.inputs import Checkout, file_state
from pytest_verel.system.process import scratch_folder
from verel_hooks.commits.content import Content, merge_heads
from verel_hooks.commits.replica import replicate
from verel_hooks.projects import repository_of


class Venue:
    def __init__(self, project: Checkout, content: Content) -> None:
        self._project, self._content, self._git = project, content, repository_of(project)
        self._inputs = project.inputs()
        #: The paths at which the working tree is not the content.
        self.withheld = self.departures(self._inputs)
        #: Whether nothing else differs. The history decides the base, and sparse files look equal.
        self.is_otherwise_alike = (
            self._git.commit("HEAD") == content.head
            and merge_heads(self._git) == list(content.merging)
            and all((project.root / path).exists() for path in self._git.unwatched())
        )
        self.is_in_place = self.is_otherwise_alike and not self.withheld

    @contextmanager
    def checkout(self) -> Iterator[Checkout]:
        if self.is_in_place:
            yield self._project
            return
        with scratch_folder() as scratch:
            # The same name, since that can be the name of a package.
            root = scratch / (self._project.root.name or "root")
            yield replicate(self._project, self._content, root, self.withheld)

    def departures(self, inputs: Collection[str]) -> list[str]:
        edited, deleted = differences(self._project, inputs, self._content.tree)
        return sorted(edited | deleted)

    def digests(self) -> dict[str, str]:
        """Those of the content, with no replica. A filter or a link can make them match nothing."""
        withheld, root = set(self.withheld), self._project.root
        states = {path: file_state(root / path) for path in self._inputs if path not in withheld}
        entries = (
            [e for e in self._git.tree(self._content.tree) if e.path in withheld]
            if withheld
            else []
        )
        if any(entry.mode == SUBMODULE for entry in entries):
            return {}
        blobs = self._git.blobs([entry.object_id for entry in entries]) if entries else ()
        stored = {entry.path: sha256(blob) for entry, blob in zip(entries, blobs, strict=True)}
        return {path: state.sha256 for path, state in states.items() if state} | stored
