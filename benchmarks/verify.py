"""How long `verel verify` takes, by the number of files. Run it on an idle machine."""

import sys

from workbench import project, seconds

TARGET_SECONDS = 0.3
FILE = "# five kilobytes of source\n" * 190
SETTINGS = '[tool.verel]\nskip = ["ruff", "mypy", "bandit"]\n'


def measure(size: int) -> float:
    files = {f"package_{n // 100}/module_{n}.py": f"N = {n}\n{FILE}" for n in range(size - 2)}
    with project(files | {"pyproject.toml": SETTINGS, "test_it.py": "def test(): pass"}) as root:
        seconds(root, "pytest --verel test_it.py", runs=1)
        return seconds(root, "verel verify")


def main() -> int:
    times = {size: measure(size) for size in (500, 2_000, 5_000, 10_000, 20_000)}
    print(" files  seconds  µs for each file past 500")
    for size, time in times.items():
        slope = f"{1e6 * (time - times[500]) / (size - 500):.0f}" if size > 500 else ""
        print(f"{size:6}  {time:7.3f}  {slope}")
    return times[500] >= TARGET_SECONDS


if __name__ == "__main__":
    sys.exit(main())
