"""Moving a branch that people use: to the very merge that was gated, or back by a new commit."""

import time
from collections.abc import Callable

from pytest_verel.errors import GitError, VerelError
from verel_hooks.fleet.clone import Hub
from verel_hooks.fleet.messages import Job, Outcome, Result
from verel_hooks.fleet.push_fencing import Fence
from verel_hooks.fleet.task_runner import OutOfTimeError


class Landing:
    def __init__(self, hub: Hub, job: Job, fence: Fence, check: Callable[[], None]) -> None:
        self._hub, self._job, self._fence, self._check = hub, job, fence, check
        self._ref = f"refs/heads/{job.repo.land}"

    def tip(self) -> str | None:
        """None for a branch that is not there yet."""
        self._hub.fetch(tip := self._hub.refs(self._ref).get(self._ref))
        return tip

    def land(self, joined: Result) -> Result:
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
        return Result(outcome=Outcome.FAILED, reason=f"{self._job.repo.land} has moved on")

    def revert(self, landed: Result) -> Result:
        """History and whatever has landed since are kept. There is no `commit` if none is due."""
        hub, tip, trailer = self._hub, self.tip(), f"Verel-Reverts: {landed.commit}"
        if not (tip and self._has(tip, landed.commit or "")):
            return Result(outcome=Outcome.PASSED)
        done = hub.git.ask("rev-list", "-1", "-F", f"--grep={trailer}", f"{landed.commit}..{tip}")
        if not done:
            undo = hub.commit(hub.tree_of(landed.base or ""), [landed.commit], "Undo")
            tree = hub.merged_tree(tip, undo, "the revert")
            self._move(tip, done := hub.commit(tree, [tip], f"Revert {self._job.run}\n\n{trailer}"))
        return Result(outcome=Outcome.PASSED, commit=done)

    def _has(self, tip: str | None, commit: str) -> bool:
        return tip is not None and self._hub.holds(tip, commit)

    def _move(self, tip: str | None, commit: str) -> None:
        self._check()
        if self._hub.has_checked_out(self._ref):
            raise VerelError(f"{self._job.repo.land} has been checked out meanwhile")
        self._fence.deliver({self._ref: (tip, commit)})
