import os
import venv

import pytest
from support.projects import MYPY, Project, found

pytestmark = pytest.mark.usefixtures("warm_mypy")
WRONG = 'x: int = "one"\n'
TAKES_INT = "def f(x: int) -> None: ...\n"


def test_without_settings_missing_stubs_are_no_complaint(folder):
    report = folder.write({"a.py": "import absent\nimport bandit, requests\n" + WRONG}).grade(MYPY)
    assert (found(report), report.scanned) == ([("a.py", 3, "assignment")], ["a.py"])


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("mypy.ini", "[mypy]\nstrict = true"),
        (".mypy.ini", "[mypy]\nstrict = true\npretty = true"),
        ("setup.cfg", "[mypy]\nstrict = true"),
        ("pyproject.toml", "[tool.mypy]\nstrict = true"),
    ],
)
def test_the_projects_settings_apply(folder, warm_mypy_for, name, settings):
    warm_mypy_for("strict = true")
    report = folder.write({name: settings, "a.py": "import absent\ndef f(): ...\n"}).grade(MYPY)
    assert found(report) == [("a.py", 1, "import-not-found"), ("a.py", 2, "no-untyped-def")]
    assert list(report.suite.files) == [name]


def test_without_settings_the_ways_of_frameworks_do_not_fail(folder):
    settings = """
        ALLOWED_HOSTS = []
        DATABASES = {"default": {"NAME": "db"}}
        DATABASES["default"]["OPTIONS"] = {"timeout": 5}
        len(1)
    """
    models = """
        from pydantic import BaseModel, Field
        from sqlalchemy.orm import declarative_base
        Base = declarative_base()
        class Row(Base): ...
        class Page(BaseModel):
            size: int = Field(20)
        def search(q: str = None) -> Page:
            return Page()
    """
    report = folder.write({"settings.py": settings, "models.py": models}).grade(MYPY)
    failing = [(i.path, i.line) for i in report.issues if i.severity.value == "error"]
    assert failing == [("settings.py", 4)]


def test_without_settings_a_class_on_an_object_and_a_wrong_type_in_a_test_only_warn(folder):
    models = "class Db: ...\ndb = Db()\nclass Row(db.Model): ...\nclass Other(Typo): ...\n"
    calls = f"{TAKES_INT}f('one')\nf()\n"
    report = folder.write({"models.py": models, "shop.py": calls, "test_a.py": calls}).grade(MYPY)
    warned = {(i.path, i.line) for i in report.issues if i.severity.value == "warning"}
    assert (warned, len(report.issues)) == ({("models.py", 3), ("test_a.py", 2)}, 6)


def test_without_settings_only_certain_faults_fail_where_the_base_is_full_of_errors(folder):
    folder.write({"old.py": "".join(f'x{n}: int = ""\n' for n in range(20))}).start_branch()
    report = folder.write({"new.py": f"{WRONG}len()\n"}).grade(MYPY)
    assert [i.severity.value for i in report.issues if i.new] == ["warning", "error"]


def test_the_projects_command_gives_the_options_and_the_files(folder, warm_mypy_for):
    warm_mypy_for("strict = true")
    tox = "[testenv]\ncommands = mypy --config-file ci.ini --exclude gen --junit-xml j.xml app"
    files = dict.fromkeys(["app/a.py", "app/gen/b.py", "test_a.py"], "def f(): ...\n")
    settings = {"tox.ini": tox, "ci.ini": "[mypy]\nfiles = .\nstrict = true"}
    assert found(folder.write(files | settings).grade(MYPY)) == [("app/a.py", 1, "no-untyped-def")]
    assert not (folder / "j.xml").exists()


def test_installed_apart_it_sees_the_projects_packages_and_not_ours(
    folder, warm_mypy_for, tmp_path
):
    warm_mypy_for()
    venv.create(tmp_path / "venv", symlinks=True)
    (site,) = (tmp_path / "venv").glob("lib/*/site-packages")
    Project(site).write({"theirs/__init__.py": TAKES_INT, "theirs/py.typed": ""})
    folder.write({"mypy.ini": "[mypy]", "old.py": calls_f("theirs")}).start_branch()
    env = {"VEREL_PROJECT_PYTHON": str(tmp_path / "venv/bin/python")}
    report = folder.write({"a.py": "import pluggy\n"}).grade(MYPY, env=env)
    assert found(report) == [("a.py", 1, "import-not-found")]
    assert found(report, new=False) == [("old.py", 2, "arg-type")]


def test_naming_mypy_as_a_dependency_is_no_setting(folder):
    pyproject = '[tool.poetry.dependencies]\nmypy = {version = "*"}\nmypy-extensions = "*"'
    assert found(folder.write({"pyproject.toml": pyproject, "a.py": "import no"}).grade(MYPY)) == []


def test_settings_above_a_subproject_apply(folder, warm_mypy_for):
    warm_mypy_for("strict = true")
    folder.write({"mypy.ini": "[mypy]\nstrict = true", "sub/a.py": "def f(): ...\n"}).commit()
    assert found(folder.grade(MYPY, cwd="sub")) == [("sub/a.py", 1, "no-untyped-def")]


def test_a_note_alone_is_no_finding(folder):
    report = folder.write({"a.py": "reveal_type(1)\ndef f():\n    x: int = 1\n"}).grade(MYPY)
    assert (report.status, found(report)) == ("ran", [])


def test_an_error_that_quotes_a_note_or_a_crash_is_a_plain_error(folder):
    source = """
        from typing import Literal
        x: Literal[": note:"] = 1
        y: Literal["error: INTERNAL ERROR"] = 1
    """
    report = folder.write({"a.py": source}).grade(MYPY)
    assert found(report) == [("a.py", 2, "assignment"), ("a.py", 3, "assignment")]


def test_a_syntax_error_does_not_hide_the_other_files(folder):
    report = folder.write({"a.py": "\nx = 1\ndef f(:\n", "b.py": WRONG}).grade(MYPY)
    assert found(report) == [("a.py", 2, "syntax"), ("b.py", 1, "assignment")]
    assert (report.scanned, report.excluded) == (["b.py"], [])


def test_a_file_that_stopped_mypy_is_left_out_only_while_it_is_broken(folder):
    folder.write({"a.py": "def f(:\n", "b.py": "", "c.py": ""}).grade(MYPY)
    syntax, wrong = ("a.py", 1, "syntax"), ("b.py", 1, "assignment")

    assert found(folder.write({"b.py": WRONG}).grade(MYPY)) == [syntax, wrong]
    assert found(folder.write({"c.py": "("}).grade(MYPY)) == [syntax, wrong, ("c.py", 1, "syntax")]
    report = folder.write({"a.py": WRONG, "c.py": ""}).grade(MYPY)
    assert found(report) == [("a.py", 1, "assignment"), wrong]


def test_a_syntax_error_that_stops_mypy_for_good_is_an_error_at_its_line(folder):
    report = folder.write({"a.py": "x = 1\ndef f(:\n", "b.py": "import a"}).grade(MYPY)
    assert (report.status, report.verdict) == ("errored", "fail")
    assert (report.issues[0].path, report.issues[0].line) == ("a.py", 2)


def test_an_edit_that_keeps_size_and_time_is_seen(folder):
    assert found(folder.write({"a.py": "x: int = 12345\n"}).grade(MYPY)) == []
    before = (folder / "a.py").stat()
    folder.write({"a.py": WRONG})
    os.utime(folder / "a.py", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert found(folder.grade(MYPY)) == [("a.py", 1, "assignment")]


def test_a_moved_file_is_reported_where_it_is_now(folder):
    folder.write({"one/tool.py": WRONG}).grade(MYPY)
    (folder / "one").rename(folder / "two")
    assert found(folder.grade(MYPY)) == [("two/tool.py", 1, "assignment")]


def test_files_in_the_settings_are_the_scope_and_imports_are_followed(folder, warm_mypy_for):
    warm_mypy_for()
    files = {"mypy.ini": "[mypy]\nfiles = a.py", "a.py": "import b", "b.py": WRONG, "c.py": WRONG}
    report = folder.write(files).grade(MYPY)
    assert found(report) == [("b.py", 1, "assignment")]
    assert "a.py" in report.scanned
    assert "c.py" in report.excluded


def test_excluded_and_silenced_files_are_not_called_scanned(folder, warm_mypy_for):
    warm_mypy_for()
    files = {
        "mypy.ini": "[mypy]\nexclude = ^gen/$\n[mypy-pkg.legacy.*]\nignore_errors = true",
        "gen/a.py": WRONG,
        "pkg/__init__.py": "",
        "pkg/legacy.py": WRONG,
        "pkg/inline.py": "# mypy: ignore-errors\n" + WRONG,
        "pkg/whole.py": "# type: ignore\n" + WRONG,
        "pkg/stubbed.py": WRONG,
        "pkg/stubbed.pyi": "",
    }
    report = folder.write(files).grade(MYPY)
    assert (found(report), report.scanned) == ([], ["pkg/__init__.py", "pkg/stubbed.pyi"])
    assert set(report.excluded) == files.keys() - set(report.scanned)


def test_a_script_that_shadows_the_standard_library_does_not_stop_the_rest(folder):
    report = folder.write({"my-scripts/types.py": "", "a.py": WRONG}).grade(MYPY)
    assert (found(report), report.excluded) == (
        [("a.py", 1, "assignment")],
        ["my-scripts/types.py"],
    )


def test_reports_that_the_settings_ask_for_are_not_written_into_the_project(folder):
    settings = "[mypy]\njunit_xml = junit.xml\nlinecount_report = counts"
    assert folder.write({"mypy.ini": settings, "a.py": ""}).grade(MYPY).status == "ran"
    assert sorted(file.name for file in folder.root.iterdir()) == ["a.py", "mypy.ini"]


def test_no_python_file_is_nothing_to_check(folder):
    report = folder.write({"README": ""}).grade(MYPY)
    assert (report.status, report.scanned) == ("ran", [])


@pytest.mark.parametrize(
    ("name", "settings", "cause"),
    [
        ("mypy.ini", "[mypy]\nstrikt = true", "strikt"),
        ("mypy.ini", "strict = true", "no section headers"),
        ("pyproject.toml", "[tool.mypy]\nstrict = yes", "Invalid value"),
    ],
)
def test_a_setting_that_mypy_would_ignore_is_an_error(folder, warm_mypy_for, name, settings, cause):
    warm_mypy_for()
    report = folder.write({name: settings, "a.py": ""}).grade(MYPY)
    assert (report.issues[0].kind, report.issues[0].severity) == ("configuration", "error")
    assert cause in report.issues[0].message


@pytest.mark.parametrize("setting", ["plugins = absent_thing", "files = absent_thing.py"])
def test_settings_that_stop_mypy_fail_with_its_own_words(folder, setting):
    report = folder.write({"mypy.ini": f"[mypy]\n{setting}", "a.py": ""}).grade(MYPY)
    assert (report.status, report.verdict) == ("errored", "fail")
    assert "absent_thing" in report.summary


def calls_f(module):
    return f"from {module} import f\nf('wrong')\n"


LAYOUTS = {
    "two conftests": {
        "lib.py": TAKES_INT,
        "conftest.py": calls_f("lib"),
        "tests/conftest.py": calls_f("lib"),
        "tests/unit/conftest.py": calls_f("lib"),
    },
    "src": {"src/pkg/__init__.py": TAKES_INT, "tests/test_a.py": calls_f("pkg")},
    "src as a package": {"src/pkg/__init__.py": TAKES_INT, "test_a.py": calls_f("src.pkg")},
    "namespace": {"src/acme/pkg/__init__.py": TAKES_INT, "test_a.py": calls_f("acme.pkg")},
    "no __init__": {"app/a.py": TAKES_INT, "app/b.py": calls_f(".a"), "c.py": calls_f("app.a")},
    "relative only": {"app/a.py": TAKES_INT, "app/b.py": calls_f(".a")},
    "scripts with namesakes": {
        "one/util.py": TAKES_INT,
        "one/main.py": calls_f("util"),
        "two-b/util.py": "def g(x: int) -> None: ...",
        "two-b/main.py": "from util import g\ng('wrong')\n",
    },
    "monorepo": {
        "a/one/__init__.py": TAKES_INT,
        "a/tests/__init__.py": calls_f("one"),
        "b/tests/__init__.py": calls_f("one"),
    },
    "odd names": {
        "lib.py": TAKES_INT,
        "-run me é.py": calls_f("lib"),
        "tools/types.py": calls_f("lib"),
        "@at.py": calls_f("lib"),
    },
}


@pytest.mark.parametrize("files", LAYOUTS.values(), ids=LAYOUTS)
def test_ordinary_layouts_are_checked_across_modules(folder, files):
    report = folder.write(files).grade(MYPY)

    callers = sorted(path for path, text in files.items() if "'wrong'" in text)
    assert found(report) == [(path, 2, "arg-type") for path in callers]
    assert report.scanned == sorted(files)
