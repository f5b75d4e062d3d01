"""Old findings do not gate, and new ones cannot pass for old."""

import shutil
import sys

import pytest
from support.projects import BANDIT, MYPY, RUFF, Project, found

from pytest_verel.bus.vocabulary import Verdict

RUFF, MYPY, BANDIT = RUFF, MYPY, BANDIT
FROM_THE_CACHE = "its findings on the base came from the cache"
OLD = "def f():\n    return missing\n"


def test_a_deleted_import_breaks_lines_that_nobody_touched(folder):
    folder.write({"a.py": "import os\n\nprint(os.sep)\n"}).start_branch()
    assert found(folder.write({"a.py": "print(os.sep)\n"}).grade(RUFF)) == [("a.py", 1, "F821")]


@pytest.mark.parametrize("variable", ["PYTHONPATH", "MYPYPATH"])
def test_a_changed_signature_breaks_a_file_that_nobody_touched(folder, variable):
    files = {"src/lib.py": "def f(x: int): ...\nold: int = ''", "use.py": "import lib\nlib.f(1)"}
    folder.write(
        files | {"src/py.typed": "", "mypy.ini": "[mypy]\nfiles = use.py, src"}
    ).start_branch()
    folder.write({"src/lib.py": "def f(x: str): ...\nold: int = ''"})
    # As with an editable install, which must not lead the base to today's code.
    report = folder.grade(MYPY, env={variable: str(folder / "src")})
    assert found(report) == [("use.py", 2, "arg-type")]
    assert found(report, new=False) == [("src/lib.py", 2, "assignment")]


@pytest.mark.parametrize(
    "after",
    [
        {"a.py": "# new\n\n\n" + OLD},
        {"pkg/renamed.py": OLD},
        {"a.py": "", "b.py": OLD},
        {"a.py": OLD.replace("def f", "def g")},
        {"a.py": "def f():\n    return (\n        missing\n    )\n"},
        {"a.py": OLD.replace("\n", "\r\n").encode()},
    ],
    ids=["shifted", "renamed", "moved", "function renamed", "reformatted", "CRLF"],
)
def test_debt_stays_debt_when_its_code_moves(folder, after):
    folder.write({"a.py": OLD}).start_branch()
    (folder / "a.py").unlink()
    report = folder.write(after).grade(RUFF)
    assert [rule for _, _, rule in found(report, new=False)] == ["F821"]
    assert found(report) == []


@pytest.mark.parametrize(
    ("after", "new"),
    [
        ({"b.py": OLD}, ("b.py", 2)),
        ({"a.py": OLD.replace("f()", "e()") + OLD}, ("a.py", 2)),
        ({"a.py": "def f():\n    return 1\n" + OLD.replace("f()", "g()")}, ("a.py", 4)),
    ],
    ids=["copied file", "copied function", "fixed here and done again there"],
)
def test_an_old_finding_excuses_no_look_alike(folder, after, new):
    folder.write({"a.py": OLD}).start_branch()
    assert found(folder.write(after).grade(RUFF)) == [(*new, "F821")]


def test_any_edit_to_an_insecure_call_is_new(folder):
    folder.write({"a.py": "def f(a, b, c):\n    return eval(a, b, c) + 1\n"}).start_branch()
    folder.write({"a.py": "def f(a, b, c):\n    return eval(input(), b, c) + 1\n"})
    assert found(folder.grade(BANDIT)) == [("a.py", 2, "B307")]


def test_so_is_an_edit_to_another_line_of_that_call(folder):
    call = "import subprocess\nsubprocess.run(\n    {},\n    shell=True,\n)\n"
    folder.write({"a.py": call.format("TOOL")}).start_branch()
    report = folder.write({"a.py": call.format("TOOL + name")}).grade(BANDIT)
    assert [rule for _, _, rule in found(report)] == ["B602"]


@pytest.mark.usefixtures("warm_mypy")
def test_renaming_a_class_does_not_make_its_old_type_errors_new(folder):
    source = "class Foo: ...\ndef f() -> Foo:\n    return 1\ndef g(x: Foo) -> None:\n    x.nope()\n"
    folder.write({"a.py": source}).start_branch()
    assert found(folder.write({"a.py": source.replace("Foo", "Bar")}).grade(MYPY)) == []


@pytest.mark.usefixtures("warm_mypy")
def test_the_base_has_its_own_version_of_a_submodule(folder, tmp_path):
    library = Project(tmp_path / "library").write(
        {"__init__.py": "def f(x: int): ...\nx: int = ''"}
    )
    folder.write({"use.py": "import lib\nlib.f(1)"}).commit()
    folder.git("submodule", "add", library.start_branch().root, "lib")
    folder.start_branch().write({"lib/__init__.py": "def f(x: str): ...\nx: int = ''"})
    assert found(folder.grade(MYPY)) == [("use.py", 2, "arg-type")]


def test_a_module_named_like_the_standard_librarys_does_not_break_the_bases_tools(
    folder, monkeypatch
):
    folder.write({"src/types.py": OLD}).start_branch().write({"b.py": ""})
    monkeypatch.setattr("sys.path", [*sys.path, str(folder / "src")])  # an editable install
    report = folder.grade(RUFF)
    assert (found(report), report.notes) == ([], [])


def test_a_fingerprint_survives_a_move_a_rename_and_a_twin(folder):
    (before,) = folder.write({"a.py": OLD}).start_branch().grade(RUFF).issues
    (folder / "a.py").unlink()
    old, twin = folder.write({"z.py": "# moved\n" + OLD, "zz.py": OLD}).grade(RUFF).issues
    assert before.fingerprint == old.fingerprint != twin.fingerprint


def test_the_base_is_graded_only_for_findings_and_then_cached(folder):
    cache = folder.root.parent / "cache" / "ruff" / "base-3.json"
    folder.write({"a.py": OLD}).start_branch().write({"a.py": ""}).grade(RUFF)
    assert not cache.exists()

    first = folder.write({"a.py": OLD, "b.py": ""}).grade(RUFF)
    second = folder.grade(RUFF)
    assert (first.notes, second.notes[1:]) == ([], [FROM_THE_CACHE])
    assert (first.issues, cache.exists()) == (second.issues, True)

    cache.write_text("{damaged")
    assert folder.grade(RUFF).issues == first.issues


def _committed_after_a_run(folder, graded, committed):
    """Grade one state of a change, commit another, and then grade a further edit."""
    folder.write({"a.py": OLD, "gone.py": OLD}).start_branch()
    (folder / "gone.py").unlink()
    folder.write(graded).grade(RUFF)
    report = folder.write(committed).start_branch().write(graded | {"z.py": ""}).grade(RUFF)
    return [path for path, *_ in found(report)], FROM_THE_CACHE in report.notes


@pytest.mark.parametrize(
    ("committed", "expected"),
    [
        ({}, ([], True)),
        ({"README.md": "words"}, ([], True)),
        ({"b.py": ""}, (["b.py"], False)),
        ({"c.py": ""}, ([], False)),
    ],
)
def test_the_findings_on_files_that_are_then_committed_are_the_bases(folder, committed, expected):
    assert _committed_after_a_run(folder, {"b.py": OLD}, committed) == expected


def test_the_findings_of_a_sparse_checkout_are_not_the_bases(folder):
    folder.write({"a.py": OLD, "lib/b.py": OLD}).start_branch().git("sparse-checkout", "set", "x")
    folder.grade(RUFF)
    folder.git("sparse-checkout", "disable")
    assert found(folder.write({"c.py": ""}).grade(RUFF)) == []


def test_a_refusal_is_the_bases_only_once_its_cause_is_committed(folder):
    folder.write({"a.py": ""}).start_branch().write({"ruff.toml": "line-length = 'wide'"})
    assert [folder.grade(RUFF).verdict for _ in range(2)] == [Verdict.FAIL, Verdict.FAIL]

    report = folder.start_branch().write({"b.py": ""}).grade(RUFF)

    assert (report.verdict, FROM_THE_CACHE in report.notes) == (Verdict.WARN, True)


def test_a_finding_that_was_never_committed_stays_new_however_often_it_is_graded(folder):
    folder.write({"a.py": OLD, "ruff.toml": "lint.select = ['F', 'EXE']"}).start_branch()
    (folder / "a.py").chmod(0o755)
    for _ in range(2):
        assert [rule for *_, rule in found(folder.grade(RUFF))] == ["EXE002"]
        (folder.root.parent / "cache/ruff/base-3.json").unlink()


def test_the_cache_of_one_base_does_not_serve_another(folder):
    folder.write({"a.py": OLD}).start_branch().write({"b.py": ""}).grade(RUFF)
    folder.write({"a.py": ""}).start_branch()
    assert found(folder.write({"a.py": OLD}).grade(RUFF)) == [("a.py", 2, "F821")]


@pytest.mark.usefixtures("warm_mypy")
def test_the_base_sees_generated_files_that_git_ignores(folder):
    files = {".gitignore": "gen.py", "gen.py": "N = 1", "a.py": "import gen\nx: str = gen.N"}
    report = folder.write(files).start_branch().write({"b.py": ""}).grade(MYPY)
    assert (found(report), found(report, new=False)) == ([], [("a.py", 2, "assignment")])


def test_an_unparsable_file_is_debt_only_while_it_is_left_alone(folder):
    folder.write({"old.py": "print 'two'\n"}).start_branch()
    assert found(folder.write({"b.py": ""}).grade(BANDIT)) == []
    folder.write({"old.py": "print 'two'\neval(input())\n"})
    assert found(folder.grade(BANDIT)) == [("old.py", 1, "not-scanned")]


def test_what_is_kept_about_unchanged_files_alters_no_finding(folder, tmp_path):
    """Twins in two files are numbered together, so one's fingerprint depends on the other file."""
    folder.write({"a.py": OLD, "b.py": OLD, "c.py": "import os\n"}).start_branch()
    edits = [{"d.py": ""}, {"a.py": ""}, {"c.py": "def f():\n    import os\n"}, {"a.py": OLD * 2}]
    for number, edit in enumerate(edits):
        kept = folder.write(edit).grade(RUFF)
        afresh = Project(shutil.copytree(folder.root, tmp_path / f"{number}/project")).grade(RUFF)
        assert kept.issues == afresh.issues != []
    assert "missing" not in (tmp_path / "cache/ruff/findings.json").read_text()
