"""Whether forks of this process would be independent of it, and of each other. Linux only."""

import os
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from time import sleep  # by name, since a fixture may mock the module's

from pytest_verel.execution.child.rules import CREATED, IN_FORCE, REFUSALS, SECCOMP, SHARED
from pytest_verel.session import fork_descriptors, fork_memory

#: The threads that these packages start are no part of any test.
_HARMLESS_THREADS = ("pytest_rerunfailures", "pytest_timeout", "execnet", "tqdm")
#: How many milliseconds a thread that was told to end may take.
_THREAD_WAITS = 50


def why_unsafe() -> str | None:
    if sys.platform != "linux" or not hasattr(os, "fork") or not Path("/proc/self/fd").is_dir():
        return "forking is absent or unsafe on this system"
    others = (t for t in threading.enumerate() if t is not threading.current_thread())
    if thread := next((t for t in others if not _is_harmless(t)), None):
        return f"the thread {thread.name!r} was running after collection"
    if database := fork_descriptors.open_database():
        return f"the database {database} was open after collection"
    if not fork_memory.can_detach():
        return "memory was shared after collection, with a file or another process"
    return None


def _is_harmless(thread: threading.Thread) -> bool:
    owner = getattr(getattr(thread, "_target", None) or type(thread), "__module__", "")
    is_foreign = type(thread).__name__ == "_DummyThread"  # execnet's, under xdist
    if str(owner).startswith("anyio."):  # as after a request to FastAPI. A fork gets a new pool.
        return thread in getattr(getattr(thread, "pool", None), "idle_workers", ())
    return is_foreign or str(owner).startswith(_HARMLESS_THREADS)


class OutsideState:
    """What a confined process holds besides its memory, which is all that a fork has to itself."""

    def __init__(self, folder: Path) -> None:
        self._folders = folder, Path(tempfile.gettempdir())
        self._files, self._descriptors = self._list(), fork_descriptors.identities()
        self._excused: set[tuple[str, str]] = set()

    @contextmanager
    def excusing_servers(self) -> Iterator[None]:
        """The block gives each fork its own data on the servers that it connects to."""
        before = len(IN_FORCE[-1].entries(SHARED))
        yield
        self._excused = set(IN_FORCE[-1].entries(SHARED)[before:])

    def has_grown(self) -> bool:
        """Whether it has gained a file, a descriptor or a thread, or has used a server."""
        rules = IN_FORCE[-1]
        # Only the filter sees every connection, also one that a C library has closed again.
        used = {*rules.entries(SHARED, CREATED, *REFUSALS)} - self._excused
        if SECCOMP not in rules.means or used:
            return True
        if self._list() != self._files or not _other_threads_end():
            return True
        return bool(fork_descriptors.identities() - self._descriptors or why_unsafe())

    def _list(self) -> set[Path]:
        return {entry for folder in self._folders for entry in folder.iterdir()}


def _other_threads_end() -> bool:
    """This counts the threads of C libraries too."""
    for _ in range(_THREAD_WAITS):
        others = set(threading.enumerate()) - {threading.current_thread()}
        if len([*Path("/proc/self/task").iterdir()]) == 1 + sum(map(_is_harmless, others)):
            return True
        sleep(0.001)
    return False
