"""What a worker does. Any of it may be cut off and done again, so each first looks what is done."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path

from pytest_verel.bus.prose import clip, escape_controls
from pytest_verel.errors import GitError, VerelError
from pytest_verel.receipts.names import MANIFEST, PUBLIC_KEY, RECEIPT, REPORT
from pytest_verel.system.inputs import Checkout
from pytest_verel.system.process import scratch_folder
from verel_hooks import verdicts
from verel_hooks.fleet.fence import Fence, StaleError
from verel_hooks.fleet.hub import ConflictError, Hub
from verel_hooks.fleet.messages import JOIN, LAND, REVERT, Job, Outcome, Result
from verel_hooks.fleet.plan import Task
from verel_hooks.fleet.workbench import OutOfTimeError, Workbench

_EVIDENCE = (RECEIPT, REPORT, MANIFEST, PUBLIC_KEY)
_MOST_FINDINGS, _REVERT_ATTEMPTS = 30, 5


def perform(job: Job, token: int, clones: Sequence[Checkout], check: Callable[[], None]) -> Result:
    """Raises `StaleError` if the job was taken over. Any other failure is a result."""
    try:
        if job.name not in (LAND, REVERT) and time.time() > job.deadline:
            raise OutOfTimeError
        return _Performance(Hub.of(job.repo, clones), job, token, check).result()
    except StaleError:
        raise
    except ConflictError as conflict:
        files = [*map(escape_controls, conflict.files)]
        return Result(
            outcome=Outcome.BLOCKED, reason=escape_controls(str(conflict)), conflicts=files
        )
    except (VerelError, OSError) as error:
        is_final = isinstance(error, OutOfTimeError) or job.task is None
        reason, *said = map(escape_controls, str(error).split("\n"))
        outcome = Outcome.BLOCKED if is_final else Outcome.FAILED
        return Result(outcome=outcome, reason=clip(reason), findings="\n".join(said))


class _Performance:
    def __init__(self, hub: Hub, job: Job, token: int, check: Callable[[], None]) -> None:
        self._hub, self._job, self._check = hub, job, check
        self._fence = Fence(hub, job.run, job.name, token)
        self._bench = Workbench(hub, job, check)
        self._target = f"refs/heads/{job.repo.land}"
        self._tip_found: str | None = None

    def result(self) -> Result:
        job = self._job
        self._fence.claim()
        self._hub.fetch(
            job.repo.start, *job.heads.values(), job.after.commit if job.after else None
        )
        if job.task:
            return self._task(job.task)
        return {JOIN: self._join, LAND: self._land, REVERT: self._revert}[job.name]()

    def _task(self, task: Task) -> Result:
        hub, job, start = self._hub, self._job, self._job.repo.start
        base = hub.join(job.heads) if job.heads else start
        # The last worker may have pushed it and died. It is gated again: anyone could have.
        if (found := self._fence.found) and hub.tree_of(f"{found}^") == hub.tree_of(base):
            return self._gate(found, f"{found}^", start)
        earlier = job.after.commit if job.after else None
        # By itself, or the task's own gate would take what the merge broke for debt.
        if base not in (start, *job.heads.values()) and not earlier:
            joined = self._gate(base, start, start, is_the_work=False)
            if not joined.passed:
                reason = f"the joined work of {', '.join(job.heads)} fails the gate"
                return joined.model_copy(update={"outcome": Outcome.BLOCKED, "reason": reason})
        tree = self._bench.work(task, base, hub.tree_of(earlier or base), _feedback(job.after))
        message = f"{task.id}\n\nVerel-Run: {job.run}\nVerel-Task: {task.id}"
        return self._gate(hub.commit(tree, [base], message), base, start)

    def _join(self) -> Result:
        hub, job = self._hub, self._job
        tip, joined = self._tip() if job.repo.land else job.repo.start, hub.join(job.heads)
        if job.repo.land:  # as one commit, so that it can be reverted as one
            tree = hub.merged_tree(tip, joined, f"the plan's work with {job.repo.land}")
            joined = hub.commit(tree, [tip, joined], f"Land {job.run}\n\nVerel-Run: {job.run}")
        result = self._gate(joined, tip, tip)
        reason = "" if result.passed else "the joined work fails the gate"
        return result.model_copy(update={"reason": reason})

    def _land(self) -> Result:
        """Only the very commit that was gated, onto the very commit that it was gated against."""
        joined = self._job.after
        assert joined
        assert joined.commit
        if self._hub.holds(tip := self._tip(), joined.commit):
            return joined
        if time.time() > self._job.deadline:
            raise OutOfTimeError
        if tip == joined.base:
            try:
                self._move(tip, joined.commit)
                return joined
            except GitError:
                if self._hub.holds(now := self._tip(), joined.commit):  # only the answer was lost
                    return joined
                if now == tip:
                    raise
        return Result(outcome=Outcome.FAILED, reason=f"{self._job.repo.land} has moved on")

    def _revert(self) -> Result:
        """With a new commit, so that history and whatever landed since are kept."""
        hub, landed = self._hub, self._job.after
        assert landed
        trailer = f"Verel-Reverts: {landed.commit}"
        undo = hub.commit(hub.tree_of(landed.base or ""), [landed.commit], "Undo")
        for left in reversed(range(_REVERT_ATTEMPTS)):
            tip = self._tip()
            search = ("rev-list", "-1", "-F", f"--grep={trailer}", f"{landed.commit}..{tip}")
            if done := hub.git.ask(*search):
                break
            tree = hub.merged_tree(tip, undo, "the revert")
            done = hub.commit(tree, [tip], f"Revert {self._job.run}\n\n{trailer}")
            try:
                self._move(tip, done)
                break
            except GitError:
                if not left:
                    raise
        return Result(outcome=Outcome.PASSED, commit=done)

    def _tip(self) -> str:
        """A branch that is not there yet starts where the run did."""
        self._tip_found = self._hub.refs(self._target).get(self._target)
        self._hub.fetch(self._tip_found)
        return self._tip_found or self._job.repo.start

    def _move(self, tip: str, commit: str) -> None:
        self._check()
        self._fence.deliver({self._target: (self._tip_found and tip, commit)})

    def _gate(self, commit: str, base: str, policy: str, *, is_the_work: bool = True) -> Result:
        base = self._hub.git.commit(base) or base
        with scratch_folder() as artifacts:
            report = self._bench.gate(commit, base, policy, artifacts)
            passes, evidence = verdicts.lets_through(report), None
            if is_the_work or not passes:
                evidence = self._deliver(commit, artifacts, lands=passes)
        findings = verdicts.failures(report) or verdicts.warnings(report)
        return Result(
            outcome=Outcome.PASSED if passes else Outcome.FAILED,
            reason="" if passes else "the gate fails",
            findings=verdicts.listing(findings, _MOST_FINDINGS),
            commit=commit,
            base=base,
            verdict=report["verdict"],
            evidence=evidence,
        )

    def _deliver(self, commit: str, artifacts: Path, *, lands: bool) -> str:
        self._check()
        fence, files = self._fence, [artifacts / name for name in _EVIDENCE]
        updates = {fence.branch: (fence.found, commit)} if lands else {}
        return fence.deliver(updates, commit, [file for file in files if file.is_file()])


def _feedback(earlier: Result | None) -> str:
    if earlier is None:
        return ""
    kept = "Its work is in the files." if earlier.commit else "Its work was thrown away."
    return f"The last attempt at this task failed: {earlier.reason}. {kept}\n\n{earlier.findings}\n"
