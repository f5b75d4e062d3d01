import json

import pytest
from support.projects import STATIC


def test_report_json_has_the_documented_fields(project):
    report = project.configure(*STATIC).write({"bad.py": "import os\n"}).gate().report

    assert {key: report[key] for key in ("schema", "verdict", "reasons", "stage", "complete")} == {
        "schema": "verel-report/1",
        "verdict": "fail",
        "reasons": ["ruff: 1 error"],
        "stage": "inner-loop",
        "complete": True,
    }
    assert [(r["name"], r["grader"], r["status"], r["verdict"]) for r in report["reports"]] == [
        ("tests", "test", "ran", "pass"),
        ("ruff", "lint", "ran", "fail"),
        ("mypy", "typecheck", "ran", "pass"),
        ("bandit", "security", "ran", "pass"),
        ("integrity", "integrity", "ran", "pass"),
    ]
    assert all(isinstance(r["elapsed_ms"], int) and r["summary"] for r in report["reports"])
    (issue,) = report["reports"][1]["issues"]
    assert len(issue.pop("fingerprint")) == 16
    assert (
        issue.items()
        >= {
            "kind": "lint",
            "rule": "F401",
            "severity": "error",
            "confidence": "high",
            "message": "`os` imported but unused",
            "path": "bad.py",
            "line": 1,
            "new": True,
        }.items()
    )


@pytest.mark.parametrize("git", [True, False])
@pytest.mark.parametrize("chosen", ["out/new", "tests"])
def test_a_chosen_folder_inside_the_project_hides_only_our_files(folder, chosen, git):
    if git:
        folder.populate().start_branch()
    else:
        folder.populate("ruff")  # whose cache is then in that folder too
    for _ in range(2):
        assert folder.gate("--verel-dir", chosen).status == 0
    assert json.loads((folder / chosen / "report.json").read_text())["verdict"] == "pass"
    assert folder.verel("verify", chosen).status == 0

    folder.write({"tests/test_app.py": "edited"})
    assert "changed tests/test_app.py" in folder.verel("verify", chosen).stdout
    assert not (folder / "tests/.gitignore").exists()


def test_a_users_own_report_is_never_replaced(project):
    result = project.write({"out/report.json": "my thesis"}).gate("--verel-dir=out")
    assert (result.status, "not ours to replace" in result.stderr) == (4, True)
    assert (project / "out/report.json").read_text() == "my thesis"


def test_a_folder_that_cannot_be_made_is_a_usage_error(project):
    result = project.gate("--verel-dir=app.py/out")
    assert (result.status, "cannot write to" in result.stderr) == (4, True)


def test_a_full_disk_is_a_clear_error_and_leaves_no_passing_report(passed):
    conftest = """
        import resource
        def pytest_sessionfinish():
            resource.setrlimit(resource.RLIMIT_FSIZE, (6000, 6000))  # the report fits, the page not
    """
    result = passed.write({"conftest.py": conftest}).gate()

    assert (result.status, result.report) == (4, None)
    assert "cannot write to" in result.stderr
    assert "Traceback" not in result.output
    assert [file.name for file in (passed / ".verel").iterdir()] == [".gitignore"]
