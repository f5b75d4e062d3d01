"""Landlock: the kernel refuses each write outside some folders. It does not cover `chmod`."""

from __future__ import annotations

import os
import struct

from . import libc
from .rules import SHARED_MEMORY, Rules

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_WRITE_FILE, _TRUNCATE = 1 << 1, 1 << 14
#: Removing and making each kind of entry, and moving one between folders.
_CHANGE_FOLDER = 0b11_1111_1111 << 4


def restrict(rules: Rules) -> None:
    """Raises `OSError`, and changes nothing, where the kernel cannot do it."""
    version = min(libc.call("syscall", _CREATE_RULESET, None, 0, 1), rules.newest_landlock)
    if version < 2:
        raise OSError("this Landlock would refuse every move between folders")
    of_files = _WRITE_FILE | (_TRUNCATE if version >= 3 else 0)
    everything = of_files | _CHANGE_FOLDER
    handled = struct.pack("Q", everything)
    ruleset = libc.call("syscall", _CREATE_RULESET, handled, len(handled), 0)
    try:
        writable = [*rules.scratch, *rules.allowed, SHARED_MEMORY]
        rights = {p: everything if os.path.isdir(p) else of_files for p in writable}
        for path, access in (dict.fromkeys(["/dev", "/proc"], of_files) | rights).items():
            if os.path.exists(path):
                _allow(ruleset, path, access)
        libc.give_up_new_privileges()
        libc.call("syscall", _RESTRICT_SELF, ruleset, 0)
    finally:
        os.close(ruleset)


def _allow(ruleset: int, path: str, access: int) -> None:
    descriptor = os.open(path, os.O_PATH)
    try:
        libc.call("syscall", _ADD_RULE, ruleset, 1, struct.pack("=Qi", access, descriptor), 0)
    finally:
        os.close(descriptor)
