"""The real bubblewrap. Every key, listener and file here is the test's own."""

import os
import socket
import sys
import textwrap
import uuid

import pytest
from support.projects import eventually, needs_sandbox, running

from pytest_verel.errors import SandboxError
from pytest_verel.execution.sandbox.running import Sandbox
from pytest_verel.execution.sandbox.settings import SandboxSettings
from pytest_verel.system.inputs import Checkout

ATTEMPT = """
import errno
def attempt(action):
    try:
        action()
        print("done")
    except OSError as error:
        print(errno.errorcode[error.errno])
"""


@pytest.fixture
def inside(project):
    needs_sandbox()

    def run(code, **terms):
        sandbox = Sandbox.around(
            Checkout.at(project.root, os.environ), SandboxSettings(**terms), os.environ
        )
        return sandbox.run([sys.executable, "-c", ATTEMPT + textwrap.dedent(code)])

    return run


def test_the_project_can_be_read_and_only_scratch_space_written(inside, project, tmp_path):
    finished = inside(f"""
        import app, os, sys
        print(app.double(2))
        for file in ("app.py", "new.py", sys.prefix + "/x", "/x", "/dev/x", ".git/x", "/tmp/x"):
            attempt(lambda: open(file, "w"))
        attempt(lambda: os.remove("app.py"))
        attempt(lambda: open({str(tmp_path / "beside")!r}, "w"))
    """)

    assert finished.stdout.split()[:9] == ["4", *["EROFS"] * 6, "done", "EROFS"], finished.stderr
    assert (project.git("status", "--porcelain"), (tmp_path / "beside").exists()) == ("", False)


def test_keys_and_variables_are_out_of_sight(inside, project, tmp_path, monkeypatch):
    keys = [tmp_path / "home/.ssh/id", *map(project.root.joinpath, ("keys/verel/key", ".env"))]
    keys += [project / "local/token", project / ".git/token", project / "deploy/.env"]
    project.write(dict.fromkeys(keys, "dummy key") | {".gitignore": "local/\n_version.py"})
    project.write({"_version.py": "print('built')", "local/rotate.py": ""})
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(project / "keys"))
    monkeypatch.setenv("SOME_TOKEN", "dummy key")
    code = f"""
        import _version, glob, os
        for file in {[*map(str, keys)]}:
            attempt(lambda: open(file).read())
        for file in glob.glob("/proc/*/environ"):
            try: print(open(file).read())
            except OSError: pass
    """

    said = inside(code).stdout
    assert said.split()[:7] == ["built", *["ENOENT", "ENOENT", "EACCES"] * 2]
    assert ("PATH=" in said, "dummy" in said) == (True, False)
    assert inside(code, readable=["local"]).stdout.split()[4] == "done"

    monkeypatch.setenv("HOME", str(project.root))
    with pytest.raises(SandboxError, match="which holds keys"):
        inside("")


def test_there_is_no_network_unless_isolation_is_turned_off(inside):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        code = f"import socket; attempt(lambda: socket.create_connection({listener.getsockname()}))"
        listener.setblocking(False)

        assert inside(code).stdout == "ECONNREFUSED\n"
        with pytest.raises(BlockingIOError):
            listener.accept()
        assert inside(code, isolation="subprocess").stdout == "done\n"


@pytest.mark.parametrize("isolation", ["container", "subprocess"])
@pytest.mark.parametrize(
    ("limit", "terms", "code"),
    [
        ("seconds", {"seconds": 0.5}, "spawn()"),
        ("processes", {"processes": 12}, "[spawn() for _ in range(15)]"),
        ("memory", {"memory": 150}, "[spawn('x = b\"x\" * 60_000_000') for _ in range(4)]"),
        ("output", {"output": 1}, "spawn(); print('x' * 3_000_000)"),
    ],
)
def test_nothing_outlives_a_limit(inside, isolation, limit, terms, code):
    finished = inside(
        f"""
        import signal, subprocess, sys, time  # {(mark := uuid.uuid4().hex)}
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        def spawn(code="pass"):
            lasting = code + "; import time; time.sleep(600)  # {mark}"
            subprocess.Popen([sys.executable, "-IS", "-c", lasting], start_new_session=True)
        {code}
        time.sleep(600)
        """,
        isolation=isolation,
        **terms,
    )

    assert (finished.status, finished.limit) == (None, limit)
    assert f"`{limit}` in [tool.verel.sandbox]" in str(finished)
    assert len(finished.stdout) <= 2**20
    eventually(lambda: not running(mark))


def test_one_large_allocation_or_file_is_refused(inside):
    filling = (
        "attempt(lambda: [open(f'/tmp/{n}', 'wb', 0).write(b'x' * 2**20) for n in range(200)])"
    )
    finished = inside(f"{filling}\nbytes(2**30)", memory=100)
    assert (finished.stdout, finished.stderr.split()[-1]) == ("ENOSPC\n", "MemoryError")


def test_the_seccomp_profiles(inside):
    code = """
        import ctypes, os, socket
        def trace_me():
            if ctypes.CDLL(None, use_errno=True).ptrace(0, 0, 0, 0):
                raise OSError(ctypes.get_errno(), "")
        attempt(trace_me)
        attempt(socket.socket)
        attempt(lambda: os.fork() or os._exit(0))
    """
    assert inside(code).stdout.split() == ["EPERM", "done", "done"]
    assert inside(code, seccomp="allowlist").stdout.split() == ["EPERM"] * 3
