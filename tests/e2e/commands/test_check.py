import json
from concurrent.futures import ThreadPoolExecutor

import pytest

import pytest_verel
from verel_hooks import api


def test_json_is_the_report_and_nothing_else(project, tmp_path):
    project.write({"pytest.py": ""})  # which must not stand in for pytest
    project.write({"tests/test_x.py": "def test(): print('noise'); assert 0"})
    result = project.verel("check", "--json", "--repo", project.root, "--", "-s", cwd=tmp_path)
    assert (result.status, json.loads(result.stdout), result.stderr) == (1, result.report, "")


def test_options_reach_the_gate_and_its_output_is_shown(project):
    project.configure("ruff").write({"bad.py": "import os\n"})
    result = project.verel("ci", "check", "--stage=pre_commit", "--base=HEAD", "--no-lint")
    assert (result.status, result.report["stage"]) == (0, "pre-commit")
    assert result.report["reasons"] == ["incomplete: ruff was skipped by a flag"]
    assert result.report["base_origin"] == "HEAD"
    assert "verel: WARN" in result.stdout.splitlines()[-1]


def test_no_tests_is_a_negative_answer_and_no_error(project):
    assert project.write({"tests/test_app.py": ""}).verel("check").status == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--stage=soon"], "unknown stage 'soon'"),
        (["--repo=absent"], "absent is not a folder"),
        (["--", "--collect-only"], "gave no verdict"),
        (["--", "--no-verel"], "gave no verdict"),
    ],
)
def test_a_run_with_no_verdict_is_an_error_whatever_an_older_run_left(passed, arguments, cause):
    result = passed.verel("check", "--json", *arguments)
    answer = json.loads(result.stdout)
    assert (result.status, answer["verdict"], cause in answer["error"]) == (2, "fail", True)


def test_a_crash_after_a_pass_is_an_error(project):
    project.write({"conftest.py": "import atexit, os\natexit.register(os._exit, 9)"})
    result = project.verel("check")
    assert (result.status, "exited with status 9" in result.stderr) == (2, True)


def test_calls_at_once_each_get_their_own_report_and_print_nothing(project, capfd):
    project.configure("ruff", "mypy")
    stages = ["inner-loop", "pre-commit", "pre-merge"]
    with ThreadPoolExecutor() as pool:
        reports = list(pool.map(lambda stage: api.check(project.root, stage=stage), stages))

    assert [(r["stage"], r["verdict"]) for r in reports] == [(stage, "pass") for stage in stages]
    assert api.verify(repo=project.root)["valid"]
    assert capfd.readouterr() == ("", "")


def test_version_names_ours_and_the_tools(folder):
    assert folder.verel("version").stdout.startswith(f"pytest-verel {pytest_verel.__version__}\n")
    assert (
        json.loads(folder.verel("version", "--json").stdout)["tools"]["pytest"]
        == pytest.__version__
    )


def test_a_mistyped_option_is_still_one_json_object(folder):
    result = folder.verel("check", "--json", "--bogus")
    assert (result.status, "--bogus" in json.loads(result.stdout)["error"]) == (2, True)
