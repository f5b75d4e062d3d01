"""When a hook answers from the last receipt."""

import json
from datetime import datetime, timedelta, timezone

import pytest
from support.projects import APP, BROKEN_APP, PASS

from pytest_verel.receipts import reuse
from verel_hooks import api
from verel_hooks.gate import runner


@pytest.fixture
def is_reused(project, monkeypatch):
    """Asks the hook, but stops it where it would start pytest."""

    def refuse(*arguments):
        raise OSError("it would run")

    def ask(**options):
        answer = api.precommit(project.root, **options)
        assert answer["reused"] or answer["error"] == "it would run"
        return answer["reused"]

    monkeypatch.setattr(runner, "run_gate", refuse)
    return ask


def test_a_run_by_hand_answers_for_the_commit_and_its_amendment(hooked):
    assert hooked.stage({"app.py": APP + "#\n"}).pytest("--verel-stage=pre-commit").outcome == PASS
    hooked.write({"app.py": BROKEN_APP, "untracked.py": ""})
    for options in ([], ["--amend"]):
        result = hooked.try_commit(*options)
        assert (result.status, "PASS, reused" in result.output) == (0, True)
    assert len(api.log(hooked.root)["entries"]) == 1


def test_answering_imports_neither_pytest_nor_pydantic(project):
    project.pytest("--verel-stage=pre-commit")
    result = project.python("-Ximporttime", "-m", "verel_hooks", "precommit", "--json")
    imported = {line.rpartition(" ")[2] for line in result.stderr.splitlines()}
    assert json.loads(result.stdout)["reused"]
    assert imported & {"nacl", "pytest", "pydantic"} == {"nacl"}


def test_any_difference_means_a_new_run(project, is_reused, monkeypatch, tmp_path):
    project.stage({".gitignore": "local.cfg\n", "a.egg-info/data": "a fixture"}).commit()
    next_year = datetime.now(timezone.utc).year + 1
    waiver = f'[[waiver]]\nfingerprint = "{0:016}"\nreason = "r"\nexpires = {next_year}-01-02'
    project.stage({"verel-waivers.toml": waiver}).verel("precommit")
    assert is_reused()
    assert not is_reused(reuse=False)
    assert not is_reused(pytest_args=["-x"])

    class Later(datetime):
        @classmethod
        def now(cls, zone):
            return datetime.now(zone) + timedelta(400)

    for change in (
        lambda patch: patch.setenv("UVICORN_PORT", "1"),
        lambda patch: patch.setenv("XDG_CONFIG_HOME", str(tmp_path)),
        lambda patch: patch.setattr("site.getsitepackages", lambda: [str(tmp_path)]),
        lambda patch: patch.setattr(reuse, "datetime", Later),
    ):
        with monkeypatch.context() as patch:
            change(patch)
            assert not is_reused()

    report = (project / ".verel/report.json").read_bytes()
    for change, undo in [
        ("echo '#' >> app.py && git add app.py", "git checkout HEAD app.py"),
        ("chmod +x app.py && git add app.py && chmod -x app.py", "git add app.py"),
        ("echo > a.egg-info/data && git add -u", "git checkout HEAD a.egg-info"),
        ("touch local.cfg", "rm local.cfg"),
        ("git branch -f main HEAD", "git branch -f main HEAD~"),
        ("echo >> .verel/report.json", "true"),
    ]:
        assert is_reused()
        assert project.run("sh", "-c", change).status == 0
        assert not is_reused(), change
        assert project.run("sh", "-c", undo).status == 0
    project.write({".verel/report.json": report})
    assert is_reused()


@pytest.mark.parametrize(
    ("code", "arguments"),
    [
        (BROKEN_APP, ["--verel-stage=pre-commit"]),
        (APP, ["--verel-stage=inner-loop"]),
        (APP, ["--verel-stage=pre-commit", "--verel-base=HEAD"]),
    ],
    ids=["failed", "another stage", "a base of its own"],
)
def test_only_a_pass_of_the_same_question_counts(project, is_reused, code, arguments):
    assert project.stage({"app.py": code}).pytest(*arguments).report
    assert not is_reused()


def test_with_no_base_a_run_of_an_empty_change_answers_for_no_other(folder):
    folder.populate().commit()
    folder.write({"new.py": ""}).commit()
    assert [api.precommit(folder.root)["reused"] for _ in range(2)] == [False, True]
    folder.git("reset", "--soft", "HEAD~")
    assert not api.precommit(folder.root)["reused"]
