"""Wait for a trial. Stop it, and all that it started, if it loops, hangs or eats memory."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pytest_verel.graders.mutation.trial import Process, TrialResult
from pytest_verel.messages.trial import TrialLog, TrialOutcome

_TICK_SECONDS = 0.1
#: Limits are in CPU time, which a busy machine does not stretch. Waiting counts for this much.
_WEIGHT_OF_WAITING = 0.2


@dataclass(frozen=True)
class Limits:
    #: For start-up, and then for each test.
    seconds: Sequence[float]
    memory_bytes: float


def supervise(
    process: Process, folder: Path, limits: Limits, check_budget: Callable[[], None]
) -> TrialResult:
    """Return the trial's result. `check_budget` raises when all mutation testing must end."""
    log = TrialLog(folder)
    step, since, cpu_then, peak = None, 0.0, 0.0, 0
    stopped = ""
    while not stopped and process.wait(_TICK_SECONDS) is None:
        check_budget()
        seconds, outcome, _ = log.read()
        cpu, memory = _usage(process.pid)
        if step != (len(seconds), outcome):
            step, since, cpu_then = (len(seconds), outcome), time.monotonic(), cpu
        spent = max(cpu - cpu_then, _WEIGHT_OF_WAITING * (time.monotonic() - since))
        peak = max(peak, memory)
        is_tidying = outcome or len(seconds) >= len(limits.seconds)
        if memory > limits.memory_bytes:
            stopped = "it ran out of memory"
        elif spent > (max(limits.seconds) if is_tidying else limits.seconds[len(seconds)]):
            stopped = "it ran out of time"
    seconds, outcome, why = log.read()
    if outcome is None:
        outcome, why = (TrialOutcome.STOPPED, stopped) if stopped else (TrialOutcome.FAILED, "")
    return TrialResult(outcome, seconds, why, peak)


def _usage(pid: int) -> tuple[float, int]:
    """CPU seconds and resident bytes, of a process and all below it."""
    import psutil  # most trials end before anyone asks

    cpu, memory = 0.0, 0
    with suppress(psutil.Error):
        below = _listed_below(pid)
        if below is None:
            below = [child.pid for child in psutil.Process(pid).children(recursive=True)]
        for number in [pid, *below]:
            with suppress(psutil.Error):
                member = psutil.Process(number)
                cpu += sum(member.cpu_times()[:4])
                memory += member.memory_info().rss
    return cpu, memory


def _listed_below(pid: int) -> list[int] | None:
    """Most Linux kernels list a process's children. psutil would read all the machine's."""
    if not Path("/proc/thread-self/children").exists():
        return None
    family = [pid]
    for member in family:
        with suppress(OSError):
            for thread in Path(f"/proc/{member}/task").iterdir():
                with suppress(OSError):
                    family += map(int, (thread / "children").read_bytes().split())
    return family[1:]
