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

import tomllib
from offline import offline
from published import HOME, REPOSITORY, quietly
from uv import find_uv_bin
from workbench import AT_ONCE

COMMITS = 25
KEPT = HOME / "applications"
SETTINGS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())
_BIN = KEPT / "bin"
_UV = _BIN / "uv"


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

    def commits(self) -> list[str]:
        """Newest first."""
        log = ["log", "--first-parent", "--format=%H", f"-{COMMITS}", self.last, "--"]
        return [commit[:8] for commit in _git(self.clone, *log, *self.product).split()]

    def kept(self, commit: str) -> Path:
        return KEPT / self.name / f"{commit}.json"

    def gate(self, commit: str, version: str) -> None:
        """Keep the gate's answer for that commit, even if that is an error."""
        root = self._check_out(commit)
        project, environment = root / self.folder, self._install(root)
        env = os.environ | self.variables
        env["PATH"] = os.pathsep.join([str(environment / "bin"), str(_BIN), env["PATH"]])
        env |= {"VIRTUAL_ENV": str(environment), "XDG_CONFIG_HOME": str(KEPT)}
        env["KF_RULE_CACHE_DIR"] = str(KEPT / "secret-rules")
        env.pop("PYTHONDONTWRITEBYTECODE", None)
        check = f"verel check --stage=pre-merge --base={commit}~ -- {self.pytest}"
        started = time.perf_counter()
        with self.kept(commit).with_suffix(".log").open("w") as log:
            command = offline(f"{self.prepare} && {check}", self.database)
            subprocess.run(command, cwd=project, env=env, stdout=log, stderr=subprocess.STDOUT)
        seconds = round(time.perf_counter() - started)
        written = project / ".verel" / "report.json"
        report = json.loads(written.read_text()) if written.exists() else None
        self.kept(commit).write_text(
            json.dumps({"gate": version, "seconds": seconds, "report": report})
        )
        said = report["verdict"] if report else "no verdict"
        print(f"  {self.name} {commit}: {said}, {seconds} s\n", end="", flush=True)

    def _check_out(self, commit: str) -> Path:
        root = KEPT / self.name / "checkout"
        if not root.exists():
            root.parent.mkdir(parents=True, exist_ok=True)
            quietly(["git", "clone", self.clone, root], root.parent)
        _git(root, "checkout", "--force", "--detach", commit)
        _git(root, "clean", "-dfx")
        return root

    def _install(self, root: Path) -> Path:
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
        quietly([*uv, "pip", "install", "pytest>=8"], KEPT)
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
    if not _UV.exists():
        _UV.symlink_to(find_uv_bin())  # these projects' developers have it on their PATH
    folders = [f"UV_TOOL_DIR={KEPT / 'tools'}", f"UV_TOOL_BIN_DIR={_BIN}"]
    options = ["--python=3.14", "--compile-bytecode", "--reinstall-package=pytest-verel"]
    quietly(["env", *folders, _UV, "tool", "install", *options, REPOSITORY], REPOSITORY)
    return _git(REPOSITORY, "log", "-1", "--format=%h", "--", "pytest_verel").strip()


def _git(root: Path, *arguments: str) -> str:
    command = ["git", *arguments]
    return subprocess.run(command, cwd=root, check=True, capture_output=True, text=True).stdout
