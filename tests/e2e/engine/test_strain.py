"""Large input is taken, or refused before it is read. `benchmarks/stress.py` has the full sizes."""

import base64
import json
import os
import subprocess
import sys

import pytest
from support.projects import APP, FAIL, PASS, RUFF, WARN, fake_tool

from pytest_verel.errors import VerelError
from pytest_verel.system import input_limits
from pytest_verel.system.inputs import Checkout
from verel_hooks import api


def sparse(file, size):
    with file.open("ab") as opened:
        opened.truncate(size)


@pytest.mark.parametrize(
    ("name", "limit"),
    [
        ("dump.bin", input_limits.ALL_INPUTS),
        ("table.py", input_limits.PYTHON_FILE),
        ("verel-waivers.toml", input_limits.SETTINGS),
    ],
)
def test_an_input_beyond_its_limit_is_refused_by_name(project, name, limit):
    sparse(project / name, limit.size + 1)
    result = project.gate()
    assert (result.status, result.report) == (4, None)
    assert name in result.stderr
    assert f"the limit for {limit.subject} is {limit}" in result.stderr


def test_too_many_inputs_are_refused(project, monkeypatch):
    monkeypatch.setattr(input_limits, "MOST_INPUTS", 2)
    with pytest.raises(VerelError, match="there are 3 inputs, and the limit is 2"):
        Checkout.at(project.root, os.environ).snapshot()


def test_a_tool_that_prints_too_much_fails(folder, tmp_path):
    flood = f"import os\nos.ftruncate(1, {input_limits.TOOL_OUTPUT.size + 1})"
    report = folder.write({"a.py": ""}).grade(RUFF, env=fake_tool(tmp_path / "fake", "ruff", flood))
    assert (report.verdict, "Exclude generated code" in report.summary) == ("fail", True)


def test_a_long_failure_message_does_not_swell_the_artifacts(project):
    project.write({"tests/test_x.py": "def test(): raise ValueError('x' * 10**6)"})
    assert project.gate().outcome == FAIL
    assert max(file.stat().st_size for file in (project / ".verel").iterdir()) < 50_000


def test_the_receipt_does_not_grow_with_the_findings(project):
    project.write({"a.py": "missing\n" * 1500})
    project.configure("ruff", verel='advisory = ["ruff"]')
    assert project.gate().outcome == WARN
    envelope = json.loads((project / ".verel/receipt.json").read_bytes())
    predicate = json.loads(base64.b64decode(envelope["payload"]))["predicate"]
    assert len(predicate["adjustments"]) == 1000 < 1500 <= predicate["adjustmentCount"]


def test_four_gates_at_once_all_pass_and_leave_one_whole_receipt(project):
    project.configure("ruff").start_branch().stage({"app.py": APP.replace("x * 2", "x + x")})
    commands = ["pytest --verel", "pytest --verel-stage=pre-merge", "verel_hooks precommit"]
    runs = [
        subprocess.Popen([sys.executable, "-m", *command.split()], cwd=project.root)
        for command in [*commands, "verel_hooks check"]
    ]
    assert [run.wait() for run in runs] == [0] * 4
    assert api.verify(repo=project.root)["valid"]
    assert api.log(project.root)["intact"]


def test_the_next_run_clears_what_a_killed_one_was_writing(project):
    project.write({".verel/.report.json.0a1b2c3d.verel-draft": "{"})
    assert project.gate().outcome == PASS
    assert not [*(project / ".verel").glob("*.verel-draft")]
