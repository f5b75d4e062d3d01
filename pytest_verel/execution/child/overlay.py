"""A mount namespace in which some folders keep the run's writes to themselves.

Each has an overlay at its own path, so the run reads the real files until it changes them. The
scratch folders stay as they are, and everything else is read-only.
"""

from __future__ import annotations

import os
import re
import struct
from collections.abc import Iterator, Sequence
from contextlib import suppress

from . import libc
from .rules import Rules, is_inside

_NEW_MOUNTS, _NEW_USERS = 0x20000, 0x10000000
_BIND, _RECURSIVE, _PRIVATE = 0x1000, 0x4000, 0x40000
_MOUNT_SETATTR, _AT_CWD, _AT_RECURSIVE, _READ_ONLY = 442, -100, 0x8000, 1
_CAPABILITIES_V3 = 0x20080522


def mount(rules: Rules) -> list[str]:
    """Returns the folders that got an overlay. After an `OSError`, the process must end.

    Ubuntu 24.04 lets a process enter a user namespace, and then denies it the rest.
    """
    cwd, is_root = os.getcwd(), os.geteuid() == 0
    _unshare()
    libc.call("mount", None, b"/", None, _RECURSIVE | _PRIVATE, None)
    writable = sorted({*rules.scratch, *rules.allowed})
    # Opened now, since an overlay will hide the real ones.
    real = {path: os.open(path, os.O_PATH) for path in writable}
    os.chdir(rules.folder)
    overlaid = [*_mount_overlays(rules.overlaid)]
    if not overlaid:
        raise OSError("no folder takes an overlay")
    for path, descriptor in real.items():
        source = b"/proc/self/fd/%d" % descriptor
        libc.call("mount", source, os.fsencode(path), None, _BIND | _RECURSIVE, None)
        os.close(descriptor)
    _set_read_only("/", True)
    for path in (*overlaid, *writable, "/proc"):
        _set_read_only(path, False)
    # Until then, relative paths would lead to the real files.
    os.chdir(cwd)
    _reopen_folders()
    if not is_root:  # who would now pass every permission check, unlike the user
        libc.call("capset", struct.pack("Ii", _CAPABILITIES_V3, 0), bytes(24))
    return overlaid


def _unshare() -> None:
    with suppress(PermissionError):  # root needs no user namespace, and keeps its other users
        libc.call("unshare", _NEW_MOUNTS)
        return
    user, group = os.geteuid(), os.getegid()
    libc.call("unshare", _NEW_MOUNTS | _NEW_USERS)
    maps = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
    for name, text in maps.items():
        with open(f"/proc/self/{name}", "w", encoding="ascii") as file:
            file.write(text)


def _mount_overlays(folders: Sequence[str]) -> Iterator[str]:
    """A folder with another mount below it gets none, since the overlay would hide that mount."""
    mounts, done = _mount_points(), list[str]()
    for number, folder in enumerate(sorted(folders)):
        if is_inside(folder, done) or any(point.startswith(folder + "/") for point in mounts):
            continue
        with suppress(OSError):
            _mount_overlay(folder, f"upper-{number}", f"work-{number}")
            done.append(folder)
            yield folder


def _mount_overlay(folder: str, upper: str, work: str) -> None:
    lower = os.open(folder, os.O_PATH | os.O_DIRECTORY)
    try:
        os.mkdir(upper)
        os.mkdir(work)
        os.chmod(upper, os.fstat(lower).st_mode & 0o7777 | 0o700)
        # Without `userxattr`, removing a folder fails. Without `volatile`, leaving syncs the disk.
        options = f"lowerdir=/proc/self/fd/{lower},upperdir={upper},workdir={work}"
        options += ",userxattr,volatile"
        libc.call("mount", b"overlay", os.fsencode(folder), b"overlay", 0, options.encode())
    finally:
        os.close(lower)


def _mount_points() -> list[str]:
    with open("/proc/self/mountinfo", "rb") as table:
        escaped = [row.split()[4] for row in table]
    points = (re.sub(rb"\\(\d{3})", lambda code: bytes([int(code[1], 8)]), p) for p in escaped)
    return [*map(os.fsdecode, points)]


def _set_read_only(path: str, value: bool) -> None:
    change = struct.pack("QQQQ", *((_READ_ONLY, 0) if value else (0, _READ_ONLY)), 0, 0)
    flags = _AT_RECURSIVE if value else 0
    libc.call("syscall", _MOUNT_SETATTR, _AT_CWD, os.fsencode(path), flags, change, len(change))


def _reopen_folders() -> None:
    for name in os.listdir("/proc/self/fd"):
        if os.path.isdir(link := f"/proc/self/fd/{name}"):
            fresh = os.open(os.readlink(link), os.O_RDONLY)
            os.dup2(fresh, int(name), inheritable=os.get_inheritable(int(name)))
            os.close(fresh)
