"""Report what code reads from outside the process: files, folders, variables, modules, servers."""

import importlib._bootstrap
import os as live_os
import pathlib
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import update_wrapper
from types import BuiltinFunctionType, FrameType, ModuleType
from typing import Any, Protocol

from pytest_verel.messages import selection as keys
from pytest_verel.tracing import effects
from pytest_verel.tracing.code_owners import Owner, frame_owner, is_installed
from pytest_verel.tracing.library_habits import imports_for_effect, wants_a_line_number
from pytest_verel.tracing.unmocked import getframe, os, path

#: These ask only whether a path is there, and what it is.
_ASKS_FOR_KIND = re.compile(
    r"_?(l?exists|is_?(file|dir|link|symlink|mount)|(join)?realpath|resolve|check|makedirs|mkdir)"
)
_NO_DEPENDENCY = re.compile(
    r"^/(dev|proc|sys)(/|$)|[\\/](__pycache__|\.(pytest_cache|hypothesis|coverage|verel))\b"
)
#: What they hold is the tests' own work, through their migrations and fixtures.
_DATABASE_PORTS = (5432, 3306)
_STEERS_COLLECTION = ("conftest.py", "__init__.py")
_MOCKS = ("unittest.mock", "mock.mock")


class Listener(Protocol):
    is_active: bool

    def depends(self, key: str, frame: FrameType | None, *, by_library: bool = False) -> None:
        """`frame` is the nearest one of the project's."""

    def all_depend(self, key: str) -> None: ...

    def wrote(self, file: str) -> None: ...

    def is_made_here(self, file: str) -> bool:
        """Whether this run made the file. If another test did, that becomes a dependency."""


class OutsideReads:
    def __init__(self, listener: Listener) -> None:
        self._listener, self._folder = listener, os.getcwd()
        #: The sockets that this process has bound, and the ports that it asked for.
        self._ports: set[object] = set()
        self._bound: list[Any] = []
        self.events: dict[str, Callable[..., None]] = {
            "open": self._open,
            "os.listdir": self._list,
            "os.scandir": self._list,
            "os.mkdir": self._make_folder,
            "os.rename": lambda old, new, *_: self._wrote(new),
            "os.symlink": lambda old, new, *_: self._wrote(new),
            "sqlite3.connect": self._open_database,
            "ctypes.dlopen": lambda name: self._read(keys.FILE, name),
            "socket.bind": self._bind,
            "socket.connect": self._connect,
            **dict.fromkeys(effects.SPAWNING, self._spawn),
        }

    def start(self, patch: Callable[[object, str, object], None]) -> None:
        """Python has no audit event for these."""
        for name in ("stat", "lstat", "access"):
            original = getattr(live_os, name)
            wrapper = report_calls(patch, live_os, name, self._stat)
            for listed in ("dir_fd", "fd", "follow_symlinks", "effective_ids"):
                if original in (known := getattr(live_os, f"supports_{listed}")):
                    known.add(wrapper)
            if name == "stat" and (accessor := getattr(pathlib, "_NormalAccessor", None)):
                patch(accessor, name, wrapper)  # Python 3.10
        for name in ("exists", "lexists", "isfile", "isdir", "islink"):
            if type(getattr(live_os.path, name)) is BuiltinFunctionType:  # on Windows
                report_calls(patch, live_os.path, name, self._stat)
        self._watch_variables(patch)
        # `import_module` calls this first. A wrapper around it would shift each `stacklevel`.
        report_calls(patch, importlib._bootstrap, "_sanity_check", self._import_by_name)
        effects.audit_multiprocessing(patch)
        sys.meta_path.insert(0, self)

    def stop(self) -> None:
        with suppress(ValueError):
            sys.meta_path.remove(self)

    def find_spec(self, name: str, folders: Sequence[str] | None, target: object = None) -> None:
        """Find nothing. A file that later turns up in these folders may answer this import."""
        with suppress(Exception):
            if self._listener.is_active and not _is_test_module(getframe(1)):
                self.note_search(name, sys.path if folders is None else folders)

    def note_search(self, name: str, folders: Sequence[str]) -> None:
        for folder in map(path.abspath, folders):
            if not (is_installed(path.join(folder, "")) or self._listener.is_made_here(folder)):
                self._listener.all_depend(keys.MODULE + path.join(folder, name.rpartition(".")[2]))

    def _watch_variables(self, patch: Callable[[object, str, object], None]) -> None:
        kind: Any = type(live_os.environ)
        get, iterate, listener = kind.__getitem__, kind.__iter__, self._listener

        def get_item(environ: Any, name: Any) -> Any:
            if listener.is_active and isinstance(name, str | bytes):
                self._report(keys.VARIABLE + os.fsdecode(name))
            return get(environ, name)

        def each_name(environ: Any) -> Any:
            if listener.is_active:
                self._report(keys.ALL_VARIABLES)
            return iterate(environ)

        patch(kind, "__getitem__", get_item)
        patch(kind, "__iter__", each_name)

    def _report(
        self, key: str, *, can_be_kept: bool = True, frame: FrameType | None = None
    ) -> None:
        owner, own = caller(frame or getframe(1))
        if owner is not Owner.RUNNER:
            self._listener.depends(key, own, by_library=can_be_kept and owner is Owner.LIBRARY)

    def _read(self, how: str, name: Any, *, can_be_kept: bool = True) -> None:
        if not isinstance(name, str | bytes | os.PathLike):
            return
        file = path.abspath(os.fsdecode(name))
        if is_installed(file) or _NO_DEPENDENCY.search(file):
            return
        owner, own = caller(getframe(1))
        if owner is Owner.RUNNER:
            if file.endswith(_STEERS_COLLECTION) and not self._listener.is_made_here(file):
                self._listener.all_depend(keys.KIND + file)
        elif owner is Owner.IMPORT_SYSTEM and (how != keys.FILE or file.endswith((".py", ".pyc"))):
            return
        elif self._listener.is_made_here(file):
            if own and file.startswith(folder := os.getcwd()) and folder != self._folder:
                self._listener.depends(keys.PATCHED, own)  # it stands in for the project's own
        elif not _is_for_a_message(file, getframe(1)):
            # Libraries read source for their messages, which would make every edit run everything.
            is_kept = can_be_kept and owner is Owner.LIBRARY and not file.endswith(".py")
            self._listener.depends(how + file, own, by_library=is_kept)

    def _stat(self, name: Any = None, *rest: Any, dir_fd: object = None, **options: Any) -> None:
        if not self._listener.is_active or dir_fd is not None:
            return
        asking = getframe(2)
        if caller(asking)[0] is not Owner.RUNNER or str(name).endswith(_STEERS_COLLECTION):
            is_kind = rest or any(_ASKS_FOR_KIND.fullmatch(n) for n in _standard_callers(asking))
            self._read(keys.KIND if is_kind else keys.FILE, name or options.get("path"))

    def _open(self, name: Any, mode: object, flags: int) -> None:
        is_new = flags & (os.O_TRUNC | os.O_EXCL)
        if not (is_new or flags & os.O_WRONLY):
            self._read(keys.FILE, name)
        elif isinstance(name, int) or path.isdir(name):  # as `TemporaryFile` opens its folder
            return
        elif is_new or not os.access(name, os.F_OK):
            self._wrote(name)

    def _open_database(self, name: Any) -> None:
        file = os.fsdecode(name)
        if file and ":memory:" not in file and "mode=memory" not in file:
            file = file.removeprefix("file:").partition("?")[0]
            if os.access(file, os.F_OK):
                self._read(keys.FILE, file, can_be_kept=False)
            else:
                self._read(keys.KIND, file, can_be_kept=False)
                self._wrote(file)

    def _list(self, name: Any) -> None:
        self._read(keys.FOLDER, "." if name is None else name)

    def _make_folder(self, name: Any, *rest: object) -> None:
        if not os.access(name, os.F_OK):
            self._wrote(name)

    def _wrote(self, name: Any) -> None:
        if not isinstance(name, int):
            self._listener.wrote(path.abspath(os.fsdecode(name)))

    def _import_by_name(self, name: str, package: str | None, level: int) -> None:
        if self._listener.is_active:
            parent = (package or "").rsplit(".", level - 1)[0] if level else ""
            asking = getframe(2).f_back  # `import_module`
            key = keys.GLOBALS + ".".join(filter(None, [parent, name]))
            if (owner := importer(asking)) is not Owner.IMPORT_SYSTEM:
                self._report(key, can_be_kept=owner is Owner.LIBRARY, frame=asking)

    def _bind(self, socket: Any, address: Any) -> None:
        from weakref import ref

        self._ports.add(_port(address))
        self._bound.append(ref(socket))  # it has yet to learn which port it got

    def _connect(self, socket: Any, address: Any) -> None:
        while self._bound:
            with suppress(AttributeError, OSError):
                self._ports.add(_port(self._bound.pop()().getsockname()))
        port = _port(address)
        if not (port in self._ports or port in _DATABASE_PORTS or ".s.PGSQL." in str(port)):
            self._report(f"{keys.UNSEEN}it connects to a server", can_be_kept=False)

    def _spawn(self, *arguments: object) -> None:
        """A library that asks the system something as it is imported gets the same answer again."""
        for frame in _stack(getframe(1)):
            if (owner := frame_owner(frame)) in (Owner.PROJECT, Owner.RUNNER):
                break
            is_standard = frame.f_globals.get("__name__") in ("platform", "ctypes.util", "uuid")
            if owner is Owner.LIBRARY and (is_standard or frame.f_code.co_name == "<module>"):
                return
        self._report(keys.STARTS_A_PROCESS, can_be_kept=False)


class _Reporting:
    """Stands for a function. It is none itself, since that would become a method in a class."""

    def __init__(self, function: Callable[..., Any], report: Callable[..., None]) -> None:
        self._function, self._report = function, report
        update_wrapper(self, function)

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        try:  # noqa: SIM105
            self._report(*arguments, **options)
        except Exception:  # the function itself will say what is wrong with the arguments
            pass
        return self._function(*arguments, **options)

    def __reduce__(self) -> str:
        return str(vars(self)["__name__"])


def report_calls(
    patch: Callable[[object, str, object], None],
    module: ModuleType,
    name: str,
    report: Callable[..., None],
) -> object:
    """Have `report` called before that function, and return what now stands for it."""
    wrapper = _Reporting(getattr(module, name), report)
    wrapper.__module__ = module.__name__  # where pickle looks for it
    patch(module, name, wrapper)
    return wrapper


def caller(frame: FrameType | None) -> tuple[Owner, FrameType | None]:
    """Return who is acting, past the helpers, and the nearest frame of the project's."""
    acting = None
    while frame:
        owner = frame_owner(frame)
        if owner is Owner.PROJECT:
            return acting or owner, frame
        if owner is not Owner.HELPER:
            acting = acting or owner
            if owner is not Owner.LIBRARY:
                break
        frame = frame.f_back
    return acting or Owner.PROJECT, None


def importer(frame: FrameType | None) -> Owner:
    """Return whose code asked for the import that this frame is part of."""
    passing = (Owner.HELPER, Owner.IMPORT_SYSTEM)
    for each in _stack(frame):
        module = each.f_globals.get("__name__")
        if module in _MOCKS:  # as a decorator, any runner may have called it
            return Owner.PROJECT
        if (owner := frame_owner(each)) not in passing and module != "_pytest.assertion.rewrite":
            return Owner.IMPORT_SYSTEM if imports_for_effect(each) else owner
    return Owner.PROJECT


def _is_for_a_message(file: str, frame: FrameType) -> bool:
    return file.endswith(".py") and any(map(wants_a_line_number, _stack(frame)))


def _is_test_module(frame: FrameType) -> bool:
    """Whether pytest is collecting it. Deleting such a file changes nothing for other tests."""
    return importer(frame) is Owner.RUNNER


def _standard_callers(frame: FrameType | None) -> Iterator[str]:
    for each in _stack(frame):
        if frame_owner(each) is not Owner.HELPER:
            return
        yield each.f_code.co_name


def _stack(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back


def _port(address: Any) -> object:
    return address[1] if isinstance(address, tuple) else address
