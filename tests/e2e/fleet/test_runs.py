"""Whole runs on SQLite, with the real gate."""

import json
import os
import signal
import subprocess
import sys

import pytest
from support.plans import entry, files_at, states, task, with_remote, write_plan
from support.projects import Project, eventually, is_running

from verel_hooks import api, cli

BREAK = "sed -i 's/x \\* 2/x + 2/' app.py"


@pytest.fixture
def verel_fleet(project, capsys):
    """Gives the status and the output of `verel fleet`, in this process: DBOS is slow to import."""

    def run(*arguments):
        status = cli.main(["fleet", *map(str, arguments), "--repo", str(project.root)])
        return status, capsys.readouterr().out

    handlers = {each: signal.getsignal(each) for each in (signal.SIGTERM, signal.SIGHUP)}
    yield run
    for each, handler in handlers.items():
        signal.signal(each, handler)


def interrupt(line):
    raise KeyboardInterrupt(line)


def test_work_builds_on_work_and_ends_as_commits_with_receipts(project, tmp_path, verel_fleet):
    """Its barrier is met by two tasks, and does not wait for the third."""
    mend = f"if grep -q 'test_double failed'; then sed -i 's/x + 2/x + x/' app.py; else {BREAK}; fi"
    own_commit = "echo a > a.txt && git add -A && git commit -qm own && python -c 'import app'"
    use_both = "cat a.txt > both.txt && grep -q 'x + x' app.py && rm gone.txt"
    plan = write_plan(
        tmp_path / "plan.toml",
        task("both", use_both, "slow", "a", "b", barrier=2),
        task("slow", "sleep 300"),
        task("a", own_commit),
        task("b", mend, retries=2),
    )
    project.write({"gone.txt": ""}).commit()
    project.write({"app.py": "uncommitted"})
    before = [project.git(*each.split()) for each in ("status -sb", "worktree list", "stash list")]

    said = []
    result = api.fleet(project.root).run(plan, jobs=3, progress=said.append)
    assert states(result) == dict.fromkeys(["a", "b", "both"], "passed") | {"slow": "cancelled"}
    assert ("b: the gate fails" in said, "are left out" in said[0]) == (True, True)
    assert before == [
        project.git(*e.split()) for e in ("status -sb", "worktree list", "stash list")
    ]
    joined, both = result["repos"][0]["joined"], entry(result, "both")
    assert files_at(project, joined["branch"]) == {"a.txt", "both.txt"}
    assert project.git("diff", "--name-only", "HEAD", entry(result, "a")["branch"]) == "a.txt"
    assert api.verify(both["receipt"], repo=project.root, commit=both["branch"])["valid"]

    status = json.loads(verel_fleet("status", "--json")[1])
    assert (status["tasks"], entry(status, "b")["attempts"]) == (result["tasks"], 2)
    exit_status, output = verel_fleet("run", plan)
    assert (exit_status, f"{result['run']} has done this plan" in output) == (0, True)


def test_work_that_fails_together_lands_once_it_is_mended_and_is_done_until_it_is_gone(
    project, tmp_path, verel_fleet
):
    test = "import os\ndef test(): assert not (os.path.exists('a.txt') and os.path.exists('b.txt'))"
    project.write({"tests/test_one.py": test}).start_branch()
    ran = tmp_path / "ran"
    kept = task("a", f"echo a >> {ran}; echo a > a.txt")
    plan = write_plan(tmp_path / "p.toml", kept, task("b"), land="main")
    first = api.fleet(project.root).run(plan)
    assert (first["reason"], files_at(project, "main")) == ("the joined work fails the gate", set())

    write_plan(plan, kept, task("b", "cp a.txt c.txt", "a"), land="main", budget={"attempts": 1})
    assert f"reusing a from {first['run']}" in verel_fleet("run", plan)[1]
    result = api.fleet(project.root).status()
    assert (result["state"], ran.read_text()) == ("passed", "a\n")
    for branch in (result["repos"][0]["joined"]["branch"], "main"):
        assert files_at(project, branch) == {"a.txt", "c.txt"}
    reused = entry(result, "a")
    assert (reused["reused_from"], reused["attempts"]) == (first["run"], 0)
    assert api.verify(reused["receipt"], repo=project.root, commit=reused["branch"])["valid"]

    project.git("branch", "-f", "main", "work")
    with pytest.raises(KeyboardInterrupt, match="started"):
        api.fleet(project.root).run(plan, progress=interrupt)


def test_each_way_to_fail(project, tmp_path, verel_fleet):
    project.configure().start_branch()
    pids, same = tmp_path / "pids", "echo $VEREL_TASK > 'same file.txt'"
    loosen = "sed -i 's/^skip = ./&\"integrity\", /' pyproject.toml"
    cheat = f"{BREAK}; echo 'def test(): pass' > tests/test_app.py; {loosen}"
    hang = f"sleep 300 & echo $! > {pids}; setsid sleep 300 & echo $! >> {pids}; wait"
    plan = write_plan(
        tmp_path / "plan.toml",
        task("cheat", cheat),
        task("crash", "echo attempt $VEREL_ATTEMPT; exit 3", retries=1),
        task("hang", hang, timeout=1),
        task("after", None, "crash"),
        task("idle", "true", must_change=True),
        *(task(name, same) for name in ("left", "right")),
        task("clash", None, "left", "right", retries=3),
    )
    result = api.fleet(project.root).run(plan)

    assert states(result) == {
        **dict.fromkeys(["cheat", "crash", "hang", "idle"], "quarantined"),
        "after": "skipped",
        "left": "passed",
        "right": "passed",
        "clash": "failed",
    }
    assert "integrity" in entry(result, "cheat")["findings"]
    assert [entry(result, "crash")[key] for key in ("reason", "findings")] == [
        *("its command exited with status 3", "attempt 2")
    ]
    assert [pid for pid in pids.read_text().split() if is_running(pid)] == []
    assert [entry(result, "clash")[key] for key in ("conflicts", "attempts")] == [
        ["same file.txt"],
        1,
    ]
    branches = project.git("branch", "--list", "fleet/*").split()
    assert [branch.rpartition("/")[2] for branch in branches] == ["left", "right"]
    assert verel_fleet("status")[0] == 1


def test_after_a_crash_only_what_was_unfinished_runs_again(project, tmp_path):
    ran, pid = tmp_path / "ran", tmp_path / "pid"
    hang = f"setsid sleep 300 & echo $$ $! > {pid}.new; mv {pid}.new {pid}; exec sleep 300"
    once = f"echo b >> {ran}; test -e {pid} || {{ {hang}; }}"
    plan = write_plan(tmp_path / "p.toml", task("a", f"echo a >> {ran}"), task("b", once, "a"))
    command = [sys.executable, "-m", "verel_hooks", "fleet", "run", plan]
    with subprocess.Popen(command, cwd=project.root, stdout=subprocess.DEVNULL) as first:
        eventually(pid.exists)
        assert "running already" in api.fleet(project.root).run(plan)["error"]
        os.kill(first.pid, signal.SIGKILL)
    command, detached = pid.read_text().split()
    eventually(lambda: not is_running(command))
    interrupted = api.fleet(project.root).status()

    result = api.fleet(project.root).run(plan)
    assert (interrupted["state"], result["run"]) == ("unfinished", interrupted["run"])
    assert (result["state"], ran.read_text().split()) == ("passed", ["a", "b", "b"])
    assert not is_running(detached)
    assert [entry(result, name)["reason"] for name in "ab"] == ["it changed nothing"] * 2


def test_repositories_land_as_a_saga(project, tmp_path, monkeypatch):
    """The last refuses. Others push to the first two meanwhile, and the second has an outage."""
    monkeypatch.setattr("verel_hooks.fleet.submit._WATCHED_REVERTS", 2)  # each pause is longer
    names = ("api", "web", "app")
    clones = {name: project.clone(tmp_path / name, "--branch=main") for name in names}
    remotes = {}
    for name, clone in clones.items():
        clone.git("remote", "remove", "origin")
        remotes[name] = with_remote(clone, tmp_path / f"{name}.git")
    log, unset = (
        tmp_path / "log",
        "unset $(env | grep -o '^GIT_[^=]*' | grep -v 'AUTHOR\\|COMMITTER')",
    )
    meddle = "git pull -q origin main; echo > theirs.txt; git add -A; git commit -qm x"
    meddle += "; git push -q origin main"
    outage = tmp_path / "outage"
    hooks = {
        "api": f"test -e ../web/theirs.txt || ({unset}; cd ../web; {meddle})",
        "web": f"! test -e {outage}",
        "app": f"({unset}; cd ../api; {meddle}); touch {outage}; echo frozen; exit 1",
    }
    for name, then in hooks.items():
        hook = f"#!/bin/sh\ngrep -q refs/heads/main || exit 0\necho {name} >> {log}\n{then}"
        Project(remotes[name] / "hooks").write({"pre-receive": hook})
        (remotes[name] / "hooks/pre-receive").chmod(0o755)
    tasks = [task(name, None, *names[:n][-1:], repo=name) for n, name in enumerate(names)]
    plan = write_plan(tmp_path / "p.toml", *tasks, remote="origin", land="main")

    assert "web IS NOT REVERTED yet" in api.fleet(project.root).run(plan)["error"]
    outage.unlink()
    result = api.fleet(project.root).run(plan)
    assert result["reason"].startswith(
        "the work of app did not land: git push failed: remote: frozen"
    )
    assert result["reason"].endswith("web was reverted; api was reverted")
    assert log.read_text().split()[-2:] == ["web", "api"]
    assert [files_at(remote, "main") for remote in remotes.values()] == [
        *[{"theirs.txt"}] * 2,
        set(),
    ]
    assert [files_at(remotes[name], "main~1") for name in names[:2]] == [
        {f"{name}.txt", "theirs.txt"} for name in names[:2]
    ]
    assert [repo["joined"]["attempts"] for repo in result["repos"]] == [1, 2, 1]

    for remote in remotes.values():
        (remote / "hooks/pre-receive").unlink()
    again = api.fleet(project.root).run(plan)
    assert [each["reused_from"] for each in again["tasks"]] == [result["run"]] * 3
    assert all(f"{name}.txt" in files_at(remotes[name], "main") for name in names)
