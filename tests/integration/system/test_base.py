"""Which commit a change is measured against, and what the change then holds."""

import json
import os

import pytest
from support.projects import Project

from pytest_verel.errors import GitError, SettingsError
from pytest_verel.system.change import find_change
from pytest_verel.system.inputs import Checkout


def change_of(project, requested=None, **environ):
    checkout = Checkout.at(project.root, {**os.environ, **environ})
    return find_change(checkout, checkout.snapshot().files, requested)


def github(tmp_path, event, **environ):
    (tmp_path / "event.json").write_text(json.dumps(event))
    return {"GITHUB_EVENT_PATH": str(tmp_path / "event.json"), **environ}


@pytest.fixture
def history(folder):
    """`main` has two commits, `work` forks from the first, and `release` is `work`'s parent."""
    fork = folder.write({"a.py": "1"}).commit()
    tip = folder.write({"later.py": ""}).commit()
    folder.git("checkout", "-b", "release", fork)
    release = folder.write({"r.py": ""}).commit()
    folder.git("checkout", "-b", "work")
    folder.write({"w.py": ""}).commit()
    return folder, {"fork": fork, "tip": tip, "release": release}


def test_on_a_branch_it_is_the_merge_base_with_the_default_branch(history):
    project, commits = history
    change = change_of(project.write({"untracked é.py": ""}))
    assert (change.base.commit, change.files) == (
        commits["fork"],
        {"r.py", "w.py", "untracked é.py"},
    )


def test_the_remotes_default_branch_wins_over_the_local_one(history, tmp_path):
    project, commits = history
    project.git("checkout", "main")
    clone = project.clone(tmp_path / "clone")
    clone.write({"unpushed.py": ""}).commit()
    change = change_of(clone)
    assert (change.base.commit, change.files) == (commits["tip"], {"unpushed.py"})


def test_a_detached_head_has_a_base(history):
    project, commits = history
    project.git("checkout", "--detach")
    assert change_of(project).base.commit == commits["fork"]


def test_a_requested_base_wins_and_must_exist(history):
    project, commits = history
    assert change_of(project, "release", GITHUB_BASE_REF="main").base.commit == commits["release"]
    with pytest.raises(SettingsError, match="'nope' is no branch"):
        change_of(project, "nope")


@pytest.mark.parametrize("variable", ["GITHUB_BASE_REF", "CI_MERGE_REQUEST_TARGET_BRANCH_NAME"])
def test_a_pull_request_is_measured_from_its_target(history, variable):
    project, commits = history
    assert change_of(project, **{variable: "release"}).base.commit == commits["release"]


def test_a_push_counts_on_the_default_branch_only(history, tmp_path):
    project, commits = history

    def pushed(branch, before):
        event = {"before": before, "repository": {"default_branch": "main"}}
        project.git("checkout", branch)
        return change_of(project, **github(tmp_path, event, GITHUB_REF=f"refs/heads/{branch}"))

    assert pushed("main", commits["fork"]).base.commit == commits["fork"]
    assert pushed("work", commits["release"]).base.commit == commits["fork"]
    assert pushed("main", commits["release"]).base.commit == commits["fork"]  # by force
    assert pushed("main", "1" * 40).base.hidden
    assert [pushed(to, commits["fork"]).base.is_merged for to in ("main", "work")] == [True, False]
    assert pushed("main", "0" * 40).base.commit is None
    gitlab = {"CI_DEFAULT_BRANCH": "main", "CI_COMMIT_BRANCH": "main"}
    assert change_of(project, CI_COMMIT_BEFORE_SHA=commits["fork"], **gitlab).files == {"later.py"}


@pytest.fixture
def in_a_fork(history, tmp_path):
    """A job's clone of a fork, whose own `main` is the change."""
    project, commits = history
    project.git("checkout", "-B", "main")
    clone = project.clone(tmp_path / "fork")
    clone.git("checkout", "--detach")
    return clone, commits


@pytest.mark.parametrize("requested", [None, "origin/main"])
def test_a_request_from_a_forks_main_is_no_empty_change(in_a_fork, tmp_path, requested):
    clone, commits = in_a_fork
    gitlab = {"CI": "true", "CI_MERGE_REQUEST_TARGET_BRANCH_NAME": "main"}
    change = change_of(clone, requested, **gitlab, CI_MERGE_REQUEST_DIFF_BASE_SHA=commits["fork"])
    assert (change.files, change.base.is_merged) == ({"r.py", "w.py"}, False)
    assert change_of(clone, requested, **gitlab).base.hidden

    event = {"pull_request": {"base": {"sha": commits["fork"]}}}
    job = github(tmp_path, event, CI="true", GITHUB_BASE_REF="main")
    assert change_of(clone, requested, **job).files == {"r.py", "w.py"}


def test_nor_does_a_forks_main_vouch_for_a_part_of_the_change(in_a_fork, tmp_path):
    clone, commits = in_a_fork
    head = {"sha": clone.write({"more.py": ""}).commit(), "repo": {"full_name": "fork/app"}}

    def change(target):
        base = {"sha": target, "repo": {"full_name": "team/app"}}
        event = {"pull_request": {"base": base, "head": head}}
        return change_of(clone, **github(tmp_path, event, CI="true", GITHUB_BASE_REF="main"))

    assert change(commits["fork"]).files == {"r.py", "w.py", "more.py"}
    assert change("1" * 40).base.hidden


def test_ci_grades_the_last_commit_unless_it_says_that_no_change_started_it(in_a_fork):
    clone, _ = in_a_fork
    assert change_of(clone, CI="true").files == {"w.py"}
    assert not change_of(clone, CI="true", CI_PIPELINE_SOURCE="schedule").size
    assert not change_of(clone, "HEAD", CI="true").size
    assert not change_of(clone).size


@pytest.mark.parametrize(
    ("path", "is_merged"),
    [("verel-waivers.toml", False), ("w.py", False), ("new.py", True), ("build/conftest.py", True)],
)
def test_a_request_that_a_ci_job_has_not_committed_was_never_merged(in_a_fork, path, is_merged):
    clone, _ = in_a_fork
    change = change_of(clone.write({path: "# edited"}), CI="true")
    assert (change.files, change.base.is_merged) == ({"w.py", path}, is_merged)


def test_work_on_a_branch_that_a_ci_job_made_is_the_whole_change(in_a_fork):
    clone, _ = in_a_fork
    clone.git("checkout", "-b", "agent")
    change = change_of(clone.write({"new.py": ""}), CI="true")
    assert (change.files, change.base.is_merged) == ({"new.py"}, False)


def test_in_ci_a_clone_of_one_branch_lacks_its_base(history):
    folder, _ = history
    folder.git("branch", "-D", "main")
    assert (change_of(folder, CI="true").base.hidden, change_of(folder).base.hidden) == (
        True,
        False,
    )


def test_the_default_branch_with_no_remote_has_no_base_and_is_measured_from_head(folder):
    head = folder.write({"a.py": ""}).commit()
    change = change_of(folder.write({"b.py": ""}))
    assert (change.base.commit, change.since, change.files) == (None, head, {"b.py"})


def test_with_no_commit_or_no_git_all_is_new(folder):
    assert change_of(folder.write({"a.py": ""})).files == {"a.py"}
    folder.git("init")
    assert (change_of(folder).since, change_of(folder).files) == (None, {"a.py"})


@pytest.mark.parametrize("options", [[], ["--no-single-branch"], ["--branch=main"]], ids=str)
def test_a_shallow_clone_is_never_read_as_no_change(history, tmp_path, options):
    clone = history[0].clone(tmp_path / "clone", "--depth=1", *options)
    assert change_of(clone).base.hidden
    assert change_of(clone, GITHUB_BASE_REF="main").base.hidden


def test_a_shallow_clone_that_reaches_the_base_has_one(history, tmp_path):
    project, commits = history
    project.git("checkout", "main")
    project.write({"more.py": ""}).commit()
    clone = project.clone(tmp_path / "clone", "--depth=2")
    assert change_of(clone, "HEAD~1").base.commit == commits["tip"]


def test_renames_and_deletions_are_changes_whatever_git_is_set_to_show(project):
    for setting in ("diff.renames=true", "diff.external=true", "diff.relative=true"):
        project.git("config", *setting.split("="))
    project.git("mv", "app.py", "renamed.py")
    change = change_of(project)
    assert (change.files, change.others) == ({"renamed.py"}, {"app.py"})


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
def test_an_edit_that_git_is_told_to_overlook_is_a_change(project, flag):
    project.git("update-index", flag, "app.py")
    assert change_of(project.write({"app.py": "edited"})).files == {"app.py"}


def test_a_hooks_git_variables_do_not_lead_to_another_repository(project, tmp_path):
    other = Project(tmp_path / "other").start_branch()
    elsewhere = {"GIT_DIR": str(other / ".git"), "GIT_INDEX_FILE": str(other / ".git/index")}
    assert change_of(project.write({"app.py": ""}), **elsewhere).files == {"app.py"}


def test_a_repository_that_git_distrusts_is_not_taken_for_none(project):
    with pytest.raises(GitError, match=r"safe\.directory"):
        change_of(project, GIT_TEST_ASSUME_DIFFERENT_OWNER="1")
