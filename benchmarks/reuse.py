"""How long a hook takes to answer from a receipt. Run it on an idle machine."""

import subprocess
import sys

from workbench import project, seconds

TARGET_SECONDS = 0.3
FILE = "# five kilobytes of source\n" * 190
HOOK = ".git/hooks/pre-commit"


def main() -> int:
    files = {f"package_{n // 100}/module_{n}.py": f"N = {n}\n{FILE}" for n in range(499)}
    with project(files | {"test_it.py": "def test() -> None: ...\n"}) as root:
        seconds(root, "verel install", runs=1)
        (root / "package_0/module_0.py").write_text("N = -1\n")
        subprocess.run(["git", "add", "--update"], cwd=root, check=True)
        run = seconds(root, "verel precommit --no-reuse")
        times = {"reused": seconds(root, HOOK)}
        (root / "package_0/module_1.py").write_text("N = -1\n")
        times["reused, with an unstaged edit"] = seconds(root, HOOK)
        times["a run in a copy"] = seconds(root, "verel precommit --no-reuse")
    for name, time in ({"a run": run} | times).items():
        print(f"{name:30}  {time:6.3f} s  {time / run:.2f} of a run")
    return max(times["reused"], times["reused, with an unstaged edit"]) >= TARGET_SECONDS


if __name__ == "__main__":
    sys.exit(main())
