"""The gate under strain. Every command runs under a cap on time and on each process's memory.

Usage: stress.py [SCENARIO...]   After each, the user's files must be as they were, no receipt may
verify for files that fail, and the next run must work.
"""

import hashlib
import json
import os
import random
import resource
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from workbench import GIT, project, verdict

MOST_SECONDS, MOST_MEMORY = 300, 4 * 2**30
APP = "def is_adult(age: int) -> bool:\n    return age >= 18\n"
REWRITTEN, BROKEN = APP.replace("age >= 18", "not age < 18"), APP.replace(">=", ">")
TEST = """\
from app import is_adult


def test_the_boundary() -> None:
    assert [is_adult(age) for age in (17, 18, 19)] == [False, True, True]
"""
SMALL = {"app.py": APP, "test_app.py": TEST, ".gitignore": "__pycache__\n"}
MANY = """\
import pytest

from app import is_adult


@pytest.mark.parametrize("age", range(18, {} + 18))
def test_adults(age: int) -> None:
    assert is_adult(age)
"""
GATE, PRE_MERGE = "pytest -q --verel", "pytest -q --verel-stage=pre-merge"


class Site:
    """A generated project, and what was seen of the commands that ran in it."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.slowest = self.largest = 0.0

    def write(self, files: Mapping[str, str]) -> None:
        for name, text in files.items():
            (self.root / name).write_text(text)

    def start(self, command: str) -> "subprocess.Popen[bytes]":
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        with (self.root.parent / "log").open("ab") as log:
            return subprocess.Popen(
                ["timeout", "--signal=KILL", str(MOST_SECONDS), *command.split()],
                cwd=self.root,
                env=os.environ | {"PATH": path},
                stdout=log,
                stderr=log,
                start_new_session=True,
                preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (MOST_MEMORY,) * 2),
            )

    def status(self, command: str) -> int:
        return self.wait(self.start(command), time.perf_counter())

    def wait(self, run: "subprocess.Popen[bytes]", started: float) -> int:
        _, ending, usage = os.wait4(run.pid, 0)
        self.slowest = max(self.slowest, time.perf_counter() - started)
        self.largest = max(self.largest, usage.ru_maxrss / 1024)
        return os.waitstatus_to_exitcode(ending)

    def expect(self, command: str, status: int) -> None:
        if (found := self.status(command)) != status:
            said = (self.root.parent / "log").read_bytes()[-3000:].decode(errors="replace")
            raise AssertionError(f"`{command}` exited with {found}, and not {status}:\n{said}")

    def gate(self, command: str, *, passes: bool) -> Any:
        with self.unharmed():
            self.expect(command, int(not passes))
            self.expect("verel verify", int(not passes))
        return json.loads((self.root / ".verel/report.json").read_bytes())

    @contextmanager
    def unharmed(self) -> Iterator[None]:
        before = self._holdings()
        yield
        assert self._holdings() == before, "the user's files have changed"

    def git(self, *arguments: str) -> str:
        return subprocess.check_output([*GIT, *arguments], cwd=self.root, text=True)

    def _holdings(self) -> dict[str, str]:
        held = {"(stash)": self.git("stash", "list"), "(index)": self.git("ls-files", "--stage")}
        for name in self.git("ls-files", "--cached", "--others", "--exclude-standard").split():
            with (self.root / name).open("rb") as file:
                held[name] = hashlib.file_digest(file, "sha256").hexdigest()
        return held


def many_tests(site: Site) -> None:
    """50,000 tests"""
    site.write({"app.py": REWRITTEN} | {f"test_{n}.py": MANY.format(1000) for n in range(50)})
    assert len(site.gate(PRE_MERGE, passes=True)["tests"]["outcomes"]) > 50_000


def many_failures(site: Site) -> None:
    """5,000 failures, shown and then hidden"""
    site.write({"test_many.py": MANY.format(5000)})
    site.git("add", "--all")
    site.git("commit", "--message=Test more")
    site.git("branch", "--force", "main")
    site.write({"app.py": APP.replace(">= 18", "== 0")})
    assert len(site.gate(f"{GATE} --tb=short", passes=False)["reports"][0]["issues"]) > 5000
    site.write({"app.py": APP.replace("age >= 18", "18 <= age <= 19"), "test_many.py": ""})
    assert site.gate(GATE, passes=False)["reasons"][0].startswith("integrity")
    site.git("checkout", "--quiet", "test_many.py")


def many_findings(site: Site) -> None:
    """50,000 findings from each of ruff, mypy and bandit: new, then debt, then advisory"""
    body = "".join(f"    x{n}: int = str(eval(text))\n" for n in range(100))
    modules = {f"module_{n}.py": f"def f(text: str) -> None:\n{body}" for n in range(500)}
    site.write(modules)
    reports = site.gate(GATE, passes=False)["reports"]
    assert all(len(report["issues"]) >= 50_000 for report in reports[1:4])
    site.git("add", "--all")
    site.git("commit", "--message=Run up debt")
    site.git("branch", "--force", "main")
    site.write({"app.py": REWRITTEN})
    site.gate("pytest -q --verel-stage=pre-commit", passes=True)
    site.write({"pyproject.toml": '[tool.verel]\nadvisory = ["ruff", "mypy", "bandit"]\n'})
    site.gate(f"{GATE} --verel-all", passes=True)


def long_message(site: Site) -> None:
    """a failure message of 100 MB"""
    site.write({"test_loud.py": "def test() -> None:\n    raise ValueError('x' * 10**8)\n"})
    site.gate(f"{GATE} --junitxml=../junit.xml", passes=False)
    assert sum(file.stat().st_size for file in (site.root / ".verel").iterdir()) < 2**20
    (site.root / "test_loud.py").unlink()


def large_file(site: Site) -> None:
    """an untracked file of 2 GB, beside a replay, mutants and a commit"""
    with (site.root / "dump.csv").open("wb") as file:
        file.writelines(b"1,2,3,4\n" * 125_000 for _ in range(2000))
    constant = "LIMIT = 18\n\n\n" + APP.replace("18", "LIMIT")
    site.write({"app.py": constant, "test_app.py": TEST.replace("17, 18", "17, 9 * 2")})
    site.gate(PRE_MERGE, passes=True)
    site.git("add", "--update")
    site.expect("verel precommit", 0)


def four_at_once(site: Site) -> None:
    """four gates at once in one checkout, ten times"""
    commands = [GATE, PRE_MERGE, "verel precommit --no-reuse", "verel check"]
    for number in range(10):
        fails = number % 2
        site.write({"app.py": f"{BROKEN if fails else REWRITTEN}\n\n# {number}\n"})
        site.git("add", "--update")
        with site.unharmed():
            started, runs = time.perf_counter(), [*map(site.start, commands)]
            statuses = [site.wait(run, started) for run in runs]
        assert statuses == [fails] * 4, statuses
        site.expect("verel verify", fails)
    site.expect("verel log", 0)


def kills(site: Site) -> None:
    """SIGKILL at 100 random moments of a gate, `pre-merge` and a hook with unstaged edits"""
    commands, chance = [GATE, PRE_MERGE, "verel precommit"], random.Random(0)  # nosec B311
    usual, killed = {}, 0
    while killed < 100:
        command, fails = chance.choice(commands), chance.random() < 0.5
        text = f"{BROKEN if fails else REWRITTEN}\n\n# {chance.random()}\n"
        site.write({"app.py": text})
        site.git("add", "--update")
        site.write({"notes.txt": text})
        with site.unharmed():
            started = time.perf_counter()
            if command in usual:
                killed += _kill(site.start(command), chance.uniform(0, usual[command]), chance)
                assert not fails or site.status("verel verify"), "a false receipt"
                started = time.perf_counter()
            site.expect(command, int(fails))
            usual[command] = max(usual.get(command, 0) * 0.8, time.perf_counter() - started)
    site.expect("verel log", 0)
    time.sleep(2)
    assert not [*Path(tempfile.gettempdir()).glob("verel-*")], "scratch folders were left"


def _kill(run: "subprocess.Popen[bytes]", after: float, chance: random.Random) -> bool:
    """The command's own process, or its whole group. Returns False if it had ended."""
    with suppress(subprocess.TimeoutExpired):
        run.wait(after)
        return False
    own = Path(f"/proc/{run.pid}/task/{run.pid}/children").read_text().split()
    with suppress(ProcessLookupError):
        os.kill(int(own[0]) if own and chance.random() < 0.5 else -run.pid, signal.SIGKILL)
    return run.wait() not in (0, 1)


SCENARIOS: list[Callable[[Site], None]] = [
    *(many_tests, many_failures, many_findings, long_message, large_file, four_at_once, kills)
]


def strain(scenario: Callable[[Site], None]) -> bool:
    with project(SMALL) as root:
        site = Site(root)
        tempfile.tempdir = os.environ["TMPDIR"] = str(root.parent)
        try:
            scenario(site)
            site.write({"app.py": APP})
            site.gate(GATE, passes=True)
        except AssertionError as fault:
            print(f"{scenario.__doc__}: {verdict(holds=False)}: {fault}")
            return False
        finally:
            tempfile.tempdir = None
            del os.environ["TMPDIR"]
    print(f"{scenario.__doc__}: at most {site.slowest:.1f} s and {site.largest:.0f} MB a command")
    return True


if __name__ == "__main__":
    chosen = [each for each in SCENARIOS if each.__name__ in sys.argv[1:]] or SCENARIOS
    sys.exit(not all([*map(strain, chosen)]))
