"""Give a fork its own copy of shared memory, as behind a multiprocessing lock. Linux only."""

import ctypes
import mmap
from pathlib import Path

from pytest_verel.tracing.effects import has_children

_MAP_FIXED = 0x10
_MOST_BYTES = 2**24


def can_detach() -> bool:
    """Whether only this process can be using it. Another could open what still has a name."""
    shared = _mappings()
    is_own = all(is_nameless for _, _, is_nameless in shared) and not (shared and has_children())
    return is_own and sum(size for _, size, _ in shared) <= _MOST_BYTES


def detach() -> None:
    for start, size, _ in _mappings():
        content, remap = ctypes.string_at(start, size), ctypes.CDLL(None).mmap
        remap.restype = ctypes.c_void_p
        flags = mmap.MAP_SHARED | mmap.MAP_ANONYMOUS | _MAP_FIXED
        arguments = start, size, mmap.PROT_READ | mmap.PROT_WRITE, flags, -1, 0
        if remap(*map(ctypes.c_long, arguments)) != start:
            raise OSError("shared memory could not be copied")
        ctypes.memmove(start, content, size)


def _mappings() -> list[tuple[int, int, bool]]:
    found = []
    for row in Path("/proc/self/maps").read_bytes().splitlines():
        if b" rw-s " in row:
            start, end = (int(address, 16) for address in row.partition(b" ")[0].split(b"-"))
            found.append((start, end - start, row.endswith(b" (deleted)")))
    return found
