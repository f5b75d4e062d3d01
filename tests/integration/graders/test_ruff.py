import json
import os

import pytest
from support.projects import RUFF, fake_tool, found

UNUSED = "import os\n"


def linted(report):
    """Some versions of ruff also check its settings files."""
    return [path for path in report.scanned if not path.endswith(".toml")]


def test_findings_and_scanned_files(folder):
    report = folder.write({"a.py": "x = 1\nprint(y)\n", "b.py": "", "notes.txt": ""}).grade(RUFF)

    assert found(report) == [("a.py", 2, "F821")]
    assert (report.scanned, report.excluded) == (["a.py", "b.py"], ["notes.txt"])
    assert report.suite.version


def test_the_projects_rules_apply_and_nested_settings_too(folder):
    files = {
        "ruff.toml": 'lint.select = ["T201"]',
        "a.py": UNUSED + "print(1)\n",
        "sub/ruff.toml": 'lint.select = ["F401"]',
        "sub/b.py": UNUSED + "print(1)\n",
    }
    report = folder.write(files).grade(RUFF)
    assert found(report) == [("a.py", 2, "T201"), ("sub/b.py", 1, "F401")]
    assert set(report.suite.files) == {"ruff.toml", "sub/ruff.toml"}


@pytest.mark.parametrize("setting", ["fix = true", "fix-only = true", 'output-format = "github"'])
def test_no_setting_edits_a_file_or_hides_a_finding(folder, setting):
    report = folder.write({"ruff.toml": setting, "a.py": UNUSED}).grade(RUFF)
    assert found(report) == [("a.py", 1, "F401")]
    assert (folder / "a.py").read_text() == UNUSED


def test_the_environment_cannot_redirect_the_findings(folder, tmp_path):
    env = {"RUFF_OUTPUT_FILE": str(tmp_path / "out"), "FORCE_COLOR": "1", "CLICOLOR_FORCE": "1"}
    report = folder.write({"a.py": UNUSED}).grade(RUFF, env=env)
    assert (found(report), report.scanned) == ([("a.py", 1, "F401")], ["a.py"])


@pytest.mark.parametrize("settings", ["", "preview = true"])
def test_a_syntax_error_counts_even_with_no_code(folder, settings):
    report = folder.write({"ruff.toml": settings, "a.py": "x = 1\ndef f(:\n"}).grade(RUFF)
    assert (report.issues[0].kind, report.issues[0].line) == ("syntax_error", 2)


def test_an_unreadable_file_is_a_finding_and_was_not_scanned(folder):
    files = {"ruff.toml": 'lint.select = ["F"]', "a.py": b"x = '\xff'\n"}
    report = folder.write(files).grade(RUFF)
    assert [(path, rule) for path, _, rule in found(report)] == [("a.py", "E902")]
    assert "a.py" not in report.scanned + report.excluded


@pytest.mark.parametrize("setting", ["exclude", "extend-exclude", "lint.exclude"])
def test_an_excluded_file_is_listed_as_excluded(folder, setting):
    files = {"ruff.toml": f'{setting} = ["gen.py"]', "gen.py": UNUSED, "a.py": ""}
    report = folder.write(files).grade(RUFF)
    assert (found(report), linted(report)) == ([], ["a.py"])
    assert "gen.py" in report.excluded


def test_files_outside_include_are_not_linted(folder):
    files = {"ruff.toml": 'include = ["src/*.py"]', "src/a.py": "", "b.py": UNUSED}
    report = folder.write(files).grade(RUFF)
    assert (found(report), report.scanned) == ([], ["src/a.py"])


def test_a_folder_that_ruff_skips_by_default_is_not_called_scanned(folder):
    report = folder.write({"pkg/dist/a.py": UNUSED}).grade(RUFF)
    assert (report.scanned, report.excluded) == ([], ["pkg/dist/a.py"])


def test_a_committed_file_is_linted_although_git_ignores_its_name(folder):
    folder.write({"ruff.toml": 'lint.select = ["F"]', "gen/old.py": UNUSED}).commit()
    folder.write({".gitignore": "gen/", "gen/untracked.py": UNUSED}).start_branch()
    report = folder.write({"gen/old.py": UNUSED + "print(y)\n"}).grade(RUFF)

    assert found(report) == [("gen/old.py", 2, "F821")]
    assert found(report, new=False) == [("gen/old.py", 1, "F401")]


def test_an_edit_that_keeps_size_and_time_is_seen(folder):
    folder.write({"a.py": "x = 1\nprint(x)\n"}).python("-m", "ruff", "check")
    assert found(folder.grade(RUFF)) == []
    before = (folder / "a.py").stat()
    folder.write({"a.py": "x = 1\nprint(y)\n"})
    os.utime(folder / "a.py", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert found(folder.grade(RUFF)) == [("a.py", 2, "F821")]


def test_a_notebooks_finding_names_its_cell_and_guesses_no_line(folder):
    cell = {"cell_type": "code", "execution_count": None, "metadata": {}, "outputs": []}
    cells = [cell | {"source": ["x = 1"]}, cell | {"source": ["print(y)"]}]
    notebook = {"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 4}
    report = folder.write({"a.ipynb": json.dumps(notebook)}).grade(RUFF)
    assert found(report) == [("a.ipynb", None, "F821")]
    assert report.issues[0].message.startswith("cell 2, line 1")


def test_broken_settings_fail_with_ruffs_own_words(folder):
    report = folder.write({"ruff.toml": "line-lenght = 3", "a.py": ""}).grade(RUFF)
    assert (report.status, report.verdict) == ("errored", "fail")
    assert "line-lenght" in report.summary


def test_settings_in_an_ignored_folder_are_never_read(folder):
    files = {".gitignore": "deps/", "ruff.toml": 'exclude = ["gen.py"]', "gen.py": "", "a.py": ""}
    folder.write(files | {"deps/x/ruff.toml": 'required-version = "==0.0.1"'}).commit()
    assert folder.grade(RUFF).status == "ran"


def test_a_log_that_names_no_file_is_no_proof(folder, tmp_path):
    code = """
        import sys
        print("a.py" if "--show-files" in sys.argv else "[]")
        print("[now][ruff][DEBUG] Having a look at a.py", file=sys.stderr)
    """
    report = folder.write({"a.py": ""}).grade(RUFF, env=fake_tool(tmp_path / "fake", "ruff", code))
    assert (report.status, report.verdict) == ("errored", "fail")


def test_only_likely_faults_fail_in_a_project_that_chose_no_rules(folder):
    code = """
        import os
        from django.contrib import admin
        class Migration:
            operations = []
        def route(user=admin.Depends()):
            return missing
    """
    folder.write({"new.py": code, "apps.py": "def ready():\n    import shop.signals\n"})

    def failing():
        return [(i.line, i.rule) for i in folder.grade(RUFF).issues if i.severity.value == "error"]

    assert failing() == [(1, "F401"), (6, "F821")]
    folder.write({"ruff.toml": "[format]"})
    assert failing() == [(1, "F401"), (6, "F821")]
    folder.write({"ruff.toml": ""})
    assert (2, "F401") in failing()


def test_a_newer_ruff_than_the_hook_pins_fails_no_rule_that_has_become_a_default(folder, tmp_path):
    hooks = "repos: [{repo: astral, rev: v0.4.1, hooks: [{id: ruff}]}]"
    code = "import shop\nclass Migration:\n    operations = []\nprint(1)\n"
    settings = {".pre-commit-config.yaml": hooks, "ruff.toml": 'lint.extend-select = ["T20"]'}
    report = folder.write({"a.py": code, **settings}).grade(
        RUFF, env={"PRE_COMMIT_HOME": str(tmp_path)}
    )
    assert [i.rule for i in report.issues if i.severity.value == "error"] == ["F401", "T201"]


def test_the_projects_commands_give_the_rules_and_the_files_and_fix_nothing(folder):
    tox = """
        [testenv:lint]
        commands =
            ruff check --fix --add-noqa --select T201 -o report.txt src
            ruff check --select=F401,T201 src/a.py
    """
    code = UNUSED + "print(1)\n"
    report = folder.write({"tox.ini": tox, "src/a.py": code, "b.py": code}).grade(RUFF)
    assert found(report) == [("src/a.py", 1, "F401"), ("src/a.py", 2, "T201")]
    assert ((folder / "src/a.py").read_text(), (folder / "report.txt").exists()) == (code, False)
