"""`verel install` and `verel uninstall`."""

import os

import pytest
from support.projects import APP, BROKEN_APP, FAIL, PASS, Project

from verel_hooks import api

# As husky's do, it goes by its own name and finds a file beside it.
THEIRS = '#!/bin/sh\n. "$(dirname "$0")/.shared"\n'
SHARED = 'echo "$(basename "$0") $1 $(cat)" >> "$(dirname "$0")/said"; exit $VERDICT\n'


def contents(folder):
    return {file.name: (file.read_bytes(), file.lstat().st_mode) for file in folder.iterdir()}


@pytest.mark.parametrize("hooks", [".git/hooks", "tools/git hooks"])
def test_earlier_hooks_run_first_and_come_back_as_they_were(project, origin, hooks):
    project.write({f"{hooks}/pre-commit": THEIRS, f"{hooks}/.shared": SHARED})
    (project / hooks / "pre-commit").chmod(0o750)
    (project / hooks / "pre-push").symlink_to("pre-commit")
    if hooks != ".git/hooks":
        project.git("config", "core.hooksPath", hooks)
    before, settings = contents(project / hooks), project.git("config", "--list")

    for _ in range(2):
        assert project.verel("install", cwd="tests").status == 0
    project.stage({"app.py": BROKEN_APP})
    vetoed = project.try_commit(env={"VERDICT": "3"})
    assert (vetoed.status, vetoed.report) == (1, None)
    assert project.try_commit().outcome == FAIL
    assert project.run("git", "push", "origin", "work").outcome == PASS
    said = [line.split()[:3] for line in (project / hooks / "said").read_text().splitlines()]
    (project / hooks / "said").unlink()
    assert said == [["pre-commit"], ["pre-commit"], ["pre-push", "origin", "refs/heads/work"]]

    assert project.verel("uninstall").status == 0
    assert (contents(project / hooks), project.git("config", "--list")) == (before, settings)
    assert list((project / hooks).parent.glob("*hooks.*")) == []


def test_a_hook_that_has_replaced_ours_is_never_overwritten(project):
    project.write({".git/hooks/pre-push": "first"})
    api.install(project.root)
    before = contents(project.write({".git/hooks/pre-push": "second"}) / ".git/hooks")
    assert "has replaced our hook" in api.install(project.root)["error"]
    assert contents(project / ".git/hooks") == before
    api.uninstall(project.root)
    assert [
        (project / f".git/hooks/pre-push{end}").read_text() for end in ("", ".before-verel")
    ] == [
        "second",
        "first",
    ]


def test_a_folder_of_hooks_for_all_repositories_gates_only_those_that_asked(
    project, tmp_path, monkeypatch
):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    project.git("config", "--global", "core.hooksPath", tmp_path / "hooks")
    other = Project(tmp_path / "other").populate().start_branch()
    for repository in (project, other):
        api.install(repository.root)
    api.uninstall(other.root)
    statuses = [each.stage({"app.py": BROKEN_APP}).try_commit().status for each in (project, other)]
    assert statuses == [1, 0]


def test_each_project_of_a_repository_is_gated_from_any_worktree(folder, tmp_path):
    for name in ("one", "two é"):
        Project(folder / name).populate()
    folder.start_branch().git("worktree", "add", "-b", "side", tmp_path / "side")
    for name in ("one", "two é"):
        api.install(tmp_path / "side" / name)

    assert (
        folder.stage({"two é/app.py": BROKEN_APP}).write({"two é/app.py": APP}).try_commit().status
    )
    assert api.verify(repo=folder / "one", commit="HEAD")["differences"]["changed"] == [
        "two é/app.py"
    ]
    assert api.uninstall(folder / "two é")["hooks"] == ["the hooks stay, for one"]
    assert folder.try_commit().status == 0


def test_where_there_can_be_no_hooks_it_says_so(project, tmp_path):
    project.git("config", "core.hooksPath", os.devnull)
    assert "hooks are switched off" in api.install(project.root)["error"]
    result = project.verel("install", "--repo", tmp_path)
    assert (result.status, "is in no repository" in result.stderr) == (2, True)
