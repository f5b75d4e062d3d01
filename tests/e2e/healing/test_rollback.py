"""`verel rollback`, on real history."""

import subprocess
import sys

import pytest
from support.projects import APP, BROKEN_APP, eventually

from verel_hooks import api

OPINION = """
    from pytest_verel import Grader, Issue

    def pytest_verel_graders():
        dislike = Issue(message="I dislike it", severity="critical", confidence="high")
        return [Grader("judge", lambda _: [dislike], kind="llm_judge", stages=["post-merge"])]
"""


def outside(project, tmp_path, statement):
    """A test whose fate does not lie in the repository. `runs` counts its runs."""
    (tmp_path / "runs").touch()
    project.configure(verel=f'confinement.allow = ["{tmp_path}/runs"]').commit()
    return {
        "tests/test_outside.py": f"""
            import os, time

            def test_outside():
                with open({str(tmp_path / "runs")!r}, "a") as file:
                    runs = file.write(".") and file.tell()
                {statement}
        """
    }


def test_a_bad_merge_is_reverted_but_only_when_told(project, state_of, tmp_path):
    project.write({"app.py": BROKEN_APP}).commit()
    project.git("checkout", "main")
    project.write({"kept.txt": ""}).commit()
    project.git("merge", "--no-ff", "--message=Bring `work` in", "work")
    remote = project.clone(tmp_path / "remote", "--bare")
    project.git("remote", "add", "origin", remote.root)
    uncommitted = {"notes.txt": "mine", "app.py": "mine"}
    merge, before = project.git("rev-parse", "HEAD"), state_of(project.write(uncommitted))

    dry = project.verel("rollback")
    assert dry.status == 1
    assert all(text in dry.stdout for text in ("WOULD-REVERT", "test_double"))
    assert state_of(project) == before

    project.git("restore", "app.py")
    result = api.rollback(project.root, apply=True)
    assert [run["verdict"] for run in result["runs"]] == ["fail", "pass", "fail"]
    assert project.git("rev-parse", "HEAD", "HEAD^").split() == [result["revert"], merge]
    assert project.git("log", "-1", "--format=%s") == 'Revert "Bring `work` in"'
    assert ((project / "app.py").read_text(), (project / "kept.txt").exists()) == (APP, True)
    assert project.git("status", "--porcelain") == "?? notes.txt"
    assert remote.git("rev-parse", "main") == merge
    assert api.rollback(project.root, apply=True)["outcome"] == "healthy"


def test_an_older_commit_stays_if_later_ones_need_it(project, state_of):
    bad = project.write({"app.py": BROKEN_APP, "util.py": ""}).commit()
    project.write({"tests/test_util.py": "import util\ndef test(): assert util"}).commit()
    before = state_of(project)

    result = api.rollback(project.root, commit=bad, apply=True)

    assert (result["outcome"], state_of(project)) == ("refused", before)
    assert "brings new failures" in result["reason"]


def test_an_older_commit_is_reverted(project):
    bad = project.write({"app.py": BROKEN_APP}).commit()
    project.write({"later.txt": ""}).commit()

    assert api.rollback(project.root, commit=bad, apply=True)["outcome"] == "reverted"
    assert ((project / "app.py").read_text(), (project / "later.txt").exists()) == (APP, True)


def refusal(project, state_of):
    before = state_of(project)
    result = api.rollback(project.root, apply=True)
    assert (result["outcome"], state_of(project)) == ("refused", before), result
    return result["reason"]


def test_a_failure_that_does_not_repeat_authorises_nothing(project, state_of, tmp_path):
    project.write(outside(project, tmp_path, "assert runs > 1")).commit()
    assert "did not repeat" in refusal(project, state_of)


def test_nor_does_one_that_the_parent_had(project, state_of):
    project.write({"app.py": BROKEN_APP}).commit()
    project.commit()
    assert "does not pass on the parent" in refusal(project, state_of)


@pytest.mark.parametrize(
    "files",
    [
        {"conftest.py": "import os\nos._exit(0)\n"},
        {"requirements.txt": "rare\n", "app.py": "import rare\n" + APP},
    ],
    ids=["no-verdict", "not-yet-installed"],
)
def test_nor_does_imprecise_evidence(project, state_of, files):
    project.write(files).commit()
    assert "no precise evidence" in refusal(project, state_of)


def test_nor_does_an_opinion_even_where_it_fails_the_gate(project):
    project.write({"conftest.py": OPINION}).configure(verel="strict = true").commit()

    result = api.rollback(project.root, apply=True)

    assert (result["outcome"], "no precise evidence" in result["reason"]) == ("refused", True)
    assert [finding["message"] for finding in result["evidence"]] == ["I dislike it"]


def test_a_kill_leaves_the_tree_as_it_was(project, state_of, tmp_path):
    project.write(outside(project, tmp_path, "time.sleep(600 * (runs > 1)); assert 0")).commit()
    before = state_of(project)
    command = [sys.executable, "-m", "verel_hooks", "rollback", "--apply"]

    with subprocess.Popen(command, cwd=project.root, stdout=subprocess.DEVNULL) as process:
        eventually(lambda: (tmp_path / "runs").read_text() == "..")
        process.kill()

    assert state_of(project) == before


def test_a_commit_must_be_in_this_history(project):
    elsewhere = project.write({"x": ""}).commit()
    project.git("checkout", "main")

    assert "not in the history" in api.rollback(project.root, commit=elsewhere)["error"]
    assert "is no branch" in api.rollback(project.root, commit="--hard")["error"]
