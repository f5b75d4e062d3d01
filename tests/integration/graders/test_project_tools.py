"""The tools that run only where a project uses them."""

import sqlite3
import venv
from contextlib import closing

import pytest
from support.projects import Project, fake_tool, found, listing, needs

from pytest_verel.graders.registry import BUILT_IN

UNUSED, WRONG, UGLY = "import os\n", 'x: int = "one"\n', "x = { 1:2 }\n"
#: Each tool's command, and a line that it rejects.
TOOLS = {
    "flake8": ("flake8 --count --output-file report.txt app", UNUSED),
    "pylint": ("pylint --disable C,W2402 -f colorized app", UNUSED),
    "black": ("black -q app", UGLY),
    "ruff-format": ("ruff format app", UGLY),
    "pyright": ("pyright app", WRONG),
    "ty": ("ty check --add-ignore app", WRONG),
}


def tox(command):
    return {"tox.ini": f"[testenv]\ncommands = {command}\n"}


def lines(report, **which):
    return [(path, line) for path, line, _ in found(report, **which)]


@pytest.fixture
def bare(tmp_path):
    """The variables of a gate that is installed apart from a project with no packages."""
    venv.create(tmp_path / "clone/py_env-python3", symlinks=True)
    venv.create(tmp_path / "venv", symlinks=True)
    python = str(tmp_path / "venv/bin/python")
    return {"VEREL_PROJECT_PYTHON": python, "PATH": "/usr/bin", "PRE_COMMIT_HOME": str(tmp_path)}


@pytest.mark.parametrize("name", TOOLS)
def test_it_checks_the_files_that_it_is_given_with_debt_and_writes_nothing(folder, name):
    command, bad = TOOLS[name]
    needs(module=command.split()[0])
    if name == "pyright":
        needs(program="node")
    folder.write({**tox(command), "app/__init__.py": "", "app/old.py": bad}).start_branch()
    folder.write({"app/new é.py": bad, "app/old.py": f"# Moved.\n{bad}", "b.py": bad})
    before = listing(folder / "app")
    report = folder.grade(BUILT_IN[name])

    assert (lines(report), lines(report, new=False)) == ([("app/new é.py", 1)], [("app/old.py", 2)])
    assert report.scanned == ["app/__init__.py", "app/new é.py", "app/old.py"]
    assert listing(folder / "app") == before
    assert folder.git("status", "--short").count("\n") == 2


@pytest.mark.parametrize("name", TOOLS)
def test_no_result_is_no_pass(folder, tmp_path, name):
    command, _ = TOOLS[name]
    needs(module=command.split()[0])
    env = fake_tool(tmp_path / "fake", command.split()[0], "")
    report = folder.write({**tox(command), "app/a.py": ""}).grade(BUILT_IN[name], env=env)
    assert (report.status, report.verdict) == ("errored", "fail")


def test_old_misformatted_lines_hide_no_new_one(folder):
    old = f"{UGLY}def f():\n    pass\n"
    folder.write({"ruff.toml": "[format]", "a.py": old}).start_branch()
    files = {"a.py": f"y = [ 3 ]\n{old}\n\nz = 1\ndef g():\n    pass", "b.py": "def (:\n"}
    report = folder.write(files).grade(BUILT_IN["ruff-format"])
    assert lines(report) == [("a.py", 1), ("a.py", 8), ("a.py", 9), ("b.py", None)]


def test_flake8_walks_no_ignored_folder_and_checks_only_edits_again(folder):
    needs(module="flake8")
    files = {".flake8": "[flake8]\nexclude = gen", ".gitignore": "env/", "a.py": "", "b.py": ""}
    folder.write(files | {"env/c.py": UNUSED, "app/gen/d.py": UNUSED}).commit()
    assert folder.grade(BUILT_IN["flake8"]).scanned == ["a.py", "b.py"]
    report = folder.write({"a.py": UNUSED}).grade(BUILT_IN["flake8"])
    assert (lines(report), report.notes[0]) == ([("a.py", 1)], "1 unchanged file from the cache")


def test_what_pylint_finds_above_its_threshold_only_warns(folder):
    needs(module="pylint")
    settings = "[tool.pylint.main]\nfail-under = 4\ndisable = ['C']\nignore = ['gen']"
    files = {"pyproject.toml": settings, "a.py": f"{UNUSED}A = 1\nB = 2\n", "app/gen/b.py": UNUSED}
    report = folder.write(files).grade(BUILT_IN["pylint"])
    assert [(issue.path, issue.severity.value) for issue in report.issues] == [("a.py", "warning")]


def test_pyright_takes_its_files_and_rules_from_its_settings(folder):
    needs(module="pyright")
    needs(program="node")
    settings = (
        '{"include": ["app"], // ours\n"exclude": ["**/gen"], "reportAssignmentType": "warning",}'
    )
    files = dict.fromkeys(["app/a.py", "app/gen/b.py", "c.py"], WRONG)
    report = folder.write({"pyrightconfig.json": settings, **files}).grade(BUILT_IN["pyright"])
    assert (report.scanned, [i.severity.value for i in report.issues]) == (
        ["app/a.py"],
        ["warning"],
    )


def test_a_command_for_files_that_the_change_moved_fails(folder):
    folder.write({**tox("ruff format app"), "app/a.py": ""}).start_branch().git("mv", "app", "new")
    report = folder.grade(BUILT_IN["ruff-format"])
    assert (report.verdict, report.summary) == (
        "fail",
        "the files that tox.ini gives it are not there",
    )


def test_a_tool_that_is_not_installed_warns_unless_the_change_removes_it(folder, bare):
    folder.write({"ty.toml": "", "requirements.txt": "ty\n"}).start_branch().write({"a.py": ""})
    report = folder.grade(BUILT_IN["ty"], env=bare)
    assert (report.status, report.verdict) == ("errored", "warn")
    assert "not installed: run `pip install ty`" in report.summary
    assert folder.write({"requirements.txt": ""}).grade(BUILT_IN["ty"], env=bare).verdict == "fail"


def test_a_hook_is_run_from_the_environment_that_pre_commit_made_for_it(folder, bare, tmp_path):
    (site,) = tmp_path.glob("clone/py_env-python3/lib/*/site-packages")
    black = "import sys; print('a.py already well formatted', file=sys.stderr)"
    Project(site).write({"black.py": black, "black-22.1.dist-info/METADATA": "Version: 22.1"})
    with closing(sqlite3.connect(tmp_path / "db.db")) as store, store:
        store.execute("CREATE TABLE repos (repo, ref, path)")
        store.execute("INSERT INTO repos VALUES ('psf:click', 'v1', ?)", [f"{tmp_path}/clone"])
    hooks = "repos: [{repo: psf, rev: v1, hooks: [{id: black, additional_dependencies: [click]}]}]"
    folder.write({".pre-commit-config.yaml": hooks, "a.py": ""})
    assert folder.grade(BUILT_IN["black"], env=bare).suite.version == "22.1"
