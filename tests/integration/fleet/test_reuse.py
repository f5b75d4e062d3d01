"""Which tasks a second run takes over. The first run's work is made here, with real git."""

from types import SimpleNamespace

import pytest
from support.plans import files_at, task
from support.projects import needs

from verel_hooks.fleet.messages import JobOutcome, JobResult, ReusedTask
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

    def first(self, tasks, built_on=None, **settings):
        """`built_on` has the tasks that pass, each of which adds a file."""
        spec, clones = self.resolve(tasks, **settings)
        passed, git = {}, self.project.git
        for name, deps in (built_on or {each["id"]: each["deps"] for each in tasks}).items():
            heads = {dep: passed[dep].head for dep in deps}
            git("switch", "--detach", clones["."].join(heads) if deps else spec.repos["."].start)
            self.project.write({f"{name}.txt": name}).commit()
            commit, fence = git("rev-parse", "HEAD"), Fence(clones["."], spec.run, name, 1)
            evidence = fence.deliver({fence.branch: (None, commit)}, commit)
            result = JobResult(outcome=JobOutcome.PASSED, commit=commit, evidence=evidence)
            passed[name] = ReusedTask(run=spec.run, result=result, built_on=deps, head=commit)
        git("switch", "work")
        self.last = SimpleNamespace(spec=spec, landed={}, passed_tasks=lambda: passed)
        return f"fleet/{spec.run}"

    def next(self, tasks, **settings):
        from verel_hooks.fleet.resolve_plan import publish_starts
        from verel_hooks.fleet.reuse_tasks import reusable

        spec, clones = self.resolve(tasks, **settings)
        spec.reused = reusable(spec, self.last, clones)
        publish_starts(spec, clones)
        self.last = SimpleNamespace(spec=spec, landed={}, passed_tasks=lambda: spec.reused)
        return spec.reused

    def on_main(self, change):
        self.project.git("switch", "main")
        change()
        self.project.git("switch", "work")


@pytest.fixture
def runs(folder):
    needs(module="dbos")
    return Runs(folder.populate().start_branch())


@pytest.mark.parametrize(
    ("tasks", "settings", "reused"),
    [
        ([*TASKS, task("d", None, "b")], {"budget": {"attempts": 1}}, "abc"),
        ([task("a", retries=3, timeout=5), *TASKS[1:]], {}, "abc"),
        ([task("a", "other"), *TASKS[1:]], {}, "c"),
        ([TASKS[0], task("b", None, "a", must_change=True), task("c", None, "a")], {}, "a"),
        (TASKS, {"stage": "pre-merge"}, ""),
    ],
)
def test_what_was_edited_runs_again_with_its_dependents(runs, tasks, settings, reused):
    runs.first(TASKS)
    assert {*runs.next(tasks, **settings)} == {*reused}


def test_a_new_starting_commit_runs_everything(runs):
    runs.first(TASKS)
    runs.project.write({"input.txt": ""}).commit()
    assert not runs.next(TASKS)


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

    tasks[2]["barrier"] = "optional"
    runs.first(tasks, {"b": [], "one": ["b"]})
    assert {*runs.next(tasks)} == {"b"}


def test_work_follows_the_branch_that_it_lands_on_unless_it_conflicts(runs):
    runs.first(TASKS, land="main")
    runs.on_main(lambda: runs.project.write({"c.txt": "theirs"}).commit())
    reused = runs.next(TASKS, land="main")
    assert {*reused} == {"a", "b"}
    assert files_at(runs.project, reused["b"].head) == {"a.txt", "b.txt", "c.txt"}


def test_work_that_landed_is_done_until_it_is_reverted(runs):
    first, git = runs.first(TASKS, land="main"), runs.project.git
    runs.on_main(lambda: git("merge", "--no-ff", "-m", "Land", f"{first}/b"))
    git("branch", "-D", f"{first}/a", f"{first}/b")
    reused = runs.next(TASKS, land="main")
    assert {reused[name].head for name in "ab"} == {git("rev-parse", "main")}

    runs.on_main(lambda: git("revert", "--no-edit", "-m1", "HEAD"))
    assert {*runs.next(TASKS, land="main")} == {"c"}
