"""What `--verel` adds to pytest, on a project of 50 modules. Run it on an idle machine."""

from workbench import project, seconds

MODULE = "".join(f"def add_{n}(x: int) -> int:\n    return x + {n}\n\n\n" for n in range(20))[:-2]
TEST = """\
import time


def test_busy() -> None:
    end = time.process_time() + {}
    while time.process_time() < end:
        pass
"""


def main() -> None:
    print("tests take  pytest  with --verel  ratio")
    for busy in (0, 2, 10):
        files = {f"package/module_{n}.py": MODULE for n in range(50)}
        with project(files | {"test_it.py": TEST.format(busy)}) as root:
            (root / "package/new.py").write_text(MODULE)
            plain, gated = (seconds(root, f"pytest {flag}", runs=3) for flag in ("", "--verel"))
        print(f"{busy:8} s  {plain:6.2f}  {gated:12.2f}  {gated / plain:5.2f}")


if __name__ == "__main__":
    main()
