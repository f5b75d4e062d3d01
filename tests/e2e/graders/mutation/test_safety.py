"""What a mutant, or a signal, must not be able to do."""

import os
import signal
import subprocess
import sys

import pytest
from support.projects import PASS, eventually, fates, is_running

from pytest_verel.graders.mutation.watchdog import Limits, supervise
from pytest_verel.system.process import Child


def test_a_mutant_that_loops_hangs_or_eats_memory_is_stopped(mutate):
    app = """
        import threading
        def spin(n):
            while n: n -= 1
        def wait():
            event = threading.Event()
            event.set()
            return event.wait()
        def hoard(n, kept):
            while n != 0:
                kept.append(bytes(range(256)) * 2**14)  # pragma: no mutate
                n -= 1
    """
    tests = """
        import app, time
        def test_spin(): app.spin(1)
        def test_wait(): assert app.wait()
        def test_hoard(): kept = []; app.hoard(1, kept); assert len(kept) == 1
    """
    result = mutate({"app.py": app, "test_it.py": tests})
    assert fates(result)["stopped"] >= {"while n: n += 1", "pass", "n += 1"}
    assert "by a limit" in result.grader("mutation")["summary"]


def test_the_memory_limit_stops_what_the_clock_would_not(tmp_path):

    code = "import time; kept = b'x' * 2**28; time.sleep(600)"
    with Child(
        [sys.executable, "-c", code], cwd=tmp_path, env={}, stdout=None, stderr=None
    ) as child:
        trial = supervise(child, tmp_path, Limits([600], 2**27), lambda: None)
    assert trial.why == "it ran out of memory"


def test_the_children_of_a_stopped_mutant_end_with_it(mutate, tmp_path):
    pids = tmp_path / "pids"
    test = f"""
        import app, subprocess
        def test():
            child = subprocess.Popen(["sleep", "600"], start_new_session=True)
            print(child.pid, file=open({str(pids)!r}, "a"))
            while not app.is_done(): pass
            child.kill()
    """
    files = {"app.py": "def is_done():\n    return True\n", "test_it.py": test}
    result = mutate(files, verel=f'confinement.allow = ["{pids}"]')
    assert len(pids.read_text().split()) > 1
    assert fates(result) == {"stopped": {"return False"}}
    assert not any(map(is_running, pids.read_text().split()))


def test_a_mutant_cannot_write_the_users_files(mutate, folder):
    app = """
        def tidy(folder):
            for file in folder.iterdir():
                if file.suffix == ".tmp":
                    file.unlink()
    """
    test = f"""
        import app, pathlib
        def test_relative():
            app.tidy(pathlib.Path("data"))
            assert pathlib.Path("data/precious.txt").exists()
        def test_absolute():
            app.tidy(pathlib.Path({str(folder / "other")!r}))
    """
    base = {".gitignore": "data/\nother/", "data/precious.txt": "", "other/precious.txt": ""}
    first = mutate({"app.py": app, "test_it.py": test}, "-k", "relative", base=base)
    second = mutate({}, "-k", "absolute")

    assert fates(first)["killed"] == {'if file.suffix != ".tmp":'}
    assert "killed" not in fates(second)
    assert all((folder / name).exists() for name in base)


def test_a_mutant_that_spoils_the_copy_does_not_kill_the_next(mutate):
    app = "KEEP = True\nSPARE = 1\n"
    test = "import app, os\ndef test(): os.stat('data.txt'); app.KEEP or os.remove('data.txt')"
    files = {"app.py": app, "test_it.py": test, "data.txt": ""}
    result = mutate(files, verel="mutation.jobs = 1")
    assert fates(result) == {"survived": {"KEEP = False", "SPARE = 2"}}


def test_hypothesis_does_not_remember_a_mutants_failures(mutate, folder):
    test = """
        import app
        from hypothesis import given, settings, strategies
        @settings(max_examples=5, phases=["reuse", "generate", "shrink"])
        @given(strategies.booleans())
        def test(x): assert app.flip(x) != x
    """
    result = mutate(
        {
            "app.py": "def flip(x):\n    x = not x\n    return x  # pragma: no mutate",
            "test_it.py": test,
        },
        env={"PYTEST_PLUGINS": "pytest_verel.plugin,_hypothesis_pytestplugin"},
    )
    assert [*fates(result)] in (["killed"], ["stopped"])  # Hypothesis is slow to report a failure
    assert not list(folder.root.glob(".hypothesis/examples/*/*"))


@pytest.mark.parametrize("how", ["the setting", "a file outside the project"])
def test_mutants_take_turns_at_what_they_share(mutate, tmp_path, how):
    # A lock that was opened in C raises no audit event, so only the setting can tell of it.
    opener = "ctypes.CDLL(None).open" if how == "the setting" else "os.open"
    test = f"""
        import app, ctypes, fcntl, os, time
        def test():
            database = {opener}(os.environb[b"SHARED"], os.O_RDWR)
            fcntl.flock(database, fcntl.LOCK_EX | fcntl.LOCK_NB)
            time.sleep(0.1)
            os.close(database)
            app.rates()
    """
    (tmp_path / "database").touch()
    files = {"app.py": "def rates():\n    x = 1, 2, 3, 4\n", "test_it.py": test}
    setting = "mutation.jobs = 1" if how == "the setting" else "mutation.jobs = 4"
    result = mutate(files, verel=setting, env={"SHARED": str(tmp_path / "database")})
    assert result.grader("mutation")["summary"] == "0 of 4 mutants killed, 4 survived"


@pytest.mark.parametrize("sent", [signal.SIGKILL, signal.SIGINT])
@pytest.mark.parametrize("app", ["def flag(): return False\n", "X = False\ndef flag(): return X\n"])
def test_a_signal_leaves_no_process_no_receipt_and_no_edit(folder, tmp_path, app, sent):
    (pid := tmp_path / "pid").touch()
    test = f"""
        import app, os, time
        def test():
            if app.flag():
                print(os.getpid(), file=open({str(pid)!r}, "w"), flush=True)
                time.sleep(600)
    """
    folder.configure(verel=f'confinement.allow = ["{pid}"]', skip=["secrets"]).start_branch()
    folder.write({"app.py": app, "test_it.py": test})
    before = (folder / "app.py").stat()
    command = [sys.executable, "-m", "pytest", "--verel-stage=pre-merge"]
    with subprocess.Popen(
        command,
        cwd=folder.root,
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as gate:
        mutant = eventually(lambda: pid.read_text().strip())
        gate.send_signal(sent)
        gate.communicate()

    eventually(lambda: not is_running(mutant))
    after = (folder / "app.py").stat()
    assert (after.st_ino, after.st_ctime_ns) == (before.st_ino, before.st_ctime_ns)
    assert not (folder / ".verel/receipt.json").exists()
    eventually(lambda: not os.listdir(os.environ["TMPDIR"]))  # noqa: PTH208


def test_the_tests_see_no_child_and_their_functions_still_travel(mutate):
    test = """
        import os, pickle, pytest, app
        from unittest import mock
        def test():
            with pytest.raises(ChildProcessError):
                os.waitpid(-1, os.WNOHANG)
            code = app.double.__code__
            assert hash(code) and pickle.loads(pickle.dumps(code.co_consts))
            assert app.double.__doc__ == "Twice." and code.co_names == ()
            assert [name for name in vars(app) if name[0] != "_"] == ["double"]
            assert app.double(3) == 6
        def test_mocks_count_no_call_of_ours(tmp_path):
            with mock.patch("os.path.join") as join, mock.patch("os.lstat") as lstat:
                open(f"{tmp_path}/file", "w").close()
            assert not (join.called or lstat.called)
    """
    app = 'def double(x):\n    "Twice."\n    return x * 2\n'
    assert mutate({"app.py": app, "test_it.py": test}).outcome == PASS
