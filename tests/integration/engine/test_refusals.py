"""A tool that will not run fails the gate, unless it refuses the base for the same reason."""

import pytest
from support.projects import MYPY, RUFF

from pytest_verel.engine.run_grader import could_not_run


@pytest.mark.parametrize(
    ("tool", "name", "settings"),
    [(MYPY, "mypy.ini", "[mypy]\nplugins = {}"), (RUFF, "ruff.toml", "{} = 1")],
    ids=["mypy", "ruff"],
)
def test_an_old_refusal_warns_and_another_one_fails(folder, tool, name, settings):
    folder.write({"a.py": "", name: settings.format("absent")}).start_branch()
    untouched = folder.grade(tool)
    assert (untouched.verdict, could_not_run(untouched)) == ("warn", True)

    old = folder.write({name: "# a comment\n" + settings.format("absent")}).grade(tool)
    assert (old.verdict, could_not_run(old)) == ("warn", True)
    assert f'skip = ["{tool.name}"]' in old.issues[0].detail

    assert folder.write({name: settings.format("other")}).grade(tool).verdict == "fail"


def test_a_byte_order_mark_in_mypys_settings_is_named(folder):
    folder.write({"mypy.ini": "[mypy]\nstrict = True\n".encode("utf-8-sig")})
    (issue,) = folder.grade(MYPY).issues
    assert (issue.severity, issue.new, "byte order mark" in issue.detail) == ("error", True, True)
