import os
import sys

import pytest
from support.projects import found, needs

from pytest_verel.bus.vocabulary import Verdict
from pytest_verel.graders.external_programs import find
from pytest_verel.graders.lock_files import uv
from pytest_verel.graders.registry import BUILT_IN

LOCK_FILES, STALE = BUILT_IN["lock-files"], [("uv.lock", None, "stale-lock")]


def package(name, *dependencies):
    text = f'[project]\nname = "{name}"\nversion = "1"\nrequires-python = ">=3.10"\n'
    return {f"{name}/pyproject.toml": f"{text}dependencies = {[*dependencies]}\n"}


@pytest.fixture
def locked(folder, tmp_path, monkeypatch):
    """A uv workspace, whose lock lies above the project."""
    needs(module="uv")
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "uv"))
    folder.write(package("api") | {"pyproject.toml": '[tool.uv.workspace]\nmembers = ["*i"]\n'})
    program = find("uv", folder.root, os.environ)
    assert folder.run(program, "lock", "--offline", f"--python={sys.executable}").status == 0
    return folder.start_branch()


def test_a_new_dependency_is_noticed_with_no_network_and_nothing_is_written(locked):
    assert locked.grade(LOCK_FILES, cwd="api").issues == []
    report = locked.write(package("api", "six")).grade(
        LOCK_FILES, cwd="api", env={"UV_FROZEN": "1"}
    )
    assert found(report) == STALE
    assert report.issues[0].detail.endswith("run `uv lock`, and commit uv.lock")
    assert locked.git("status", "--porcelain") == "M api/pyproject.toml"


def test_an_old_drift_is_debt_and_a_second_is_new(locked):
    locked.write(package("api", "six")).start_branch().write({"api/app.py": ""})
    assert found(locked.grade(LOCK_FILES), new=False) == STALE
    assert found(locked.write(package("cli")).grade(LOCK_FILES)) == STALE


def test_a_lock_with_a_merge_conflict_fails(locked):
    assert found(locked.write({"uv.lock": "<<<<<<< HEAD\n"}).grade(LOCK_FILES)) == STALE


def test_without_uv_it_says_so_and_warns_if_that_matters(locked, monkeypatch):
    monkeypatch.setattr(uv, "find", lambda _, *where: find("absent-uv", *where))
    report = locked.grade(LOCK_FILES)
    assert (report.issues, len(report.notes)) == ([], 1)
    (issue,) = locked.write(package("api", "six")).grade(LOCK_FILES).issues
    assert (issue.rule, issue.severity.verdict) == ("not-run", Verdict.WARN)
