"""Generated projects, and a stopwatch."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

GIT = ["git", "-c", "user.name=bench", "-c", "user.email=bench@example.invalid"]
#: How many gates run side by side where no time is measured.
AT_ONCE = 2


@contextmanager
def project(files: Mapping[str, str]) -> Iterator[Path]:
    """The files, committed to `main`, with a branch checked out and a signing key of their own."""
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_CONFIG_HOME"], root = scratch, Path(scratch, "project")
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        for name, text in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text)
        for step in ("init -qb main", "add -A", "commit -qm base", "checkout -qb work"):
            subprocess.run([*GIT, *step.split()], cwd=root, check=True)
        yield root


def seconds(root: Path, command: str, runs: int = 9) -> float:
    """The median wall time of a command of this environment, after one run to warm the caches."""
    program, *arguments = command.split()
    line = [program if "/" in program else Path(sys.executable).with_name(program), *arguments]
    times = []
    for _ in range(runs + 1):
        started = time.perf_counter()
        subprocess.run(line, cwd=root, check=True, stdout=subprocess.DEVNULL)
        times.append(time.perf_counter() - started)
    return statistics.median(times[1:])


def alternate(
    contenders: Mapping[str, Callable[[], float]], rounds: int, warm_up: int = 1
) -> dict[str, list[float]]:
    """Each one's time in each round, after one to warm the caches. Drift then hits all alike."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for number in range(warm_up + rounds):
        for name in [*contenders][:: 1 if number % 2 else -1]:
            times[name].append(contenders[name]())
    return {name: seconds[warm_up:] for name, seconds in times.items()}


def ratio(times: Sequence[float], others: Sequence[float]) -> float:
    """The median of the ratios within each round."""
    return statistics.median(one / other for one, other in zip(times, others, strict=True))


def verdict(holds: bool) -> str:
    return "meets the target" if holds else "MISSES THE TARGET"
