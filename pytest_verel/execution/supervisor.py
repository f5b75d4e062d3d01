"""The gate's side of the seccomp filter: it decides on each call that a confined process makes."""

import errno
import fcntl
import os
import select
import socket
import struct
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from pytest_verel.execution.child import addresses, seccomp
from pytest_verel.execution.child.rules import Rules
from pytest_verel.execution.syscall_checks import Call, Checks, Connect

_RECEIVE, _SEND, _ADD_FD, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x40182103, 0x40082104
_CONTINUE = _REPLACE_FD = _WAKE_ON_SAME_CPU = 1


class Supervisor:
    """A thread that serves one run, until it is closed. After that, each such call fails."""

    def __init__(self, rules_file: Path, connect: Connect, take_turn: Callable[[], None]) -> None:
        self._rules_file, self._connect, self._take_turn = rules_file, connect, take_turn
        self.address = _new_address()
        #: The guests that have yet to join, by their address, and the others by process group.
        self._expected: dict[str, Callable[[int], None]] = {}
        self._guests: dict[int, Checks] = {}
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.bind("\0" + self.address)
        self._socket.listen()
        self._closed, self._closing = os.pipe()
        threading.Thread(target=self._run, daemon=True).start()

    def close(self) -> None:
        os.close(self._closing)

    @contextmanager
    def guest(self, rules: Rules, connect: Connect, take_turn: Callable[[], None]) -> Iterator[str]:
        """Judge a fork of this run by rules of its own. Yield the address by which it joins."""
        address, joined = _new_address(), dict[int, Checks]()

        def admit(group: int) -> None:
            checks = Checks(replace(rules, first_pid=group), self._mounts, connect, take_turn)
            self._guests[group] = joined[group] = checks

        self._expected[spelt := addresses.spell(f"\0{address}".encode())] = admit
        try:
            yield address
        finally:
            self._expected.pop(spelt, None)
            for group, checks in joined.items():
                if self._guests.get(group) is checks:
                    del self._guests[group]

    @cached_property
    def _checks(self) -> Checks:
        """Load the rules at the first call, once the process has noted its overlays in them."""
        rules = Rules.load(str(self._rules_file))
        return Checks(rules, self._mounts, self._connect, self._take_turn)

    def _run(self) -> None:
        with ExitStack() as stack, suppress(OSError):
            stack.callback(os.close, self._closed)
            with self._socket:
                listener = self._take_listener() if self._is_ready(self._socket.fileno()) else None
            if listener is None:
                return
            stack.callback(os.close, listener)
            with suppress(OSError):  # since Linux 6.6
                fcntl.ioctl(listener, _SET_FLAGS, _WAKE_ON_SAME_CPU)
            names = seccomp.call_names()
            while self._is_ready(listener):
                with suppress(FileNotFoundError, InterruptedError):  # the caller has been killed
                    self._answer(listener, names)

    def _take_listener(self) -> int | None:
        with self._socket.accept()[0] as child:
            credentials = child.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
            pid, user, _ = struct.unpack("iII", credentials)
            if user != os.geteuid():
                return None
            Path(f"/proc/{pid}/mem").open("rb").close()  # if we may not, it uses another means
            self._mounts = Path(f"/proc/{pid}/ns/mnt").readlink()
            child.send(b".")
            return next(iter(socket.recv_fds(child, 1, 1, socket.MSG_CMSG_CLOEXEC)[1]), None)

    def _is_ready(self, descriptor: int) -> bool:
        waiting = select.poll()
        for each in (descriptor, self._closed):
            waiting.register(each, select.POLLIN)
        return waiting.poll() == [(descriptor, select.POLLIN)]

    def _answer(self, listener: int, names: dict[int, str]) -> None:
        notice = bytearray(80)
        fcntl.ioctl(listener, _RECEIVE, notice)
        call_id, pid, _, number, _, _, *arguments = struct.unpack("QIIiIQ6Q", notice)
        call = Call(names[number], pid, arguments)
        try:
            answer = self._admits(call) or self._checks_for(call).decide(call)
            if isinstance(answer, socket.socket):
                with answer:
                    _swap_socket(listener, call_id, call, answer)
        except OSError as error:
            reply = (-(error.errno or errno.EACCES), 0)
        except Exception:  # a call that cannot be understood is not let through
            reply = (-errno.EINVAL, 0)
        else:
            reply = (0, _CONTINUE if answer is None else 0)
        fcntl.ioctl(listener, _SEND, struct.pack("QqiI", call_id, 0, *reply))

    def _admits(self, call: Call) -> bool:
        is_joining = self._expected and call.name == "connect"
        if admit := self._expected.pop(call.address(1), None) if is_joining else None:
            admit(os.getpgid(call.pid))
        return admit is not None

    def _checks_for(self, call: Call) -> Checks:
        return (self._guests and self._guests.get(os.getpgid(call.pid))) or self._checks


def _new_address() -> str:
    """Abstract, since a path could be too long for a socket."""
    return f"verel-{os.urandom(8).hex()}"


def _swap_socket(listener: int, call_id: int, call: Call, connected: socket.socket) -> None:
    """Put a socket that we have connected in the place of the caller's own."""
    descriptor = call.descriptor(0)
    flags = int(Path(f"/proc/{call.pid}/fdinfo/{descriptor}").read_bytes().split()[3], 8)
    connected.setblocking(not flags & os.O_NONBLOCK)
    swap = (call_id, _REPLACE_FD, connected.fileno(), descriptor, flags & os.O_CLOEXEC)
    fcntl.ioctl(listener, _ADD_FD, struct.pack("QIIII", *swap))
