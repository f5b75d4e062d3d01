"""How the gate's own time and memory grow, on generated projects with one edited function."""

import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
from workbench import project, verdict

SIZES = ((2_000, 5_000), (20_000, 50_000))
MOST_MEGABYTES, MOST_RECORDED = 300, 100
FLAGS = {
    "inner-loop": "--verel",
    "pre-merge": "--verel-stage=pre-merge",
    "recording": "--verel-affected",
    "selecting": "--verel-affected",
}
MODULE = "def add(x: int) -> int:\n    return x + {}\n"
TESTS = """\
import pytest

from package_0.module_0 import add


@pytest.mark.parametrize("n", range(100))
def test_add(n: int) -> None:
    assert n >= 0 if {} else add(n) > n
"""


def measure(root: Path, *flags: str) -> tuple[float, float, float]:
    """Seconds, and peak megabytes: of the session, and of it with our helper and forks."""
    (root / "package_0/module_0.py").write_text(MODULE.format(time.time_ns() % 10**6 + 1))
    command = [sys.executable, "-m", "pytest", "-q", *flags]
    started, session, ours = time.perf_counter(), 0, 0
    with subprocess.Popen(command, cwd=root, stdout=subprocess.DEVNULL) as run:
        while run.poll() is None:
            with suppress(psutil.Error):
                session = max(session, psutil.Process(run.pid).memory_info().rss)
                ours = max(ours, sum(p.memory_full_info().pss for p in _ours(root)))
            with suppress(subprocess.TimeoutExpired):
                run.wait(0.25)
    assert run.returncode in (0, 1), command
    return time.perf_counter() - started, session / 2**20, ours / 2**20


def _ours(root: Path) -> list[psutil.Process]:
    """The tools aside, whose memory is their own."""
    return [
        process
        for process in psutil.process_iter(["cwd", "cmdline"])
        if process.info["cwd"] == str(root.resolve())
        and any(word.startswith("pytest") for word in process.info["cmdline"] or ())
    ]


def main() -> None:
    extras = []
    for files, tests in SIZES:
        modules = range(files - tests // 100)
        tree = {f"package_{n // 100}/module_{n}.py": MODULE.format(n) for n in modules}
        tree |= {f"tests/test_{n}.py": TESTS.format(n > 0) for n in range(tests // 100)}
        with project(tree) as root:
            measure(root, "--verel")
            plain = measure(root)
            print(f"\n{files} files, {tests} tests: pytest {plain[0]:.1f} s, {plain[1]:.0f} MB")
            for name, flag in FLAGS.items():
                extra = [a - b for a, b in zip(measure(root, flag), plain, strict=True)]
                extras.append(extra)
                print(
                    f"  {name:12} {extra[0]:+5.1f} s, {1 + extra[0] / plain[0]:.2f}x, "
                    f"{extra[1]:+.0f} MB in the session, {extra[2]:+.0f} MB in all  "
                    f"{verdict(extra[2] < MOST_MEGABYTES)}"
                )
            size = sum(f.stat().st_size for f in (root / ".git/verel/selection").iterdir()) / 2**20
            print(f"  The record takes {size:.1f} MB  {verdict(size < MOST_RECORDED)}")
    for name, small, large in zip(FLAGS, extras, extras[len(FLAGS) :], strict=False):
        if name == "selecting":  # which saves time and memory
            continue
        growth = large[0] / small[0], large[2] / small[2]
        print(f"{name}: ten times the size takes {growth[0]:.1f}x the extra time", end="")
        print(f" and {growth[1]:.1f}x the extra memory  {verdict(max(growth) <= 10)}")


if __name__ == "__main__":
    main()
