"""Run one job: a task, a join, a landing or a revert. Each is safe to repeat after a crash."""

import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from pytest_verel.errors import VerelError
from pytest_verel.messages.text import clip, escape_controls
from pytest_verel.receipts.names import MANIFEST, PUBLIC_KEY, RECEIPT, REPORT
from pytest_verel.system.inputs import Checkout
from pytest_verel.system.masking import redacted
from pytest_verel.system.process import scratch_folder
from verel_hooks.fleet.clone import Clone, MergeConflictError
from verel_hooks.fleet.land_branch import Landing
from verel_hooks.fleet.messages import JOIN, LAND, REVERT, Job, JobOutcome, JobResult
from verel_hooks.fleet.plan import Task
from verel_hooks.fleet.push_fencing import Fence, StaleError
from verel_hooks.fleet.task_runner import OutOfTimeError, TaskRunner
from verel_hooks.gate import verdicts
from verel_hooks.gate.confined import with_refusals

_EVIDENCE = (RECEIPT, REPORT, MANIFEST, PUBLIC_KEY)
_MAX_FINDINGS = 30
_IDLE = "it changed nothing"


def perform(
    job: Job, token: int, checkouts: Sequence[Checkout], check: Callable[[], None]
) -> JobResult:
    """Raises `StaleError` if the job was taken over. Any other failure is a result."""
    try:
        if job.name not in (LAND, REVERT) and time.time() > job.deadline:
            raise OutOfTimeError
        return _JobRun(job, token, checkouts, check).result()
    except StaleError:
        raise
    except MergeConflictError as conflict:
        reason, *files = map(escape_controls, [str(conflict), *conflict.files])
        return JobResult(outcome=JobOutcome.BLOCKED, reason=reason, conflicts=files)
    except (VerelError, OSError) as error:
        is_final = isinstance(error, OutOfTimeError) or job.name in (JOIN, LAND)
        reason, *said = map(escape_controls, redacted(str(error), os.environ).split("\n"))
        outcome = JobOutcome.BLOCKED if is_final else JobOutcome.FAILED
        return JobResult(outcome=outcome, reason=clip(reason), findings="\n".join(said))


class _JobRun:
    def __init__(
        self, job: Job, token: int, checkouts: Sequence[Checkout], check: Callable[[], None]
    ) -> None:
        self._clone = clone = Clone.of(job.repo, checkouts)
        self._job, self._check = job, check
        self._fence = Fence(clone, job.run, job.name, token)
        self._runner = TaskRunner(clone, job, token, checkouts, check)
        self._landing = Landing(clone, job, self._fence, check)

    def result(self) -> JobResult:
        job = self._job
        self._fence.claim()
        earlier = job.after.commit if job.after else None
        self._clone.fetch(job.repo.start, *job.heads.values(), earlier)
        if job.task:
            return self._task(job.task)
        if job.after is None:
            return self._join()
        return (self._landing.land if job.name == LAND else self._landing.revert)(job.after)

    def _task(self, task: Task) -> JobResult:
        clone, job, start = self._clone, self._job, self._job.repo.start
        base = clone.work_on(start, job.heads)
        # The last worker may have pushed it and died. It is gated again: anyone could have.
        if (found := self._fence.found) and clone.tree_of(f"{found}^") == clone.tree_of(base):
            adopted = self._gate(found, f"{found}^", start)
            if adopted.passed:
                return adopted
        earlier = job.after.commit if job.after else None
        # By itself, or the task's own gate would take what the merge broke for debt.
        if base not in (start, *job.heads.values()) and not earlier:
            joined = self._gate(base, start, start, is_the_work=False)
            if not joined.passed:
                reason = f"the joined work of {', '.join(job.heads)} fails the gate"
                return joined.model_copy(update={"outcome": JobOutcome.BLOCKED, "reason": reason})
        tree = self._runner.work(task, base, clone.tree_of(earlier or base), _feedback(job.after))
        message = f"{task.id}\n\nVerel-Run: {job.run}\nVerel-Task: {task.id}"
        is_idle = tree == clone.tree_of(base)
        if is_idle and task.must_change:
            return JobResult(outcome=JobOutcome.FAILED, reason=_IDLE)
        result = self._gate(clone.commit(tree, [base], message), base, start)
        return result.model_copy(update={"reason": _IDLE}) if is_idle and result.passed else result

    def _join(self) -> JobResult:
        clone, job = self._clone, self._job
        tip = (job.repo.land and self._landing.tip()) or job.repo.start
        joined = clone.work_on(job.repo.start, job.heads)
        if job.repo.land:  # as one commit, so that it can be reverted as one
            tree = clone.merged_tree(tip, joined, f"the plan's work with {job.repo.land}")
            joined = clone.commit(tree, [tip, joined], f"Land {job.run}\n\nVerel-Run: {job.run}")
        result = self._gate(joined, tip, tip)
        reason = "" if result.passed else "the joined work fails the gate"
        return result.model_copy(update={"reason": reason})

    def _gate(self, commit: str, base: str, policy: str, *, is_the_work: bool = True) -> JobResult:
        base = self._clone.git.commit(base) or base
        with scratch_folder() as artifacts:
            report = self._runner.gate(commit, base, policy, artifacts)
            passes, evidence = verdicts.lets_through(report), None
            if is_the_work or not passes:
                evidence = self._deliver(commit, artifacts, lands=passes)
        findings = verdicts.failures(report) or verdicts.warnings(report)
        return JobResult(
            outcome=JobOutcome.PASSED if passes else JobOutcome.FAILED,
            reason="" if passes else with_refusals("the gate fails", report),
            findings=verdicts.listing(findings, _MAX_FINDINGS),
            commit=commit,
            base=base,
            verdict=report["verdict"],
            evidence=evidence,
        )

    def _deliver(self, commit: str, artifacts: Path, *, lands: bool) -> str:
        self._check()
        fence, files = self._fence, [artifacts / name for name in _EVIDENCE]
        updates = {fence.branch: (fence.found, commit)} if lands else {}
        return fence.deliver(updates, commit, files=[file for file in files if file.is_file()])


def _feedback(earlier: JobResult | None) -> str:
    if earlier is None:
        return ""
    kept = "Its work is in the files." if earlier.commit else "Its work was thrown away."
    return f"The last attempt at this task failed: {earlier.reason}. {kept}\n\n{earlier.findings}\n"
