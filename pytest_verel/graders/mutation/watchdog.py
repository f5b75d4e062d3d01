"""Waits for a trial, and stops one that loops, hangs or eats memory, with all that it started."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pytest_verel.graders.mutation.trial import Ending, Journal, Process, Trial

_TICK_SECONDS = 0.1
#: Limits are in CPU time, which a busy machine does not stretch. Waiting counts for this much.
_WEIGHT_OF_WAITING = 0.2


@dataclass(frozen=True)
class Limits:
    #: For start-up, and then for each test.
    seconds: Sequence[float]
    memory_bytes: float


def supervise(process: Process, folder: Path, limits: Limits, check: Callable[[], None]) -> Trial:
    """`check` raises when the whole campaign must end."""
    journal = Journal(folder)
    step, since, cpu_then, peak = None, 0.0, 0.0, 0
    stopped = ""
    while not stopped and process.wait(_TICK_SECONDS) is None:
        check()
        seconds, ending, _ = journal.read()
        cpu, memory = _usage(process.pid)
        if step != (len(seconds), ending):
            step, since, cpu_then = (len(seconds), ending), time.monotonic(), cpu
        spent = max(cpu - cpu_then, _WEIGHT_OF_WAITING * (time.monotonic() - since))
        peak = max(peak, memory)
        is_tidying = ending or len(seconds) >= len(limits.seconds)
        if memory > limits.memory_bytes:
            stopped = "it ran out of memory"
        elif spent > (max(limits.seconds) if is_tidying else limits.seconds[len(seconds)]):
            stopped = "it ran out of time"
    seconds, ending, why = journal.read()
    if ending is None:
        ending, why = (Ending.STOPPED, stopped) if stopped else (Ending.FAILED, "")
    return Trial(ending, seconds, why, peak)


def _usage(pid: int) -> tuple[float, int]:
    """CPU seconds and resident bytes, of a process and all below it."""
    import psutil  # most trials end before anyone asks

    cpu, memory = 0.0, 0
    with suppress(psutil.Error):
        head = psutil.Process(pid)
        for member in [head, *head.children(recursive=True)]:
            with suppress(psutil.Error):
                cpu += sum(member.cpu_times()[:4])
                memory += member.memory_info().rss
    return cpu, memory
