"""Start a gate or `verel` by forking a Python that has done the imports, which take most time.

Anything that is started in another way, or with variables of its own for Python, gets a new Python.
So do the gates that hooks and commands start, which shows that each import works where it is made.
"""

import atexit
import json
import os
import runpy
import signal
import socket
import subprocess
import sys
import threading
from functools import cache, partial
from itertools import cycle
from pathlib import Path

from pytest_verel.system.threads import in_background

#: Python reads these as it starts, and some libraries as they are imported.
_READ_EARLY = ("PYTHON", "PYDANTIC", "LANG", "LC_", "LD_", "TZ", "COVERAGE")
_PYTHON = [sys.executable, "-P", "-m"]
_GRADERS = ("discovery.choose_tools", "integrity.prepare", "integrity.grader", "mutation.grader")
_COMMANDS = ("commands._dispatch", "commands.precommit", "ci.attest", "ci.merge", "manage.doctor")
_PRELOADED = {
    "pytest": [
        *("pytest", "_pytest.junitxml", "_pytest.unittest", "pdb"),
        *("pytest_verel.session.lifecycle", "pytest_verel.engine.run"),
        *(f"pytest_verel.graders.{name}" for name in _GRADERS),
    ],
    "verel_hooks": [f"verel_hooks.{name}" for name in _COMMANDS],
}
#: A test with this on its path has asked for quick starts.
_STARTUP = str(Path(__file__).parents[1] / "startup")
_LONGEST_REQUEST = 2**17
_in_use = threading.Lock()
#: Two servers take turns, so that one session's hash seed is not the next one's.
_turns = cycle(range(2))


def run(command, cwd, env, timeout):
    """Return the exit status, stdout and stderr."""
    early = _read_early(env)
    is_usual = early == _read_early(os.environ) and early.get("PYTHONPATH") == _STARTUP
    can_fork = sys.platform == "linux" and is_usual and _is_ours(command)
    if can_fork and _in_use.acquire(blocking=False):
        try:
            server = _server(command[3], json.dumps(early), next(_turns))
            return _run_in_fork(server, command, cwd, env, timeout)
        finally:
            _in_use.release()
    options = {"stdin": subprocess.DEVNULL, "capture_output": True, "timeout": timeout}
    finished = subprocess.run(command, cwd=cwd, env=env, **options)
    return finished.returncode, finished.stdout, finished.stderr


def _is_ours(command):
    is_a_gate = " ".join(command[3:5]).startswith("pytest --verel")
    return command[:3] == _PYTHON and (is_a_gate or command[3] == "verel_hooks")


def _read_early(env):
    return {name: env[name] for name in sorted(env) if name.startswith(_READ_EARLY)}


@cache
def _server(program, early, turn):
    """It ends when this process does."""
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with theirs:
        command, env = [sys.executable, "-P", __file__, program], json.loads(early)
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}  # as each fork will have
        process = subprocess.Popen(command, cwd="/", stdin=theirs, env=env, **pipes)
    atexit.register(_stop, ours, process)
    return ours


def _stop(link, process):
    link.close()
    with process:
        process.kill()


def _run_in_fork(link, command, cwd, env, timeout):
    link.settimeout(timeout)
    os.umask(umask := os.umask(0))
    readers, writers = zip(os.pipe(), os.pipe(), strict=True)
    socket.send_fds(link, [json.dumps([command, str(cwd), env, umask]).encode()], writers)
    for writer in writers:
        os.close(writer)
    pid = int(link.recv(20))
    outputs = [in_background(partial(_read_to_the_end, reader)) for reader in readers]
    try:
        status = int(link.recv(20))
    except BaseException:
        os.kill(pid, signal.SIGKILL)
        link.recv(20)
        raise
    return status, *(output.result(timeout) for output in outputs)


def _read_to_the_end(descriptor):
    with os.fdopen(descriptor, "rb") as pipe:
        return pipe.read()


def _serve():
    """Return in each fork, with its request."""
    with socket.socket(fileno=os.dup(0)) as link:
        while True:
            request, outputs, *_ = socket.recv_fds(link, _LONGEST_REQUEST, 2)
            if not request:
                sys.exit()
            if not (pid := os.fork()):
                return json.loads(request), [os.open(os.devnull, os.O_RDWR), *outputs]
            for output in outputs:
                os.close(output)
            link.send(b"%d" % pid)
            link.send(b"%d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))


def _become(command, cwd, env, umask, streams):
    for number, descriptor in enumerate(streams):
        os.dup2(descriptor, number)
        os.close(descriptor)
    os.chdir(cwd)
    os.umask(umask)
    os.environ.clear()
    os.environ.update(env)
    sys.orig_argv, sys.argv = command, command[3:]
    runpy.run_module(command[3], run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    for module in _PRELOADED[sys.argv[1]]:
        __import__(module)
    request, streams = _serve()
    _become(*request, streams)
