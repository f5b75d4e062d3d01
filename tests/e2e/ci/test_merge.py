import pytest
from support.projects import FAIL, NO_EVIDENCE, PARTIAL, PASS, WARN, needs

from verel_hooks import api

MORE = "def test_b():\n    pass\n\n\ndef test_c():\n    pass\n"
BY_PATH = (["tests/test_app.py"], ["tests/test_more.py"])


@pytest.fixture
def project(project):
    return project.write({"tests/test_more.py": MORE}).start_branch()


@pytest.fixture
def shards(project, tmp_path):
    """Run each list of arguments on a runner of its own, and return the artifact folders."""
    folders = []

    def run(*selections):
        for arguments in selections:
            folder = tmp_path / f"shard{len(folders)}"
            env = {"CI": "true", "XDG_CONFIG_HOME": f"{folder}-home"}
            project.gate(f"--verel-dir={folder}", *arguments, env=env)
            folders.append(folder)
        return folders

    return run


def assert_incomplete(project, shard):
    answer = api.verify(shard, repo=project.root, keys=[shard / "signer.pub"])
    assert answer["flaw"] == "incomplete-run"


def assert_merged_from(project, folders):
    answer = api.verify(repo=project.root)
    assert (answer["valid"], answer["predicate"]["isolation"]) == (True, "merged")
    assert len(answer["predicate"]["sources"]) == len(folders)


@pytest.mark.parametrize(
    "selections",
    [
        (["-k", "test_b", "-n1"], ["-k", "not test_b"], ["-k", "nothing"]),
        (["--splits=2", "--group=1"], ["--splits=2", "--group=2"]),
    ],
    ids=["-k, with an empty shard", "pytest-split"],
)
def test_shards_that_cover_the_suite_give_one_receipt_that_verifies(project, shards, selections):
    needs(module="pytest_split")
    folders = shards(*selections)
    assert_incomplete(project, folders[0])

    result = project.verel("merge", *folders)

    assert (result.outcome, result.grader("tests")["summary"]) == (PASS, "3 passed")
    assert_merged_from(project, folders)


def test_missing_tests_are_named_however_often_the_others_ran(project, shards):
    folders = shards(["-k", "double or test_b"])
    result = project.verel("merge", *folders, *folders, env={"PYTEST_ADDOPTS": "-k test_b"})
    assert result.outcome == NO_EVIDENCE
    assert "1 test had no outcome: tests/test_more.py::test_c" in result.summary
    assert project.verel("verify").status == 1


def test_a_failure_in_one_shard_stands_although_another_saw_that_test_pass(project, shards):
    source = "import sys\ndef test_x(): assert '-q' not in sys.argv"
    project.write({"tests/test_x.py": source})
    result = project.verel("merge", *shards([], ["-q"], ["-q"]))
    assert (result.outcome, result.issues("tests", "path")) == (FAIL, [("tests/test_x.py",)])


def test_shards_of_other_files_or_stages_are_named_and_do_not_add_up(project, shards):
    project.write({"notes.txt": "a change, so that both shards have the same base"}).commit()
    shards(["--verel-stage=pre-merge", *BY_PATH[0]])
    project.write({"app.py": (project / "app.py").read_text() + "# later\n"})
    result = project.verel("merge", *shards(BY_PATH[1]))
    assert (result.outcome, result.issues("shards", "severity")) == (NO_EVIDENCE, [("error",)] * 2)
    assert "shard0: files differ from those that were graded: changed app.py" in result.summary
    assert "shard1: its stage is inner-loop" in result.summary


def test_one_shard_can_run_the_static_graders_for_all(project, shards):
    project.configure("ruff").start_branch().write({"bad.py": "import os\n"})
    folders = shards(*([*paths, "--verel-skip=ruff"] for paths in BY_PATH))
    assert project.verel("merge", *folders).outcome == PARTIAL

    result = project.verel("merge", *shards(BY_PATH[0]))

    assert (result.outcome, result.issues("ruff", "path")) == (FAIL, [("bad.py",)])


def test_strict_applies_to_the_whole(project, shards):
    project.configure("ruff", verel='advisory = ["ruff"]').start_branch()
    project.write({"bad.py": "import os\n"})
    folders = shards(*BY_PATH)
    lenient = project.verel("merge", *folders)
    assert (lenient.outcome, len(lenient.report["adjustments"])) == (WARN, 1)
    assert lenient.issues("ruff", "path") == [("bad.py",)], "both shards found it"
    assert project.verel("merge", "--strict", *folders).outcome == FAIL


def test_no_shard_makes_up_for_overridden_settings(project, shards):
    assert project.verel("merge", *shards(["--noconftest"])).outcome == PARTIAL


def test_post_merge_shards_need_only_cover_the_canaries(project, shards):
    project.write({"tests/test_x.py": "import pytest\n@pytest.mark.verel_canary\ndef test(): pass"})
    assert project.verel("merge", *shards(["--verel-stage=post-merge"])).outcome == PASS


def test_shards_downloaded_into_the_checkout_merge_and_can_then_be_attested(project, shards):
    project.write({"notes.txt": "a change"}).commit()
    (project / "downloads").mkdir()
    made = shards(*BY_PATH)
    assert_incomplete(project, made[0])
    folders = [folder.rename(project / "downloads" / folder.name) for folder in made]
    for folder in folders:
        (folder / ".gitignore").unlink()  # CI leaves hidden files out of an upload

    merged = api.merge(folders, repo=project.root)

    assert (merged["verdict"], merged["complete"]) == ("pass", True)
    assert merged["reports"][0]["summary"] == "3 passed"
    assert_merged_from(project, folders)
    assert api.attest(repo=project.root)["verdict"] == "pass"
    assert api.verify(repo=project.root)["valid"]


def test_the_collection_does_not_see_the_key(project, shards):
    project.write({"conftest.py": "import os\nassert 'VEREL_RUNNER_SECRET' not in os.environ"})
    assert (
        project.verel("merge", *shards([]), env={"VEREL_RUNNER_SECRET": "s" * 32}).outcome == PASS
    )


def test_a_folder_with_no_run_or_a_suite_that_cannot_be_collected_is_an_error(passed, tmp_path):
    shard = (passed / ".verel").rename(tmp_path / "shard")
    empty = passed.verel("merge", shard, "tests")
    assert (empty.status, "tests holds no finished run" in empty.stderr) == (2, True)
    broken = passed.write({"tests/test_x.py": "import absent"}).verel("merge", shard)
    assert (broken.status, "while collecting" in broken.stderr, broken.report) == (2, True, None)
