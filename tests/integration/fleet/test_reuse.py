"""Which tasks a second run takes over. The first run's work is made here, with real git."""

from types import SimpleNamespace

import pytest
from support.plans import files_at, task
from support.projects import needs

from verel_hooks.fleet.messages import JOIN, REVERT, JobOutcome, JobResult, ReusedTask
from verel_hooks.fleet.plan import checked_plan
from verel_hooks.fleet.push_fencing import Fence
from verel_hooks.fleet.ready_tasks import TaskScheduler
from verel_hooks.project.locate import project_at

TASKS = [task("a"), task("b", None, "a"), task("c")]


class Runs:
    def __init__(self, project):
        self.project = project

    def resolve(self, tasks, **settings):
        from verel_hooks.fleet.resolve_plan import resolve

        plan, home = checked_plan({"task": tasks, **settings}), project_at(self.project.root)
        return resolve(plan, self.project / "plan.toml", home, shared=False)

    def first(self, tasks, built_on=None, edits=None, **settings):
        """`built_on` has the tasks that pass. Each adds a file, and then makes its `edits`."""
        spec, clones = self.resolve(tasks, **settings)
        passed, git = {}, self.project.git
        for name, deps in (built_on or {each["id"]: each["deps"] for each in tasks}).items():
            heads = {dep: passed[dep].result.commit for dep in deps}
            git("switch", "--detach", clones["."].join(heads) if deps else spec.repos["."].start)
            self.project.write({f"{name}.txt": name})
            if edits and name in edits:
                git(*edits[name].split())
            self.project.commit()
            commit, fence = git("rev-parse", "HEAD"), Fence(clones["."], spec.run, name, 1)
            evidence = fence.deliver({fence.branch: (None, commit)}, commit)
            result = JobResult(outcome=JobOutcome.PASSED, commit=commit, evidence=evidence)
            passed[name] = ReusedTask(run=spec.run, result=result, built_on=deps)
        git("switch", "work")
        self._ended(spec, passed)
        return f"fleet/{spec.run}"

    def next(self, tasks, **settings):
        from verel_hooks.fleet.resolve_plan import publish_starts
        from verel_hooks.fleet.reuse_tasks import TaskReuse

        spec, clones = self.resolve(tasks, **settings)
        spec.reused = TaskReuse(spec, self.last, clones).reusable()
        publish_starts(spec, clones)
        self._ended(spec, spec.reused)
        return spec.reused

    def still_holds(self, tasks, **settings):
        from verel_hooks.fleet.reuse_tasks import TaskReuse

        spec, clones = self.resolve(tasks, **settings)
        return TaskReuse(spec, self.last, clones).still_holds()

    def joined_files(self):
        """What the last run would gate, if no task were left to run."""
        clone, spec = self.resolve(TASKS)[1]["."], self.last.spec
        heads = TaskScheduler(spec).work()["."]
        return files_at(self.project, clone.work_on(spec.repos["."].start, heads))

    def land(self, *branches):
        self.on_main(lambda: self.project.git("merge", "--no-ff", "-m", "Land", *branches))
        self.last.landed["."] = self.project.git("rev-parse", "main")

    def revert(self):
        self.on_main(lambda: self.project.git("revert", "--no-edit", "-m1", "HEAD"))

    def _ended(self, spec, passed):
        self.steps = steps = {JOIN: set(), REVERT: set()}
        self.last = SimpleNamespace(
            spec=spec, landed={}, passed_tasks=lambda: passed, repos_after=steps.get
        )

    def on_main(self, change):
        self.project.git("switch", "main")
        change()
        self.project.git("switch", "work")


@pytest.fixture
def runs(folder):
    needs(module="dbos")
    return Runs(folder.populate().start_branch())


def test_what_was_edited_runs_again_with_its_dependents(runs):
    runs.first(TASKS)
    first = runs.last
    for tasks, settings, reused in [
        ([*TASKS, task("d", None, "b")], {"budget": {"attempts": 1}}, "abc"),
        ([task("a", retries=3, timeout=5), *TASKS[1:]], {}, "abc"),
        ([task("a", "other"), *TASKS[1:]], {}, "c"),
        ([TASKS[0], task("b", None, "a", must_change=True), task("c", None, "a")], {}, "a"),
        (TASKS, {"stage": "pre-merge"}, ""),
    ]:
        runs.last = first
        assert {*runs.next(tasks, **settings)} == {*reused}, (tasks, settings)


def test_a_new_starting_commit_runs_everything(runs):
    runs.first(TASKS)
    runs.project.write({"input.txt": "", "plan.toml": ""}).commit()
    assert not runs.next(TASKS)


def test_committing_only_the_plan_runs_nothing_again(runs):
    runs.first(TASKS)
    runs.project.write({"plan.toml": "# mended"}).commit()
    assert not runs.still_holds(TASKS)  # the work must be joined with the new commit
    assert len(runs.next(TASKS)) == 3


def test_deleting_a_branch_of_the_last_run_asks_for_its_task_again(runs):
    first = runs.first(TASKS)
    assert len(runs.next(TASKS)) == 3
    runs.project.git("branch", "-D", f"{first}/c", f"fleet/{runs.last.spec.run}/a")
    assert {*runs.next(TASKS)} == {"c"}


def test_a_barrier_that_was_met_starts_no_loser_and_an_optional_one_waits_again(runs):
    tasks = [task("a"), task("b"), task("one", None, "a", "b", barrier=1)]
    runs.first(tasks, {"b": [], "one": ["b"]})
    runs.next(tasks)
    scheduler = TaskScheduler(runs.last.spec)
    assert ([*scheduler.ready()], [*scheduler.work()["."]]) == ([], ["one"])

    runs.first(tasks, {"b": []})
    runs.next(tasks)
    assert [job.name for job in TaskScheduler(runs.last.spec).ready()] == ["one"]

    tasks[2]["barrier"] = "optional"
    runs.first(tasks, {"b": [], "one": ["b"]})
    assert {*runs.next(tasks)} == {"b"}


def test_work_follows_the_branch_that_it_lands_on_unless_it_conflicts(runs):
    runs.first(TASKS, land="main")
    runs.on_main(lambda: runs.project.write({"c.txt": "theirs"}).commit())
    assert {*runs.next(TASKS, land="main")} == {"a", "b"}
    runs.next(TASKS[:2], land="main")
    assert runs.joined_files() == {"a.txt", "b.txt", "c.txt"}


@pytest.mark.parametrize("edits", [{}, {"b": "mv a.txt moved.txt"}, {"b": "rm a.txt"}])
def test_work_that_landed_is_done_until_it_is_reverted(runs, edits):
    first = runs.first(TASKS, edits=edits, land="main")
    runs.land(f"{first}/b")
    runs.project.git("branch", "-D", f"{first}/a", f"{first}/b")
    assert runs.still_holds(TASKS, land="main")
    assert len(runs.next(TASKS, land="main")) == 3

    runs.last.landed["."] = runs.project.git("rev-parse", "main")
    runs.revert()
    assert not runs.still_holds(TASKS, land="main")
    assert {*runs.next(TASKS, land="main")} == {"c"}


def test_work_that_the_fleet_itself_reverted_lands_without_running_again(runs):
    tasks = [*TASKS, task("d", None, "a")]
    first = runs.first(tasks, edits={"b": "mv a.txt moved.txt"}, land="main")
    runs.land(f"{first}/b", f"{first}/c", f"{first}/d")
    runs.revert()
    runs.last.landed, runs.steps[REVERT] = {}, {"."}
    for _ in range(2):
        assert len(runs.next(tasks, land="main")) == 4
        assert runs.joined_files() == {"b.txt", "c.txt", "d.txt", "moved.txt"}


@pytest.mark.parametrize(("deleted", "holds"), [("loser", True), ("a", False), (JOIN, False)])
def test_a_plan_that_passed_is_done_while_its_result_has_its_branches(runs, deleted, holds):
    tasks = [task("a"), task("loser"), task("failed"), task("one", None, "a", "loser", barrier=1)]
    tasks.append(task("last", None, "one", "failed", barrier="optional"))
    first = runs.first(tasks, {"a": [], "loser": [], "one": ["a"], "last": ["one"]})
    runs.project.git("branch", f"{first}/{JOIN}", f"{first}/last")
    runs.steps[JOIN] = {"."}
    runs.project.git("branch", "-D", f"{first}/{deleted}")
    assert runs.still_holds(tasks) is holds
