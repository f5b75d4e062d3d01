"""Which tasks may start, given how the others have ended. Pure, so DBOS can replay it."""

from collections import Counter
from collections.abc import Iterator

from pytest_verel.messages.str_enum import StrEnum
from verel_hooks.fleet.messages import Job, JobOutcome, JobResult, RunSpec
from verel_hooks.fleet.plan import Task


class State(StrEnum):
    WAITING = "waiting"
    RUNNING = "running"
    PASSED = "passed"
    #: Each of its attempts failed. Its last work is kept for a person to look at.
    QUARANTINED = "quarantined"
    FAILED = "failed"
    SKIPPED = "skipped"
    #: Its barrier was passed without it.
    CANCELLED = "cancelled"


_OPEN = (State.WAITING, State.RUNNING)
#: For each repository, commits by the tasks that made them.
Work = dict[str, dict[str, str]]


class TaskScheduler:
    def __init__(self, spec: RunSpec) -> None:
        self._spec, self._tasks = spec, {task.id: task for task in spec.tasks}
        self.states = dict.fromkeys(self._tasks, State.WAITING)
        self.reasons: dict[str, str] = {}
        self._attempts: Counter[str] = Counter()
        #: The latest of each task, in the order in which they came.
        self._results: dict[str, JobResult] = {}
        #: The dependencies that each task was started on.
        self._taken: dict[str, list[str]] = {}
        #: For each task that passed, the last tasks of each repository that its work rests on.
        self._tips: dict[str, dict[str, set[str]]] = {}
        self._dependents = {n: [t.id for t in spec.tasks if n in t.deps] for n in self._tasks}
        for name, reused in spec.reused.items():
            self._taken[name] = reused.built_on
            self.record(name, reused.result)
        # Before anything starts, so that no task runs for a barrier that is met already.
        for task in (t for t in spec.tasks if t.id not in spec.reused):
            if taken := self._past_barrier(task):
                self._taken[task.id] = taken
        self.cancel_unneeded()

    def ready(self) -> Iterator[Job]:
        """Tasks follow their dependencies, so one pass settles all that can be."""
        for task in (t for t in self._tasks.values() if self.states[t.id] is State.WAITING):
            taken = self._taken[task.id] if task.id in self._taken else self._past_barrier(task)
            if taken is None:
                continue
            if self._attempts.total() == self._spec.attempts:
                state = State.FAILED if self._attempts[task.id] else State.SKIPPED
                self._end(task.id, state, "the budget of attempts is spent")
                continue
            self._taken[task.id], self.states[task.id] = taken, State.RUNNING
            self._attempts[task.id] += 1
            job = self.job(task.id, task.repo or "", self._attempts[task.id], self._work_of(taken))
            yield job.model_copy(update={"task": task, "after": self._results.get(task.id)})

    def job(self, name: str, repo: str, attempt: int, work: Work) -> Job:
        repos = self._spec.repos
        return Job(
            **self._spec.model_dump(include={"run", "deadline", "stage"}),
            name=name,
            attempt=attempt,
            repo=repos[repo],
            heads=work.get(repo, {}),
            beside=[(repos[other], work.get(other, {})) for other in repos if other != repo],
        )

    def cancel_unneeded(self) -> list[str]:
        """End the tasks that every dependent has started without. Returns their ids."""
        dropped = []
        for name in reversed(self._tasks):
            dependents = self._dependents[name]
            are_past = (n in self._taken or self.states[n] is State.CANCELLED for n in dependents)
            if self.states[name] in _OPEN and dependents and all(are_past):
                self._end(name, State.CANCELLED, "nothing needs it any more")
                dropped.append(name)
        return dropped

    def record(self, name: str, result: JobResult) -> None:
        task = self._tasks[name]
        self._results.pop(name, None)
        self._results[name] = result
        if result.passed:
            self._tips[name] = self._tips_of(self._taken[name]) | {task.repo or "": {name}}
            self._end(name, State.PASSED, result.reason)
        elif result.outcome is JobOutcome.BLOCKED:
            self._end(name, State.FAILED, result.reason)
        elif self._attempts[name] > task.retries:
            self._end(name, State.QUARANTINED, result.reason)
        else:
            self.states[name] = State.WAITING

    def work(self) -> Work | None:
        """What each repository ends with, or None if the plan failed.

        It is the work of the tasks that nothing waits for. What a barrier did without is left out.
        """
        last = [name for name, dependents in self._dependents.items() if not dependents]
        if any(self.states[name] is not State.PASSED for name in last):
            return None
        return self._work_of(last)

    def _past_barrier(self, task: Task) -> list[str] | None:
        """The dependencies to build on. None if it must wait, or can never start."""
        passed = [n for n in self._results if n in task.deps and self.states[n] is State.PASSED]
        open_ = [name for name in task.deps if self.states[name] in _OPEN]
        if task.barrier == "optional":
            return None if open_ else passed
        needed = len(task.deps) if task.barrier == "all" else task.barrier
        if len(passed) + len(open_) < needed:
            lost = ", ".join(name for name in task.deps if name not in (*passed, *open_))
            self._end(task.id, State.SKIPPED, f"it needed {lost}")
        return passed[:needed] if len(passed) >= needed else None

    def _tips_of(self, names: list[str]) -> dict[str, set[str]]:
        tips: dict[str, set[str]] = {}
        for repo, tasks in (item for name in names for item in self._tips[name].items()):
            tips.setdefault(repo, set()).update(tasks)
        return tips

    def _work_of(self, names: list[str]) -> Work:
        tips = self._tips_of(names)
        return {
            repo: {name: self._results[name].commit or "" for name in sorted(tips[repo])}
            for repo in self._spec.repos
            if repo in tips
        }

    def _end(self, name: str, state: State, reason: str) -> None:
        self.states[name], self.reasons[name] = state, reason
