"""Code that ends the process cannot give it status 0, unless the gate has passed."""

import os
import platform

import pytest
from support.projects import PASS

GLIBC = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="other C libraries are unseen")


@pytest.mark.parametrize(
    ("ending", "named"),
    [
        (
            "threading.Thread(target=early.leave, args=[256]).start(); time.sleep(60)",
            "os._exit(256)",
        ),
        ("os.execlp('true', 'true')", "os.exec of"),
        pytest.param("ctypes.CDLL(None).exit(0)", "C's exit(0) at", marks=GLIBC),
        pytest.param("ctypes.CDLL(None)._exit(0)", "test_x.py:2", marks=GLIBC),
    ],
)
def test_an_exit_before_the_verdict_fails_and_says_why(project, ending, named):
    test = f"import ctypes, early, os, threading, time\ndef test(): {ending}"
    project.write({"early.py": "from posix import _exit as leave", "tests/test_x.py": test})
    path = f"{project.root}{os.pathsep}{os.environ['PYTHONPATH']}"
    result = project.gate("-p", "early", env={"PYTHONPATH": path})
    assert (result.status, result.report) == (1, None)
    assert named in result.stderr
    assert "ended pytest before the gate had a verdict" in result.stderr


@pytest.mark.parametrize("ending", ["os._exit(0)", "sys.exit()"])
def test_so_does_one_while_a_conftest_is_imported(project, ending):
    result = project.write({"conftest.py": f"import os, sys\n{ending}"}).gate()
    assert (result.status, "verel: " in result.stderr) == (1, True)


@pytest.mark.parametrize(
    "conftest", ["def pytest_unconfigure(): os._exit(0)", "atexit.register(os._exit, 0)"]
)
def test_an_exit_after_the_verdict_keeps_a_failure(project, conftest):
    project.write({"conftest.py": f"import atexit, os\n{conftest}"})
    result = project.write({"tests/test_x.py": "def test(): assert 0"}).gate()
    assert (result.status, "after the gate failed" in result.stderr) == (1, True)
    assert "verel: FAIL" in result.stdout


def test_other_processes_and_a_pass_keep_their_status(project):
    tests = """
        import ctypes, os, pickle, pytest
        class Worker:
            leave = os._exit
        @pytest.mark.parametrize("end", [
            lambda: Worker().leave(0),
            lambda: os.execlp("true", "true"),
            lambda: ctypes.CDLL(None).exit(0),
        ])
        def test_fork(end):
            assert os.waitpid(os.fork() or end(), 0)[1] == 0
        def test_what_ends_nothing():
            assert pickle.loads(pickle.dumps(os._exit)) is os._exit
            with pytest.raises(FileNotFoundError):
                os.execlp("no-such-program", "it")
    """
    conftest = "import os\ndef pytest_unconfigure(): os._exit(0)"
    result = project.write({"tests/test_x.py": tests, "conftest.py": conftest}).gate()
    assert (result.outcome, result.stderr) == (PASS, ""), result.output


def test_a_program_that_called_pytest_decides_its_own_status(project):
    program = "import os, pytest; pytest.main(['--verel', '-knothing']); os._exit(0)"
    assert project.python("-c", program).status == 0
