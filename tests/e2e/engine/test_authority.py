"""A change that loosens the policy, and grading under a protected branch's policy instead."""

import pytest
from support.projects import EXCUSE, FAIL, PASS, WARN

from verel_hooks import api

PROTECTED = "--verel-policy-from=main"
FINDING = {"bad.py": "import os\n"}


@pytest.fixture
def project(folder):
    return folder.populate("ruff").start_branch()


@pytest.mark.parametrize(
    "loosen",
    [
        lambda project: project.configure(),
        lambda project: project.configure("ruff", verel='base = "HEAD"'),
        lambda project: project.configure("ruff", pytest='addopts = "--verel-base=work"'),
        lambda project: project.configure("ruff", verel='stage = "post-merge"'),
        lambda project: project.write({"conftest.py": EXCUSE}),
    ],
    ids=["skip", "base", "addopts", "stage", "hook"],
)
def test_a_looser_policy_warns(project, loosen):
    loosen(project.write(FINDING)).commit()
    assert project.gate().outcome == WARN


def test_none_of_them_has_a_say_under_the_protected_policy(project):
    settings = 'base = "HEAD"\nstage = "post-merge"'
    project.configure(verel=settings, pytest='addopts = "--verel-base=work"')
    project.write(FINDING | {"conftest.py": EXCUSE}).commit()

    result = project.gate(PROTECTED)

    assert (result.outcome, result.issues("ruff", "severity")) == (FAIL, [("error",)])
    assert sorted(result.issues("waivers", "rule", "message")) == [
        ("policy", "this change edits pytest_verel_modify_reports, which can let findings pass"),
        ("policy", "this change loosens the policy: ruff was required"),
        ("policy", "this change loosens the policy: the default stage was inner-loop"),
        ("policy", "this change moves the base to HEAD"),
        ("policy", "this change moves the base to work"),
    ]


def test_the_branchs_hooks_run_though_the_change_deletes_them_and_what_they_sat_beside(project):
    conftest = """
        from app import double
        import gone
        WANTED = ["ruff"]
        def pytest_verel_configure(policy): policy.require(*WANTED)
    """
    project.configure().write({"tests/conftest.py": conftest, "gone.py": ""}).start_branch()
    project.git("rm", "tests/conftest.py", "gone.py")
    assert project.write(FINDING).gate(PROTECTED, "-n1").issues("ruff", "path") == [("bad.py",)]


def test_only_the_branchs_waivers_count_and_the_receipt_says_whose(project):
    (fingerprint,) = project.write(FINDING).gate().issues("ruff", "fingerprint")[0]
    project.verel("accept", fingerprint, "--reason=fine")
    result = project.gate(PROTECTED)
    assert result.outcome == FAIL
    assert "does not count: the policy's branch lacks it" in result.summary

    project.git("checkout", "main")
    project.git("add", "verel-waivers.toml")
    project.git("commit", "--message=accept")
    project.git("checkout", "work")
    assert project.gate("--verel-policy-from", "main").outcome == PASS
    origin = {"ref": "main", "gitCommit": project.git("rev-parse", "main")}
    assert api.verify(repo=project.root)["predicate"]["policy"]["from"] == origin


def test_an_unknown_branch_is_a_usage_error(project):
    result = project.gate("--verel-policy-from=nowhere")
    assert (result.status, result.report) == (4, None)
    assert "'nowhere' is no branch, tag or commit here" in result.stderr
