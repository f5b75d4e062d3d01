"""Whether an earlier run belongs to the past of this one, or to some other branch."""

import re
import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timezone
from functools import cache

from pytest_verel.system.git import Repository
from pytest_verel.system.paths import is_source

_MAX_COMMITS = "--max-count=2000"


@dataclass(frozen=True)
class RunState:
    time: float
    #: The digest of the graded files.
    inputs: str
    #: The branch, or for a detached HEAD the commit. Empty without git.
    branch: str = ""
    head: str | None = None
    #: The length of HEAD's reflog. A commit, checkout, reset or stash adds to it.
    moves: str | None = None
    #: The git tree that committing the graded files would make.
    tree: str | None = None

    def __str__(self) -> str:
        when = datetime.fromtimestamp(self.time, timezone.utc).strftime("%Y-%m-%d %H:%M UTC")
        return f"{when}, at or just after {self.head[:8]}" if self.head else when


@dataclass(frozen=True)
class CommitChanges:
    commit: str
    tree: str
    title: str
    #: Each file's blob before and after. A missing file's is empty.
    blobs: Mapping[str, tuple[str, str]]

    @classmethod
    def parse(cls, logged: str) -> "CommitChanges":
        header, _, raw = logged.partition("\0")
        commit, tree, title = [*header.split(" ", 2), "", ""][:3]
        files = re.findall(r":\d+ \d+ (?:0+|(\w+)) (?:0+|(\w+)) \w\0([^\0]+)", raw)
        return cls(commit, tree, title, {path: (old, new) for old, new, path in files})


class GitAncestry:
    def __init__(
        self, repository: Repository | None, inputs: str, withheld: Collection[str] = ()
    ) -> None:
        """`withheld` are the files whose state in the working tree a hook leaves out."""
        self._git, self._withheld = repository, withheld
        self._ask = cache(repository.ask if repository else lambda *question: None)
        self.now = RunState(time.time(), inputs)
        if repository:
            head = repository.commit("HEAD")
            moves = repository.ask("rev-list", "--walk-reflogs", "--count", "HEAD", "--")
            branch = repository.branch() or head or ""
            self.now = RunState(self.now.time, inputs, branch, head, moves)

    def now_with_tree(self) -> RunState:
        """Finding the tree takes several calls of git, and only a failure or a fix needs it."""
        tree = self._git.working_tree(would_add=is_source) if self._git else None
        return replace(self.now, tree=tree)

    @property
    def repository(self) -> Repository | None:
        return self._git

    def blob(self, path: str) -> str | None:
        """git's id for the file as it is now."""
        return self._ask("hash-object", "--", path)

    def blobs(self, paths: Collection[str]) -> dict[str, str]:
        """git's id for each file as it is now. It is empty if the file is gone, or git is."""
        present = [path for path in paths if self._git and (self._git.root / path).is_file()]
        ids = self._ask("hash-object", "--", *present) if present else None
        return dict.fromkeys(paths, "") | dict(zip(present, (ids or "").split(), strict=False))

    def edited_since(self, commit: str | None) -> list[str]:
        """The tracked files that the working tree has otherwise than that commit."""
        names = commit and self._ask("diff", "--name-only", "--no-renames", "-z", commit, "--")
        return [name for name in (names or "").split("\0") if name]

    def commits_to(self, paths: Collection[str], since: str | None) -> list["CommitChanges"]:
        """Those after `since` that touched any of the files, the oldest first."""
        log = self._ask(
            *("log", _MAX_COMMITS, "--reverse", "--no-show-signature", "--format=%x01%H %T %s"),
            *("--raw", "--no-abbrev", "--no-renames", "-z"),
            *("HEAD", "--not", *filter(None, [since])),
            *("--", *(f":(literal){path}" for path in paths)),
        )
        return [*map(CommitChanges.parse, re.split(r"\x01(?=[0-9a-f]{40,} )", log or "")[1:])]

    def saw(self, failure: RunState) -> bool:
        """Whether the failure is in this run's past. The branch counts too, to survive a rebase."""
        return failure.branch == self.now.branch or self._was_committed(failure)

    def holds_fixed_test(self, fix: RunState) -> bool:
        """Whether a test's fix is in this run's past, judged by branch: any file can be the fix."""
        is_ours = fix.branch == self.now.branch and self._descends_from(fix.head)
        return is_ours or self._was_committed(fix)

    def holds_fixed_file(self, fix: RunState, path: str, blob: str | None) -> bool:
        """Whether git has the fixed file. This decides if debt gates, so a stashed fix is none."""
        now = self.now
        undisturbed = (fix.branch, fix.head, fix.moves) == (now.branch, now.head, now.moves)
        if undisturbed and path not in self._withheld:
            return True
        if blob is None:
            return False
        if self._descends_from(fix.head) and self._ask("rev-parse", f"{fix.head}:{path}") == blob:
            return True
        # Whatever followed, even if the commit under the fix has been amended or rebased since.
        edits = self._ask(
            *("log", _MAX_COMMITS, "--format=", "--raw", "--no-abbrev", "--no-renames", "-m"),
            *(*_since(fix.head), "--", f":(literal){path}"),
        )
        return f" {blob} A\t" in (edits or "") or f" {blob} M\t" in (edits or "")

    def _was_committed(self, moment: RunState) -> bool:
        if not (moment.tree and self._descends_from(moment.head)):
            return False
        trees = self._ask("rev-list", _MAX_COMMITS, "--format=%T", *_since(moment.head), "--")
        return moment.tree in (trees or "")

    def _descends_from(self, commit: str | None) -> bool:
        return not commit or self._ask("merge-base", "--is-ancestor", commit, "HEAD") is not None


def _since(commit: str | None) -> list[str]:
    """That commit, and all of HEAD's history that did not come before it."""
    return ["HEAD", "--not", f"{commit}^@"] if commit else ["HEAD"]
