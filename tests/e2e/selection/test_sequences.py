"""A record that is brought up to date piece by piece gives the results of a full run."""

import pytest
from support.selection import BYSTANDER, edit, failed, ran, recorded, select

REGISTRY = {
    "app.py": "JOBS = []\ndef job(f):\n JOBS.append(f)\n return f",
    "jobs.py": "from app import job\n@job\ndef ping(): ...",
    "tests/test_a.py": "import jobs\ndef test_a(): ...",
    "tests/test_b.py": "import jobs\ndef test_b(): ...",
    "tests/test_c.py": "import app\ndef test_c(): assert len(app.JOBS) < 2",
}
ONE_WORKER = ("-p", "xdist", "-n1")
RELIES_ON_THE_JOB = {"tests/test_c.py": ("< 2", "== 1")}


def test_a_module_is_still_imported_once_its_first_importer_has_dropped_it(folder):
    project = recorded(folder, REGISTRY)
    assert not failed(select(edit(project, {"tests/test_a.py": ("import jobs", "")})))

    result = select(edit(project, RELIES_ON_THE_JOB))

    assert ran(result) == {"test_c": "passed"}, result.output


def test_a_module_is_imported_once_its_decorator_has_begun_to_register(folder):
    project = recorded(folder, REGISTRY | {"app.py": "JOBS = []\ndef job(f):\n return f"})
    assert not failed(select(project.write({"app.py": REGISTRY["app.py"]})))

    assert ran(select(edit(project, RELIES_ON_THE_JOB))) == {"test_c": "passed"}


def test_what_a_new_test_leaves_behind_fails_only_the_tests_after_it(folder):
    reader = "import app\ndef test_{}(): assert not app.ITEMS"
    readers = {f"tests/test_{name}.py": reader.format(name) for name in "az"}
    project = recorded(folder, {"app.py": "ITEMS = []", **readers})

    result = select(
        project.write({"tests/test_m.py": "import app\ndef test_m(): app.ITEMS += [1]"})
    )

    assert ran(result) == {"test_a": "passed", "test_m": "passed", "test_z": "failed"}


LEAK = {"app.py": ("False", "True")}


def leaking(scope, **more):
    """After `LEAK`, the first test puts something into a fixture that the second reads."""
    return {
        "app.py": "def leaks(): return False",
        "tests/conftest.py": f"import pytest\n@pytest.fixture(scope={scope!r}, **{more})\n"
        "def bag(): return []",
        "tests/test_a.py": "import app\ndef test_a(bag):\n if app.leaks(): bag.append(1)\n"
        "def test_z(bag): assert not bag",
    }


@pytest.mark.parametrize(
    ("files", "arguments"),
    [
        (leaking("module", params=["x"]), ()),
        (leaking("session"), ("tests/test_a.py", "tests/test_bystander.py")),
        (leaking("session"), ONE_WORKER),
    ],
    ids=["module", "named files", "xdist"],
)
def test_what_a_test_newly_leaves_in_a_fixture_has_its_readers_run(folder, files, arguments):
    project = edit(recorded(folder, files, *arguments), LEAK)

    result = select(project, "-v", *arguments)

    assert [*ran(result).values()] == ["passed", "failed"], result.output
    assert "AssertionError" in result.output
    assert "now leaves bag changed" in result.output


def test_a_program_that_calls_pytest_gets_those_readers_in_its_next_run(folder):
    project = folder.configure(skip=["integrity"]).write(BYSTANDER | leaking("module"))
    program = "import pytest, sys\nsys.exit(pytest.main(['--verel-affected']))"
    project.python("-c", program)

    first, second = edit(project, LEAK).python("-c", program), project.python("-c", program)

    assert (first.status, "also affects tests/test_a.py::test_z" in first.output) == (1, True)
    assert (second.status, "1 failed, 1 passed, 1 reused" in second.output) == (1, True)


def test_a_cache_that_a_new_test_clears_and_fills_again(folder):
    files = {
        "app.py": "import functools, os\n@functools.lru_cache\ndef mode(): return os.getenv('MODE')",
        "tests/test_a.py": "import app\ndef test_a(): app.mode()\n",
        "tests/test_b.py": "import app\ndef test_b(): assert not app.mode()",
    }
    more = "def test_more(monkeypatch):\n monkeypatch.setenv('MODE', 'on')\n"
    more += " app.mode.cache_clear()\n app.mode()"
    project = recorded(folder, files).write({"tests/test_a.py": files["tests/test_a.py"] + more})

    assert failed(select(project)) == {"test_b"}
