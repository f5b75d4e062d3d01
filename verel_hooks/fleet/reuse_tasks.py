"""Find the tasks that passed in a plan's last run, and need not run again."""

from collections.abc import Mapping
from pathlib import Path

from verel_hooks.fleet.clone import Clone, MergeConflictError
from verel_hooks.fleet.messages import JOIN, REVERT, JobResult, Repo, ReusedTask, RunSpec
from verel_hooks.fleet.push_fencing import refs_of
from verel_hooks.fleet.status import RunStatus

#: They limit a task, and do not say what it does.
_LIMITS = {"retries", "timeout"}


class TaskReuse:
    def __init__(self, wanted: RunSpec, last: RunStatus, clones: Mapping[str, Clone]) -> None:
        self._wanted, self._last, self._clones = wanted, last, clones
        self._passed = last.passed_tasks()

    def reusable(self, *, retry_optional: bool = True) -> dict[str, ReusedTask]:
        """With `retry_optional`, a task runs again if an optional dependency does."""
        wanted, before = self._wanted, self._last.spec
        # A task can import each of the plan's repositories, so all of them are its inputs.
        common = (repo for name, repo in wanted.repos.items() if name in before.repos)
        if wanted.stage != before.stage or not all(map(self._continues, common)):
            return {}
        definitions = [task.model_dump(exclude=_LIMITS) for task in before.tasks]
        reused: dict[str, ReusedTask] = {}
        for task in wanted.tasks:
            done, repo = self._passed.get(task.id), wanted.repos[task.repo or ""]
            if not done or task.model_dump(exclude=_LIMITS) not in definitions:
                continue
            needed = task.deps if retry_optional and task.barrier == "optional" else done.built_on
            if {*needed} <= reused.keys() and (result := self._kept(task.id, repo, reused)):
                reused[task.id] = done.model_copy(update={"result": result})
        return reused

    def still_holds(self) -> bool:
        """Whether all is still there that this very plan made, in a last run that passed."""
        last, tasks = self._last, self._wanted.tasks
        joined, _ = refs_of(last.spec.run, JOIN)
        for name in self._wanted.repos.keys() - last.landed.keys():
            is_gone = name in last.repos_after(JOIN) and not self._clones[name].refs(joined)
            if is_gone or self._wanted.repos[name].start != last.spec.repos[name].start:
                return False
        final = {task.id for task in tasks} - {name for task in tasks for name in task.deps}
        return final <= self.reusable(retry_optional=False).keys()

    def _continues(self, repo: Repo) -> bool:
        """A branch to land on may have moved on, as it may during a run, but not back."""
        before, clone = self._last.spec.repos[repo.name], self._clones[repo.name]
        if (repo.url, repo.prefix) != (before.url, before.prefix):
            return False
        if repo.land and repo.land == before.land:
            return clone.holds(repo.start, self._last.landed.get(repo.name, before.start))
        # Committing the mended plan changes nothing that a task works on.
        return clone.holds(repo.start, before.start) and all(
            str(Path(repo.root, path).resolve()) == self._wanted.file
            for path in clone.changed_files(before.start, repo.start)
        )

    def _kept(self, name: str, repo: Repo, reused: Mapping[str, ReusedTask]) -> JobResult | None:
        """The task's result, or None if its work is gone or conflicts with the new start."""
        clone, before, result = self._clones[repo.name], self._last.spec, self._passed[name].result
        commit, refs = result.commit or "", refs_of(before.run, name)
        branch, fence = map(clone.refs(*refs).get, refs)
        is_new = not clone.holds(before.repos[repo.name].start, commit)
        was_rolled_back = is_new and repo.name in self._last.repos_after(REVERT)
        if clone.holds(repo.start, commit) and not was_rolled_back:  # landed work needs no branch
            if self._was_taken_out(commit, repo):
                return None
            return result if fence else result.model_copy(update={"evidence": None})
        if not (fence and branch == commit):
            return None
        clone.fetch(fence)
        try:
            if was_rolled_back:
                return self._applied_again(result, repo, reused)
            clone.work_on(repo.start, {name: commit})
        except MergeConflictError:
            return None
        return result

    def _applied_again(
        self, result: JobResult, repo: Repo, reused: Mapping[str, ReusedTask]
    ) -> JobResult:
        """Copy a commit that we reverted, since git would not merge the same one twice."""
        clone, commit = self._clones[repo.name], result.commit or ""
        earlier = {
            name: each.result.commit or ""
            for name, each in reused.items()
            if clone.holds(commit, self._passed[name].result.commit or "")
        }
        base = clone.work_on(repo.start, earlier)
        tree = clone.tree_with_change(base, f"{commit}^", commit)
        copy = clone.commit(tree, [base], clone.message_of(commit))
        return result.model_copy(update={"commit": copy, "base": base, "evidence": None})

    def _was_taken_out(self, commit: str, repo: Repo) -> bool:
        """Whether its change would apply anew, and it was no later task that undid it."""
        clone = self._clones[repo.name]

        def is_missing(until: str) -> bool:
            try:
                tree = clone.tree_with_change(repo.start, f"{commit}^", until)
            except MergeConflictError:  # others have built on it
                return False
            return tree != clone.tree_of(repo.start)

        commits = (each.result.commit or "" for each in self._passed.values())
        later = (c for c in commits if clone.holds(c, commit) and clone.holds(repo.start, c))
        return is_missing(commit) and all(map(is_missing, later))
