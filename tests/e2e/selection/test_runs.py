"""What a run with selection says, and what its record survives."""

import json
import os
import signal
import subprocess
import sys

import pytest
from support.manual import add_settings, assert_session, example
from support.projects import APP, BROKEN_APP, FAIL, PARTIAL, PASS, eventually, fates
from support.selection import BYSTANDER, edit, ran, recorded, select

from verel_hooks import api

DOUBLE, BOTH = {"test_double": "passed"}, {"test_double": "passed", "test_bystander": "passed"}
SAME_APP = {"app.py": APP.replace("x * 2", "x + x")}
LOUD = {"tests/test_bystander.py": f"print('imported')\n{BYSTANDER['tests/test_bystander.py']}"}


@pytest.fixture
def project(project):
    return project.write({**LOUD, ".gitignore": "__pycache__"}).start_branch()


def records(project):
    return [*(project / ".git/verel/selection").iterdir()]


def test_reuse_is_said_and_what_is_reused_is_not_collected(project):
    assert "all tests ran, since there is no record" in select(project, "-s").output
    result = select(project.write(SAME_APP), "-s", "-v")

    assert (result.outcome, ran(result), "imported" in result.output) == (PASS, DOUBLE, False)
    assert "tests/test_app.py::test_double: app.py::double changed" in result.output
    assert "1 passed, 1 reused" in result.summary
    assert result.report["tests"]["reused"] == ["tests/test_bystander.py::test_bystander"]
    selection = api.verify(repo=project.root)["predicate"]["selection"]
    assert (selection["collected"], selection["executed"], selection["reused"]) == (2, 1, 1)
    assert not api.verify(repo=project.root, stage="pre-merge")["valid"]


ROWS = """
    import app, pytest
    def named(row): print("making a row"); return str(row)
    @pytest.mark.parametrize("n", [1, 2], ids=named)
    def test_rows(n): assert n
    def test_plain(): ...
    class TestApp:
        def test_double(self): assert app.double(3) == 6
        def test_other(self): ...
    """
RENAMING = """
    import pytest
    def pytest_pycollect_makeitem(collector, name, obj):
        if name == "test_plain":
            return pytest.Function.from_parent(collector, name="renamed", callobj=obj)
    """


@pytest.mark.parametrize(
    ("files", "arguments", "makes_rows"),
    [
        ({}, [], False),
        ({"conftest.py": RENAMING}, [], True),
        ({}, ["tests/test_app.py::test_rows", "tests/test_app.py::TestApp"], True),
    ],
)
def test_a_function_with_no_test_to_run_is_not_collected(project, files, arguments, makes_rows):
    arguments = ["-s", "--verel-skip=integrity", *arguments]
    first = select(project.write({"tests/test_app.py": ROWS, **files}), *arguments)
    for text, outcome in [(SAME_APP["app.py"], "passed"), (BROKEN_APP, "failed")]:
        result = select(project.write({"app.py": text}), *arguments)

        assert [*ran(result).values()] == [outcome]
        assert result.report["tests"]["outcomes"].keys() == first.report["tests"]["outcomes"].keys()
        assert ("making a row" in result.output) is makes_rows


OUT_OF_ORDER = """
    import app, pytest
    @pytest.fixture(scope="module", params=[1, 2])
    def n(request): return request.param
    def test_empty(n): assert app.count() == 0
    def test_work(n): app.work(n)
    """
VARYING = """
    import app, pytest, uuid
    @pytest.mark.parametrize("x", [uuid.uuid4().hex, ""])
    def test_varying(x): x or app.other()
    """


def test_rows_whose_order_or_ids_cannot_be_read_from_the_file_are_not_taken_from_it(project):
    app = "SEEN = []\ndef count(): return len(SEEN)\ndef work(n): pass\ndef other(): pass"
    files = {"app.py": app, "tests/test_app.py": OUT_OF_ORDER, "tests/test_varying.py": VARYING}
    first = select(project.configure(skip=["ruff", "mypy", "bandit", "integrity"]).write(files))

    new = app.replace("(n): pass", "(n): SEEN.append(n)").replace("(): pass", "(): return")
    result = select(project.write({"app.py": new}))

    assert ran(result)["test_empty[2]"] == "failed"
    assert len(result.report["tests"]["outcomes"]) == len(first.report["tests"]["outcomes"])


LAZY_ROWS = """
    import app, pytest
    def rows():
        import plugin
        yield 1
    @pytest.mark.parametrize("n", rows())
    def test_rows(n): ...
    def test_double(): assert app.double(3) == 6 and app.KNOWN
    """


def test_a_function_is_collected_if_making_its_rows_imports_a_module_with_effects(project):
    files = {"plugin.py": "import app\napp.KNOWN.append(1)", "tests/test_app.py": LAZY_ROWS}
    project.configure(skip=["ruff", "mypy", "bandit", "integrity"])
    select(project.write({**files, "app.py": f"{APP}KNOWN = []"}))

    result = select(edit(project, {"app.py": ("x * 2", "x + x")}))

    assert (result.status, ran(result)) == (0, DOUBLE), result.output


SAMPLES = """
    import app, pytest
    class Sample(pytest.Item):
        def runtest(self): assert not app.seen()
    class Samples(pytest.File):
        def collect(self): yield Sample.from_parent(self, name="sample")
    def pytest_collect_file(file_path, parent):
        if file_path.name == "z_sample.py":
            return Samples.from_parent(parent, path=file_path)
    """


def test_a_sample_that_runs_late_is_not_taken_for_a_test_module(project):
    app = "SEEN = []\ndef seen(): return len(SEEN) > 1\ndef double(x): return x * 2"
    files = {"app.py": app, "conftest.py": SAMPLES, "tests/z_sample.py": "1 / 0"}
    select(project.configure(skip=["ruff", "mypy", "bandit", "integrity"]).write(files))

    result = select(edit(project, {"app.py": ("return x", "SEEN.append(x); return x")}))

    assert (result.status, [*ran(result)]) == (0, ["test_double", "sample"]), result.output


def test_a_bracket_in_a_files_name_is_no_row(project):
    files = {"tests/test_[a].py": "def test_a(): ...", "tests/test_[b].py": "def test_b(): ..."}
    select(project.write(files))
    result = select(project.write({"tests/test_[a].py": "def test_a(): pass"}))
    assert "tests/test_[b].py::test_b" in result.report["tests"]["reused"]


def test_a_failing_test_and_a_new_one_run_until_they_pass(project):
    assert select(project.write({"app.py": BROKEN_APP})).outcome == FAIL
    again = select(project.write({"tests/more/test_new.py": "def test_new(): ..."}), "-v")

    assert ran(again) == {"test_double": "failed", "test_new": "passed"}
    assert "test_double: it failed last time" in again.output
    assert "test_new: it is new" in again.output
    mended = select(edit(project, {"app.py": APP, "tests/more/test_new.py": None}))
    assert (mended.outcome, [*ran(mended)]) == (PASS, ["test_double"])
    assert len(mended.report["tests"]["outcomes"]) == 2


def test_pre_merge_runs_all_refreshes_the_record_and_tells_what_selection_would_miss(project):
    hidden = "import ctypes\ndef test_c(): assert ctypes.CDLL(None).access(b'flag', 0)"
    select(project.write({"tests/test_c.py": hidden}))

    result = select(project.write({"flag": ""}), "--verel-stage=pre-merge")

    assert ran(result) == {**BOTH, "test_c": "failed"}
    assert result.report["tests"]["missed"] == ["tests/test_c.py::test_c"]
    assert "selection would have missed 1 failure" in result.summary
    assert ran(select(project)) == {"test_c": "failed"}


def test_a_damaged_or_foreign_record_means_a_full_run(project, tmp_path):
    select(project)
    (file,) = records(project)
    other = project.copy_to(type(project)(tmp_path / "other"))
    assert ran(select(other)) == BOTH

    file.write_bytes(file.read_bytes().replace(b"passed", b"xfailed"))
    assert ran(select(project)) == BOTH
    assert ran(select(project)) == {}


def test_each_branch_keeps_its_record(project):
    select(project)
    project.git("checkout", "-b", "other")
    project.write(SAME_APP).commit()
    assert ran(select(project)) == DOUBLE

    project.git("checkout", "work")
    assert ran(select(project)) == {}


def test_a_killed_run_and_one_that_stops_early_vouch_for_nothing(project):
    select(project)
    dies = {"app.py": "import os\ndef double(x): os.kill(os.getpid(), 9)"}
    assert select(project.write(dies)).report is None
    assert ran(select(project.write({"app.py": BROKEN_APP}), "-x")) == {"test_double": "failed"}
    assert select(project.write({"app.py": "def double(:"})).status != 0
    assert ran(select(project.write(SAME_APP))) == DOUBLE


def test_two_runs_at_once_leave_a_true_record(project):
    command = [sys.executable, "-m", "pytest", "--verel-affected"]
    runs = [subprocess.Popen(command, cwd=project.root, stdout=subprocess.DEVNULL) for _ in "ab"]
    assert [run.wait() for run in runs] == [0, 0]
    assert ran(select(project.write({"app.py": BROKEN_APP}))) == {"test_double": "failed"}


@pytest.mark.parametrize("options", [["-n2"], ["--cov=."]])
def test_other_plugins_keep_the_record_whole(project, options):
    select(project, *options)
    assert ran(select(project.write({"app.py": BROKEN_APP}), *options)) == {"test_double": "failed"}
    project.write({"app.py": APP})
    select(project, *options)
    nothing = select(project, *options)
    assert (nothing.outcome, ran(nothing)) == (PASS, {})


UNHARMED = """
import gc, os, pickle, sys, weakref
import pytest

class Thing: ...
TABLE, ROWS, ONE = {"a": Thing()}, [], Thing()

@pytest.fixture(scope="module")
def box(): return [Thing()]

def is_freed(take):
    reference = weakref.ref(take())
    gc.collect()
    return reference() is None

def test_item(): assert is_freed(lambda: TABLE.pop("a"))
def test_global(): assert is_freed(lambda: globals().pop("ONE"))
def test_fixture(box): assert is_freed(box.pop)
def test_fill(): ROWS.append(Thing())
def test_left_by_another(): assert is_freed(ROWS.pop)
def test_pickle(): assert pickle.loads(pickle.dumps(os.stat)) is os.stat
def test_without_frames(monkeypatch):
    with monkeypatch.context() as patch:
        patch.delattr(sys, "_getframe")
        assert os.environ["PATH"]
"""
#: syrupy does this.
REPEATS_STATUS = "def pytest_sessionfinish(session, exitstatus): session.exitstatus |= exitstatus"


def test_recording_changes_no_result_and_reuse_no_exit_status(folder):
    project = recorded(folder, {"tests/test_it.py": UNHARMED, "conftest.py": REPEATS_STATUS})
    again = select(project)
    assert (again.outcome, ran(again)) == (PASS, {}), again.output


def test_a_coverage_threshold_needs_every_test(project):
    select(project, "--cov=.")
    result = select(project, "--cov=.", "--cov-fail-under=90")
    assert (result.outcome, ran(result)) == (PASS, BOTH)


def test_a_partial_run_has_a_record_of_its_own(project):
    select(project, "-k", "double")
    assert ran(select(project)) == BOTH
    assert select(project, "-k", "double").outcome == PARTIAL


def test_mutants_meet_the_tests_that_could_have_been_reused(project):
    select(project.write(SAME_APP))
    result = select(project, "--verel-with=mutation")
    assert (ran(result), [*fates(result)]) == (DOUBLE, ["killed"])


def test_the_record_holds_no_secret(project):
    secret = "ghp_" + "a1B2" * 9
    test = f"import os, pytest\n@pytest.mark.parametrize('x', [os.environ['API_TOKEN']])\ndef test(x): '{secret}'"
    project.write({"tests/test_secret.py": test})
    for _ in range(2):
        result = select(project, env={"API_TOKEN": secret})

    assert (len(ran(result)), secret[4:] in records(project)[0].read_text()) == (1, False)


def test_the_hooks_of_a_new_set_up_select_even_in_a_copy(folder):
    folder.populate().write(
        BYSTANDER | {"pyproject.toml": "[tool.pytest.ini_options]\npythonpath = ['.']\n"}
    )
    folder.write({"conftest.py": "import os\nSETTINGS = dict(os.environ)"})
    api.init(folder.root, hooks=False)
    edit(folder, {"pyproject.toml": ('# skip = ["mypy"]', 'skip = ["mypy", "ruff", "bandit"]')})
    folder.start_branch()
    assert ran(folder.stage(SAME_APP).verel("precommit")) == BOTH

    result = folder.stage({"app.py": BROKEN_APP}).write({"app.py": APP}).verel("precommit")
    assert ("in a copy" in result.output, ran(result)) == (True, {"test_double": "failed"})

    for text in (APP, APP.replace("x * 2", "2 * x")):
        folder.write({"app.py": f"{text}\nUNUSED = 1\n"})
        assert api.hook("stop", "{}", repo=folder.root)["outcome"] == "pass"
    report = json.loads((folder / ".verel/report.json").read_text())
    assert report["tests"]["reused"] == ["tests/test_bystander.py::test_bystander"]


def test_the_manual(project):
    add_settings(project, example("selection", "toml").replace("[tool.verel]\n", ""))
    assert_session(project, example("selection", "console"))


def test_watch_gates_each_save_and_says_what_is_different(project, tmp_path):
    log = tmp_path / "log"
    noisy = "import os\ndef test_noisy(): open('out.txt', 'w').write(str(os.getpid())); os.system('true')"
    project.write({"tests/test_noisy.py": noisy})
    with log.open("w") as output:
        command = [sys.executable, "-m", "verel_hooks", "watch"]
        watch = subprocess.Popen(command, cwd=project.root, stdout=output, env=os.environ)
    try:
        eventually(lambda: "3 passed" in log.read_text() and log.read_text().count("\n\n") > 1)
        project.write({"app.py": BROKEN_APP})
        eventually(lambda: "new:\n- tests: tests/test_app.py:5" in log.read_text())
        project.write(SAME_APP)
        eventually(lambda: "fixed:\n- tests: tests/test_app.py:5" in log.read_text())
    finally:
        watch.send_signal(signal.SIGINT)

    assert watch.wait() == 0
    assert "verel: app.py changed" in log.read_text()
    assert "verel: FAIL: 1 failed, 1 passed, 1 reused" in log.read_text()


def test_a_test_that_ran_in_a_second_round_stays_in_the_record(folder):
    reader = "import app\ndef test_reads(): assert len(app.ALL) < 2\ndef test_other(): ..."
    files = {
        "app.py": "ALL = []",
        "tests/test_a.py": "def test_a(): ...",
        "tests/test_b.py": reader,
    }
    project = recorded(folder, files)
    project.write({"tests/test_a.py": "import app\ndef test_a(): app.ALL.append(1)"})
    assert ran(select(project)).keys() == {"test_a", "test_reads"}

    names = {test.partition("::")[2] for test in select(project).report["tests"]["outcomes"]}

    assert names == {"test_a", "test_reads", "test_other", "test_bystander"}
