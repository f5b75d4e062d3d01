"""Record every function that is called. It needs no probes, but it slows the tests."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from pytest_verel.tracing.trace import Trace


@contextmanager
def recording_calls(trace: Trace) -> Iterator[None]:
    def note(frame: FrameType, event: str, argument: object) -> None:
        if event == "call":
            trace.called.add((frame.f_code.co_filename, frame.f_code.co_firstlineno))

    profiler = sys.getprofile()
    sys.setprofile(note)
    try:
        yield
    finally:
        sys.setprofile(profiler)
