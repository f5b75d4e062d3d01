"""Files as people save them give the clean file's result, or a message that names the cause."""

import shutil

import pytest
from support.projects import APP, FAIL, PASS, STATIC
from support.saved_files import SAVED, WAIVERS

from pytest_verel.memory.waivers import NAME
from verel_hooks import api

DECLARED = {"latin": lambda text: text.replace("utf-8", "latin-1").encode("latin-1")}
SOURCE = """\
# coding: utf-8
def price(name: str, count: int) -> int:
    label: int = "café"
    return len(name + "é") * count + eval("0")
def hidden() -> None:
    missing()  # noqa
"""


def test_a_source_file_has_the_same_findings_and_mutants_however_it_is_saved(folder, warm_up):
    forms = {"clean": str.encode} | SAVED | DECLARED
    warm_up(folder.populate(*STATIC).write({"ruff.toml": 'lint.select = ["F"]'}).start_branch())
    test = f"import {', '.join(forms)}\ndef test():\n"
    test += "".join(f"    assert {name}.price('a', 1) == 2\n" for name in forms)
    folder.write({f"{name}.py": save(SOURCE) for name, save in forms.items()})

    result = folder.write({"tests/test_prices.py": test}).gate("--verel-stage=pre-merge")

    def findings(name, graders):
        fields = ("path", "line", "rule", "message")
        found = [(g, *issue) for g in graders for issue in result.issues(g, *fields)]
        return [(grader, *rest) for grader, path, *rest in found if path == f"{name}.py"]

    graders = [*STATIC, "integrity", "mutation"]
    assert {finding[0] for finding in findings("clean", graders)} == set(graders)
    for name in SAVED:
        assert findings(name, graders) == findings("clean", graders), name
    others = ["mypy", "bandit", "mutation"]
    assert findings("latin", others) == findings("clean", others)
    assert "ruff reads only UTF-8" in result.summary


def test_saving_a_file_another_way_is_no_change(folder, warm_up):
    folder.populate(*STATIC).write({f"{name}.py": SOURCE for name in SAVED})
    warm_up(folder.write({"ruff.toml": 'lint.select = ["F"]'}).start_branch())
    folder.write({f"{name}.py": save(SOURCE) for name, save in SAVED.items()})
    result = folder.gate("--verel-stage=pre-merge")
    assert (result.outcome, result.report["mutants"]) == (PASS, [])


def test_a_change_can_mend_a_misspelt_table(folder):
    folder.populate().write({"pyproject.toml": "[tool.Verel]\n"}).start_branch()
    assert folder.configure().gate().status == 0


def test_a_misnamed_waivers_file_is_not_passed_over(project):
    result = project.write({"Verel_Waivers.toml": WAIVERS}).gate()
    assert (result.status, f"Name it {NAME}" in result.stderr) == (4, True)


def test_settings_that_mypy_cannot_read_fail_and_say_why(project):
    project.configure("mypy").write({"mypy.ini": "[mypy]\nstrict = True\n".encode("utf-16")})
    result = project.gate()
    assert (result.status, "is not UTF-8" in result.summary) == (1, True)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_settings_that_pytest_cannot_read_are_explained(project, encoding):
    project.write({"pyproject.toml": (project / "pyproject.toml").read_text().encode(encoding)})
    assert "Save it as" in api.check(project.root)["error"]
    (check,) = (c for c in api.doctor(project.root)["checks"] if c["name"] == "settings")
    assert (check["status"], "UTF-8" in check["detail"]) == ("fail", True)


@pytest.mark.parametrize("graded", ["false", "true"], ids=["made on LF", "made on CRLF"])
def test_a_receipt_says_when_line_ends_are_the_difference(project, tmp_path, graded):
    project.write({"logo.png": b"\0\n\r\n"}).commit()
    here, there = (
        project.clone(tmp_path / autocrlf, f"--config=core.autocrlf={autocrlf}")
        for autocrlf in sorted(["true", "false"], key=graded.__ne__)
    )
    assert here.gate().outcome == PASS
    alone = shutil.copytree(here / ".verel", tmp_path / "alone")
    (alone / "inputs.sha256").unlink()

    for artifacts in (here / ".verel", alone):
        answer = api.verify(artifacts, repo=there.root)
        assert answer["flaw"] == "files-differ"
        assert answer["line_ends"] == ["app.py", "pyproject.toml", "tests/test_app.py"]
        assert "only the line ends" in answer["reason"]
    edited(there)
    for artifacts in (here / ".verel", alone):
        assert "app.py" not in api.verify(artifacts, repo=there.root)["line_ends"]


def edited(project):
    return project.write({"app.py": (APP + "#\n").replace("\n", "\r\n").encode()})


def test_a_crlf_checkout_commits_through_the_hook(project, tmp_path):
    clone = project.clone(tmp_path / "clone", "--config=core.autocrlf=true")
    api.install(clone.root)
    edited(clone).git("add", "--all")
    assert clone.write({"unstaged.txt": ""}).try_commit().outcome == PASS
    assert clone.stage({"app.py": b"def double(x): ...\r\n"}).try_commit().outcome == FAIL
