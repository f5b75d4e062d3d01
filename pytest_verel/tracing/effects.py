"""Classify what a test does outside its own process, from Python's audit events."""

import re
import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import wraps
from multiprocessing.process import BaseProcess
from typing import Any

from pytest_verel.tracing.trace import Effect
from pytest_verel.tracing.unmocked import os, path

SPAWNING = frozenset(
    {
        *("subprocess.Popen", "os.system", "os.exec", "os.spawn", "os.posix_spawn"),
        *("os.fork", "os.forkpty", "os.startfile", "verel.multiprocessing"),
    }
)
#: For each path among an event's arguments, its position and that of its `dir_fd`.
_WRITING: dict[str, Sequence[tuple[int, int | None]]] = {
    **dict.fromkeys(["open", "os.truncate", "sqlite3.connect"], ((0, None),)),
    **dict.fromkeys(["os.remove", "os.rmdir", "os.mkdir", "shutil.rmtree"], ((0, -1),)),
    **dict.fromkeys(["os.chmod", "os.chown", "os.utime"], ((0, -1),)),
    **dict.fromkeys(["os.rename", "os.link"], ((0, 2), (1, 3))),
    "os.symlink": ((1, -1),),
}
_CONNECTING = ("socket.bind", "socket.connect")
_NAMING = ("tempfile.mkstemp", "tempfile.mkdtemp")
EVENTS = frozenset({*SPAWNING, *_WRITING, *_CONNECTING, *_NAMING})

_WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_CACHES = re.compile(
    r"[\\/](__pycache__|\.pytest_cache|\.hypothesis(?!.examples)|\.benchmarks|\.coverage)\b"
)
#: Their sockets are opened in C, which raises no event.
_DATABASE_DRIVERS = ("psycopg", "psycopg2", "MySQLdb", "pyodbc", "oracledb", "cx_Oracle")


class EffectClassifier:
    def __init__(self, root: str, private: Sequence[str]) -> None:
        """`private` are folders that are the test's own, even inside `root`."""
        self._root = path.join(root, "")
        self._temporary = path.join(path.realpath(tempfile.gettempdir()), "")
        self._private = tuple(path.join(folder, "") for folder in private)
        #: The names that `tempfile` made up, which no other process has.
        self._made_up: set[str] = set()
        self._inherited: set[str] = set()

    def note_fork(self) -> None:
        """Count the temporary folders so far as shared: a fork would see what tests left there."""
        self._inherited, self._made_up = self._inherited | self._made_up, set()

    def of(self, event: str, arguments: Sequence[Any]) -> Effect:
        """Return the effect of one of `EVENTS`. It never raises, since that would fail the test."""
        if event in SPAWNING:
            return Effect.SPAWNS
        effect = Effect.NONE
        with suppress(Exception):
            if event in _NAMING:
                self._made_up.add(path.basename(os.fsdecode(arguments[0])))
                return Effect.NONE
            if event in _CONNECTING:
                address = arguments[1]
                is_any_port = isinstance(address, tuple) and address[1] == 0
                return Effect.NONE if is_any_port else Effect.SHARES
            if event != "open" or arguments[2] & _WRITE_FLAGS:
                for name, folder in _WRITING[event]:
                    effect |= self._of_path(event, arguments[name], folder and arguments[folder])
        return effect

    def _of_path(self, event: str, name: Any, descriptor: int | None) -> Effect:
        if isinstance(name, int):
            return Effect.NONE
        file = os.fsdecode(name)
        if event == "sqlite3.connect":
            file = file.removeprefix("file:") if "mode=memory" not in file else ""
        if not file or file.startswith(":memory:") or _CACHES.search(file):
            return Effect.NONE
        if descriptor is not None and descriptor >= 0:
            file = path.join(f"/proc/self/fd/{descriptor}", file)
        file = path.join(path.realpath(file), "")
        if file.startswith(self._private) or (event == "os.mkdir" and os.access(file, os.F_OK)):
            return Effect.NONE
        names = file.split(os.sep)
        if file.startswith(self._root) or not self._inherited.isdisjoint(names):
            return Effect.WRITES
        is_own = file == self._temporary or not self._made_up.isdisjoint(names)
        is_own |= file.startswith(("/dev/", f"{self._temporary}pytest-of-"))
        return Effect.NONE if is_own else Effect.WRITES_OUTSIDE


def has_children() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except (ChildProcessError, AttributeError):
        return False
    return True


def uses_a_database() -> bool:
    return any(driver in sys.modules for driver in _DATABASE_DRIVERS)


def audit_multiprocessing(patch: Callable[[object, str, object], None]) -> None:
    """Add an audit event, since the `spawn` and `forkserver` methods raise none."""
    start = BaseProcess.start

    @wraps(start)
    def audited(process: BaseProcess) -> None:
        sys.audit("verel.multiprocessing")
        start(process)

    patch(BaseProcess, "start", audited)
