"""Find the tasks that passed in a plan's last run, and need not run again."""

from collections.abc import Mapping
from contextlib import suppress

from verel_hooks.fleet.clone import Clone, MergeConflictError
from verel_hooks.fleet.messages import Repo, ReusedTask, RunSpec
from verel_hooks.fleet.plan import Task
from verel_hooks.fleet.push_fencing import refs_of
from verel_hooks.fleet.status import RunStatus

#: They limit a task, and do not say what it does.
_LIMITS = {"retries", "timeout"}


def reusable(
    wanted: RunSpec, last: RunStatus, clones: Mapping[str, Clone]
) -> dict[str, ReusedTask]:
    before = last.spec
    common = wanted.repos.keys() & before.repos.keys()
    # A task can import each of the plan's repositories, so all of them are its inputs.
    if wanted.stage != before.stage or not all(
        _continues(wanted.repos[name], before.repos[name], last.landed.get(name), clones[name])
        for name in common
    ):
        return {}
    passed = last.passed_tasks()
    definitions = [task.model_dump(exclude=_LIMITS) for task in before.tasks]
    reused: dict[str, ReusedTask] = {}
    for task in wanted.tasks:
        done, repo = passed.get(task.id), task.repo or ""
        if not done or task.model_dump(exclude=_LIMITS) not in definitions:
            continue
        if {*_needed(task, done)} <= reused.keys():
            kept = _kept(done, refs_of(before.run, task.id), wanted.repos[repo], clones[repo])
            reused |= {task.id: kept} if kept else {}
    return reused


def _continues(repo: Repo, before: Repo, landed: str | None, clone: Clone) -> bool:
    """A branch to land on may have moved on, as it may during a run, but not back."""
    if (repo.url, repo.prefix) != (before.url, before.prefix):
        return False
    if repo.land and repo.land == before.land:
        return clone.holds(repo.start, landed or before.start)
    return repo.start == before.start


def _needed(task: Task, done: ReusedTask) -> list[str]:
    """An optional dependency that runs again may pass this time."""
    return task.deps if task.barrier == "optional" else done.built_on


def _kept(done: ReusedTask, refs: tuple[str, str], repo: Repo, clone: Clone) -> ReusedTask | None:
    """Bring the work up to the new start. None if it conflicts, or is gone."""
    result, (branch, fence) = done.result, map(clone.refs(*refs).get, refs)
    if clone.holds(repo.start, result.commit or ""):  # it has landed, and needs no branch
        if _was_reverted(result.commit or "", repo.start, clone):
            return None
        result = result if fence else result.model_copy(update={"evidence": None})
        return done.model_copy(update={"head": repo.start, "result": result})
    if fence and branch == result.commit:
        clone.fetch(fence)
        with suppress(MergeConflictError):
            head = clone.join({"the start": repo.start, "that passed before": done.head})
            return done.model_copy(update={"head": head})
    return None


def _was_reverted(commit: str, tip: str, clone: Clone) -> bool:
    """Whether its change would apply anew. A conflict means that others have built on it."""
    again = clone.commit(clone.tree_of(commit), [f"{commit}^"], "The same change")
    try:
        return clone.merged_tree(tip, again, "the same change") != clone.tree_of(tip)
    except MergeConflictError:
        return False
