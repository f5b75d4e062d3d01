"""Forks from other points than the end of collection: after a warm-up, and before an import."""

import os
import signal
import subprocess
import sys
import textwrap

import psutil
import pytest
from support import servers
from support.projects import PASS, do_without, eventually, fates, needs, running

DOUBLE = "def double(x):\n    return x * 2\n"
MUTANTS = {"return x / 2", "return x * 3", "return None"}
#: A test that checks the result only in a process that did not set the fixture up itself.
TELLS_A_WARM_FORK = """
import app, os
def test(costly): assert app.double(3) == 6 or costly == os.getpid()
"""


def costly(set_up="pass", value="os.getpid()"):
    """A conftest with a session's fixture that takes long enough to be worth a warm-up."""
    return textwrap.dedent(f"""
        import os, pytest, socket, sqlite3, threading, time
        @pytest.fixture(scope="session")
        def costly(tmp_path_factory):
            time.sleep(0.05)
            {set_up}
            yield {value}
    """)


@pytest.fixture
def warm(mutate):
    def run(*arguments, **options):
        result = mutate(*arguments, **options)
        if not any("seccomp" in means for means in result.report["confinement"]):
            do_without("seccomp")
        return result

    return run


@pytest.mark.parametrize(
    "set_up",
    ["kept = sqlite3.connect(':memory:')", "socket.socket.connect = lambda *_: None"],
)
def test_the_sessions_fixtures_are_set_up_once(warm, set_up):
    files = {"app.py": DOUBLE, "test_it.py": TELLS_A_WARM_FORK}
    assert fates(warm(files, base={"conftest.py": costly(set_up)})) == {"killed": MUTANTS}


@pytest.mark.parametrize(
    "set_up",
    [
        "tmp_path_factory.mktemp('media')",
        "kept = sqlite3.connect(tmp_path_factory.getbasetemp() / 'db'); kept.execute('vacuum')",
        "kept = socket.socketpair()",
        "threading.Thread(target=time.sleep, args=[600], daemon=True).start()",
    ],
)
def test_a_fixture_that_holds_more_than_memory_is_set_up_for_each_mutant(mutate, set_up):
    files = {"app.py": DOUBLE, "test_it.py": TELLS_A_WARM_FORK}
    assert fates(mutate(files, base={"conftest.py": costly(set_up)})) == {"survived": MUTANTS}


def test_each_fork_has_its_own_multiprocessing_lock_and_value(warm):
    test = """
        import app, multiprocessing
        FORKING = multiprocessing.get_context("fork")
        LOCK, RUNS = FORKING.Lock(), FORKING.Value("i")
        def test():
            RUNS.value += 1
            assert (LOCK.acquire(False), RUNS.value, app.double(3)) == (True, 1, 6)
    """
    result = warm({"app.py": DOUBLE, "test_it.py": test})
    assert (fates(result), result.grader("mutation")["notes"]) == ({"killed": MUTANTS}, [])


def test_what_a_mutant_leaves_in_a_fixture_is_gone_for_the_next(warm):
    test = """
        import app, os
        def test(costly):
            pid, database = costly
            if pid != os.getpid():
                database.execute("create table once (x)")
            app.double(3)
    """
    conftest = costly(value="os.getpid(), sqlite3.connect(':memory:')")
    result = warm({"app.py": DOUBLE, "test_it.py": test}, base={"conftest.py": conftest})
    assert fates(result) == {"survived": MUTANTS}


def test_a_test_that_reaches_no_mutant_runs_once_before_them(warm):
    test = """
        import app, os
        PIDS = []
        def test_first(): PIDS.append(os.getpid())
        def test(): assert app.double(3) == 6 or PIDS in ([], [os.getpid()])
    """
    assert fates(warm({"app.py": DOUBLE, "test_it.py": test})) == {"killed": MUTANTS}


TRAPS = {
    "the fixture runs the code": {
        "app.py": DOUBLE,
        "conftest.py": costly("import app", "app.double(3)"),
        "test_it.py": "import app\ndef test(costly): app.double(0); assert costly == 6",
    },
    "the fixture makes a closure": {
        "app.py": "def maker():\n    def double(x):\n        return x * 2\n    return double\n",
        "conftest.py": costly("import app", "app.maker()"),
        "test_it.py": "def test(costly): assert costly(3) == 6",
    },
    "the fixture starts a generator": {
        "app.py": "def steps(x):\n    yield\n    yield x * 2\n",
        "conftest.py": costly("import app; begun = app.steps(3); next(begun)", "begun"),
        "test_it.py": "import app\ndef test(costly): [*app.steps(0)]; assert next(costly) == 6",
    },
    "the first test imports the module": {
        "app.py": "LIMIT = 3\n" + DOUBLE,
        "test_it.py": """
            def test_first(): import app
            def test(): import app; assert app.double(app.LIMIT) == 6
        """,
    },
    "a later test would switch the check off": {
        "app.py": DOUBLE,
        "test_it.py": """
            import app
            OFF = []
            def test(): assert app.double(3) == 6 or OFF
            def test_later(): OFF.append(1)
        """,
    },
    "a test kills only after a slow one": {
        "app.py": DOUBLE,
        "test_it.py": """
            import app, time
            SEEN = []
            def test_a(): SEEN.append(app.double(3))
            def test_b(): app.double(0); time.sleep(0.2)
            def test_c(): app.double(0); time.sleep(0.01); assert SEEN in ([], [6])
        """,
    },
    "a test checks what a slower one has stored": {
        "app.py": DOUBLE,
        "test_it.py": """
            import app, time
            SEEN = []
            def test_a(): SEEN.append(app.double(3)); time.sleep(0.02)
            def test_b(): app.double(0); assert all(each == 6 for each in SEEN)
        """,
    },
}


@pytest.mark.parametrize("trap", TRAPS)
def test_no_mutant_survives_for_a_short_cut(mutate, trap):
    result = mutate(TRAPS[trap])
    assert (result.outcome, set(fates(result))) == (PASS, {"killed"}), result.summary


def test_a_half_mutated_process_kills_nothing(mutate):
    files = TRAPS["the fixture starts a generator"] | {
        "test_it.py": "import app\ndef test(costly): assert next(costly) == [*app.steps(3)][1]"
    }
    assert fates(mutate(files)) == {"survived": {"yield x / 2", "yield x * 3"}}


def test_a_warm_fork_is_confined_and_its_refusals_are_its_own(warm, tmp_path):
    (precious := tmp_path / "precious").touch()
    test = f"""
        import app, ctypes, os
        def test(costly):
            result = app.double(3)
            if result == 9:  # in C, which only the kernel sees
                assert ctypes.CDLL(None).unlink({bytes(precious)!r}) == 0
            if result is None and costly != os.getpid():
                os.kill(costly, 9)
            assert result != 1.5 or costly == os.getpid()
    """
    result = warm(
        {"app.py": DOUBLE, "test_it.py": test},
        base={"conftest.py": costly()},
        verel="mutation.jobs = 1",
    )
    assert precious.exists()
    assert fates(result) == {"killed": {"return x / 2"}, "survived": MUTANTS - {"return x / 2"}}


def test_a_killed_gate_leaves_no_warm_process(folder):
    test = """
        import app, os, time
        def test(costly):
            if app.flag():
                open("/proc/self/comm", "w").write(os.environ["MARK"])
                time.sleep(600)
    """
    folder.configure(skip=["integrity", "secrets"]).write({"conftest.py": costly()}).start_branch()
    folder.write({"app.py": "def flag(): return False\n", "test_it.py": test})
    mark = f"mutant-{os.getpid()}"
    command = [sys.executable, "-m", "pytest", "--verel-stage=pre-merge", "-o", f"cache_dir={mark}"]
    with subprocess.Popen(
        command, cwd=folder.root, stdout=subprocess.PIPE, env=os.environ | {"MARK": mark}
    ) as gate:
        eventually(lambda: any(each.info["name"] == mark for each in psutil.process_iter(["name"])))
        gate.send_signal(signal.SIGKILL)
    eventually(lambda: not running(mark))


IMPORTED = {
    "app.py": "SIZES = [1, 2]\nLAST = SIZES[1]\n",
    "test_it.py": "import app\ndef test(): assert app.LAST == 2",
}


def test_a_module_level_mutant_needs_no_fresh_process(mutate):
    result = mutate(IMPORTED)
    # One of the kills is a failure to import.
    assert fates(result) == {
        "killed": {"SIZES = [1, 3]", "LAST = SIZES[2]"},
        "survived": {"SIZES = [2, 2]"},
    }
    assert result.grader("mutation")["notes"] == []


THREAD = "from threading import *\nThread(target=Event().wait, daemon=True).start()"


@pytest.mark.parametrize("base", [{"conftest.py": "import app"}, {"test_a.py": THREAD}])
def test_it_gets_one_where_no_fork_could_be_made_in_time(mutate, base):
    result = mutate(IMPORTED, base=base)
    assert fates(result)["survived"] == {"SIZES = [2, 2]"}
    assert "3 mutants took a fresh process" in result.summary


def test_a_mutant_that_ends_the_collection_does_not_go_on_as_the_session(mutate, folder):
    test = "import app, pytest\napp.READY or pytest.exit('no', 0)\ndef test(): pass"
    result = mutate({"app.py": "READY = True\n", "test_it.py": test}, "--junitxml=out.xml")
    assert (result.outcome, fates(result)) == (PASS, {"killed": {"READY = False"}})
    assert 'tests="1"' in (folder / "out.xml").read_text()


def test_a_module_level_mutant_cannot_write_the_users_files(mutate, folder):
    app = "import os\nKEEP = True\nif not KEEP: os.remove('data.txt')  # pragma: no mutate\n"
    files = {"app.py": app, "test_it.py": "import app\ndef test(): open('data.txt').close()"}
    assert fates(mutate(files, base={"data.txt": ""})) == {"killed": {"KEEP = False"}}
    assert (folder / "data.txt").exists()


DJANGO = {
    "sales/__init__.py": "",
    "sales/migrations/__init__.py": "",
    "sales/migrations/m1.py": """
        import os
        from django.db import migrations
        class Migration(migrations.Migration):
            operations = [migrations.RunSQL(f"create table sale as select {os.getpid()} as pid")]
    """,
}
#: It commits, and checks the result only where another process ran the migrations.
TELLS_A_COPIED_DATABASE = """
import app, os
from django.db import connection
def test(transactional_db):
    with connection.cursor() as cursor:
        cursor.execute("create table once (x int)")
        cursor.execute("select pid from sale")
        assert app.double(3) == 6 or cursor.fetchone() == (os.getpid(),)
"""


@pytest.fixture(scope="module")
def postgres():
    needs(module="pytest_django")
    with servers.postgres() as server:
        yield server


def on_postgres(warm, server, name, conftest=""):
    database = {"ENGINE": "django.db.backends.postgresql", "NAME": name, "USER": "postgres"}
    database |= {"HOST": "127.0.0.1", "PORT": server.port}
    settings = f'INSTALLED_APPS = ["sales"]\nDATABASES = {{"default": {database}}}\n'
    env = {"PYTEST_PLUGINS": "pytest_verel.plugin,pytest_django.plugin"}
    files = {"app.py": DOUBLE, "test_it.py": TELLS_A_COPIED_DATABASE}
    base = DJANGO | {"settings.py": settings, "conftest.py": conftest}
    result = warm(files, "--ds=settings", base=base, env=env)
    return fates(result), server.run(f"select datname from pg_database where datname ~ '{name}'")


def test_each_mutant_gets_a_copy_of_djangos_database_and_none_is_left(warm, postgres):
    postgres.run("create database test_shop_verel_1")  # as after Ctrl-C
    assert on_postgres(warm, postgres, "shop") == ({"killed": MUTANTS}, [])


def test_a_database_that_the_tests_did_not_create_is_not_copied_or_dropped(warm, postgres):
    postgres.run("create database kept")
    conftest = """
        import os, pytest, time
        from django.db import connection
        @pytest.fixture(scope="session")
        def django_db_setup(django_db_blocker):
            time.sleep(0.05)
            with django_db_blocker.unblock(), connection.cursor() as cursor:
                cursor.execute("drop table if exists sale, once")
                cursor.execute(f"create table sale as select {os.getpid()} as pid")
    """
    assert on_postgres(warm, postgres, "kept", conftest) == ({"survived": MUTANTS}, [("kept",)])
