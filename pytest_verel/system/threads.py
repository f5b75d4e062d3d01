"""Threads that do not keep us from exiting, as those of `concurrent.futures` would."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from queue import Empty, SimpleQueue
from typing import TypeVar

#: For work that keeps a processor busy.
BUSY_JOBS = min(os.cpu_count() or 1, 8)

_Given = TypeVar("_Given")
_Made = TypeVar("_Made")


def in_background(work: Callable[[], _Made]) -> "Future[_Made]":
    result: Future[_Made] = Future()

    def attempt() -> None:
        try:
            result.set_result(work())
        except BaseException as error:
            result.set_exception(error)

    threading.Thread(target=attempt, daemon=True).start()
    return result


def in_parallel(work: Callable[[_Given], _Made], items: Sequence[_Given], jobs: int) -> list[_Made]:
    """As `map`. Once one has raised, no other is started."""
    pending: SimpleQueue[int] = SimpleQueue()
    for position in range(len(items)):
        pending.put(position)
    made: dict[int, _Made] = {}
    failed = threading.Event()

    def serve() -> None:
        try:
            while not failed.is_set():
                position = pending.get_nowait()
                made[position] = work(items[position])
        except Empty:
            pass
        except BaseException:
            failed.set()
            raise

    workers = [in_background(serve) for _ in range(min(jobs, len(items)))]
    for error in filter(None, [worker.exception() for worker in workers]):
        raise error
    return [made[position] for position in range(len(items))]
