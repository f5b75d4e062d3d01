"""What a test does to the world, as Python's audit events tell it."""

import os
import re
import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from enum import Flag, auto
from functools import wraps
from multiprocessing.process import BaseProcess
from typing import Any


class Effect(Flag):
    NONE = 0
    #: It starts a process, which would not see a mutant that is only in memory.
    SPAWNS = auto()
    #: It writes in the project, where a mutant could do harm.
    WRITES = auto()
    #: It uses a port or a file that another mutant's test could be using.
    SHARES = auto()


_SPAWNING = frozenset(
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
EVENTS = frozenset({*_SPAWNING, *_WRITING, *_CONNECTING, *_NAMING})

_WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_CACHES = re.compile(r"[\\/](__pycache__|\.pytest_cache|\.hypothesis|\.benchmarks|\.coverage)\b")
#: Their sockets are opened in C, which raises no event.
_DATABASE_DRIVERS = ("psycopg", "psycopg2", "MySQLdb", "pyodbc", "oracledb", "cx_Oracle")


class Effects:
    def __init__(self, root: str, private: Sequence[str] = ()) -> None:
        """`private` are folders that are the test's own, even inside `root`."""
        self._root = os.path.join(root, "")
        self._temporary = os.path.join(os.path.realpath(tempfile.gettempdir()), "")
        self._private = tuple(os.path.join(folder, "") for folder in private)
        #: The names that `tempfile` made up. No other process has them, if the fork came first.
        self.made_up: set[str] = set()

    def of(self, event: str, arguments: Sequence[Any]) -> Effect:
        """For one of `EVENTS`. It never raises, since that would fail the test."""
        if event in _SPAWNING:
            return Effect.SPAWNS
        effect = Effect.NONE
        with suppress(Exception):
            if event in _NAMING:
                self.made_up.add(os.path.basename(os.fsdecode(arguments[0])))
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
        path = os.fsdecode(name)
        if event == "sqlite3.connect":
            path = path.removeprefix("file:") if "mode=memory" not in path else ""
        if not path or path.startswith(":memory:") or _CACHES.search(path):
            return Effect.NONE
        if descriptor is not None and descriptor >= 0:
            path = os.path.join(f"/proc/self/fd/{descriptor}", path)
        path = os.path.join(os.path.realpath(path), "")
        if path.startswith(self._private) or (event == "os.mkdir" and os.path.isdir(path)):
            return Effect.NONE
        if path.startswith(self._root):
            return Effect.WRITES
        is_own = path == self._temporary or not self.made_up.isdisjoint(path.split(os.sep))
        is_own |= path.startswith(("/dev/", f"{self._temporary}pytest-of-"))
        return Effect.NONE if is_own else Effect.SHARES


def uses_a_database() -> bool:
    return any(driver in sys.modules for driver in _DATABASE_DRIVERS)


def audit_multiprocessing(patch: Callable[[object, str, object], None]) -> None:
    """Its `spawn` and `forkserver` methods start a process without any event."""
    start = BaseProcess.start

    @wraps(start)
    def audited(process: BaseProcess) -> None:
        sys.audit("verel.multiprocessing")
        start(process)

    patch(BaseProcess, "start", audited)
