"""A confined run may signal its own processes alone. It takes `/proc` to tell which those are."""

from __future__ import annotations

import errno
from contextlib import suppress
from typing import NamedTuple

from .rules import REFUSED_SIGNAL, Rules
from .unmocked import open_file, os, path


class _Process(NamedTuple):
    pid: int
    name: str
    parent: int
    group: int


def check(rules: Rules, sender: int, target: int, signal: int) -> None:
    """Raise if `kill(target, signal)` would reach another's process."""
    own = _read(sender)
    if not (signal and own) or target in (0, -own.group):
        return
    if target > 0:
        reached = [*filter(None, [_read(target)])]
    else:
        everyone = filter(None, (_read(int(n)) for n in os.listdir("/proc") if n.isdigit()))
        reached = [each for each in everyone if target in (-1, -each.group)]
    for process in reached:
        if process.name not in rules.programs and not _descends(process, rules.first_pid):
            rules.note(REFUSED_SIGNAL, process.name)
            raise PermissionError(errno.EPERM, "refused by verel's confinement")


def _descends(process: _Process | None, ancestor: int) -> bool:
    while process and process.pid != ancestor:
        process = _read(process.parent)
    return process is not None


def _read(pid: int) -> _Process | None:
    with suppress(OSError), open_file(path.join("/proc", str(pid), "stat"), "rb") as status:
        name, _, rest = status.read().partition(b"(")[2].rpartition(b")")
        return _Process(pid, os.fsdecode(name), *map(int, rest.split()[1:3]))
    return None
