"""What an agent waits for at each hook. Run it on an idle machine."""

import json
import shlex
import subprocess
import time
from pathlib import Path
from statistics import median

from workbench import project, seconds

FILE = "# five kilobytes of source\n" * 190
RUNS = 9


def hook(root: Path, event: str, tool: str = "", **arguments: str) -> float:
    given = {"session_id": "s", "cwd": str(root), "tool_name": tool, "tool_input": arguments}
    started = time.perf_counter()
    done = subprocess.run(
        shlex.split(f".claude/verel hook {event}"),
        cwd=root,
        input=json.dumps(given).encode(),
        capture_output=True,
        check=True,
    )
    elapsed = time.perf_counter() - started
    if json.loads(done.stdout):
        raise SystemExit(f"the {event} hook did not pass: {done.stdout!r}")
    return elapsed


def main() -> None:
    files = {f"package_{n // 100}/module_{n}.py": f"N = {n}\n{FILE}" for n in range(499)}
    with project(files | {"test_it.py": "def test() -> None: ...\n"}) as root:
        seconds(root, "verel install --agent claude", runs=1)
        hook(root, "start")

        def after_an_edit(number: int) -> float:
            (root / "package_0/module_0.py").write_text(f"N = -{number}\n")
            return hook(root, "stop")

        cases = {
            "stop, after an edit": after_an_edit,
            "stop, with nothing changed": lambda _: hook(root, "stop"),
            "before a file is read": lambda _: hook(root, "pre-tool", "Read", file_path="a.py"),
            "before pytest": lambda _: hook(root, "pre-tool", "Bash", command="cd . && pytest"),
            "before a commit, once green": lambda _: hook(
                root, "pre-tool", "Bash", command="git commit -am done"
            ),
        }
        times = {name: median(map(case, range(RUNS))) for name, case in cases.items()}
    for name, taken in times.items():
        print(f"{name:30}  {taken:6.3f} s  {taken / times['stop, after an edit']:.2f} of a run")


if __name__ == "__main__":
    main()
