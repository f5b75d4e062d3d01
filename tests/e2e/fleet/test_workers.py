"""Several workers on real Postgres, and the fence that keeps a stale one out."""

import os
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from support import servers
from support.plans import entry, files_at, states, task, with_remote, write_plan
from support.projects import eventually, is_running

from pytest_verel.errors import GitError
from verel_hooks import api
from verel_hooks.fleet import run_job
from verel_hooks.fleet.clone import Clone
from verel_hooks.fleet.messages import Job, Repo
from verel_hooks.fleet.plan import Task
from verel_hooks.fleet.push_fencing import Fence, StaleError
from verel_hooks.project.locate import project_at


@pytest.fixture
def remote(project, tmp_path):
    remote = with_remote(project, tmp_path / "remote.git")
    assert project.verel("fleet", "hook", remote.root).status == 0
    return remote


@pytest.fixture(scope="module")
def postgres():
    with servers.postgres() as server:
        yield server


@pytest.fixture
def fleet(project, remote, postgres, tmp_path, monkeypatch):
    """Gives a way to start a worker, on a machine of its own."""

    def start(name):
        (home := tmp_path / name).mkdir()
        env = os.environ | {"WHO": name, "XDG_CACHE_HOME": str(home)}
        command = [sys.executable, "-m", "verel_hooks", "fleet", "worker", "--lease=3"]
        log = stack.enter_context((tmp_path / f"{name}.log").open("w"))
        worker = stack.enter_context(subprocess.Popen(command, cwd=home, env=env, stdout=log))
        stack.callback(worker.kill)
        return worker

    with ExitStack() as stack:
        monkeypatch.setenv("VEREL_FLEET_DATABASE", postgres.url(postgres.new_database()))
        yield start


def test_one_worker_is_killed_and_one_paused_and_every_task_lands_once(
    project, remote, fleet, tmp_path
):
    def held(name):
        """The first two workers to take it are held until they are let go."""
        wait = f"touch {tmp_path}/$WHO.holds; until test -e {tmp_path}/go; do sleep 0.1; done"
        return task(name, f"test $WHO = survivor || {{ {wait}; }}; echo $WHO >> {name}.txt")

    tasks = [held("a"), held("b"), task("c", None, "a", "b")]
    plan = write_plan(
        tmp_path / "p.toml", *tasks, remote="origin", land="main", budget={"seconds": 200}
    )
    killed, paused = fleet("killed"), fleet("paused")
    with ThreadPoolExecutor() as pool:
        running = pool.submit(api.fleet(project.root).run, plan)
        eventually(lambda: running.done() or len([*tmp_path.glob("*.holds")]) == 2)
        killed.kill()
        paused.send_signal(signal.SIGSTOP)
        (tmp_path / "go").touch()  # the paused one's command now ends well
        survivor = fleet("survivor")
        result = running.result()
    refs = remote.git("for-each-ref")
    paused.send_signal(signal.SIGCONT)
    eventually(lambda: "its result is refused" in (tmp_path / "paused.log").read_text())

    assert (states(result), result["state"]) == (dict.fromkeys("abc", "passed"), "passed")
    assert [remote.git("show", f"main:{name}.txt") for name in "ab"] == ["survivor"] * 2
    subjects = remote.git("log", "--all", "--format=%s").splitlines()
    assert [subjects.count(name) for name in "abc"] == [1, 1, 1]
    assert (remote.git("for-each-ref"), api.fleet(project.root).status()["tasks"]) == (
        refs,
        result["tasks"],
    )
    landed = result["repos"][0]["joined"]
    assert api.verify(landed["receipt"], repo=project.root, commit=remote.git("rev-parse", "main"))[
        "valid"
    ]
    assert {f"-{survivor.pid}-" in entry(result, name)["worker"] for name in "abc"} == {True}


def test_a_cancelled_run_stops_its_task_and_a_stopped_worker_exits(project, fleet, tmp_path):
    pid = tmp_path / "pid"
    plan = write_plan(tmp_path / "p.toml", task("a", f"echo $$ > {pid}; exec sleep 300"))
    worker = fleet("worker")
    with ThreadPoolExecutor() as pool:
        running = pool.submit(api.fleet(project.root).run, plan)
        sleeper = eventually(lambda: pid.exists() and pid.read_text().strip())
        assert "no run from this project" in api.fleet(tmp_path).cancel()["error"]
        assert api.fleet(project.root).cancel()["state"] == running.result()["state"] == "cancelled"
    eventually(lambda: not is_running(sleeper))
    worker.terminate()
    assert worker.wait(60) == 0


def test_an_unreachable_database_is_an_error_that_keeps_its_password(project, tmp_path):
    with socket.socket() as held:  # ours, and not listening
        held.bind(("127.0.0.1", 0))
        url = f"postgresql://me:hunter2@127.0.0.1:{held.getsockname()[1]}/fleet"
        error = api.fleet(project.root, database=url).run(write_plan(tmp_path / "p", task("a")))[
            "error"
        ]
    assert ("cannot be used" in error, "hunter2" in error) == (True, False)


def test_a_stale_worker_cannot_push_even_by_force(project, remote, tmp_path):
    clone, work = Clone(project_at(project.root), str(remote.root)), project.commit()
    stale, fresh = Fence(clone, "run", "a", 1), Fence(clone, "run", "a", 2)
    stale.claim()
    old = remote.git("rev-parse", "refs/verel/fleet/run/a")
    fresh.claim()

    with pytest.raises(GitError, match="stale info"):
        stale.deliver({stale.branch: (None, work)})
    with pytest.raises(StaleError):
        stale.claim()
    branch, fence = f"{work}:{stale.branch}", f"{old}:refs/verel/fleet/run/a"
    for refs, refusal in (
        ([branch, fence], "stale token 1"),
        ([branch], "together with its fence"),
    ):
        assert refusal in project.run("git", "push", "--force", "origin", *refs).stderr
    assert remote.git("branch", "--list", "fleet/*") == ""
    fresh.deliver({fresh.branch: (None, work)})
    assert remote.git("rev-parse", fresh.branch) == work


def test_the_remotes_own_hook_still_has_its_say(project, tmp_path):
    remote = with_remote(project, tmp_path / "remote.git")
    remote.write({"hooks/pre-receive": "#!/bin/sh\n! grep refs/heads/frozen"})
    (remote / "hooks/pre-receive").chmod(0o755)
    assert [project.verel("fleet", "hook", remote.root).status for _ in "12"] == [0, 0]
    pushes = (project.run("git", "push", "origin", f"HEAD:{name}") for name in ("free", "frozen"))
    assert [push.status for push in pushes] == [0, 1]


def test_work_that_was_pushed_but_not_recorded_is_gated_again_and_not_done_again(project, tmp_path):
    root, ran = str(project.root), tmp_path / "ran"
    repo = Repo(name=".", url=root, root=root, prefix=".", start=project.commit(), land=None)
    work = Task(id="a", run=f"echo once >> {ran}; echo > a.txt")
    job = Job(
        run="r", name="a", attempt=1, repo=repo, deadline=1e10, stage=None, heads={}, task=work
    )
    first, second = (run_job.perform(job, token, [], lambda: None) for token in (1, 2))
    assert (second.passed, second.commit, ran.read_text()) == (True, first.commit, "once\n")
    assert files_at(project, "fleet/r/a") == {"a.txt"}

    project.git("branch", "-f", "fleet/r/a", project.write({"app.py": "forged"}).commit())
    redone = run_job.perform(job, 3, [], lambda: None)
    assert project.git("diff", "--name-only", repo.start, "fleet/r/a") == "a.txt"
    assert (redone.passed, ran.read_text()) == (True, "once\nonce\n")
