"""What the fleet adds to each of 200 tasks, beyond its command and its gate. Run it when idle.

One task runs at a time, and the same commands are timed by hand before and after: each in the
checkout, followed by the gate.
"""

import statistics
import subprocess
import sys
import time
from pathlib import Path

from workbench import GIT, project

from verel_hooks import api

TASKS, CHAINS, SAMPLES = 200, 20, 20
FILES = {
    ".gitignore": "__pycache__\n",
    "pyproject.toml": '[tool.verel]\nskip = ["mypy", "bandit"]\n',
    "test_it.py": "def test():\n    assert 1 + 1 == 2\n",
}


def command(number: int) -> str:
    return f"echo 'N = {number}' > module_{number}.py"


def deps_of(number: int) -> list[str]:
    return [f"t{number - CHAINS}"] if number >= CHAINS else []


def plan_in(folder: Path) -> Path:
    tables = (
        f'[[task]]\nid = "t{n}"\nrun = "{command(n)}"\ndeps = {deps_of(n)}\n' for n in range(TASKS)
    )
    (file := folder / "plan.toml").write_text("".join(tables))
    return file


def by_hand(root: Path) -> list[float]:
    times = []
    for number in range(SAMPLES):
        started = time.perf_counter()
        subprocess.run(["sh", "-c", command(number)], cwd=root, check=True)  # nosec B602
        gate = [sys.executable, "-m", "pytest", "--verel", "-q"]
        subprocess.run(gate, cwd=root, check=True, stdout=subprocess.DEVNULL)
        times.append(time.perf_counter() - started)
        subprocess.run([*GIT, "clean", "-qf"], cwd=root, check=True)
    return times


def main() -> int:
    with project(FILES) as root:
        before = by_hand(root)
        started = time.perf_counter()
        result = api.fleet(root).run(plan_in(root.parent), jobs=1)
        each = (time.perf_counter() - started) / TASKS
        alone = statistics.median(before + by_hand(root))
    print(f"{TASKS} tasks in {CHAINS} chains: {result['error'] or result['state']}")
    print(f"a task by hand {alone:.2f} s, in the fleet {each:.2f} s")
    print(f"overhead {each - alone:.2f} s a task ({each / alone:.2f}x)")
    return not result.get("passed")


if __name__ == "__main__":
    sys.exit(main())
