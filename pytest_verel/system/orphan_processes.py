"""Processes that a test starts in a session of their own, where no process group reaches them."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

_MARK = "VEREL_TRIAL"


@contextmanager
def no_orphans(mark: str) -> Iterator[dict[str, str]]:
    """Yield a variable for a child's environment. Kill whatever has inherited it at the end."""
    started = time.time() - 2  # a process's age is reckoned from a rounded boot time
    try:
        yield {_MARK: mark}
    finally:
        kill_orphans(mark.__eq__, started)


def kill_orphans(is_ours: Callable[[str], bool], started: float = 0) -> None:
    """Kill the processes that began after `started`, and whose mark is ours."""
    import psutil

    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if process.create_time() >= started and is_ours(process.environ().get(_MARK, "")):
                process.kill()
