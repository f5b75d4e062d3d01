"""The project's environment has pytest and no pytest-verel, as after `uv tool install`."""

import json
import shlex
import signal
import subprocess
import sys
import sysconfig

import pytest
from support.environments import PYTEST, XDIST, environment_with
from support.manual import example
from support.projects import APP, FAIL, PASS, TEST_APP, eventually, is_running

from verel_hooks import api

# Our own dependencies are out of reach, in the session and in what a test starts.
TEST_ALONE = """
    import importlib.util, os, subprocess
    import only_here

    def test_alone():
        assert not any(map(importlib.util.find_spec, ["pydantic", "yaml", "verel_hooks"]))
        look = "import importlib.util as u, only_here; assert not u.find_spec('pytest_verel')"
        subprocess.run(["python", "-c", look], check=True)
        assert "VEREL_RUNNER_SECRET" not in os.environ
"""
HOOKS = """
    from collections.abc import Iterator

    import only_here
    from pytest_verel import Grader, Issue, IssueKind, Severity

    def no_print(project) -> Iterator[Issue]:
        for path in project.files:
            if path == "app.py" and "print(" in project.read(path):
                yield Issue(kind=IssueKind.OTHER, message=only_here.WORD, path=path, line=1)

    def pytest_verel_graders():
        return [Grader("no-print", no_print), Grader("broken", lambda project: 1 / 0)]

    def pytest_verel_configure(config, policy):
        policy.advisory("broken")

    def pytest_verel_modify_reports(reports, adjust):
        for issue in (issue for report in reports for issue in report.issues):
            if isinstance(issue, Issue) and issue.path and issue.severity is Severity.ERROR:
                adjust(issue, severity=Severity.CRITICAL, reason="never")

    def pytest_verel_verdict(config, result):
        print("heard", result.verdict.value, config.rootpath.name)
"""


@pytest.fixture
def packages(project, all_plugins):
    found = environment_with(project / ".venv", *PYTEST, *XDIST)
    return found.write({"only_here.py": "WORD = 'hello'\n"})


def test_the_whole_gate_runs_on_the_projects_packages(project, packages):
    adult = "\ndef is_adult(age):\n    return age >= 18\n"
    edge = "from app import *\ndef test_edge(): assert is_adult(18) and not is_adult(17)\n"
    project.write({"tests/test_alone.py": TEST_ALONE}).start_branch()
    project.write({"app.py": APP + adult, "tests/test_edge.py": edge})
    secret = {"VEREL_RUNNER_SECRET": "s" * 32}
    before = sorted(packages.root.glob("*-info"))

    result = project.verel("check", "--stage=pre-merge", "--", "-n2", env=secret)
    assert result.outcome == PASS, result.output
    assert {mutant["fate"] for mutant in result.report["mutants"]} == {"killed"}
    assert "1 new test" in result.summary  # by a replay on the base
    assert project.verel("verify", "--stage=pre-merge", env=secret).status == 0
    assert sorted(packages.root.glob("*-info")) == before


def test_a_weakened_test_is_replayed_there(project, packages):
    project.write({"tests/test_app.py": f"import only_here\n{TEST_APP}"}).start_branch()
    weaker = f"import only_here\n{TEST_APP.replace('== 6', '> 0')}"
    project.write({"app.py": APP.replace("* 2", "+ 2"), "tests/test_app.py": weaker})
    result = project.verel("check")
    assert result.outcome == FAIL, result.output
    assert result.grader("integrity")["verdict"] == "fail"


def test_the_bases_conftest_hooks_run_there_with_our_classes(project, packages):
    project.write({"conftest.py": HOOKS}).start_branch()
    listener = HOOKS[HOOKS.index("    def pytest_verel_verdict") :]
    project.write({"app.py": f"{APP}print()\n", "conftest.py": listener})
    result = project.verel("check", "--", "--verel-policy-from=main")
    assert result.issues("no-print", "message", "severity") == [("hello", "critical")]
    assert "ZeroDivisionError" in json.dumps(result.grader("broken"))
    assert (result.status, "heard fail project" in result.output) == (1, True)


def test_a_hook_reuses_a_receipt_until_the_environment_changes(project, packages):
    api.install(project.root)
    assert project.verel("check", "--stage=pre-commit").outcome == PASS
    assert "reused" in project.try_commit("--allow-empty").output

    packages.write({"new-1.0.dist-info/METADATA": "Name: new\n"})
    assert not api.precommit(project.root)["reused"]

    project.stage({"app.py": f"import yaml\n{APP}"}).write({"app.py": APP})  # so it grades a copy
    result = project.try_commit()
    assert (result.status, "No module named 'yaml'" in result.output) == (1, True)


def test_ctrl_c_ends_the_engines_tools_and_leaves_no_verdict(project, packages, tmp_path):
    command = json.dumps(["sh", "-c", f"echo $$ > {tmp_path / 'pid'}; exec sleep 600"])
    project.configure(verel=f"[tool.verel.commands.slow]\nrun = {command}\nformat = 'exit'")
    arguments = [sys.executable, "-m", "verel_hooks", "check"]
    with subprocess.Popen(arguments, cwd=project.root, stdout=subprocess.DEVNULL) as gate:
        pid = eventually(lambda: (tmp_path / "pid").exists() and (tmp_path / "pid").read_text())
        gate.send_signal(signal.SIGINT)
    eventually(lambda: not is_running(int(pid)))
    assert (gate.returncode, (project / ".verel/receipt.json").exists()) == (2, False)


def test_the_documented_way_to_name_an_environment(project):
    environment_with(project / "envs/py312")
    for line in example("installing", "sh").splitlines():
        program, *arguments = shlex.split(line, comments=True)
        if program == "git":
            project.git(*arguments)
            arguments = ["doctor"]
        assert "envs/py312, has no pytest" in project.verel(*arguments).output


def test_the_projects_own_verel_runs_if_it_has_one(project, packages):
    packages.write({"ours.pth": f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})"})
    is_whole = "import sys\ndef test_whole(): assert 'pytest_verel.engine.run' in sys.modules\n"
    assert project.write({"tests/test_whole.py": is_whole}).verel("check").outcome == PASS
