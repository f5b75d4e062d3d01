"""Whether a system call of a confined process keeps to the rules."""

import errno
import os
import socket
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from pathlib import Path
from typing import Literal

from pytest_verel.execution import cross_mount
from pytest_verel.execution.child import addresses, signals
from pytest_verel.execution.child.copy_on_write import resolve_for_writing
from pytest_verel.execution.child.rules import (
    CONNECTED,
    OVERLAY,
    REFUSED_SERVER,
    SHARED,
    Rules,
    is_inside,
    is_named_shared_memory,
)
from pytest_verel.execution.ports import busy_ports

#: Given a server's entry and its address, it returns a connection that leads there through us.
Connect = Callable[[str, str], socket.socket | None]

_AT_CWD, _AT_NO_FOLLOW, _AT_REMOVE_FOLDER = -100, 0x100, 0x200
#: From here up, the kernel and Docker choose a port for a server that asks for any.
_FIRST_CHOSEN_PORT = 32768


class _Use(Enum):
    #: What a link at the path's end leads to is changed, or made if it is missing.
    CHANGE = auto()
    WRITE = auto()
    #: The entry itself is removed, replaced, or made where there is none.
    ALTER_ENTRY = auto()
    REPLACE_ENTRY = auto()
    CREATE_ENTRY = auto()


#: For each path of a call: the position of its folder's descriptor, its own, and its use.
_PATHS: dict[str, Sequence[tuple[int | None, int | None, _Use]]] = {
    **dict.fromkeys(["open", "creat"], ((None, 0, _Use.WRITE),)),
    "openat": ((0, 1, _Use.WRITE),),
    **dict.fromkeys(
        ["truncate", "chmod", "chown", "utime", "utimes", "setxattr", "removexattr", "rmdir"],
        ((None, 0, _Use.CHANGE),),
    ),
    **dict.fromkeys(
        ["fchmodat", "fchmodat2", "fchownat", "futimesat", "utimensat"], ((0, 1, _Use.CHANGE),)
    ),
    **dict.fromkeys(["fchmod", "fchown", "fsetxattr", "fremovexattr"], ((0, None, _Use.CHANGE),)),
    **dict.fromkeys(
        ["unlink", "lchown", "lsetxattr", "lremovexattr"], ((None, 0, _Use.ALTER_ENTRY),)
    ),
    "unlinkat": ((0, 1, _Use.ALTER_ENTRY),),
    **dict.fromkeys(["mkdir", "mknod"], ((None, 0, _Use.CREATE_ENTRY),)),
    **dict.fromkeys(["mkdirat", "mknodat"], ((0, 1, _Use.CREATE_ENTRY),)),
    "symlink": ((None, 1, _Use.CREATE_ENTRY),),
    "symlinkat": ((1, 2, _Use.CREATE_ENTRY),),
    # A hard link to an outside file would be a way to change it.
    "link": ((None, 0, _Use.CHANGE), (None, 1, _Use.CREATE_ENTRY)),
    "linkat": ((0, 1, _Use.CHANGE), (2, 3, _Use.CREATE_ENTRY)),
    "rename": ((None, 0, _Use.ALTER_ENTRY), (None, 1, _Use.REPLACE_ENTRY)),
    **dict.fromkeys(
        ["renameat", "renameat2"], ((0, 1, _Use.ALTER_ENTRY), (2, 3, _Use.REPLACE_ENTRY))
    ),
}
#: The position of the flags that can say not to follow a link.
_FLAGS = {"fchmodat2": 3, "fchownat": 4, "utimensat": 3}


@dataclass(frozen=True)
class Call:
    name: str
    pid: int
    arguments: Sequence[int]

    def descriptor(self, position: int) -> int:
        return int(struct.unpack("i", struct.pack("I", self.arguments[position] & 0xFFFFFFFF))[0])

    def memory(self, position: int, size: int) -> bytes:
        descriptor = os.open(f"/proc/{self.pid}/mem", os.O_RDONLY)
        try:
            return os.pread(descriptor, size, self.arguments[position])
        finally:
            os.close(descriptor)

    def path(self, folder: int | None, name: int | None) -> str:
        """Absolute, unless the call is about a pipe or another descriptor with no name."""
        has_name = name is not None and self.arguments[name]
        given = self.memory(name or 0, 4096).partition(b"\0")[0] if has_name else b""
        return self.absolute(
            os.fsdecode(given), _AT_CWD if folder is None else self.descriptor(folder)
        )

    def absolute(self, name: str, folder: int = _AT_CWD) -> str:
        for alias in ("/proc/self/fd/", "/dev/fd/"):  # `chmod` without following goes this way
            number, _, rest = name.removeprefix(alias).partition("/")
            if name.startswith(alias) and number.isdigit():
                name, folder = rest, int(number)
        if name.startswith("/"):
            return name
        link = "cwd" if folder == _AT_CWD else f"fd/{folder}"
        start = str(Path(f"/proc/{self.pid}/{link}").readlink())
        return "" if start.endswith(" (deleted)") else f"{start}/{name}" if name else start

    def address(self, position: int) -> str:
        raw = self.memory(position, min(self.arguments[position + 1] & 0xFFFF, 128))
        family, port = struct.unpack_from("H", raw)[0], int.from_bytes(raw[2:4], "big")
        if family in (socket.AF_INET, socket.AF_INET6):
            number = raw[4:8] if family == socket.AF_INET else raw[8:24]
            return addresses.spell((socket.inet_ntop(family, number), port))
        if family != socket.AF_UNIX or not raw[2:]:
            return ""
        if raw[2] == 0:
            return addresses.spell(raw[2:])
        return addresses.spell(self.absolute(os.fsdecode(raw[2:].partition(b"\0")[0])))

    def signal_target(self) -> int:
        if self.name == "kill":
            return self.descriptor(0)
        about = Path(f"/proc/{self.pid}/fdinfo/{self.descriptor(0)}").read_bytes()
        return max(int(about.partition(b"Pid:")[2].split()[0]), 0)  # it is -1 once it has ended

    @property
    def is_on_stream(self) -> bool:
        """Whether the call's socket is a stream. Older kernels name all Unix sockets alike."""
        file = f"/proc/{self.pid}/fd/{self.descriptor(0)}"
        return not os.getxattr(file, "system.sockprotoname").startswith((b"UDP", b"RAW", b"PING"))


class Checks:
    def __init__(
        self, rules: Rules, mounts: Path, connect: Connect, take_turn: Callable[[], None]
    ) -> None:
        """`mounts` names the run's mount namespace. `take_turn` waits until it may share."""
        self._rules, self._mounts = rules, mounts
        self._connect, self._take_turn = connect, take_turn
        self._bound: set[str] = set()

    def decide(self, call: Call) -> socket.socket | Literal[True] | None:
        """Raise `OSError` to refuse. If we have made the call, return True, or the new socket."""
        if call.name in ("connect", "sendto"):
            return self._reach(call, call.address(1 if call.name == "connect" else 4))
        if call.name == "bind":
            self._bind(call, call.address(1))
        elif call.name in ("kill", "pidfd_send_signal"):
            signals.check(self._rules, call.pid, call.signal_target(), call.descriptor(1))
        elif call.name == "flock":
            real = call.path(0, None)
            if real.startswith("/") and not self._rules.is_private_path(real):
                self._share(real)
        else:
            paths = [
                self._change(call, call.path(folder, name), _exact_use(call, use))
                for folder, name, use in _PATHS[call.name]
            ]
            if len(paths) == 2 and all(paths):
                return self._rename_or_link(call, *paths)
        return None

    def _rename_or_link(self, call: Call, source: str, target: str) -> Literal[True] | None:
        rules, is_link = self._rules, call.name.startswith("link")
        if rules.may_write(source) and not cross_mount.is_across_mounts(rules, source, target):
            return None
        if self._is_in_a_sandbox(call):
            return None
        old, new = (cross_mount.as_seen_by(call.pid, each) for each in (source, target))
        has_flags = call.name == "renameat2" and call.arguments[4]
        if has_flags or not (old and new):
            rules.note_refused_path(target)
            raise OSError(errno.EXDEV, target)
        cross_mount.copy_over(old, new, is_link=is_link)
        return True

    def _change(self, call: Call, file: str, use: _Use) -> str:
        """Return the real path, unless it means nothing to us."""
        rules = self._rules
        if not file.startswith("/"):
            return ""
        real = resolve_for_writing(rules, file, follow=use in (_Use.CHANGE, _Use.WRITE))
        if rules.may_write(real):
            if is_inside(real, rules.allowed) or is_named_shared_memory(real):
                self._take_turn()
            elif not is_inside(real, rules.scratch) and _fails_on_overlay(rules, call, real, use):
                rules.note_refused_path(real)
            return real
        # A sandbox inside the run has paths of its own, and our read-only mounts still hold there.
        if self._is_in_a_sandbox(call):
            return ""
        # Answer as the kernel would, where the call fails whoever makes it.
        if use is _Use.CREATE_ENTRY and os.path.lexists(real):
            raise OSError(errno.EEXIST, real)
        needed = real if use in (_Use.CHANGE, _Use.ALTER_ENTRY) else str(Path(real).parent)
        if not os.path.lexists(needed):
            raise OSError(errno.ENOENT, real)
        if call.name.startswith("link") and use is _Use.CHANGE:
            return real  # which is copied instead
        rules.note_refused_path(real)
        raise OSError(errno.EACCES, real)

    def _is_in_a_sandbox(self, call: Call) -> bool:
        mounts = Path(f"/proc/{call.pid}/ns/mnt")
        return OVERLAY in self._rules.means and mounts.readlink() != self._mounts

    def _bind(self, call: Call, address: str) -> None:
        if address.startswith("/"):
            self._change(call, address, _Use.REPLACE_ENTRY)
        elif address and addresses.split(address)[1] != 0:
            self._share(address)
            port = addresses.split(address)[1]
            if port in self._rules.busy_ports and port not in busy_ports():  # it has come free
                taken = [other for other in self._rules.busy_ports if other != port]
                self._rules = replace(self._rules, busy_ports=taken)
        if not (address.startswith("/") and os.path.lexists(address)):
            self._bound.add(address)

    def _reach(self, call: Call, address: str) -> socket.socket | None:
        rules = self._rules
        if not (addresses.is_foreign(rules, address, self._bound) or self._is_new(address)):
            return None
        server = address if rules.is_learning else addresses.listed_as(rules, address)
        if server is None:
            rules.note(REFUSED_SERVER, address)
            raise OSError(errno.ECONNREFUSED, address)
        if rules.is_learning:
            rules.note(CONNECTED, address)
        self._share(address)
        is_connection = call.name == "connect" and call.is_on_stream
        return self._connect(server, address) if is_connection else None

    def _is_new(self, address: str) -> bool:
        """Whether another program has begun to listen there since the run began."""
        host, port = addresses.split(address)
        is_fixed = host == addresses.LOCALHOST and port and 53 != port < _FIRST_CHOSEN_PORT
        return bool(is_fixed) and address not in self._bound and port in busy_ports()

    def _share(self, subject: str) -> None:
        self._take_turn()
        self._rules.note(SHARED, subject)


def _fails_on_overlay(rules: Rules, call: Call, real: str, use: _Use) -> bool:
    """Whether an overlay fails the call: it cannot rename a folder, or copy another's file."""
    path = Path(real)
    if not is_inside(real, rules.overlaid) or (use is _Use.CREATE_ENTRY and os.path.lexists(real)):
        return False
    if call.name.startswith("rename") and use is _Use.ALTER_ENTRY and path.is_dir():
        return True
    copied = (up for up in (path, *path.parents) if is_inside(str(up.parent), rules.overlaid))
    owners = (up.lstat() for up in copied if os.geteuid() and os.path.lexists(up))
    return any((each.st_uid, each.st_gid) != (os.geteuid(), os.getegid()) for each in owners)


def _exact_use(call: Call, usual: _Use) -> _Use:
    if call.name in _FLAGS and call.arguments[_FLAGS[call.name]] & _AT_NO_FOLLOW:
        return _Use.ALTER_ENTRY
    if call.name == "unlinkat" and call.arguments[2] & _AT_REMOVE_FOLDER:
        return _Use.CHANGE
    flags = {"open": 1, "openat": 2}.get(call.name)
    return _Use.CHANGE if flags and not call.arguments[flags] & os.O_CREAT else usual
