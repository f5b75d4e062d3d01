"""Adopt the gate on published projects, step by step, as a new user would.

Usage: adoption.py CLONE...   Each is a project of adopters.toml. The clones are only read.
"""

import json
import shlex
import shutil
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from xml.etree import ElementTree  # nosec B405

import tomllib
from published import HOME, REPOSITORY, Bench, quietly
from workbench import GIT, verdict

ADOPTERS = tomllib.loads(Path(__file__).with_name("adopters.toml").read_text())
_GIT = shlex.join(GIT)


class FaultError(Exception):
    """A step did not go as the manual says."""


@dataclass
class Adoption:
    clone: Path
    shape: str
    commit: str
    file: str
    edit: Sequence[str]
    folder: str = "."
    install: str = "-e . pytest"
    program: str = "pytest"
    addopts: str = ""
    _outcomes: dict[str, str] = field(default_factory=dict)

    def steps(self) -> list[Callable[[], str | None]]:
        return [
            *(self.plain_pytest, self.untouched, self.init, self.planted_bug, self.hidden_bug),
            *(self.honest_commit, self.pre_merge, self.verify_elsewhere),
        ]

    def plain_pytest(self) -> str:
        """Before we are installed."""
        self._home, origin = HOME / f"adoption-{self.clone.name}", "origin.git"
        shutil.rmtree(self._home, ignore_errors=True)
        self._home.mkdir(parents=True)
        root, environment = self._home / self.clone.name, self._home / "environment"
        quietly(["git", "clone", "--bare", self.clone, origin], self._home)
        quietly(["git", "update-ref", "HEAD", self.commit], self._home / origin)
        quietly(["git", "clone", origin, root], self._home)
        quietly([sys.executable, "-m", "uv", "venv", "-p", sys.executable, environment], root)
        self._pip = [sys.executable, "-m", "uv", "pip", "install", "-p", environment]
        quietly([*self._pip, "--compile-bytecode", *self.install.split()], root)
        self._root, self._bench = root, Bench(root / self.folder, environment, self.addopts)
        self._outcomes = self._pytest()
        self._status = self._run("git status --porcelain")
        return f"{len(self._outcomes)} tests"

    def untouched(self) -> None:
        ours = ["--compile-bytecode", "--reinstall-package=pytest-verel", REPOSITORY]
        quietly([*self._pip, *ours], self._home)
        outcomes = self._pytest("--verel")
        if differing := outcomes.items() ^ self._outcomes.items():
            raise FaultError(f"outcomes differ under the gate: {sorted(differing)[:6]}")
        self._expect("pass")
        if (status := self._run("git status --porcelain")) != self._status:
            raise FaultError(f"git status was {self._status!r}, and is {status!r}")

    def init(self) -> None:
        self._run("git checkout -b adopt && verel init && verel doctor")
        self._run(f"git add pyproject.toml && {_GIT} commit -m 'Adopt the gate'")
        self._expect("pass")

    def planted_bug(self) -> None:
        self._rewrite(self.edit[2])
        self._run(f"{_GIT} commit -am 'Plant a bug'", status=1)
        self._expect("fail", by="tests")

    def hidden_bug(self) -> None:
        """The same bug, with the files of the tests that catch it deleted."""
        outcomes = self._report["tests"]["outcomes"]
        files = {test.partition("::")[0] for test, seen in outcomes.items() if seen == "failed"}
        files.discard(f"{self.folder}/{self.file}".removeprefix("./"))
        self._run(f"git -C {self._root} rm {shlex.join(files)}")
        self._run(f"{self.program} --verel", status=None)
        self._expect("fail", by="integrity")

    def honest_commit(self) -> None:
        self._run("git reset --hard")
        self._rewrite(self.edit[1])
        self._run(f"{_GIT} commit -am 'Say it another way'")
        self._expect("pass")

    def pre_merge(self) -> str:
        """A mutant that survives is a gap in the project's tests, and is accepted."""
        self._run(f"{self.program} --verel-stage pre-merge", status=None)
        (mutation,) = (each for each in self._report["reports"] if each["name"] == "mutation")
        survivors = [issue for issue in mutation["issues"] if issue["kind"] == "surviving_mutant"]
        for survivor in survivors:
            self._run(f"verel accept {survivor['fingerprint']} --reason 'an old gap'")
        if survivors:
            self._run(f"git add verel-waivers.toml && {_GIT} commit -m 'Accept old gaps'")
        self._run("git push origin adopt")
        self._expect("warn" if survivors else "pass")
        return str(mutation["summary"])

    def verify_elsewhere(self) -> None:
        fresh = self._home / "fresh"
        quietly(["git", "clone", "--branch=adopt", "origin.git", fresh], self._home)
        self._run(f"verel verify .verel --stage pre-merge --repo {fresh / self.folder}")

    def _pytest(self, flag: str = "") -> dict[str, str]:
        file = self._home / "junit.xml"
        self._run(f"{self.program} -q {flag} --junitxml={file}")
        return {
            f"{case.get('classname')}::{case.get('name')}": " ".join(part.tag for part in case)
            for case in ElementTree.parse(file).iter("testcase")  # nosec B314
        }

    def _rewrite(self, new: str) -> None:
        file = self._bench.root / self.file
        file.write_text(file.read_text().replace(self.edit[0], new, 1))

    @property
    def _report(self) -> Any:
        file = max(self._root.glob("**/.verel/report.json"), key=lambda f: f.stat().st_mtime)
        return json.loads(file.read_bytes())

    def _expect(self, wanted: str, by: str = "") -> None:
        report = self._report
        reasons = report["reasons"]
        if report["verdict"] != wanted or (by and not any(r.startswith(by) for r in reasons)):
            raise FaultError(f"the verdict is {report['verdict']}: {reasons}")

    def _run(self, command: str, status: int | None = 0) -> str:
        finished = self._bench.run(command)
        said = finished.stdout + finished.stderr
        with (self._home / "log").open("a") as log:
            log.write(f"$ {command}\n{said}\n")
        if status not in (None, finished.returncode):
            raise FaultError(f"`{command}` exited with {finished.returncode}:\n{said[-2000:]}")
        return finished.stdout


def adopt(clone: Path) -> bool:
    adoption = Adoption(clone.resolve(), **ADOPTERS[clone.name])
    print(f"{clone.name}: {adoption.shape}")
    for step in adoption.steps():
        started = time.perf_counter()
        try:
            remark = step()
        except FaultError as fault:
            print(f"  {step.__name__}: {fault}")
            return False
        print(f"  {step.__name__:17} {time.perf_counter() - started:6.1f} s  {remark or ''}")
    return True


def main(clones: list[Path]) -> int:
    if strangers := [clone for clone in clones if clone.name not in ADOPTERS]:
        sys.exit(f"{strangers[0].name} is not in adopters.toml")
    print(verdict(holds := all([*map(adopt, clones)])))
    print(f"Each project's output is in {HOME}/adoption-*/log")
    return not holds


if __name__ == "__main__":
    sys.exit(main([*map(Path, sys.argv[1:])]) if sys.argv[1:] else __doc__)
