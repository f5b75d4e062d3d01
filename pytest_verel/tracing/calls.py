"""Record the functions that are called. It needs no probes, but it slows the tests."""

import sys
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from types import FrameType

from pytest_verel.tracing.trace import Trace

#: This many cost some tens of milliseconds.
_MAX_EVENTS = 200_000


def recording_calls(trace: Trace) -> AbstractContextManager[None]:
    def note(frame: FrameType, event: str, argument: object) -> None:
        if event == "call":
            trace.called.add((frame.f_code.co_filename, frame.f_code.co_firstlineno))

    return _profiling(note)


class FirstCall:
    """Records the first call of a function in some files, unless that is long in coming."""

    def __init__(self, trace: Trace, files: Collection[str]) -> None:
        self._trace, self._files = trace, files
        self._events_left = _MAX_EVENTS if files else 0

    @contextmanager
    def watching(self) -> Iterator[None]:
        # Before Python 3.12, cProfile cannot be put back once it has been replaced.
        can_watch = self._events_left > 0 and sys.getprofile() is None
        with _profiling(self._note) if can_watch else nullcontext():
            yield

    def _note(self, frame: FrameType, event: str, argument: object) -> None:
        self._events_left -= 1
        if event == "call" and (code := frame.f_code).co_filename in self._files:
            self._trace.called.add((code.co_filename, code.co_firstlineno))
            self._events_left = 0
        if self._events_left <= 0:
            sys.setprofile(None)


@contextmanager
def _profiling(note: Callable[[FrameType, str, object], None]) -> Iterator[None]:
    """A test client may run the application in a thread, which goes on reporting to its end."""
    profiler, of_threads = sys.getprofile(), threading.getprofile()
    threading.setprofile(note)
    sys.setprofile(note)
    try:
        yield
    finally:
        sys.setprofile(profiler)
        threading.setprofile(of_threads)
