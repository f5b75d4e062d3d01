"""Any tool, by a command and a format."""

import pytest
from support.projects import FAIL, NO_EVIDENCE, PASS, WARN

from pytest_verel.graders.registry import for_command

RUFF = "commands.lint = {run = 'ruff check -n --select F --output-format sarif', format = 'sarif'}"


def test_a_real_tool_in_three_lines_has_debt_and_waivers(project):
    project.configure(verel=RUFF).write({"old.py": "import os\n"}).start_branch()
    assert project.gate().outcome == PASS

    red = project.write({"a b.py": "\n# new\nimport re\n"}).gate()
    assert (red.outcome, red.issues("lint", "path", "line", "rule")) == (
        FAIL,
        [("a b.py", 2, "F401")],
    )

    edited = project.configure(verel=RUFF.replace("F ", "E9 ")).gate()
    assert (edited.outcome, "edits the command lint" in edited.summary) == (WARN, True)
    assert project.configure().gate().outcome == WARN
    assert project.verel("attest").outcome == NO_EVIDENCE


def test_real_junit_xml(project):
    project.write({"tests/test_b.py": "def test_b(): assert 1 == 2"})
    report = project.grade(
        for_command("more", {"run": "pytest --junitxml={output}", "format": "junit"})
    )
    assert (report.summary, report.issues[0].message) == (
        "1 failed, 1 passed",
        "tests.test_b.test_b failed",
    )


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("commands.ruff = {run = 'true', format = 'exit'}", "already a grader named 'ruff'"),
        ("advisory = ['go-test']", "cannot be advisory"),
        ("sight.pages = [{url = 'a', wach = 1}]", "Did you mean 'watch'"),
    ],
)
def test_bad_settings_are_named(project, settings, cause):
    result = project.configure(verel=settings).gate()
    assert (result.status, cause in result.stderr) == (4, True), result.output
