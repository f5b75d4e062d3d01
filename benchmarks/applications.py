"""`pre-merge` on the merged commits of real applications, each against its parent.

The gate is installed apart and has no settings. Each commit gets the packages that it asks for,
and a new database. Its report is kept, so a run that was stopped goes on where it was.
"""

import json
import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from threading import Lock
from typing import Any

import tomllib
from offline import offline
from published import HOME, REPOSITORY, quietly
from uv import find_uv_bin
from workbench import AT_ONCE

COMMITS = 25
KEPT = HOME / "applications"
SETTINGS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())
_BIN = KEPT / "bin"
_UV = find_uv_bin()


@dataclass(frozen=True)
class Application:
    clone: Path
    last: str
    product: list[str]
    #: For a commit with no `.python-version`.
    python: str
    folder: str = "."
    #: Arguments of `uv sync`, or, for a project with no lock file, of `uv pip install`.
    sync: str = ""
    requirements: str = ""
    #: Its name, if the tests need PostgreSQL.
    database: str | None = None
    #: A shell command that runs before the gate.
    prepare: str = "true"
    pytest: str = ""
    variables: dict[str, str] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.clone.name

    @property
    def checkout(self) -> Path:
        return KEPT / self.name / "checkout"

    def commits(self) -> list[str]:
        """Newest first."""
        log = ["log", "--first-parent", "--format=%H", f"-{COMMITS}", self.last, "--"]
        return [commit[:8] for commit in _git(self.clone, *log, *self.product).split()]

    def kept(self, commit: str) -> Path:
        return KEPT / self.name / f"{commit}.json"

    def gate(self, commit: str, version: str) -> None:
        """Keep the gate's answer for that commit, even if that is an error."""
        environment = self._install(self.check_out(commit))
        caches = {"XDG_CONFIG_HOME": str(KEPT), "KF_RULE_CACHE_DIR": str(KEPT / "secret-rules")}
        check = f"verel check --stage=pre-merge --base={commit}~ -- {self.pytest}"
        started = time.perf_counter()
        report = self.run(check, environment, caches, self.kept(commit).with_suffix(".log"))
        seconds = round(time.perf_counter() - started)
        self.kept(commit).write_text(
            json.dumps({"gate": version, "seconds": seconds, "report": report})
        )
        said = report["verdict"] if report else "no verdict"
        print(f"  {self.name} {commit}: {said}, {seconds} s\n", end="", flush=True)

    def run(
        self, command: str, environment: Path, variables: dict[str, str], log: Path
    ) -> dict[str, Any] | None:
        """Run it in the checkout, with a new database. Returns the gate's report, if any."""
        project, env = self.checkout / self.folder, os.environ | self.variables | variables
        env["PATH"] = os.pathsep.join([str(environment / "bin"), str(_BIN), env["PATH"]])
        env["VIRTUAL_ENV"] = str(environment)
        env.pop("PYTHONDONTWRITEBYTECODE", None)
        with log.open("w") as output:
            line = offline(f"{self.prepare} && {command}", self.database)
            subprocess.run(line, cwd=project, env=env, stdout=output, stderr=subprocess.STDOUT)
        written = project / ".verel" / "report.json"
        return json.loads(written.read_text()) if written.exists() else None

    def with_the_gate(self, commit: str) -> Path:
        """Return that commit's environment, with the gate in it and not apart."""
        gate = ["--reinstall-package=pytest-verel", "--compile-bytecode", str(REPOSITORY)]
        return self._install(self.check_out(commit), *gate)

    def check_out(self, commit: str) -> Path:
        root = self.checkout
        if not root.exists():
            root.parent.mkdir(parents=True, exist_ok=True)
            quietly(["git", "clone", self.clone, root], root.parent)
        _git(root, "checkout", "--force", "--detach", commit)
        _git(root, "clean", "-dfx")
        return root

    def _install(self, root: Path, *more: str) -> Path:
        """uv changes only the packages in which this commit differs from the one before."""
        project, named = root / self.folder, root / ".python-version"
        python = named.read_text().strip() if named.exists() else self.python
        environment = KEPT / self.name / f"python-{python}"
        if not environment.exists():
            quietly([_UV, "venv", f"--python={python}", environment], KEPT)
        uv = ["env", f"VIRTUAL_ENV={environment}", _UV]
        if self.requirements:
            quietly([*uv, "pip", "install", "--exact", *self.requirements.split()], project)
        else:
            sync = f"sync --active --frozen --no-install-workspace --python={python} {self.sync}"
            quietly([*uv, *sync.split()], project)
        # The gate refuses an older pytest, so a team that adopts it takes this step too.
        quietly([*uv, "pip", "install", "pytest>=8", *more], KEPT)
        # The project is never built. This is how an editable install would find its code.
        [packages] = environment.glob("lib/python*/site-packages")
        (packages / "project.pth").write_text(f"{project.resolve()}\n")
        return environment


def gate_all(applications: list[Application], only: list[str], *, again: bool) -> None:
    """The applications take turns, so a run that is stopped has as many commits of each."""
    version = _install_gate()
    checkouts = {application.name: Lock() for application in applications}

    def gate(application: Application, commit: str) -> None:
        with checkouts[application.name]:
            application.gate(commit, version)

    turns = [
        (number, application, commit)
        for application in applications
        for number, commit in enumerate(application.commits())
        if not only or commit.startswith(tuple(name[: len(commit)] for name in only))
        if again or not application.kept(commit).exists()
    ]
    turns.sort(key=lambda turn: turn[0])
    with ThreadPoolExecutor(AT_ONCE) as pool:
        list(pool.map(lambda turn: gate(*turn[1:]), turns))


def _install_gate() -> str:
    """On the newest Python, as the guide advises. Returns the commit that its source is from."""
    _BIN.mkdir(parents=True, exist_ok=True)
    if not (_BIN / "uv").exists():
        (_BIN / "uv").symlink_to(_UV)  # these projects' developers have it on their PATH
    folders = [f"UV_TOOL_DIR={KEPT / 'tools'}", f"UV_TOOL_BIN_DIR={_BIN}"]
    options = ["--python=3.14", "--compile-bytecode", "--reinstall-package=pytest-verel"]
    quietly(["env", *folders, _UV, "tool", "install", *options, REPOSITORY], REPOSITORY)
    return _git(REPOSITORY, "log", "-1", "--format=%h", "--", "pytest_verel").strip()


def _git(root: Path, *arguments: str) -> str:
    command = ["git", *arguments]
    return subprocess.run(command, cwd=root, check=True, capture_output=True, text=True).stdout
