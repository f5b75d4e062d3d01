"""The project as it would be without the agent's work."""

import time
from dataclasses import dataclass, field, replace

from pytest_verel.system.base_commit import EXACTLY
from pytest_verel.system.git import Repository
from verel_hooks.agents.attribution import pulled_commits, trees


@dataclass(frozen=True)
class StartingPoint:
    """For one worktree. Each method returns the next state."""

    #: The commit and the branch up to which others' work has been taken in.
    head: str
    branch: str | None
    #: The newest commit that is not the agent's.
    commit: str
    #: The tree that the gate compares with. It stays while only the agent works, so that a test
    #: which one turn weakens still holds the next.
    base: str
    #: The tree at the last pass. A test that fails there is not the agent's fault.
    accepted: str
    #: The tree that the last turn ended with, whether it passed or was left to the person.
    judged: str
    #: A tree with the commits that have arrived since the last pass. Its failures are others' too.
    arrived: str | None = None
    #: Whether those conflicted with the base, which then holds only a guess at the resolution.
    has_conflict: bool = False
    #: Whether the agent is in a turn, or was interrupted in one.
    is_working: bool = True
    #: The agent's commits, and what shows that a commit is older than this turn.
    own: list[str] = field(default_factory=list)
    known: list[str] = field(default_factory=list)
    since: int = 0

    @classmethod
    def at(cls, git: Repository, head: str, tree: str) -> "StartingPoint":
        return cls(head, git.branch(), head, tree, tree, tree)._new_turn(git, head)

    def caught_up(self, git: Repository, head: str) -> "StartingPoint":
        """Take in the commits that have arrived."""
        own = self.own
        if self.is_working:
            own = sorted(pulled_commits.own_commits(git, head, own, self.known, self.since))
        is_rebasing = any(git.path(name).exists() for name in ("rebase-merge", "rebase-apply"))
        branch = self.branch if is_rebasing else git.branch()
        point = replace(self, own=own)
        if head == self.head:
            return replace(point, branch=branch)
        is_same_line = branch == self.branch and (branch or is_rebasing)
        if not (is_same_line or _is_ancestor(git, self.head, head)):
            return replace(point._switched(git, head), branch=branch)
        return replace(point.with_arrivals(git, head), branch=branch)

    def with_arrivals(self, git: Repository, head: str) -> "StartingPoint":
        point = replace(self, head=head)
        for old, new in pulled_commits.arrived(git, self.head, head, {*self.own}):
            base, has_conflict = trees.with_change(git, point.base, old, new)
            point = replace(point, commit=new, base=base, arrived=base)
            if has_conflict or point.has_conflict:
                is_theirs = pulled_commits.before_own(git, new, self.own) == new
                arrived = trees.tree_of(git, new) if is_theirs else None
                point = replace(point, arrived=arrived, has_conflict=True)
        return point

    def ended(self, tree: str, *, has_passed: bool) -> "StartingPoint":
        point = replace(self, judged=tree, is_working=False)
        return (
            replace(point, accepted=tree, arrived=None, has_conflict=False) if has_passed else point
        )

    def with_edits(self, git: Repository, seen: str, head: str, tree: str) -> "StartingPoint":
        """Take in what the person has done since the agent left the files as `seen`."""
        point = self
        if tree != seen and seen == self.accepted:
            point = replace(self, commit=head, base=tree, accepted=tree, judged=tree)
        elif tree != seen:  # the agent still answers for what it left
            base, accepted = (
                trees.with_change(git, t, seen, tree)[0] for t in (self.base, self.accepted)
            )
            judged = tree if seen == self.judged else self.judged
            point = replace(self, base=base, accepted=accepted, judged=judged)
        return point._new_turn(git, head)

    def as_base(self, git: Repository) -> str:
        """Return what to give the gate as `--verel-base`."""
        if trees.tree_of(git, self.commit) != self.base:
            return EXACTLY + trees.commit_of(git, self.base, self.commit)
        return self.commit if _is_ancestor(git, self.commit, self.head) else EXACTLY + self.commit

    def _new_turn(self, git: Repository, head: str) -> "StartingPoint":
        known, now = pulled_commits.known_commits(git), int(time.time())
        return replace(
            self, head=head, branch=git.branch(), known=known, since=now, is_working=True
        )

    def _switched(self, git: Repository, head: str) -> "StartingPoint":
        start = pulled_commits.before_own(git, head, {*self.own})
        tree = trees.tree_of(git, start)
        point = replace(self, head=start, commit=start, base=tree, has_conflict=False)
        point = point.with_arrivals(git, head)
        # git carries an uncommitted edit over if both branches have the same file.
        differing = trees.changes(git, self.head, point.base)
        edited = trees.changes(git, point.base, trees.snapshot(git))
        carried = {
            path: ours
            for path, (_, ours) in trees.changes(git, self.head, self.base).items()
            if path in edited and path not in differing
        }
        tree = trees.with_entries(git, point.base, carried)
        return replace(point, base=tree, accepted=tree, arrived=None)


def _is_ancestor(git: Repository, older: str, newer: str) -> bool:
    return git.ask("merge-base", "--is-ancestor", older, newer) is not None
