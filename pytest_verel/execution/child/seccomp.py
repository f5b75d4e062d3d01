"""A seccomp filter that has the gate decide on each call that changes a file or reaches a server.

It holds for C code and for every child process. `execution/supervisor.py` is the gate's side.
"""

from __future__ import annotations

import ctypes
import errno
import os
import re
import socket
import struct
from contextlib import closing, suppress
from functools import cache
from socket import SocketType  # which is written in C, so no fixture can have mocked it

from . import libc

#: The number of each call on x86-64 and on ARM64, which lacks the old ones.
_NUMBERS: dict[str, tuple[int, int | None]] = {
    **{"open": (2, None), "creat": (85, None), "openat": (257, 56), "truncate": (76, 45)},
    **{"mkdir": (83, None), "mkdirat": (258, 34), "mknod": (133, None), "mknodat": (259, 33)},
    **{"rmdir": (84, None), "unlink": (87, None), "unlinkat": (263, 35)},
    **{"rename": (82, None), "renameat": (264, 38), "renameat2": (316, 276)},
    **{"link": (86, None), "linkat": (265, 37), "symlink": (88, None), "symlinkat": (266, 36)},
    **{"chmod": (90, None), "fchmod": (91, 52), "fchmodat": (268, 53), "fchmodat2": (452, 452)},
    **{"chown": (92, None), "fchown": (93, 55), "lchown": (94, None), "fchownat": (260, 54)},
    **{"utime": (132, None), "utimes": (235, None), "futimesat": (261, None)},
    **{"utimensat": (280, 88), "setxattr": (188, 5), "lsetxattr": (189, 6), "fsetxattr": (190, 7)},
    **{"removexattr": (197, 14), "lremovexattr": (198, 15), "fremovexattr": (199, 16)},
    **{"flock": (73, 32), "connect": (42, 203), "bind": (49, 200), "sendto": (44, 206)},
    **{"kill": (62, 129), "pidfd_send_signal": (424, 424)},
}
#: io_uring, `openat2` and the newest xattr calls, whose callers fall back on those above.
_UNAVAILABLE = (425, 437, 463, 466)
#: By machine: the column of `_NUMBERS`, the kernel's id for it, and the number of `seccomp`.
_MACHINES = {"x86_64": (0, 0xC000003E, 317), "aarch64": (1, 0xC00000B7, 277)}
_WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC

_LOAD, _IF_EQUAL, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x45, 0x06
_ALLOW, _NOTIFY, _ERRNO = 0x7FFF0000, 0x7FC00000, 0x50000
_SET_FILTER, _NEW_LISTENER, _WAIT_KILLABLE = 1, 1 << 3, 1 << 5
_PR_SET_PTRACER = 0x59616D61


def is_supported() -> bool:
    """Linux 5.9 is the first that lets a supervisor both pass a call on and swap a socket."""
    system = os.uname()
    is_new = [*map(int, re.findall(r"\d+", system.release)[:2])] >= [5, 9]
    return is_new and system.machine in _MACHINES and struct.calcsize("P") == 8


def call_names() -> dict[int, str]:
    column = _MACHINES[os.uname().machine][0]
    return {number: name for name, row in _NUMBERS.items() if (number := row[column]) is not None}


def install(address: str, supervisor_pid: int) -> None:
    """Raises `OSError`, with no filter in place, where the kernel or an outer filter says no."""
    let_read_memory(supervisor_pid)
    with socket.socket(socket.AF_UNIX) as supervisor:
        supervisor.connect("\0" + address)
        if not supervisor.recv(1):
            raise OSError("the supervisor cannot read this process's memory")
        libc.give_up_new_privileges()
        try:
            listener = _set_filter(_NEW_LISTENER | _WAIT_KILLABLE)
        except OSError:  # before Linux 5.19
            listener = _set_filter(_NEW_LISTENER)
        socket.send_fds(supervisor, [b"."], [listener])
        os.close(listener)


def join(address: str) -> None:
    """Have this process group judged by its own rules, under a filter that it has inherited.

    The kernel allows no second supervisor. The first one answers this call itself.
    """
    with closing(SocketType(socket.AF_UNIX)) as supervisor:
        supervisor.connect("\0" + address)


def let_read_memory(supervisor_pid: int) -> None:
    """Only Yama, as on Ubuntu, needs to be told. A fork does not inherit the leave."""
    with suppress(OSError):
        libc.prctl(_PR_SET_PTRACER, supervisor_pid)


def _set_filter(flags: int) -> int:
    code = ctypes.create_string_buffer(program())
    described = struct.pack("HP", len(program()) // 8, ctypes.addressof(code))
    return libc.call("syscall", _MACHINES[os.uname().machine][2], _SET_FILTER, flags, described)


@cache
def program() -> bytes:
    """Classic BPF. Each step is an operation, how far to jump if true and if false, and a value."""
    allow, notify = (_RETURN, 0, 0, _ALLOW), (_RETURN, 0, 0, _NOTIFY)
    #: These are passed on only if an argument has some of these bits: to write, or an address.
    conditions = {"open": (1, _WRITE_FLAGS), "openat": (2, _WRITE_FLAGS), "sendto": (5, 0xFFFF)}
    machine = _MACHINES[os.uname().machine][1]
    steps = [(_LOAD, 0, 0, 4), (_IF_EQUAL, 1, 0, machine), allow, (_LOAD, 0, 0, 0)]
    for number, name in call_names().items():
        body = [notify]
        if name in conditions:
            argument, bits = conditions[name]
            body = [(_LOAD, 0, 0, 16 + 8 * argument), (_IF_ANY_BIT, 0, 1, bits), notify, allow]
        steps += [(_IF_EQUAL, 0, len(body), number), *body]
    for number in _UNAVAILABLE:
        steps += [(_IF_EQUAL, 0, 1, number), (_RETURN, 0, 0, _ERRNO | errno.ENOSYS)]
    return b"".join(struct.pack("HBBI", *step) for step in [*steps, allow])
