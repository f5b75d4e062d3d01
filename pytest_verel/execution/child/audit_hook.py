"""Check Python's audit events against the rules. This works on every system.

It sees neither another program nor the calls of a C library. So it lets only Pythons start, which
load it too, unless the kernel covers the others.
"""

from __future__ import annotations

import errno
import os as _live_os
import re
import shutil
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any
from urllib.parse import unquote

from . import addresses, postgres_drivers, signals
from .copy_on_write import resolve_for_writing
from .rules import (
    CONNECTED,
    REFUSED_PROGRAM,
    REFUSED_SERVER,
    SECCOMP,
    SHARED,
    VARIABLE,
    Rules,
)
from .unmocked import open_file, os, path

STARTUP = path.join(path.dirname(path.abspath(__file__)), "startup")
WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
#: For each path that an event changes: its position, that of its `dir_fd`, and whether a link at
#: its end is followed.
CHANGES: dict[str, Sequence[tuple[int, int | None, bool]]] = {
    **dict.fromkeys(["os.truncate", "os.setxattr", "os.removexattr"], ((0, None, True),)),
    **dict.fromkeys(["os.chflags", "_winapi.CreateJunction"], ((0, None, True),)),
    **dict.fromkeys(["os.chmod", "os.chown", "os.utime", "os.rmdir"], ((0, -1, True),)),
    **dict.fromkeys(["os.remove", "os.mkdir"], ((0, -1, False),)),
    "os.rename": ((0, 2, False), (1, 3, False)),
    "os.link": ((0, 2, True), (1, 3, False)),
    "os.symlink": ((1, -1, False),),
    "_winapi.CopyFile2": ((1, None, True),),
}
_IGNORES_STARTUP = re.compile(r"-[bBdOPqsuvx]*[EIS]")


class AuditHook:
    def __init__(self, rules: Rules) -> None:
        self._rules, self._bound = rules, set[str]()
        # These two look at a link themselves, before the kernel is asked for anything.
        self._handlers: dict[str, Callable[..., object]] = {
            "shutil.rmtree": lambda folder, *_: self._resolve(folder, None, True),
            "sqlite3.connect": self._connect_sqlite,
        }
        if SECCOMP in rules.means:
            return
        self._handlers |= {event: partial(self._change, event) for event in CHANGES}
        self._handlers |= dict.fromkeys(["fcntl.flock", "fcntl.lockf"], self._lock)
        self._handlers |= dict.fromkeys(["socket.sendto", "socket.sendmsg"], self._connect)
        self._handlers |= {"open": self._open, "socket.bind": self._bind}
        self._handlers |= {"socket.connect": self._connect, "os.kill": self._kill}
        self._handlers["os.killpg"] = lambda group, signal: self._kill(-group, signal)
        if not rules.covers_programs:
            self._handlers |= dict.fromkeys(["os.exec", "os.posix_spawn"], self._start)
            self._handlers |= dict.fromkeys(["os.system", "os.startfile"], self._refuse_program)
            self._handlers["os.spawn"] = lambda mode, *rest: self._start(*rest)
            self._handlers["subprocess.Popen"] = lambda *call: self._start(
                call[0], call[1], call[3]
            )

    def install(self) -> None:
        handlers = self._handlers

        def hook(event: str, arguments: tuple[Any, ...]) -> None:
            if event in handlers:
                handlers[event](*arguments)

        sys.addaudithook(hook)
        if SECCOMP not in self._rules.means:
            postgres_drivers.watch(self._connect_database)
            for name in {"mkfifo", "mknod"} & vars(_live_os).keys():  # they raise no event
                setattr(_live_os, name, partial(self._make_node, getattr(_live_os, name)))

    def _make_node(self, make: Callable[..., None], path: Any, *more: Any, **options: Any) -> None:
        self._check(self._resolve(path, options.get("dir_fd"), False), creates=True)
        make(path, *more, **options)

    def _kill(self, target: int, signal: int) -> None:
        signals.check(self._rules, os.getpid(), target, signal)

    def _open(self, file: Any, mode: object, flags: int) -> None:
        if flags & WRITE_FLAGS and not isinstance(file, int) and str(file) != self._rules.log:
            self._check(self._resolve(file, None, True), creates=bool(flags & os.O_CREAT))

    def _change(self, event: str, *arguments: Any) -> None:
        for name, folder, follow in CHANGES[event]:
            real = self._resolve(arguments[name], folder and arguments[folder], follow)
            creates = event == "os.mkdir" or name == 1
            if not (event == "os.mkdir" and path.lexists(real)):
                self._check(real, creates=creates)

    def _connect_sqlite(self, database: Any) -> None:
        name, _, options = os.fsdecode(database).partition("?")
        name = unquote(re.sub(r"^file:(//[^/]*)?", "", name)) if name[:5] == "file:" else name
        if name not in ("", ":memory:") and not re.search("mode=(ro|memory)|immutable=1", options):
            real = self._resolve(name, None, True)
            if SECCOMP not in self._rules.means:
                self._check(real, creates=True)

    def _check(self, real: str, *, creates: bool) -> None:
        """A call that needs the file, and finds none, is left to fail by itself."""
        if (creates or path.lexists(real)) and not self._rules.may_write(real):
            self._rules.note_refused_path(real)
            raise PermissionError(errno.EACCES, "refused by verel's confinement", real)

    def _resolve(self, name: Any, folder: int | None, follow: bool) -> str:
        if isinstance(name, int):
            return _path_of(name)
        file = os.fsdecode(name)
        if not path.isabs(file) and file != os.devnull:
            file = path.join(os.getcwd() if folder in (None, -1) else _path_of(folder), file)
        return resolve_for_writing(self._rules, file, follow=follow)

    def _lock(self, descriptor: int, *_: object) -> None:
        if not self._rules.is_private_path(real := _path_of(descriptor)):
            self._rules.note(SHARED, real)

    def _bind(self, socket: object, given: Any) -> None:
        address = addresses.spell(given)
        self._bound.add(address)
        if address[:1] == "/":
            self._check(self._resolve(given, None, False), creates=True)
        elif address and addresses.split(address)[1] != 0:
            self._rules.note(SHARED, address)

    def _connect(self, socket: object, given: Any) -> None:
        if given is not None:
            self._reach(addresses.spell(given))

    def _connect_database(self, address: str, database: str) -> tuple[int, str] | None:
        server = self._reach(address, database)
        return self._rules.relays.get(server) if server else None

    def _reach(self, address: str, database: str = "") -> str | None:
        """Returns the server's entry in the rules, if it is none of the run's own."""
        rules = self._rules
        if not addresses.is_foreign(rules, address, self._bound):
            return None
        if rules.is_learning:
            rules.note(CONNECTED, addresses.with_database(address, database))
            return None
        if (server := addresses.listed_as(rules, address)) is None:
            rules.note(REFUSED_SERVER, address)
            raise ConnectionRefusedError(errno.ECONNREFUSED, "refused by verel's confinement")
        rules.note(SHARED, address)
        return server

    def _start(self, program: Any, arguments: Any, environ: Mapping[Any, Any] | None) -> None:
        given = [arguments] if isinstance(arguments, str | bytes) else arguments
        words: list[str] = [*map(os.fsdecode, given)]
        name = os.fsdecode(program) if program else words[0].split()[0].strip('"')
        if _is_started_by_the_gate() or _loads_this_hook(name, words, environ):
            return
        if path.splitext(path.basename(name))[0] not in self._rules.programs:
            self._refuse_program(name)
        self._rules.note(SHARED, name)  # we cannot see what it uses

    def _refuse_program(self, name: Any, *_: object) -> None:
        self._rules.note(REFUSED_PROGRAM, path.basename(os.fsdecode(name).split(" ")[0]))
        raise PermissionError(errno.EACCES, "refused by verel's confinement", name)


def _loads_this_hook(name: str, words: list[str], given: Mapping[Any, Any] | None) -> bool:
    environ = os.environ if given is None else given
    if VARIABLE not in environ or STARTUP not in str(environ.get("PYTHONPATH")):
        return False
    if not path.basename(name).lower().startswith(("python", "pypy")):
        words = []
        with suppress(OSError), open_file(shutil.which(name) or name, "rb") as script:
            first = os.fsdecode(script.readline(300))
            words = first.split() if re.match(r"#!.*\bpython", first) else []
    for word in words[1:]:
        if _IGNORES_STARTUP.match(word):
            return False
        if word in ("-c", "-m"):
            break
    return bool(words)


def _is_started_by_the_gate() -> bool:
    """A gate that is itself confined still needs git and a shell."""
    frame = sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__") in (__name__, "subprocess"):
        frame = frame.f_back
    return str(frame.f_globals.get("__name__")).startswith("pytest_verel.system.")


def _path_of(descriptor: Any) -> str:
    if sys.platform == "darwin":
        import fcntl

        return os.fsdecode(fcntl.fcntl(descriptor, fcntl.F_GETPATH, bytes(1024)).rstrip(b"\0"))
    with suppress(OSError):
        name = os.readlink(f"/proc/self/fd/{descriptor}")
        if name[:1] == "/" and not name.endswith(" (deleted)"):
            return name
    return os.devnull  # a pipe, a file with no name, or Windows, where it was checked when opened
