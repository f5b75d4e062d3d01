"""A test job with no secret, and a signing job that runs none of the project's code."""

import json
import os
import shutil
from pathlib import Path

import pytest
from support.projects import APP, EXCUSE, FAIL, NO_EVIDENCE, PARTIAL, PASS, WARN, Project

from pytest_verel.receipts.keys import PrivateKey
from verel_hooks import api

KEY = PrivateKey(b"k" * 32)
SECRET = {"VEREL_RUNNER_ED25519_SEED": KEY.seed.hex()}
ADVISORY = "def pytest_verel_configure(policy): policy.advisory('ruff')"


@pytest.fixture
def linted(project):
    """The base's policy requires ruff."""
    return project.configure("ruff").start_branch()


@pytest.fixture
def pipeline(project, tmp_path):
    """Commit, test on one runner, and sign on another. Returns that checkout and its result.

    The first does not know that it is in CI, so the change's own policy holds there.
    """

    def run(test=(), between=lambda signing, handed: None):
        project.commit()
        project.git("checkout", "main")
        testing, signing = (project.clone(tmp_path / job, "-b", "work") for job in ("a", "b"))
        testing.gate(*test, env={"XDG_CONFIG_HOME": str(tmp_path / "runner")})
        handed = Project(shutil.copytree(testing / ".verel", tmp_path / "handed"))
        between(signing, handed)
        return signing, signing.verel("attest", handed.root, env=SECRET)

    return run


@pytest.mark.usefixtures("linted")
def test_the_signed_receipt_verifies_for_a_stranger_and_records_its_isolation(
    project, pipeline, tmp_path
):
    ran = tmp_path / "ran"
    tripwire = f"with open({str(ran)!r}, 'w'):\n    pass\n"
    project.write({"conftest.py": tripwire, "sitecustomize.py": tripwire})

    def arm(signing, handed):
        ran.unlink()
        signing.git("config", "core.fsmonitor", f"touch {ran}")

    signing, result = pipeline(between=arm)

    assert (result.outcome, ran.exists()) == (PASS, False)
    (tmp_path / "ci.pub").write_bytes(KEY.public.pem)
    answer = api.verify(repo=signing.root, keys=[tmp_path / "ci.pub"])
    assert (answer["valid"], answer["key_id"]) == (True, KEY.key_id)
    assert answer["predicate"]["isolation"] == "detached"
    assert [source["isolation"] for source in answer["predicate"]["sources"]] == ["in-process"]
    assert all(KEY.seed.hex() not in file.read_text() for file in (signing / ".verel").iterdir())


def test_a_failure_stays_a_failure_and_a_partial_run_stays_partial(project, pipeline):
    project.write({"tests/test_x.py": "def test_x():\n    assert len([])\n"})
    signing, result = pipeline()
    assert result.outcome == FAIL
    project.git("checkout", "work")
    assert project.gate("-k", "double").outcome == project.verel("attest").outcome == PARTIAL
    assert signing.verel("verify", env=SECRET).status == 1


@pytest.fixture
def handed(passed, tmp_path):
    """The artifacts of a run that passed."""
    return (passed / ".verel").rename(tmp_path / "handed")


def test_other_files_are_named_and_not_signed(project, handed):
    result = project.write({"app.py": APP + "x = 1"}).verel("attest", handed, env=SECRET)
    assert (result.status, result.report) == (1, None)
    assert "not signed: files differ from those that were graded: changed app.py" in result.stdout


def test_an_edited_report_is_not_signed(project, pipeline):
    def whitewash(signing, handed):
        report = (handed / "report.json").read_text()
        handed.write({"report.json": report.replace('"fail"', '"pass"')})

    project.write({"tests/test_x.py": "def test_x(): assert 0"})
    _, result = pipeline(between=whitewash)
    assert (result.status, result.report) == (2, None)
    assert "not the one that was signed" in result.stderr


@pytest.mark.parametrize(
    ("files", "outcome"),
    [
        ({"conftest.py": ADVISORY}, FAIL),
        ({"conftest.py": EXCUSE}, FAIL),
        ({"conftest.py": ADVISORY.replace("advisory", "skip")}, NO_EVIDENCE),
    ],
    ids=["advisory", "adjusted", "skipped"],
)
@pytest.mark.usefixtures("linted")
def test_a_change_cannot_weaken_its_gate_by_a_hook(project, pipeline, tmp_path, files, outcome):
    project.write({"ruff.toml": 'lint.select = ["F"]'}).start_branch()
    project.write(files | {"bad.py": "import os\n"})
    _, result = pipeline()
    assert json.loads((tmp_path / "handed/report.json").read_text())["verdict"] != "fail"
    assert result.outcome == outcome


@pytest.mark.usefixtures("linted")
def test_nor_by_its_settings_unless_the_signer_names_them(project, pipeline):
    project.configure().write({"bad.py": "import os\n"})
    signing, result = pipeline()
    assert result.outcome == NO_EVIDENCE
    assert "the accepted policy requires it" in result.summary
    handed = signing.root.parent / "handed"
    assert signing.verel("attest", handed, "--policy=pyproject.toml").outcome == WARN


@pytest.mark.usefixtures("linted")
def test_a_hook_that_the_base_has_is_accepted_policy(project, pipeline):
    project.write({"conftest.py": ADVISORY}).start_branch().write({"bad.py": "import os\n"})
    _, result = pipeline()
    assert result.outcome == WARN
    assert len(result.report["adjustments"]) == 1


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("--verel-base=HEAD", "the run's base was"),
        ("--junitxml=data.xml", "took data.xml for an output"),
    ],
)
def test_a_run_that_asked_an_easier_question_is_not_signed(project, pipeline, option, cause):
    project.write({"data.xml": "<a/>"})
    _, result = pipeline([option])
    assert (result.status, result.report, cause in result.stdout) == (1, None, True)


def test_nor_is_a_run_of_a_weaker_stage(project, handed):
    result = project.verel("attest", handed, "--stage=pre-merge", env=SECRET)
    assert (result.status, result.report) == (1, None)
    assert "the stage was inner-loop" in result.stdout


def test_a_shallow_signing_job_is_told_how_to_get_the_policy(passed, tmp_path):
    passed.commit()
    shallow = passed.clone(tmp_path / "shallow", "--depth=1")
    result = shallow.verel("attest", passed.root)
    assert (result.status, "fetch-depth: 0" in result.stderr) == (2, True)


def test_with_nothing_to_sign_it_does_not_fall_back_on_running_the_tests(project):
    result = project.write({"conftest.py": "open('ran', 'w')"}).verel("attest")
    assert (result.status, "no finished run" in result.stderr) == (2, True)
    assert not (project / "ran").exists()


def test_run_makes_a_run_in_a_child_that_has_no_key(folder):
    source = """
        import pathlib
        def test():
            assert b"VEREL_RUNNER" not in pathlib.Path("/proc/self/environ").read_bytes()
    """
    folder.populate().write({"tests/test_x.py": source}).start_branch()

    result = folder.verel("attest", "--run", "--stage=pre-merge", "--", "-q", env=SECRET)

    assert (result.outcome, result.stdout.count("= verel =")) == (PASS, 1)
    verified = folder.verel("verify", "--stage=pre-merge", env=SECRET)
    assert (verified.status, "supervised, environment key" in verified.stdout) == (0, True)
    assert not Path(os.environ["XDG_CONFIG_HOME"], "verel").exists()
    assert len(api.log(folder.root)["entries"]) == 1


def test_run_notices_a_file_that_a_conftest_edits_before_the_gate_looks(folder):
    folder.populate().write({"conftest.py": "open('app.py', 'a').write('# edited')"}).start_branch()
    answer = api.attest(repo=folder.root, run=True)
    assert (answer["verdict"], answer["error"]) == ("fail", None)
    assert "changed app.py" in answer["reasons"][0]
    assert not (folder / ".verel/receipt.json").exists()


def test_no_hook_takes_back_what_the_bases_settings_require(project, pipeline):
    hook = "import rules\ndef pytest_verel_configure(policy): policy.skip(*rules.SKIP)"
    project.configure("ruff", verel='require = ["ruff"]')
    project.write({"conftest.py": hook, "rules.py": "SKIP = []"}).start_branch()
    project.write({"rules.py": "SKIP = ['ruff']"})
    assert pipeline()[1].outcome == NO_EVIDENCE


@pytest.mark.usefixtures("linted")
def test_an_ignored_conftest_is_no_accepted_policy(project):
    project.write({"conftest.py": "def pytest_verel_verdict(): pass"}).start_branch()
    skip = ADVISORY.replace("advisory", "skip")
    project.write({".gitignore": "tests/conftest.py", "tests/conftest.py": skip})
    assert (project.gate().outcome, project.verel("attest").outcome) == (PASS, NO_EVIDENCE)


@pytest.mark.usefixtures("linted")
def test_a_change_cannot_choose_its_own_stage(project, pipeline):
    project.configure("ruff", verel='stage = "post-merge"').write({"bad.py": "import os\n"})
    _, result = pipeline()
    assert (result.status, "the stage was post-merge" in result.stdout) == (1, True)


def test_a_stage_can_have_a_base_of_its_own(folder):
    folder.populate().configure(verel='stages.pre-merge.base = "develop"').start_branch().commit()
    folder.git("branch", "develop")
    assert folder.verel("attest", "--run", "--stage=pre-merge").outcome == PASS


@pytest.mark.parametrize(
    ("arguments", "env", "cause"),
    [
        (["--policy=../app.toml"], {}, "has no [tool.verel]"),
        ([], {"VEREL_RUNNER_ED25519_SEED": ""}, "is set, but empty"),
    ],
)
def test_a_signing_job_that_is_set_up_wrongly_says_so(passed, arguments, env, cause):
    result = passed.write({"../app.toml": "[tool.veerel]"}).verel("attest", *arguments, env=env)
    assert (result.status, cause in result.stderr) == (2, True)


@pytest.mark.parametrize("command", ["attest", "merge"])
def test_an_earlier_receipt_does_not_outlive_a_failed_attempt(passed, command):
    assert passed.verel(command, "missing").status == 2
    assert api.verify(repo=passed.root)["flaw"] == "no-receipt"
