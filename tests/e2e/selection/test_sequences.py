"""A record that is brought up to date piece by piece gives the results of a full run."""

from support.selection import edit, failed, ran, recorded, select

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


def test_what_a_new_test_leaves_behind_reaches_only_the_tests_after_it(folder):
    reader = "import app\ndef test_{}(): assert not app.ITEMS"
    readers = {f"tests/test_{name}.py": reader.format(name) for name in "az"}
    project = recorded(folder, {"app.py": "ITEMS = []", **readers})

    result = select(
        project.write({"tests/test_m.py": "import app\ndef test_m(): app.ITEMS += [1]"})
    )

    assert ran(result) == {"test_m": "passed", "test_z": "failed"}


def test_each_of_two_new_tests_reaches_only_the_readers_of_what_it_leaves(folder):
    reader = "import app\ndef test_m(): assert not app.ITEMS"
    project = recorded(folder, {"app.py": "ITEMS, OTHERS = [], []", "tests/test_m.py": reader})
    writer = "import app\ndef test_{}(): app.{}.append(1)"
    new = {
        f"tests/test_{n}.py": writer.format(n, it) for n, it in [("a", "OTHERS"), ("z", "ITEMS")]
    }

    assert ran(select(project.write(new))) == {"test_a": "passed", "test_z": "passed"}


def test_under_xdist_the_next_run_takes_a_late_test_after_the_one_that_breaks_it(folder):
    reader = "import app\ndef test_z(): assert not app.ITEMS"
    project = recorded(folder, {"app.py": "ITEMS = []", "tests/test_z.py": reader}, *ONE_WORKER)
    project.write({"tests/test_a.py": "import app\ndef test_a(): app.ITEMS.append(1)"})
    assert "turned out to be affected too late" in select(project, *ONE_WORKER).output

    assert failed(select(project, *ONE_WORKER)) == {"test_z"}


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
