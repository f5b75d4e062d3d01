"""Keep code from ending pytest's process with status 0 unless the gate has passed.

`os._exit()`, `os.exec*()` and C's `exit()` run no `finally` and no hook of pytest's, so each gets a
stand-in. Other processes, forks included, are left alone. A bare system call cannot be seen.
"""

import atexit
import ctypes
import os
import sys
import traceback
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import update_wrapper
from typing import Any

from pytest_verel.tracing import unmocked
from pytest_verel.tracing.loaded_modules import module_namespaces

#: glibc passes the exit status to a handler, after the handler's own argument.
_EXIT_HANDLER = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int)


class _StandIn:
    """Like the built-in that it replaces, it pickles by name and does not bind as a method."""

    def __init__(self, original: Callable[..., Any], check: Callable[..., None]) -> None:
        update_wrapper(self, original)
        self._original, self._check = original, check

    def __call__(self, /, *arguments: Any, **named: Any) -> Any:
        self._check(*arguments, **named)
        return self._original(*arguments, **named)

    def __reduce__(self) -> str:
        return self._original.__name__


class ExitGuard:
    def __init__(self) -> None:
        """Make it before pytest captures the output."""
        #: The exit status that the verdict calls for, once there is one.
        self.status: int | None = None
        self._pid, self._exit, self._is_on = os.getpid(), os._exit, True
        self._undo = ExitStack()
        self._stderr = os.dup(2)
        self._undo.callback(os.close, self._stderr)
        self._replace(os._exit, self._before_exit)
        self._replace(os.execv, self._before_exec)
        self._replace(os.execve, self._before_exec)
        if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "gnu_get_libc_version"):
            self._watch_libc(libc)
        atexit.register(self._at_exit)
        self._undo.callback(atexit.unregister, self._at_exit)

    def release(self) -> None:
        self._is_on = False  # for whoever still holds a stand-in
        self._undo.close()

    def _replace(self, original: Callable[..., Any], check: Callable[..., None]) -> None:
        """In every module, since one that was loaded before us may have imported it by name."""
        stand_in = _StandIn(original, check)
        for names in module_namespaces().values():
            for name in [name for name, value in [*names.items()] if value is original]:
                names[name] = stand_in
                self._undo.callback(names.__setitem__, name, original)

    def _watch_libc(self, libc: ctypes.CDLL) -> None:
        handler = _EXIT_HANDLER(lambda _, status: self._before_exit(status, "C's exit"))
        libc["__cxa_atexit"](handler, None, handler)
        self._undo.callback(libc["__cxa_finalize"], handler)  # which runs it, and removes it
        for name in ("_exit", "_Exit", "quick_exit"):  # they run no such handler
            setattr(ctypes.CDLL, name, staticmethod(_exit_from_ctypes))
            self._undo.callback(delattr, ctypes.CDLL, name)

    def _at_exit(self) -> None:
        """C must not call us once Python has ended. The handlers still to run are older than us."""
        if self._objects():
            atexit.unregister(self._exit)
        self.release()

    def _before_exit(self, status: int, name: str = "os._exit") -> None:
        self._fail(f"{name}({status})", status % 256)

    def _before_exec(self, path: Any, *_: object, **__: object) -> None:
        """`os.execvp` tries each folder, and a test may expect an `OSError`."""
        runs = unmocked.path.isfile(path) and unmocked.os.access(path, os.X_OK)
        if runs or isinstance(path, int):
            self._fail(f"os.exec of {path}", 0)

    def _objects(self) -> bool:
        return self._is_on and self.status != 0 and unmocked.os.getpid() == self._pid

    def _fail(self, call: str, status: int) -> None:
        if not self._objects():
            return
        why = "before the gate had a verdict" if self.status is None else "after the gate failed"
        line = f"\nverel: {call}{_place()} ended pytest {why}, so the run fails\n"
        with suppress(OSError):
            unmocked.os.write(self._stderr, line.encode("utf-8", "backslashreplace"))
        self._exit(self.status or status or 1)


def _exit_from_ctypes(status: Any) -> None:
    os._exit(getattr(status, "value", status))


def _place() -> str:
    for frame, line in traceback.walk_stack(sys._getframe()):
        if frame.f_globals.get("__name__") not in (__name__, "os"):
            return f" at {frame.f_code.co_filename}:{line}"
    return ""


def pytest_is_the_program() -> bool:
    """Otherwise a program or a test called `pytest.main()`, and the process is its own again."""
    callers = {frame.f_code.co_name for frame, _ in traceback.walk_stack(sys._getframe())}
    return bool(callers & {"console_main", "_console_main"}) and "wrap_session" not in callers
