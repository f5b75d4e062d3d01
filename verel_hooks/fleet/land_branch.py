"""Move the target branch to the merge that passed the gate, or revert that with a new commit."""

import time
from collections.abc import Callable

from pytest_verel.errors import GitError, VerelError
from verel_hooks.fleet.clone import Clone
from verel_hooks.fleet.messages import Job, JobOutcome, JobResult
from verel_hooks.fleet.push_fencing import Fence
from verel_hooks.fleet.task_runner import OutOfTimeError


class Landing:
    def __init__(self, clone: Clone, job: Job, fence: Fence, check: Callable[[], None]) -> None:
        self._clone, self._job, self._fence, self._check = clone, job, fence, check
        self._ref = f"refs/heads/{job.repo.land}"

    def tip(self) -> str | None:
        """Fetch and return the branch's last commit, or None if there is no such branch yet."""
        self._clone.fetch(tip := self._clone.refs(self._ref).get(self._ref))
        return tip

    def land(self, joined: JobResult) -> JobResult:
        tip, commit = self.tip(), joined.commit or ""
        if self._has(tip, commit):
            return joined
        if time.time() > self._job.deadline:
            raise OutOfTimeError
        if (tip or self._job.repo.start) == joined.base:
            try:
                self._move(tip, commit)
                return joined
            except GitError:
                if self._has(now := self.tip(), commit):  # only the answer was lost
                    return joined
                if now == tip:
                    raise
        return JobResult(outcome=JobOutcome.FAILED, reason=f"{self._job.repo.land} has moved on")

    def revert(self, landed: JobResult) -> JobResult:
        """Revert a landing with a new commit. The result has no `commit` if nothing landed."""
        clone, tip, trailer = self._clone, self.tip(), f"Verel-Reverts: {landed.commit}"
        if not (tip and self._has(tip, landed.commit or "")):
            return JobResult(outcome=JobOutcome.PASSED)
        done = clone.git.ask("rev-list", "-1", "-F", f"--grep={trailer}", f"{landed.commit}..{tip}")
        if not done:
            undo = clone.commit(clone.tree_of(landed.base or ""), [landed.commit], "Undo")
            tree = clone.merged_tree(tip, undo, "the revert")
            done = clone.commit(tree, [tip], f"Revert {self._job.run}\n\n{trailer}")
            self._move(tip, done)
        return JobResult(outcome=JobOutcome.PASSED, commit=done)

    def _has(self, tip: str | None, commit: str) -> bool:
        return tip is not None and self._clone.holds(tip, commit)

    def _move(self, tip: str | None, commit: str) -> None:
        self._check()
        if self._clone.has_checked_out(self._ref):
            raise VerelError(f"{self._job.repo.land} has been checked out meanwhile")
        self._fence.deliver({self._ref: (tip, commit)})
