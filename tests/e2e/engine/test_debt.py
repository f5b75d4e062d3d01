"""Old findings do not gate, and new ones cannot pass for old."""

from support.projects import FAIL, PARTIAL, PASS, WARN


def test_five_hundred_old_findings_pass_and_the_one_new_finding_is_shown(folder):
    legacy = "".join(f"print(old_{number})\n" for number in range(500))
    folder.populate("ruff").write({"ruff.toml": 'lint.select = ["F"]', "legacy.py": legacy})
    untouched = folder.start_branch().gate()
    assert untouched.outcome == PASS
    assert "debt: 500 old findings (ruff 500)" in untouched.summary
    assert "no change since" in untouched.summary

    result = folder.write({"legacy.py": "# moved down\nprint(fresh)\n" + legacy}).gate()

    assert result.outcome == FAIL
    assert result.issues("ruff", "path", "line") == [("legacy.py", 2)]
    assert (result.summary.count("legacy.py:"), "old_" in result.summary) == (1, False)
    assert len(result.grader("ruff")["issues"]) == 501
    assert result.report["base"] == folder.git("rev-parse", "main")

    folder.write({"legacy.py": legacy})
    everything = folder.gate("--verel-all")
    assert everything.outcome == FAIL
    assert "480 more findings" in everything.summary


def test_a_failing_test_is_never_debt(project):
    project.write({"tests/test_x.py": "def test(): assert 0"}).start_branch()
    assert project.gate().outcome == FAIL


def test_a_complaint_about_settings_warns_if_it_is_old_and_fails_if_it_is_new(folder):
    folder.populate("mypy").write({"mypy.ini": "[mypy]\npython_version = 3.5"}).start_branch()
    old = folder.write({"b.py": ""}).gate()
    assert old.outcome == WARN
    assert "mypy.ini: warning: mypy ignores a setting" in old.summary

    new = folder.write({"mypy.ini": "[mypy]\npython_version = 3.5\nstrikt = true"}).gate()
    assert new.outcome == FAIL
    assert "strikt" in new.issues("mypy", "message")[0][0]


def test_a_tool_that_cannot_run_on_the_base_either_warns(folder):
    folder.populate("ruff").write({"ruff.toml": "absent = 1"}).start_branch()
    old = folder.write({"ruff.toml": "# a comment\nabsent = 1"}).gate()
    assert old.outcome == PARTIAL
    assert 'skip = ["ruff"]' in old.summary
    assert folder.gate("--verel-strict").outcome[0] == "fail"


def test_settings_that_the_change_broke_fail(folder):
    result = folder.populate("ruff").start_branch().write({"ruff.toml": "absent = 1"}).gate()
    assert result.outcome == ("fail", False, 1)
    assert "unknown field `absent`" in result.summary
