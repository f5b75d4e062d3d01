"""Read the status of a run from what DBOS has recorded."""

from dataclasses import dataclass
from typing import Any

from dbos import DBOSClient, WorkflowStatus

from pytest_verel.errors import VerelError
from verel_hooks.fleet import messages
from verel_hooks.fleet.messages import (
    JOIN,
    LAND,
    REVERT,
    Job,
    JobOutcome,
    JobResult,
    ReusedTask,
    RunSpec,
)
from verel_hooks.project.result_entries import FleetJobJson, FleetRepoJson, FleetTaskJson
from verel_hooks.project.results import FleetResult

OPEN = ["ENQUEUED", "PENDING"]
MOST_RUNS = 200
_CANCELLED = "cancelled"
_STEPS = {JOIN: "joined", LAND: "landed", REVERT: "reverted"}


@dataclass(frozen=True)
class Attempt:
    repo: str
    name: str
    number: int
    #: None while it is queued.
    worker: str | None
    is_elsewhere: bool
    result: JobResult | None

    @property
    def state(self) -> str:
        if self.result is None:
            return "running" if self.worker else "queued"
        if self.result.passed:
            return "passed"
        return _CANCELLED if self.result.reason == _CANCELLED else "failed"

    @property
    def needs_retry(self) -> bool:
        """Whether this is a revert that failed, and will be tried again."""
        has_failed = self.result is not None and self.result.outcome is JobOutcome.FAILED
        return self.name == REVERT and has_failed

    def __str__(self) -> str:
        step = _STEPS.get(self.name)
        what = f"{step} work{messages.of_repo(self.repo)}" if step else self.name
        again = f" (attempt {self.number})" if self.number > 1 else ""
        if self.result is None:
            return f"{what}{again}: running{f' on {self.worker}' if self.is_elsewhere else ''}"
        if not self.result.passed:
            return f"{what}{again}: {self.result.reason}"
        commit = f" at {self.result.commit:.8}" if self.result.commit else ", with nothing to do"
        remark = self.result.reason and f", but {self.result.reason}"
        return f"{what}{again}: passed{commit}{remark}"


def runs(client: DBOSClient, **filters: Any) -> list[tuple[RunSpec, WorkflowStatus]]:
    """List the runs that match the filters, the latest first."""
    found = client.list_workflows(
        name=messages.RUN, app_version=messages.VERSION, sort_desc=True, **filters
    )
    return [(RunSpec.model_validate(_argument_of(each)), each) for each in found if each.input]


def _argument_of(status: WorkflowStatus) -> object:
    return status.input and status.input["args"][0]


class RunStatus:
    def __init__(self, client: DBOSClient, spec: RunSpec) -> None:
        self._client, self.spec = client, spec
        self.attempts: dict[str, Attempt] = {}
        self._status: WorkflowStatus
        self.refresh()

    @property
    def has_ended(self) -> bool:
        return self._status.status not in OPEN

    @property
    def landed(self) -> dict[str, str]:
        """The commit that landed in each repository."""
        return dict((self._status.output or {}).get("landed", {}))

    def repos_after(self, step: str) -> set[str]:
        """The repositories in which that step, such as `REVERT`, made a commit."""
        passed = (a for a in self.attempts.values() if (a.name, a.state) == (step, "passed"))
        return {each.repo for each in passed if each.result and each.result.commit}

    def refresh(self) -> list[Attempt]:
        """Read the run again, and return the attempts that have started or ended meanwhile."""
        run, listed, news = self.spec.run, self._client.list_workflows, []
        (self._status,) = listed(workflow_ids=[run], load_input=False)
        for each in listed(workflow_id_prefix=f"{run}/", load_input=False, load_output=False):
            known = self.attempts.get(each.workflow_id)
            if not (known and known.result):
                self.attempts[each.workflow_id] = attempt = self._attempt(each)
                if attempt != known and attempt.state != "queued":
                    news.append(attempt)
        return news

    def cancel(self) -> None:
        attempts = self.attempts.values()
        is_landing = any(each.name == LAND for each in attempts)
        if self.has_ended or (is_landing and not any(each.needs_retry for each in attempts)):
            raise VerelError(f"{self.spec.run} has ended, or is landing and must finish")
        self._client.cancel_workflow(self.spec.run, cancel_children=True)
        self.refresh()

    def passed_tasks(self) -> dict[str, ReusedTask]:
        passed = dict(self.spec.reused)
        done = {key: each.result for key, each in self.attempts.items() if each.state == "passed"}
        for status in self._client.list_workflows(workflow_ids=[*done]) if done else []:
            result, job = done[status.workflow_id], Job.model_validate(_argument_of(status))
            if job.task and result and result.commit:
                seen = {*job.heads}.union(*(heads for _, heads in job.beside))
                built_on = [name for name in job.task.deps if name in seen]
                passed[job.name] = ReusedTask(run=job.run, result=result, built_on=built_on)
        return passed

    def data(self) -> FleetResult:
        status = self._status
        ending = (status.output if status.status == "SUCCESS" else None) or {}
        state = "passed" if ending.get("passed") else "failed" if self.has_ended else "unfinished"
        reason = ending.get("reason", "")
        if self.has_ended and not ending:
            is_cancelled = status.status == "CANCELLED"
            state, reason = ("cancelled", "") if is_cancelled else (state, str(status.error))
        tasks = []
        for task in self.spec.tasks:
            entry = FleetTaskJson(id=task.id, repo=task.repo, **self._of(task.id, task.repo))
            if final := ending.get("tasks", {}).get(task.id):
                entry["state"], entry["reason"] = final
            tasks.append(entry)
        repos = [
            FleetRepoJson(
                repo=name,
                start=repo.start,
                land=repo.land,
                joined=self._of(JOIN, name),
                landed=self._of(LAND, name),
                reverted=self._of(REVERT, name),
            )
            for name, repo in self.spec.repos.items()
        ]
        return {
            "run": self.spec.run,
            "state": state,
            "passed": state == "passed",
            "reason": reason,
            "tasks": tasks,
            "repos": repos,
        }

    def _of(self, name: str, repo: str | None) -> FleetJobJson:
        attempts = [a for a in self.attempts.values() if (a.name, a.repo) == (name, repo)]
        last = max(attempts, key=lambda each: each.number, default=None)
        result = (last and last.result) or JobResult(outcome=JobOutcome.FAILED)
        state = last.state if last else "waiting"
        if reused := self.spec.reused.get(name):
            result, state = reused.result, "passed"
        has_branch = result.passed and name not in (LAND, REVERT)
        return {
            "state": state,
            "reason": result.reason,
            "findings": result.findings,
            "commit": result.commit,
            "verdict": result.verdict,
            "evidence": result.evidence,
            "conflicts": [*result.conflicts],
            "reused_from": reused.run if reused else None,
            "attempts": len(attempts),
            "worker": last.worker if last else None,
            "branch": messages.branch_of(self.spec.run, name) if has_branch else None,
            "receipt": None,
        }

    def _attempt(self, status: WorkflowStatus) -> Attempt:
        _, place, name, number = status.workflow_id.split("/")
        result = None
        if status.status == "SUCCESS":
            (whole,) = self._client.list_workflows(
                workflow_ids=[status.workflow_id], load_input=False
            )
            result = JobResult.model_validate(whole.output)
        elif status.status not in OPEN:
            reason = status.status.lower().replace("_", " ")
            result = JobResult(outcome=JobOutcome.BLOCKED, reason=reason)
        worker = None if status.status == "ENQUEUED" else status.executor_id
        repo = list(self.spec.repos)[int(place)]
        return Attempt(repo, name, int(number), worker, worker != self.spec.run, result)
