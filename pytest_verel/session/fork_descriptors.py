"""Stop a fork from sharing open files, and their offsets, with its parent. Linux only."""

import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from typing import IO

_OPEN = "/proc/self/fd"


def open_database() -> str | None:
    """Return the name of an open SQLite file. A fork would write its journal beside that."""
    for descriptor, status in _listing():
        if stat.S_ISREG(status.st_mode) and _access(descriptor) == os.O_RDWR:
            name = os.path.basename(os.readlink(f"{_OPEN}/{descriptor}"))
            if os.pread(descriptor, 15, 0) == b"SQLite format 3" and ".coverage" not in name:
                return name
    return None


def identities() -> set[tuple[int, int]]:
    return {(status.st_dev, status.st_ino) for _, status in _listing()}


def detach() -> None:
    """Give this process its own copy of each file, and /dev/null for pipes, sockets and logs.

    A test that needed one of those then fails its control, and goes to a fresh process.
    """
    listing = list(_listing())
    copies: dict[int, int] = {}  # pytest's capture has two descriptors for each of its files
    null = _open_null(listing)
    for descriptor, status in listing:
        substitute = null
        if stat.S_ISREG(status.st_mode) and _access(descriptor) != os.O_WRONLY:
            if status.st_ino not in copies:
                copies[status.st_ino] = _private_copy(descriptor)
            substitute = copies[status.st_ino]
        elif stat.S_ISDIR(status.st_mode) or _is_plain_device(descriptor, status):
            continue
        os.dup2(substitute, descriptor, inheritable=os.get_inheritable(descriptor))
    for spare in (null, *copies.values()):
        os.close(spare)


def _open_null(listing: list[tuple[int, os.stat_result]]) -> int:
    """Reuse one that is open, since a confined fork waits for the gate at each `open`."""
    device = os.stat(os.devnull)
    for descriptor, status in listing:
        if os.path.samestat(status, device) and _access(descriptor) == os.O_RDWR:
            return os.dup(descriptor)
    return os.open(os.devnull, os.O_RDWR)


def _private_copy(descriptor: int) -> int:
    with open(f"{_OPEN}/{descriptor}", "rb") as original:
        if _access(descriptor) == os.O_RDONLY:
            copy = os.dup(original.fileno())
        else:
            with _scratch_file() as file:
                shutil.copyfileobj(original, file)
                copy = os.dup(file.fileno())
    os.lseek(copy, os.lseek(descriptor, 0, os.SEEK_CUR), os.SEEK_SET)
    return copy


def _scratch_file() -> IO[bytes]:
    """In memory, which is quicker, unless Python was built for an old C library."""
    with suppress(AttributeError, OSError):
        return open(os.memfd_create("verel"), "w+b")
    return tempfile.TemporaryFile()


def _is_plain_device(descriptor: int, status: os.stat_result) -> bool:
    return stat.S_ISCHR(status.st_mode) and not os.isatty(descriptor)


def _access(descriptor: int) -> int:
    import fcntl  # which Windows lacks

    return fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE


def _listing() -> Iterator[tuple[int, os.stat_result]]:
    for descriptor in map(int, os.listdir(_OPEN)):
        with suppress(OSError):  # the listing's own
            yield descriptor, os.fstat(descriptor)
