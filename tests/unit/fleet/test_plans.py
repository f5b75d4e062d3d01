"""Reading plans, and deciding what may start."""

import json

from hypothesis import given
from hypothesis import strategies as st
from support.manual import example
from support.plans import task
from support.projects import REPOSITORY

from pytest_verel.system import toml_files
from verel_hooks.fleet.messages import VERSION, Job, JobOutcome, JobResult, Repo, RunSpec
from verel_hooks.fleet.plan import checked_plan
from verel_hooks.fleet.ready_tasks import TaskScheduler


def test_the_manuals_plan_is_sound():
    plan = checked_plan(toml_files.loads(example("fleet", "toml")))
    assert ([each.id for each in plan.task], plan.budget.attempts) == (["coupons", "docs"], 10)


def scheduler_of(*tasks, attempts=None):
    plan = checked_plan({"task": [{"repo": "."} | each for each in tasks]})
    repos = {n: Repo(name=n, url=n, root=n, prefix=".", start="0", land=None) for n in (".", "api")}
    common = {"run": "r", "key": "k", "home": "h", "queue": "q", "deadline": 0, "stage": None}
    return TaskScheduler(RunSpec(**common, attempts=attempts, repos=repos, tasks=plan.task))


def end(scheduler, name, outcome=JobOutcome.PASSED):
    scheduler.record(name, JobResult(outcome=outcome, commit=name.upper()))
    return {job.name: [*job.heads] for job in scheduler.ready()}


def test_barriers():
    ways = [task(name) for name in "abc"]
    barriers = {"all": "all", "one": 1, "two": 2, "any": "optional"}
    scheduler = scheduler_of(
        *ways, *(task(n, None, *"abc", barrier=b) for n, b in barriers.items())
    )
    assert [job.name for job in scheduler.ready()] == ["a", "b", "c"]
    assert end(scheduler, "c") == {"one": ["c"]}
    assert (end(scheduler, "a", JobOutcome.FAILED), scheduler.states["all"]) == ({}, "skipped")
    assert end(scheduler, "b") == {"two": ["b", "c"], "any": ["b", "c"]}


def test_what_a_barrier_did_without_is_left_out_and_work_passes_through_other_repositories():
    scheduler = scheduler_of(
        *(task(name) for name in "ab"),
        task("c", None, "a", "b", barrier=1, repo="api"),
        task("d", None, "c"),
    )
    list(scheduler.ready())
    assert (scheduler.cancel_unneeded(), end(scheduler, "b"), scheduler.cancel_unneeded()) == (
        [],
        {"c": []},
        ["a"],
    )
    assert end(scheduler, "c") == {"d": ["b"]}
    end(scheduler, "d")
    assert scheduler.work() == {".": {"d": "D"}, "api": {"c": "C"}}


@given(st.data())
def test_whatever_happens_every_task_ends_and_the_budget_holds(data):
    tasks = []
    for number in range(data.draw(st.integers(1, 6))):
        deps = (
            data.draw(st.sets(st.sampled_from([f"t{n}" for n in range(number)]))) if number else []
        )
        barrier = data.draw(st.sampled_from(["all", "optional", *range(1, len(deps) + 1)]))
        tasks.append(task(f"t{number}", None, *sorted(deps), barrier=barrier, retries=number % 3))
    budget = data.draw(st.integers(1, 12))
    scheduler, running, attempts = scheduler_of(*tasks, attempts=budget), [], 0
    while running := running + list(scheduler.ready()):
        job, attempts = running.pop(data.draw(st.integers(0, len(running) - 1))), attempts + 1
        assert {scheduler.states[name] for name in job.heads} <= {"passed"}
        assert job.attempt <= job.task.retries + 1
        scheduler.record(
            job.name, JobResult(outcome=data.draw(st.sampled_from(JobOutcome)), commit="c")
        )
    assert (attempts <= budget, {"waiting", "running"} & {*scheduler.states.values()}) == (
        True,
        set(),
    )


def test_what_a_released_version_queued_is_still_understood():
    """Never regenerate these files: add a folder for a new version."""
    for kept in (REPOSITORY / "tests/fleet/released").iterdir():
        order, job = (json.loads((kept / name).read_text()) for name in ("order.json", "job.json"))
        scheduler = TaskScheduler(RunSpec.model_validate(order))
        list(scheduler.ready())
        scheduler.record("a", Job.model_validate(job).after)
        assert (kept.name, [*scheduler.ready()]) == (VERSION, [Job.model_validate(job)])
