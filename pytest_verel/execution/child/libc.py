"""Linux system calls that `os` lacks."""

from __future__ import annotations

import ctypes
import os

_PR_SET_NO_NEW_PRIVS = 38
_libc = ctypes.CDLL(None, use_errno=True)


def call(function: str, *arguments: object) -> int:
    """Raises `OSError` where the function returns -1."""
    passed = (ctypes.c_long(each) if isinstance(each, int) else each for each in arguments)
    result: int = getattr(_libc, function)(*passed)
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{function}: {os.strerror(ctypes.get_errno())}")
    return result


def prctl(option: int, value: int) -> None:
    call("prctl", option, value, 0, 0, 0)


def give_up_new_privileges() -> None:
    """Landlock and seccomp ask for this. A setuid program such as `sudo` then gains nothing."""
    prctl(_PR_SET_NO_NEW_PRIVS, 1)
