"""Whether an earlier run belongs to the past of this one, or to some other branch."""

import time
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache

from pytest_verel.system.git import Repository
from pytest_verel.system.paths import is_source


@dataclass(frozen=True)
class Moment:
    time: float
    #: The digest of the graded files.
    inputs: str
    #: The branch, or for a detached HEAD the commit. Empty without git.
    branch: str
    head: str | None
    #: The git tree that committing the graded files would make.
    tree: str | None

    def __str__(self) -> str:
        when = datetime.fromtimestamp(self.time, UTC).strftime("%Y-%m-%d %H:%M UTC")
        return f"{when}, at or just after {self.head[:8]}" if self.head else when


class Lineage:
    def __init__(self, repository: Repository | None, inputs: str) -> None:
        self._git = repository
        self._trees_since = cache(self._list_trees)
        self.now = Moment(time.time(), inputs, "", None, None)
        if repository:
            head = repository.commit("HEAD")
            branch = repository.branch() or head or ""
            tree = repository.working_tree(would_add=is_source)
            self.now = Moment(self.now.time, inputs, branch, head, tree)

    def saw(self, failure: Moment) -> bool:
        """By name too, since amending or rebasing away a failure is a way to fix it."""
        return failure.branch == self.now.branch or self._was_committed(failure)

    def holds(self, fix: Moment) -> bool:
        """By name only while the commit under it is still ours: a reset takes a fix away."""
        still_ours = fix.head is None or self._trees_since(fix.head) is not None
        return (fix.branch == self.now.branch and still_ours) or self._was_committed(fix)

    def _was_committed(self, moment: Moment) -> bool:
        return moment.tree in (self._trees_since(moment.head) or ())

    def _list_trees(self, commit: str | None) -> set[str] | None:
        """The trees of a commit and of what followed it here. None if it is no ancestor."""
        if not (self._git and self.now.head):
            return None
        if commit and self._git.ask("merge-base", "--is-ancestor", commit, "HEAD") is None:
            return None
        span = ["HEAD", "--not", f"{commit}^@"] if commit else ["HEAD"]
        return set((self._git.ask("rev-list", "--format=%T", "-5000", *span) or "").split())
