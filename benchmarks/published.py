"""Published projects, each a git repository with an environment for us and for each peer."""

import os
import shutil
import subprocess
import sys
import tarfile
import time
from argparse import ArgumentTypeError
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from workbench import GIT

REPOSITORY = Path(__file__).parent.parent
HOME = Path(os.environ.get("VEREL_BENCH_HOME", REPOSITORY / ".bench")).resolve()
#: One each, since a plugin slows every pytest that it is installed beside.
TOOLS = {
    "ours": [str(REPOSITORY)],
    "mutmut": ["mutmut==3.10.0"],
    "verel": ["verel==1.13.0", "ruff", "mypy", "bandit"],
    "pytest-gremlins": ["pytest-gremlins==1.12.2"],
    "pytest-leela": ["pytest-leela==0.9.0"],
    "pytest-testmon": ["pytest-testmon", "ruff", "mypy", "bandit"],
    "irradiate": ["irradiate==0.4.3"],
}
_TESTS_NEED = {
    "humanize": ["coverage", "freezegun", "pytest-benchmark"],
    "pygments": ["wcag-contrast-ratio"],
    "rich": ["attrs", "pytest<9.1"],
    "itsdangerous": ["freezegun"],
    "schedule": ["pytz"],
    "healthchecks": [
        *("-r", "healthchecks/requirements.txt", "pytest-django", "apprise", "Markdown", "minio"),
        *("time-machine", "django-stubs", "types-Markdown", "types-pycurl", "types-pygments"),
    ],
    "click": ["pytest<9.1"],  # which deprecates what its older tests do
}
#: An application is not built, so it only has its packages installed. Its code is in this folder.
_APPLICATIONS = {"healthchecks": "hc"}
#: humanize's benchmarks would pad its suite with seconds of repetition, and flatter every ratio.
_ADDOPTS = {"humanize": "--benchmark-disable", "healthchecks": "--ds=hc.settings"}
#: Files that the project's CI makes, or that do under pytest what its own test runner does.
#: A project with no settings for pytest would get ours, from a folder above it.
_IGNORED_FILES = {
    "healthchecks": {
        "hc/local_settings.py": "",
        "pytest.ini": "",
        "conftest.py": "from hc.api.tests import CustomRunner\n\nCustomRunner()\n",
    },
    "pygments": {"pytest.ini": ""},
}


@dataclass(frozen=True)
class Release:
    name: str
    version: str
    #: The release that stands as the base. With none, there is no change.
    after: str | None = None

    @cache  # noqa: B019
    def bench(self, tool: str) -> "Bench":
        """A checkout of this release, on a branch, for this tool alone."""
        home = HOME / f"{self.name}-{self.after}-{self.version}-{tool}"
        root = home / self.name
        shutil.rmtree(home, ignore_errors=True)
        root.mkdir(parents=True)
        quietly([*GIT, "init", "-b", "main"], root)
        for branch, version in [("main", self.after or self.version), ("work", self.version)]:
            quietly([*GIT, "rm", "-r", "--ignore-unmatch", "."], root)
            shutil.copytree(_source(self.name, version), root, dirs_exist_ok=True)
            for step in (f"checkout -B {branch}", "add -A", f"commit --allow-empty -m {version}"):
                quietly([*GIT, *step.split()], root)
        return Bench.install(root, tool)


@dataclass(frozen=True)
class Bench:
    root: Path
    environment: Path
    addopts: str

    @classmethod
    def install(cls, root: Path, tool: str) -> "Bench":
        """The project is installed editable, in an environment beside it."""
        uv, environment = [sys.executable, "-m", "uv"], root.parent / "environment"
        quietly([*uv, "venv", "--python", sys.executable, environment], root.parent)
        wanted = ["pytest", *TOOLS[tool], *_TESTS_NEED.get(root.name, ())]
        wanted += [] if root.name in _APPLICATIONS else ["--editable", str(root)]
        options = ["--compile-bytecode", "--reinstall-package=pytest-verel", "-p", environment]
        quietly([*uv, "pip", "install", *options, *wanted], root.parent)
        return cls(root, environment, _ADDOPTS.get(root.name, ""))

    @classmethod
    def of_clone(cls, clone: Path, folder: str, tool: str = "ours") -> "Bench":
        """A new checkout of the clone, with that tool, in that folder of `HOME`."""
        home = HOME / folder
        shutil.rmtree(home, ignore_errors=True)
        home.mkdir(parents=True)
        quietly(["git", "clone", clone, clone.name], home)
        bench = cls.install(home / clone.name, tool)
        for path, text in _IGNORED_FILES.get(clone.name, {}).items():
            (bench.root / path).write_text(text)
        # What the install generated is no part of any commit, even of one that does not ignore it.
        bench.run("git ls-files --others --directory > .git/info/exclude")
        return bench

    @property
    def source(self) -> str:
        """The folder of the project's code."""
        name = self.root.name
        return "src" if (self.root / "src").is_dir() else _APPLICATIONS.get(name, name)

    def run(self, command: str) -> "subprocess.CompletedProcess[str]":
        """A shell command, with the environment active. Its status is for the caller to judge."""
        env = os.environ | {
            "PATH": f"{self.environment / 'bin'}{os.pathsep}{os.environ['PATH']}",
            "VIRTUAL_ENV": str(self.environment),
            "XDG_CONFIG_HOME": str(self.environment.parent),
            "PYTEST_ADDOPTS": self.addopts,
        }
        env.pop("PYTHONDONTWRITEBYTECODE", None)
        shell = ["sh", "-c", command]
        return subprocess.run(  # nosec B602
            shell, cwd=self.root, env=env, capture_output=True, text=True
        )

    def timed(self, command: str, proof: str, edited: str) -> float:
        """Seconds, just after an edit. `proof` is what the command prints if it did its work."""
        with self._edit(edited):
            started = time.perf_counter()
            finished = self.run(command)
            seconds = time.perf_counter() - started
        if proof not in (said := finished.stdout + finished.stderr):
            sys.exit(f"`{command}` did not print {proof!r}:\n{said[-3000:]}")
        return seconds

    @contextmanager
    def _edit(self, path: str) -> Iterator[None]:
        text = (self.root / path).read_bytes()
        stamp = time.time_ns() % 10**9  # a longer number would be scanned as a possible secret
        (self.root / path).write_bytes(text + b"\n\n# edited at %d\n" % stamp)
        try:
            yield
        finally:
            (self.root / path).write_bytes(text)


def git_clone(argument: str) -> Path:
    """The type of a command line's CLONE."""
    if not Path(argument, ".git").exists():
        raise ArgumentTypeError(f"{argument} is no git clone")
    return Path(argument).resolve()


def _source(name: str, version: str) -> Path:
    folder = HOME / "sources" / f"{name}-{version}"
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        download = [sys.executable, "-m", "pip", "download", "--no-deps", f"--no-binary={name}"]
        quietly([*download, f"{name}=={version}"], folder.parent)
        with tarfile.open(f"{folder}.tar.gz") as archive:
            archive.extractall(folder.parent, filter="data")
    return folder


def quietly(command: list[str | Path], cwd: Path) -> None:
    finished = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    if finished.returncode:
        sys.exit(f"{command} failed:\n{finished.stdout}{finished.stderr}")
