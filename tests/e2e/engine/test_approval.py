"""A change cannot excuse itself: what it loosens is a request, which CI needs a person for."""

import json
import shutil

import pytest
from support.projects import APP, BROKEN_APP, EXCUSE, FAIL, NO_EVIDENCE, PASS, WARN

from verel_hooks import api

IN_CI = {"CI": "true", "GITHUB_BASE_REF": "main", "GITHUB_ACTOR": "maintainer"}
FINDING = {"bad.py": "import os\n"}
SKIP = "def pytest_verel_configure(policy): policy.skip('ruff')"


@pytest.fixture
def project(folder):
    return folder.populate("ruff").start_branch()


def requests(result):
    return [
        rule for rule, level in result.issues("waivers", "rule", "severity") if level == "error"
    ]


def push(project, tmp_path, before):
    event = {"before": before, "repository": {"default_branch": "main"}}
    (tmp_path / "event.json").write_text(json.dumps(event))
    where = {"GITHUB_EVENT_PATH": str(tmp_path / "event.json"), "GITHUB_REF": "refs/heads/main"}
    return {"CI": "true", **where}


def test_a_waiver_holds_at_home_needs_approval_in_ci_and_holds_once_merged(project, tmp_path):
    (fingerprint,) = project.write(FINDING).gate().issues("ruff", "fingerprint")[0]
    project.verel("accept", fingerprint, "--reason=fine")
    project.commit()
    assert project.gate().outcome == WARN
    assert api.verify(repo=project.root)["flaw"] == "unapproved"

    withheld = project.gate(env=IN_CI)
    assert (withheld.outcome, requests(withheld)) == (FAIL, ["new"])
    assert withheld.issues("ruff", "severity") == [("error",)]
    assert "verel check --approve" in withheld.summary

    assert project.verel("check", "--approve", env=IN_CI).outcome == WARN
    answer = api.verify(repo=project.root)
    assert answer["predicate"]["approval"] == {"how": "flag", "by": "maintainer"}
    assert [fingerprint in each["message"] for each in answer["predicate"]["requests"]] == [True]
    assert "approved by maintainer: this change brings" in project.verel("verify").stdout

    # The signing job does not take the test job's word for an approval.
    handed = shutil.copytree(project / ".verel", tmp_path / "handed")
    assert project.verel("attest", handed, env=IN_CI).outcome == FAIL
    assert project.verel("attest", handed, "--approve", env=IN_CI).outcome == WARN

    merged = push(project, tmp_path, project.git("rev-parse", "main"))
    project.git("checkout", "-B", "main")
    assert project.gate(env=merged).outcome == project.verel("attest", env=merged).outcome == WARN
    assert api.verify(repo=project.root)["predicate"]["approval"]["how"] == "merge"


def assert_only_requested(result, notices):
    """Each notice is a request, and nothing has kept ruff's finding from failing the gate."""
    assert (result.outcome, requests(result)) == (FAIL, ["policy"] * len(notices))
    said = [message for (message,) in result.issues("waivers", "message")]
    assert [notice for notice in notices if not any(notice in each for each in said)] == []
    assert ("bad.py", "error") in result.issues("ruff", "path", "severity")


def test_in_ci_looser_settings_are_requests_and_the_bases_are_used(project):
    settings = 'base = "HEAD"\nstages.pre-merge.skip = ["mutation"]\nmutation.cap = 1'
    project.write(FINDING).configure(verel=settings).commit()
    notices = ["ruff was required", "base to HEAD", "mutation was required", "lowers the cap"]
    assert_only_requested(project.gate(env=IN_CI), notices)


def test_so_are_flags_in_addopts_and_new_hooks(project):
    project.configure("ruff", pytest='addopts = "--verel-skip=ruff --verel-policy-from=HEAD"')
    conftest = f"{EXCUSE}\n    pytest_plugins = ['lax']\n"
    project.write(FINDING | {"conftest.py": conftest, "lax.py": SKIP}).commit()
    notices = [
        "puts --verel-skip into addopts",
        "puts --verel-policy-from into addopts",
        "edits pytest_verel_modify_reports",
        "ruff was required",  # which the plugin skips
    ]
    assert_only_requested(project.gate(env=IN_CI), notices)


@pytest.mark.parametrize("edit", [{"rules.py": "LAX = ['ruff']"}, {"conftest.py": "['ruff']"}])
def test_so_is_an_edit_to_what_the_bases_hook_uses(project, edit):
    conftest = """
        from rules import LAX
        MORE = {}
        def pytest_verel_configure(policy): policy.skip(*LAX, *MORE)
    """
    project.write({"conftest.py": conftest.format([]), "rules.py": "LAX = []"}).start_branch()
    project.write(edit | {"conftest.py": conftest.format(edit.get("conftest.py", []))})
    assert requests(project.gate(env=IN_CI)) == ["policy"]


def test_a_change_cannot_quarantine_what_it_breaks_or_approve_itself(folder):
    project = folder.populate().start_branch()
    project.verel("quarantine", "tests/test_app.py::test_double", "--reason=flaky")
    result = project.write({"app.py": BROKEN_APP}).gate(env=IN_CI)
    assert (result.grader("tests")["verdict"], requests(result)) == ("fail", ["new"])

    result = project.configure(pytest='addopts = "--verel-approve"').gate(env=IN_CI)
    assert (result.status, "cannot be in addopts" in result.stderr) == (4, True)


def test_a_stricter_change_asks_for_nothing(project):
    hook = "def pytest_verel_configure(policy): policy.strict = True"
    project.configure("ruff", "bandit", verel="all = true").write({"conftest.py": hook}).commit()
    assert project.gate(env=IN_CI).outcome == PASS
    assert api.verify(repo=project.root)["valid"]


def test_only_a_new_pragma_on_new_logic_is_a_request(folder):
    old = APP + "def old(x):  # pragma: no cover\n    return x + 1\n"
    folder.populate().write({"app.py": old}).start_branch()
    new = """
        import sys, typing
        if typing.TYPE_CHECKING:  # pragma: no cover
            import os
        if sys.platform == "win32":  # pragma: no cover
            LIMIT = 260
        def abstract():
            raise NotImplementedError  # pragma: no cover
        def discount(x):  # pragma: no cover
            return x - 10
    """
    folder.write({"app.py": old.replace("old(x)", "old(x, y=None)"), "new.py": new})
    folder.write({"tests/test_new.py": "import new\n"})
    result = folder.gate("--verel-stage=pre-merge", env=IN_CI)
    assert result.issues("waivers", "rule", "path", "line", "severity") == [
        ("pragma", "new.py", 8, "error")
    ]


def test_a_job_that_lacks_its_base_fails_whatever_the_change_skips(project, tmp_path):
    project.configure(skip=["integrity"]).write(FINDING).commit()
    shallow = project.clone(tmp_path / "shallow", "--depth=1").gate(env=IN_CI)
    assert (shallow.outcome, "fetch-depth: 0" in shallow.summary) == (NO_EVIDENCE, True)

    forced = project.gate(env=push(project, tmp_path, "1" * 40))
    assert (forced.outcome, f"git fetch origin {'1' * 40}" in forced.summary) == (NO_EVIDENCE, True)
