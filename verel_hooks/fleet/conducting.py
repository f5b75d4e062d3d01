"""A run's workflow: start what is ready, wait for one to end, and at last land the work as a saga.

DBOS records each of these calls, and replays them after a crash. So nothing here may read a clock,
a disk or git.
"""

from collections.abc import Callable
from typing import Any

from dbos import DBOS, SetWorkflowID, WorkflowHandle

from verel_hooks.fleet.board import Board
from verel_hooks.fleet.messages import (
    JOIN,
    LAND,
    REVERT,
    Job,
    Order,
    Outcome,
    Result,
    of_repo,
    queues_of,
)

#: How often work is joined anew, when its branch has moved before it could land.
_LANDING_ATTEMPTS = 3
Json = dict[str, Any]


class Conductor:
    def __init__(self, order: Order, workflow: Callable[[Json], Json], poll: float) -> None:
        self._order, self._workflow, self._poll = order, workflow, poll
        self._board = Board(order)

    def conduct(self) -> Json:
        self._run_tasks()
        work = self._board.work()
        reason = "not every task that was needed passed" if work is None else self._land(work)
        tasks = {n: [state, self._board.reasons[n]] for n, state in self._board.states.items()}
        return {"passed": not reason, "reason": reason, "tasks": tasks}

    def _run_tasks(self) -> None:
        running: dict[WorkflowHandle[Json], str] = {}
        while running := running | {self._start(job): job.name for job in self._board.ready()}:
            ended = DBOS.wait_first(list(running), polling_interval_sec=self._poll)
            self._board.record(running.pop(ended), self._result(ended))

    def _land(self, work: dict[str, dict[str, str]]) -> str:
        """Every repository's work is gated before any lands. Returns what went wrong."""
        joining = {repo: self._start(self._board.job(JOIN, repo, 1, work[repo])) for repo in work}
        joined = {repo: self._result(handle) for repo, handle in joining.items()}
        for repo, result in joined.items():
            if not result.passed:
                return result.reason if repo == "." else f"in {repo}, {result.reason}"
        landed: dict[str, Result] = {}
        for repo in (repo for repo in work if self._order.repos[repo].land):
            result = self._land_one(repo, work[repo], joined[repo])
            if not result.passed:
                return "; ".join(
                    [
                        f"the work{of_repo(repo)} did not land: {result.reason}",
                        *self._revert(landed),
                    ]
                )
            landed[repo] = result
        return ""

    def _land_one(self, repo: str, heads: dict[str, str], joined: Result) -> Result:
        for attempt in range(1, _LANDING_ATTEMPTS + 1):
            result = self._do(LAND, repo, attempt, {}, joined)
            if result.outcome is not Outcome.FAILED or attempt == _LANDING_ATTEMPTS:
                break
            if not (joined := self._do(JOIN, repo, attempt + 1, heads, None)).passed:
                return joined
        return result

    def _revert(self, landed: dict[str, Result]) -> list[str]:
        results = {repo: self._do(REVERT, repo, 1, {}, landed[repo]) for repo in reversed(landed)}
        return [
            f"{repo} was reverted" if result.passed else f"{repo} IS NOT REVERTED: {result.reason}"
            for repo, result in results.items()
        ]

    def _do(
        self, name: str, repo: str, attempt: int, heads: dict[str, str], after: Result | None
    ) -> Result:
        job = self._board.job(name, repo, attempt, heads).model_copy(update={"after": after})
        return self._result(self._start(job))

    def _start(self, job: Job) -> WorkflowHandle[Json]:
        _, queue = queues_of(self._order.queue)
        place = list(self._order.repos).index(job.repo.name)
        with SetWorkflowID(f"{job.run}/{place}/{job.name}/{job.attempt}"):
            handle = DBOS.enqueue_workflow(queue, self._workflow, job.model_dump(mode="json"))
        DBOS.wake_queue(queue)
        return handle

    def _result(self, handle: WorkflowHandle[Json]) -> Result:
        try:
            return Result.model_validate(handle.get_result(polling_interval_sec=self._poll))
        except Exception as error:  # it was cancelled, or it kills each worker that takes it
            return Result(outcome=Outcome.BLOCKED, reason=f"it was given up: {error}")
