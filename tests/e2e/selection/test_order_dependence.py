"""A test that passes only after another, through something that the record cannot see."""

import pytest
from support.projects import APP, BROKEN_APP, FAIL, PASS
from support.selection import BYSTANDER, failed, ran, select

DATABASE = "import sqlite3\nDB = sqlite3.connect(':memory:')\n"
FILES = {
    "store.py": DATABASE,
    "tests/test_a.py": "from store import DB\ndef test_a(): DB.execute('create table t (n)')",
    "tests/test_b.py": "import app, store\n"
    "def test_b(): assert store.DB.execute('select * from t') and app.double(3) == 6",
    ".gitignore": "__pycache__",
}
SAME_APP = {"app.py": APP.replace("x * 2", "x + x")}
AGAIN = "test_b.py::test_b may have failed for want of a test that was left out"


@pytest.fixture
def project(project):
    project.configure(skip=["ruff", "mypy", "bandit"]).write(FILES | BYSTANDER).start_branch()
    assert select(project).outcome == PASS
    return project


def test_it_has_all_tests_run_in_place_of_failing_the_gate(project):
    first = select(project.write(SAME_APP))
    assert (first.outcome, AGAIN in first.output, len(ran(first))) == (PASS, True, 4), first.output

    broken = select(project.write({"app.py": BROKEN_APP}))
    assert (broken.outcome, AGAIN in broken.output) == (FAIL, False)
    assert "test_b may pass only after other tests" in broken.output
    assert select(project.write(SAME_APP)).outcome == PASS

    mended = FILES["tests/test_b.py"].replace("* from t", "1")
    assert [*ran(select(project.write({"tests/test_b.py": mended})))] == ["test_b"]


def test_it_passes_once_a_real_failure_is_mended_and_the_first_run_has_cleaned_up(project):
    exclusive = "import atexit, os\nos.mkdir('lock')\natexit.register(os.rmdir, 'lock')"
    select(project.write({"conftest.py": exclusive}).start_branch())

    broken = select(project.write({"app.py": BROKEN_APP}))
    assert (broken.outcome, AGAIN in broken.output) == (FAIL, True), broken.output
    assert select(project.write(SAME_APP)).outcome == PASS


def test_a_cycle_of_imports_that_works_only_from_another_files_end_has_all_tests_run(project):
    cycle = {
        "one.py": "N = 1\nimport two\nM = two.N",
        "two.py": "import one\nN = one.N",
        "tests/test_c.py": "import one\ndef test_c(): ...",
        "tests/test_d.py": "import two\ndef test_d(): ...",
    }
    select(project.write(cycle))
    result = select(project.write({"tests/test_d.py": "import two\ndef test_d(): two.N"}))
    assert (result.outcome, "so all run now" in result.output) == (PASS, True), result.output

    new = select(project.write({"tests/test_e.py": "def test_e(): import two"}))
    assert (new.outcome, "so all run now" in new.output) == (PASS, True), new.output


def test_so_does_one_whose_error_is_caught(project):
    cycle = {
        "one.py": "N = 1\nimport two\nM = two.N",
        "two.py": "import one\nN = one.N\ndef get(): return 1",
        "tests/test_c.py": "import one\ndef test_c(): ...",
        "tests/test_d.py": "import contextlib\ndef test_d():\n"
        " with contextlib.suppress(AttributeError): assert __import__('two').get() == 1",
    }
    select(project.write(cycle))

    result = select(project.write({"two.py": cycle["two.py"].replace("return 1", "return 2")}))

    assert failed(result) == {"test_d"}, result.output


def test_a_cycle_of_imports_that_never_works_has_all_tests_run_only_once(project):
    cycle = {"one.py": "from two import N", "two.py": "from one import N"}
    project.write({**cycle, "tests/test_c.py": "def test_c(): import one"})

    runs = [select(project) for _ in range(2)]

    assert [(r.outcome, "so all run now" in r.output) for r in runs] == [
        (FAIL, True),
        (FAIL, False),
    ]


def test_a_submodule_that_only_another_file_imports_has_all_tests_run(project):
    tests = {
        "tests/test_c.py": "import wsgiref.util\ndef test_c(): ...",
        "tests/test_d.py": "import wsgiref\ndef test_d(): ...",
    }
    select(project.write(tests))

    result = select(
        project.write({"tests/test_d.py": "import wsgiref\ndef test_d(): wsgiref.util"})
    )

    assert (result.outcome, "so all run now" in result.output) == (PASS, True), result.output


def test_a_real_failure_runs_no_more_tests(project):
    wrong_for_one = APP.replace("x * 2", "x * 2 if x else 1")
    test = {"tests/test_b.py": "import app\ndef test_b(): assert app.double(0) == 0"}
    select(project.write(test).start_branch())

    result = select(project.write({"app.py": wrong_for_one}).start_branch())

    assert (result.outcome, failed(result), len(ran(result))) == (FAIL, {"test_b"}, 2)


def test_a_program_that_calls_pytest_is_not_started_again(project):
    program = "import pytest, sys\nsys.exit(pytest.main(['--verel-affected']))"

    first, second = (project.write(SAME_APP).python("-c", program) for _ in range(2))

    assert (first.status, f"{AGAIN}: run pytest without" in first.output) == (1, True)
    assert second.status == 0
