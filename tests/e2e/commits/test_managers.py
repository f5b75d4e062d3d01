"""The native hooks beside the real prek and pre-commit, in any order of installing."""

import json
import os
import sys
from pathlib import Path

import pytest
from support.projects import BROKEN_APP, FAIL, PASS, Project, needs, published_hooks

from pytest_verel.system.inputs import Checkout
from verel_hooks import api
from verel_hooks.manage.doctor import _Doctor

PROGRAMS = Path(sys.executable).parent
NOTE = "sh -c 'echo {} >> \"$(git rev-parse --git-dir)/ran\"'"
TEAMS = {"id": "team", "name": "team", "language": "system", "always_run": True}
TEAMS |= {"entry": NOTE.format("team"), "pass_filenames": False}
SETTINGS = json.dumps({"repos": [{"repo": "local", "hooks": [TEAMS]}]})


@pytest.fixture(autouse=True)
def _own_stores(tmp_path, monkeypatch):
    needs(module="prek")
    needs(module="pre_commit")
    monkeypatch.setenv("PREK_HOME", str(tmp_path / "prek"))
    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path / "pre-commit"))


def do(project, steps):
    """`+NAME` installs and `-NAME` uninstalls. `!NAME` installs by force."""
    for step in steps.split():
        verb = "uninstall" if step[0] == "-" else "install"
        if step[1:] == "verel":
            assert getattr(api, verb)(project.root)["error"] is None
        elif step[1:] == "script":
            project.write({".git/hooks/pre-commit": f"#!/bin/sh\n{NOTE.format('script')}"})
            (project / ".git/hooks/pre-commit").chmod(0o755)
        elif step[1:] == "entry":
            (project / ".git/hooks/pre-commit").unlink()
        else:
            done = project.run(PROGRAMS / step[1:], verb, *["-f"] * (step[0] == "!"))
            assert done.status == 0, done.output


def doctor(project):
    return dict(_Doctor(Checkout.at(project.root, os.environ)).checks())["hooks"]()


@pytest.mark.parametrize(
    ("steps", "ran"),
    [
        ("+prek +verel +prek +verel", "gate team"),
        ("+verel +prek +verel +prek", "gate team"),
        ("+verel +prek -verel", "team"),
        ("+prek +verel -prek", "gate"),
        ("+verel !prek +verel", "gate team"),
        ("+script +prek +verel +prek", "script gate team"),
        ("+script +verel +prek -verel", "script team"),
        ("+script +prek +verel -prek -verel", "script"),
        ("+prek +verel -entry -verel +prek", "team"),
        ("+verel +pre-commit +prek +verel", "gate team"),
    ],
)
def test_each_hook_runs_once(project, steps, ran):
    """The launcher only notes that it was started, since a gate takes seconds."""
    project.stage({".pre-commit-config.yaml": SETTINGS})
    do(project, steps)
    if (project / ".git/hooks/verel-launch").exists():
        project.write({".git/hooks/verel-launch": NOTE.format("gate")})
    result = project.try_commit()
    assert (result.status, (project / ".git/ran").read_text().split()) == (0, ran.split())


def test_under_a_prek_of_one_folder_commits_and_pushes_are_gated(folder, tmp_path):
    service = Project(folder / "service").populate().write({".pre-commit-config.yaml": SETTINGS})
    folder.start_branch().git("init", "--bare", tmp_path / "origin")
    assert service.run(PROGRAMS / "prek", "install", "-tpre-commit", "-tpre-push").status == 0
    api.install(service.root)

    assert service.run("git", "push", tmp_path / "origin", "work").outcome == PASS
    assert service.stage({"app.py": BROKEN_APP}).try_commit().outcome == FAIL


def test_prek_runs_the_hooks_that_its_own_settings_list(project, origin, tmp_path):
    ours = published_hooks(tmp_path / "pytest-verel")
    settings = f'[[repos]]\nrepo = "{ours.root}"\nrev = "{ours.commit()}"\n'
    settings += 'hooks = [{ id = "verel-precommit" }, { id = "verel-prepush" }]'
    project.write({"prek.toml": settings}).git("config", "verel.python", sys.executable)
    project.write({"app.py": BROKEN_APP}).commit()
    assert doctor(project) == ("warn", "none. Run `prek install -t pre-commit -t pre-push`")
    do(project, "+prek")
    assert doctor(project) == (
        "warn",
        "pre-commit, but not pre-push. Run `prek install -t pre-push`",
    )
    project.run(PROGRAMS / "prek", "install", "-t", "pre-push")
    assert doctor(project) == ("ok", "pre-commit, pre-push")
    assert api.init(project.root, dry_run=True)["hooks"] == []
    assert "still run" in api.uninstall(project.root)["hooks"][0]

    pushed = project.run("git", "push", "origin", "work", env={"VIRTUAL_ENV": sys.prefix})
    assert (pushed.status, pushed.grader("tests")["summary"]) == (1, "1 failed")


def test_doctor_sees_that_a_manager_has_dropped_our_hook_or_runs_another(project):
    do(project.write({".pre-commit-config.yaml": SETTINGS}), "+verel !prek")
    said = "pre-merge-commit, pre-push, but not pre-commit. Run `verel install`"
    assert doctor(project) == ("warn", said)
    do(project, "+pre-commit")
    assert doctor(project)[0] == "fail"
