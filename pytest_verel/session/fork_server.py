"""A fork server: a process that stands still, and from which each trial is forked.

It reads each trial's folder and rules from a FIFO. When that closes, for whatever reason, it ends
with all its trials. The functions here return in each trial's process, as `os.fork` does.
"""

import os
import random
import signal
from collections.abc import Callable, Iterator
from contextlib import suppress
from os import _exit  # by name, since a test may mock the module's
from pathlib import Path
from typing import NamedTuple

from pytest_verel.messages.trial import FORK_REQUESTS, FORK_STATE, READY
from pytest_verel.session import fork_descriptors, fork_memory
from pytest_verel.session.fork_safety import why_unsafe
from pytest_verel.tracing.ignore_warnings import ignore_warnings


class Order(NamedTuple):
    """What a new fork is told."""

    folder: Path
    rules_file: str


def start_fork_server(
    folder: Path, prepare: Callable[[], None], *, is_lazy: bool = False
) -> Order | None:
    """Fork a server off the session, to which this returns None.

    It is not the session's child, or a test's `os.wait()` would get it. It calls `prepare` at once,
    or if it is lazy, for its first trial. `FORK_STATE` says `READY`, or why there is no server.
    """
    if why := why_unsafe():
        (folder / FORK_STATE).write_text(why, encoding="utf-8")
        return None
    if middle_child := _fork():
        with suppress(ChildProcessError):
            os.waitpid(middle_child, 0)
        return None
    order = None
    try:
        os.setsid()
        fork_descriptors.detach()
        fork_memory.detach()
        requests = open_requests(folder)
        if _fork():
            (folder / FORK_STATE).write_text(READY, encoding="utf-8")
            return None
        if not is_lazy:
            prepare()
        order = serve(folder, requests, prepare if is_lazy else None)
        return order
    finally:
        if not order:
            _exit(0)


def open_requests(folder: Path) -> int:
    requests = os.open(folder / FORK_REQUESTS, os.O_RDONLY | os.O_NONBLOCK)
    os.set_blocking(requests, True)
    return requests


def serve(folder: Path, requests: int, prepare: Callable[[], None] | None = None) -> Order:
    """Be the server. Only its forks return."""
    trials: set[int] = set()
    order = None
    try:
        for number, line in enumerate(_lines(requests)):
            if prepare and not number:
                prepare()
            trials = {pid for pid in trials if not os.waitpid(pid, os.WNOHANG)[0]}
            if pid := _fork():
                trials.add(pid)
                continue
            trials.clear()
            os.setpgid(0, 0)
            os.close(requests)
            name, _, rules_file = line.partition(" ")
            order = Order(folder / name, rules_file)
            return order
        raise EOFError
    finally:
        if not order:
            for pid in trials:
                for kill in (os.kill, os.killpg):  # it may have no group of its own yet
                    with suppress(OSError):
                        kill(pid, signal.SIGKILL)
            _exit(0)


def _lines(requests: int) -> Iterator[str]:
    unread = b""
    while more := os.read(requests, 4096):
        *lines, unread = (unread + more).split(b"\n")
        if not all(lines):  # an empty line tells us to end
            return
        yield from map(os.fsdecode, lines)


def _fork() -> int:
    seed = random.getstate()  # which a fork would draw anew
    with ignore_warnings():  # about threads in C. If they matter, the control fails.
        pid = os.fork()
    if not pid:
        random.setstate(seed)
    return pid
