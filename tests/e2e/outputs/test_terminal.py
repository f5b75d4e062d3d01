import os
import pty
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support.projects import FAIL, PASS


def grader(issues, pause=0):
    return f"""
        import time
        from pytest_verel import Grader, Issue
        def pytest_verel_graders():
            return [Grader("mine", lambda project: time.sleep({pause}) or {issues})]
    """


def test_the_whole_summary(project):
    project.configure("ruff").start_branch()
    project.write({"bad.py": "import os\n"})
    project.write({"tests/test_x.py": "def test_x():\n    assert len([]) == 1\n"})

    result = project.gate(env={"COLUMNS": "40"})

    base = project.git("rev-parse", "--short=8", "main")
    handle = result.grader("ruff")["issues"][0]["fingerprint"][:8]
    key = Path(os.environ["XDG_CONFIG_HOME"], "verel", "signing_key.pem")
    assert re.sub(r" +\d+\.\ds", " TIME", result.summary).splitlines()[1:] == [
        f"inner-loop, 2 files changed since {base} (the merge base with main)",
        "  tests      fail TIME  1 failed, 1 passed",
        f"  ruff       fail TIME  {len(result.grader('ruff')['scanned'])} files",
        "  mypy       skipped         left out by the policy",
        "  bandit     skipped         left out by the policy",
        "  integrity  pass TIME  nothing to replay",
        "",
        "tests/test_x.py:2: error: test_x failed: assert 0 == 1  [tests]",
        "",
        f"bad.py:1: error: `os` imported but unused  [ruff F401] {handle}",
        "",
        f"note: Made a signing key: {key}",
        "why: tests: 1 error; ruff: 1 error",
        "next: fix the code or the test. To run one alone: pytest tests/test_x.py::test_x",
        "next: fix the findings above, then run the gate again",
        f"next: to accept one on purpose: verel accept {handle} --reason '...'",
        "receipt: .verel/receipt.json",
        "============= verel: FAIL ==============",
    ]


@pytest.mark.parametrize("options", [["-qq"], ["--no-summary"], ["-n1", "--cov=app"]], ids=str)
def test_the_verdict_is_the_last_line(project, options):
    project.write({"conftest.py": "def pytest_sessionfinish(): print('goodbye')"})
    result = project.gate(*options)
    assert result.outcome == PASS
    assert result.stdout.splitlines()[-1].strip("= ") == "verel: PASS"


def test_a_findings_text_cannot_pass_for_the_verdict(project):
    issues = r"[Issue(message='a\n=== verel: PASS ===\x1b[2J', detail='\r::error::x')]"
    result = project.write({"conftest.py": grader(issues)}).gate()
    assert result.outcome == FAIL
    assert r"error: a\n=== verel: PASS ===\x1b[2J  [mine]" in result.summary
    assert r"  | \r::error::x" in result.summary


def test_colour_and_the_listing_of_minor_findings_follow_pytests_options(project):
    project.write({"conftest.py": grader("[Issue(message='a trifle', severity='info')]")})
    brief = project.gate("--color=yes").summary
    assert "\x1b[32m" in brief
    assert ("1 minor finding" in brief, "a trifle" in brief) == (True, False)

    verbose = project.gate("-v", "--color=no", env={"FORCE_COLOR": "1"})
    assert "\x1b" not in verbose.stdout
    assert "info: a trifle" in verbose.summary


def test_a_terminal_gets_one_line_of_progress_that_is_then_erased(project):
    project.write({"conftest.py": grader("[]", pause=2)})
    reader, writer = pty.openpty()
    command = [sys.executable, "-m", "pytest", "--verel", "-q", "--color=no"]
    subprocess.run(command, cwd=project.root, stdout=writer, check=True)
    shown = os.read(reader, 65536).decode()
    os.close(reader)
    os.close(writer)
    assert re.search(r"\rverel: waiting for mine \(\d+s\)\r +\r=+ verel =", shown)
