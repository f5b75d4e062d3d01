"""What an agent waits for at each hook. Run it on an idle machine."""

import json
import shlex
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from statistics import median

from workbench import alternate, project, ratio, seconds, verdict

FILE = "# five kilobytes of source\n" * 190
SESSION = "0b5f6c1e-7d2a-4c39-9e84-51a7f3d2c6b0"
RUNS, HARMLESS_RUNS = 9, 40
MOST_OVER_PYTHON = 3
HARMLESS = {
    "a file is read": ("Read", {"file_path": "package_0/module_0.py"}),
    "an edit": ("Edit", {"file_path": "test_it.py", "old_string": "test", "new_string": "test_a"}),
    "ls": ("Bash", {"command": "ls"}),
    "git status": ("Bash", {"command": "git status"}),
    "pytest": ("Bash", {"command": "cd . && pytest"}),
}


def hook(root: Path, event: str, tool: str = "", **arguments: str) -> float:
    given = {"session_id": SESSION, "cwd": str(root), "tool_name": tool, "tool_input": arguments}
    started = time.perf_counter()
    done = subprocess.run(
        shlex.split(f".claude/verel hook {event} --agent claude"),
        cwd=root,
        input=json.dumps(given).encode(),
        capture_output=True,
        check=True,
    )
    elapsed = time.perf_counter() - started
    if json.loads(done.stdout):
        raise SystemExit(f"the {event} hook did not pass: {done.stdout!r}")
    return elapsed


def bare_python() -> float:
    started = time.perf_counter()
    subprocess.run([sys.executable, "-c", "pass"], input=b"", capture_output=True, check=True)
    return time.perf_counter() - started


def harmless_calls(root: Path) -> None:
    calls = {
        name: partial(hook, root, "pre-tool", tool, **arguments)
        for name, (tool, arguments) in HARMLESS.items()
    }
    times = alternate({"": bare_python, **calls}, HARMLESS_RUNS)
    print(f"{'python -c pass':30}  {median(times['']):6.3f} s")
    for name in calls:
        share = ratio(times[name], times[""])
        note = f"(target: {MOST_OVER_PYTHON})  {verdict(share <= MOST_OVER_PYTHON)}"
        print(f"{'before ' + name:30}  {median(times[name]):6.3f} s  {share:.2f} times that {note}")


def main() -> None:
    files = {f"package_{n // 100}/module_{n}.py": f"N = {n}\n{FILE}" for n in range(499)}
    with project(files | {"test_it.py": "def test() -> None: ...\n"}) as root:
        seconds(root, "verel install --agent claude", runs=1)
        hook(root, "start")
        harmless_calls(root)

        def after_an_edit(number: int) -> float:
            (root / "package_0/module_0.py").write_text(f"N = -{number}\n")
            return hook(root, "stop")

        cases = {
            "stop, after an edit": after_an_edit,
            "stop, with nothing changed": lambda _: hook(root, "stop"),
            "before a commit, once green": lambda _: hook(
                root, "pre-tool", "Bash", command="git commit -am done"
            ),
        }
        times = {name: median(map(case, range(RUNS))) for name, case in cases.items()}
    for name, taken in times.items():
        print(f"{name:30}  {taken:6.3f} s  {taken / times['stop, after an edit']:.2f} of a run")


if __name__ == "__main__":
    main()
