"""What counts as fixed, and so what counts as back."""

import os
import shutil
import sqlite3
from contextlib import closing

import pytest
from support.projects import APP, BROKEN_APP, FAIL, PARTIAL, PASS, TEST_APP, Project

from pytest_verel.memory import database as memory_database
from verel_hooks import api

TEST = "tests/test_app.py::test_double"
OLD = {"old.py": "import os\n"}


def commit_stage(project, files, *arguments):
    return project.write(files).pytest("--verel-stage=pre-commit", *arguments)


def statuses(project):
    return [(e["test"] or e["path"], e["status"]) for e in api.failures(project.root)["failures"]]


def see_debt(project):
    """The base has a finding, and the gate has seen it."""
    assert project.configure("ruff").write(OLD).start_branch().gate().outcome == PASS
    return project


def fix_debt(project):
    """The gate has seen the fix too, which is not committed."""
    see_debt(project).write({"old.py": ""}).gate()


def fix_debt_beside_other_work(project):
    see_debt(project).write({"new.py": ""}).commit()
    settings = (project / "pyproject.toml").read_text() + "# edited beside the fix\n"
    project.write({"old.py": "", "pyproject.toml": settings, "NEWS": "untracked"}).gate()


def fail_one_of_two_tests(project):
    project.configure(skip=["integrity"]).start_branch()
    project.write({"app.py": BROKEN_APP, "tests/test_b.py": "def test_other(): pass"}).gate()


@pytest.fixture(scope="module")
def _originals():
    return {}


@pytest.fixture
def after(folder, tmp_path_factory, _originals):
    """Gives a copy of a project, and of its keys, after some steps that are taken only once."""

    def copy(steps):
        keys = os.environ["XDG_CONFIG_HOME"]
        if steps not in _originals:
            home = tmp_path_factory.mktemp(steps.__name__)
            steps(Project(home / "project").populate())
            shutil.copytree(keys, home / "keys")
            _originals[steps] = home
        shutil.copytree(_originals[steps] / "keys", keys, dirs_exist_ok=True)
        left = shutil.ignore_patterns("__pycache__", "maintenance.lock")
        shutil.copytree(_originals[steps] / "project", folder.root, ignore=left, dirs_exist_ok=True)
        return folder

    return copy


@pytest.fixture
def fixed(after):
    return after(fix_debt)


def test_the_life_of_a_failure(project):
    assert project.verel("failures").stdout == "No failure is remembered.\n"
    project.write({"app.py": BROKEN_APP}).gate()
    assert statuses(project) == [(TEST, "open")]
    project.write({"app.py": APP}).gate()
    assert statuses(project) == [(TEST, "fixed")]

    assert "fixed on" not in project.write({"app.py": BROKEN_APP}).gate().summary
    (entry,) = api.failures(project.root)["failures"]
    result = commit_stage(project, {})
    assert f"fixed on {entry['fixed_on'][:10]}" in result.summary
    assert result.issues("regressions", "path", "line") == [("tests/test_app.py", 5)]
    assert project.verel("failures").stdout.startswith(f"regressed  {TEST} failed")


@pytest.mark.parametrize(
    ("files", "arguments"),
    [
        ({}, ["-k", "other"]),
        ({"tests/test_app.py": f"import pytest\npytestmark = pytest.mark.skip\n{TEST_APP}"}, []),
        ({"tests/test_app.py": ""}, []),
    ],
    ids=["deselected", "skipped", "deleted"],
)
def test_a_test_that_did_not_run_was_not_fixed(after, files, arguments):
    project = after(fail_one_of_two_tests)
    assert project.write({"app.py": APP} | files).gate(*arguments).status == 0
    result = commit_stage(project, {"app.py": BROKEN_APP, "tests/test_app.py": TEST_APP})
    assert (result.outcome, result.issues("regressions")) == (FAIL, [])


def test_debt_that_was_fixed_gates_when_it_returns_until_it_is_accepted(fixed):
    result = commit_stage(fixed, {"old.py": "# moved down\nimport os\n"})
    assert (result.outcome, result.issues("ruff")) == (FAIL, [])
    ((path, line, fingerprint),) = result.issues("regressions", "path", "line", "fingerprint")
    assert (path, line) == ("old.py", 2)

    assert api.accept(fingerprint, reason="reverted", repo=fixed.root)["waiver"]["rule"] == "F401"
    assert commit_stage(fixed, {}).status == 0


def test_a_fix_counts_only_where_the_history_holds_it(fixed, tmp_path):
    fixed.git("commit", "--all", "--message=fix")
    fixed.git("worktree", "add", "-b", "side", tmp_path / "side", "main")
    side = Project(tmp_path / "side")
    assert commit_stage(side, {}).outcome == PASS

    side.git("merge", "work")
    assert commit_stage(side, OLD).issues("regressions", "path") == [("old.py",)]


def test_a_finding_that_its_tool_did_not_look_for_was_not_fixed(project):
    indebted = see_debt(project)
    indebted.write({"old.py": ""}).gate("--verel-skip=ruff")
    indebted.write(OLD | {"ruff.toml": 'lint.ignore = ["F401"]'}).gate()
    (indebted / "ruff.toml").unlink()
    assert commit_stage(indebted, {}).outcome == PASS
    indebted.write({"old.py": "import os  # noqa: F401\n"}).gate()
    indebted.write(OLD)
    assert commit_stage(indebted, {}).outcome == PASS


def test_a_fix_that_is_only_not_staged_yet_has_not_come_back(fixed):
    assert fixed.stage({"new.py": ""}).verel("precommit").outcome == PASS


@pytest.mark.parametrize(
    ("meanwhile", "outcome"),
    [
        ("git stash", PASS),
        ("git commit -am fix && git reset --hard HEAD~", PASS),
        ("git commit --allow-empty -m other", PASS),
        ("git commit -a --amend -m fix && git checkout -b next", FAIL),
    ],
)
def test_a_fix_that_was_put_aside_is_none_and_a_rewritten_one_stays(after, meanwhile, outcome):
    project = after(fix_debt_beside_other_work)
    assert project.run("sh", "-c", meanwhile).status == 0
    result = project.stage(OLD).verel("precommit")
    assert (result.outcome, "verel accept" in result.summary) == (outcome, outcome == FAIL)


def test_a_damaged_database_is_kept_aside_and_a_failure_still_fails(project):
    project.write({".git/verel/memory.sqlite3": b"not a database" * 100})
    assert "will be set aside" in project.verel("doctor").stdout
    result = commit_stage(project, {"app.py": BROKEN_APP})
    assert (result.outcome, "failure memory was damaged" in result.summary) == (FAIL, True)
    (kept,) = (project / ".git/verel").glob("memory.damaged-*")
    assert kept.read_bytes() == b"not a database" * 100
    project.gate()
    assert statuses(project) == [(TEST, "open")]


def test_a_locked_database_cannot_let_a_regression_through(fixed, monkeypatch):
    with closing(sqlite3.connect(fixed / ".git/verel/memory.sqlite3")) as database:
        database.execute("BEGIN EXCLUSIVE")
        result = fixed.write(OLD).verel("precommit")
        monkeypatch.setattr(memory_database, "_WAIT_SECONDS", 0)
        assert "database is locked" in api.failures(fixed.root)["error"]
        assert "is left alone" in str(api.doctor(fixed.root)["checks"])
    assert (result.status, result.outcome[:2]) == (1, PARTIAL[:2])
    assert "database is locked" in result.summary
    assert commit_stage(fixed, {}).outcome == FAIL


def test_a_later_versions_database_is_left_alone(project, passed):
    file = project / ".git/verel/memory.sqlite3"
    with closing(sqlite3.connect(file)) as database:
        database.execute("PRAGMA user_version = 99")
    before = file.read_bytes()
    assert "from a later pytest-verel" in project.gate().summary
    assert "from a later pytest-verel" in project.verel("doctor").stdout
    assert file.read_bytes() == before


def test_a_failure_and_its_fix_raise_no_warning_in_any_process(project):
    strict = {"PYTHONWARNINGS": "error"}
    project.start_branch().write({"app.py": BROKEN_APP})
    failing = project.pytest("--verel-stage=pre-merge", env=strict)
    project.write({"app.py": APP.replace("x * 2", "2 * x")})
    fixed = project.pytest("--verel-stage=pre-merge", env=strict)
    commands = [project.verel(name, env=strict) for name in ("failures", "verify", "log")]

    assert (failing.status, fixed.outcome) == (1, PASS)
    assert [result.status for result in commands] == [0, 0, 0]
    assert {result.stderr for result in (failing, fixed, *commands)} == {""}
