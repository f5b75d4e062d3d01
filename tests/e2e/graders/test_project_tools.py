"""A change cannot drop, narrow or silence the project's own tools."""

import json

import pytest
from support.projects import FAIL, needs

TOX = "[flake8]\n{}\n[testenv]\ncommands =\n  flake8 {}\n  ruff format {}\n  ty check app.py\n"


@pytest.fixture
def linted(project):
    needs(module="flake8")
    needs(module="ty")
    files = {"tox.ini": TOX.format("", "app.py lib", "."), "lib/__init__.py": ""}
    return project.configure("ruff", "mypy").write(files).start_branch()


def test_new_comments_settings_and_arguments_hide_nothing(linted):
    app = (linted / "app.py").read_text()
    files = {
        "app.py": f'import os  # noqa\nimport re\n\n\n{app}\n\nx: int = ""  # ty: ignore\n',
        "lib/new.py": "print(missing)\n",
        "lib/ugly.py": "x = 'single'\n",
        "tox.ini": TOX.format("extend-ignore = F401", "app.py", "--line-length 20 lib/new.py"),
    }
    result = linted.write(files).gate()

    assert result.outcome == FAIL
    assert "(tests, flake8, ruff-format, ty, integrity" in result.stdout
    assert sorted(result.issues("integrity", "path", "line", "rule")) == [
        ("app.py", 1, "loosened-settings"),
        ("app.py", 9, "blanket-suppression"),
        ("lib/new.py", 1, "loosened-settings"),
        ("lib/ugly.py", 1, "loosened-settings"),
    ]


def test_dropping_or_replacing_a_tool_is_a_request_and_ci_still_runs_it(linted):
    own = '[tool.verel.commands.ty]\nrun = "true"\nformat = "exit"'
    linted.configure("ruff", "mypy", verel=own).write({"lib/new.py": "print(missing)\n"})
    linted.git("rm", "tox.ini")
    result = linted.gate("--verel-base=main", "--verel-skip=integrity", env={"CI": "true"})

    assert result.issues("flake8", "path", "rule") == [("lib/new.py", "F821")]
    assert {message for (message,) in result.issues("waivers", "message")} == {
        "this change loosens the policy: flake8 was required",
        "this change loosens the policy: ruff-format was required",
        "this change runs a command in place of ty, which can loosen the policy",
    }


def test_doctor_says_what_was_found_and_what_will_run(linted):
    checks = json.loads(linted.write({"pyrightconfig.json": "{}"}).verel("doctor", "--json").stdout)
    said = {check["name"]: check["detail"] for check in checks["checks"]}
    assert said["flake8"].startswith("found in tox.ini; runs `flake8` on app.py, lib, with ")
    assert said["pyright"] == "found in pyrightconfig.json; not run, since the project runs ty"
    assert said["ruff"] == "not found in the project; not run, since the project runs flake8"
    assert "black" not in said
