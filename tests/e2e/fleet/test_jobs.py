"""Tasks with the real gate, run in this process. `test_runs.py` has them run by a worker."""

import os

from support.plans import task, write_plan

from verel_hooks.fleet import run_job
from verel_hooks.fleet.messages import Job, JobOutcome, Repo
from verel_hooks.fleet.plan import Task, read_plan
from verel_hooks.fleet.ready_tasks import TaskScheduler
from verel_hooks.project.locate import project_at


def run_tasks(project, plan):
    """Return the scheduler once every task has ended, and the task of each attempt."""
    from verel_hooks.fleet.resolve_plan import resolve

    spec, _ = resolve(read_plan(plan), plan, project_at(project.root), shared=False)
    scheduler, attempts = TaskScheduler(spec), []
    while jobs := [*scheduler.ready()]:
        for job in jobs:
            attempts.append(job.name)
            scheduler.record(job.name, run_job.perform(job, job.attempt, [], lambda: None))
    return scheduler, attempts


def test_the_budget_of_time_is_hard(project, tmp_path):
    plan = write_plan(tmp_path / "p.toml", task("a", "sleep 300", retries=9), budget={"seconds": 1})
    scheduler, attempts = run_tasks(project, plan)
    assert (scheduler.states, attempts) == ({"a": "failed"}, ["a"])
    assert scheduler.reasons["a"] == "the budget of time is spent"


def test_no_task_starts_on_work_that_fails_together_even_one_that_would_mend_it(project):
    test = "import os\ndef test(): assert not (os.path.exists('a.txt') and os.path.exists('b.txt'))"
    root, start, heads = str(project.root), project.write({"tests/test_one.py": test}).commit(), {}
    for name in "ab":
        heads[name] = project.write({f"{name}.txt": name}).commit()
        project.git("reset", "--hard", start)
    repo = Repo(name=".", url=root, root=root, prefix=".", start=start, land=None)
    work = Task(id="c", run="rm a.txt", deps=[*heads])
    job = Job(
        run="r", name="c", attempt=1, repo=repo, deadline=1e10, stage=None, heads=heads, task=work
    )

    result = run_job.perform(job, 1, [], lambda: None)

    assert result.outcome is JobOutcome.BLOCKED
    assert result.reason == "the joined work of a, b fails the gate"


def test_a_task_is_gated_against_its_dependencys_work_in_another_repository(
    project, tmp_path, monkeypatch
):
    library = project.clone(tmp_path / "library").write({"src/shared.py": "OLD = 4\n"})
    library.commit()
    project.write(
        {"tests/test_shared.py": "from shared import OLD\ndef test(): assert OLD"}
    ).commit()
    monkeypatch.setenv("PYTHONPATH", str(library / "src"), prepend=os.pathsep)
    plan = write_plan(
        tmp_path / "p.toml",
        task("rename", "echo NEW = 4 > src/shared.py", repo="library"),
        task(
            "follow",
            "grep NEW ../library/src/shared.py && sed -i s/OLD/NEW/g tests/test_shared.py",
            "rename",
        ),
        task("ignore", None, "rename"),
    )
    scheduler, _ = run_tasks(project, plan)
    assert scheduler.states == {"rename": "passed", "follow": "passed", "ignore": "quarantined"}
