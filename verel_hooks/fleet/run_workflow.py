"""A run's workflow: start what is ready, wait for one to end, and at last land the work as a saga.

DBOS records each of these calls, and replays them after a crash. So nothing here may read a clock,
a disk or git.
"""

from collections.abc import Callable
from typing import Any

from dbos import DBOS, SetWorkflowID, WorkflowHandle

from verel_hooks.fleet import messages
from verel_hooks.fleet.messages import JOIN, LAND, REVERT, Job, JobOutcome, JobResult, RunSpec
from verel_hooks.fleet.ready_tasks import TaskScheduler, Work

#: How often work is joined anew, when its branch has moved before it could land.
_LANDING_ATTEMPTS = 3
_LONGEST_PAUSE_SECONDS = 60
Json = dict[str, Any]


class RunWorkflow:
    def __init__(self, spec: RunSpec, workflow: Callable[[Json], Json], poll: float) -> None:
        self._spec, self._workflow, self._poll = spec, workflow, poll
        self._scheduler = TaskScheduler(spec)
        self._landed: dict[str, str | None] = {}

    def run(self) -> Json:
        self._run_tasks()
        work = self._scheduler.work()
        reason = "not every task that was needed passed" if work is None else self._land(work)
        states, reasons = self._scheduler.states, self._scheduler.reasons
        tasks = {name: [state, reasons[name]] for name, state in states.items()}
        return {"passed": not reason, "reason": reason, "tasks": tasks, "landed": self._landed}

    def _run_tasks(self) -> None:
        running: dict[str, WorkflowHandle[Json]] = {}
        while True:
            running |= {job.name: self._start(job) for job in self._scheduler.ready()}
            for name in self._scheduler.cancel_unneeded():
                if handle := running.pop(name, None):
                    DBOS.cancel_workflow(handle.workflow_id)
            if not running:
                return
            ended = DBOS.wait_first(list(running.values()), polling_interval_sec=self._poll)
            name = next(name for name, handle in running.items() if handle is ended)
            self._scheduler.record(name, self._result(running.pop(name)))

    def _land(self, work: Work) -> str:
        """Every repository's work is gated before any lands. Returns what went wrong."""
        joining = {repo: self._start(self._scheduler.job(JOIN, repo, 1, work)) for repo in work}
        joined = {repo: self._result(handle) for repo, handle in joining.items()}
        for repo, result in joined.items():
            if not result.passed:
                return result.reason if repo == "." else f"in {repo}, {result.reason}"
        landed: list[str] = []
        for repo in (repo for repo in work if self._spec.repos[repo].land):
            if failure := self._land_one(repo, work, joined):
                # Itself too, at the end: its push may have arrived, and only the answer been lost.
                undone = [self._revert(each, joined[each]) for each in [*reversed(landed), repo]]
                reason = f"the work{messages.of_repo(repo)} did not land: {failure}"
                return "; ".join([reason, *filter(None, undone)])
            landed.append(repo)
        self._landed = {repo: joined[repo].commit for repo in landed}
        return ""

    def _land_one(self, repo: str, work: Work, joined: dict[str, JobResult]) -> str:
        """Land one repository, updating `joined` if its branch moved. Return what went wrong."""
        for attempt in range(1, _LANDING_ATTEMPTS + 1):
            result = self._do(LAND, repo, attempt, {}, joined[repo])
            if result.outcome is not JobOutcome.FAILED or attempt == _LANDING_ATTEMPTS:
                break
            if not (result := self._do(JOIN, repo, attempt + 1, work, None)).passed:
                break
            joined[repo] = result
        return result.reason

    def _revert(self, repo: str, landed: JobResult) -> str:
        """Revert a landing, and retry for as long as that could still succeed."""
        attempt = 1
        while (result := self._do(REVERT, repo, attempt, {}, landed)).outcome is JobOutcome.FAILED:
            DBOS.sleep(min(2 ** (attempt - 1), _LONGEST_PAUSE_SECONDS))
            attempt += 1
        if not result.passed:
            return f"{repo} IS NOT REVERTED: {result.reason}"
        return f"{repo} was reverted" if result.commit else ""

    def _do(
        self, name: str, repo: str, attempt: int, work: Work, after: JobResult | None
    ) -> JobResult:
        job = self._scheduler.job(name, repo, attempt, work).model_copy(update={"after": after})
        return self._result(self._start(job))

    def _start(self, job: Job) -> WorkflowHandle[Json]:
        _, queue = messages.queues_of(self._spec.queue)
        place = list(self._spec.repos).index(job.repo.name)
        with SetWorkflowID(f"{job.run}/{place}/{job.name}/{job.attempt}"):
            handle = DBOS.enqueue_workflow(queue, self._workflow, job.model_dump(mode="json"))
        DBOS.wake_queue(queue)
        return handle

    def _result(self, handle: WorkflowHandle[Json]) -> JobResult:
        try:
            return JobResult.model_validate(handle.get_result(polling_interval_sec=self._poll))
        except Exception as error:  # it was cancelled, or it kills each worker that takes it
            return JobResult(outcome=JobOutcome.BLOCKED, reason=f"it was given up: {error}")
