"""Find the copy of a tool that the project itself would run."""

import re
import shutil
import sqlite3
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from pytest_verel.graders.discovery.files import Hook
from pytest_verel.graders.external_programs import npm_folders
from pytest_verel.system import process
from pytest_verel.system.interpreters import PROJECT_PYTHON, project_python, safe_python
from pytest_verel.system.paths import typed
from pytest_verel.system.project_interpreter import project_interpreter

#: Or these tools would ask the network for a newer version, and trivy would report its use.
OFFLINE = {
    "PYRIGHT_PYTHON_IGNORE_WARNINGS": "1",
    "CKV_SKIP_PACKAGE_UPDATE_CHECK": "true",
    "TRIVY_SKIP_VERSION_CHECK": "true",
    "TRIVY_DISABLE_TELEMETRY": "true",
}
#: conda-forge's trivy calls itself `dev`.
_VERSION = re.compile(r"(?<=^Version: )dev|\d[\w.]+")
_PATIENCE_SECONDS = 60


@dataclass(frozen=True)
class Installation:
    command: Sequence[str]
    version: str
    #: In words that follow "from".
    origin: str
    #: What is installed with it, which may hold plugins.
    packages: Sequence[str] = ()

    @property
    def is_ours(self) -> bool:
        return self.command[0] == sys.executable

    def is_older_than(self, *version: int) -> bool:
        return tuple(map(int, re.findall(r"\d+", self.version))) < version


def find_installation(
    package: str, hook: Hook | None, folder: Path, environ: Mapping[str, str], *, is_brought: bool
) -> Installation | None:
    """Look in the hook's environment, then the project's, and then in ours or on PATH."""
    environ = {name: value for name, value in environ.items() if name != "PYTHONPATH"}
    places = dict.fromkeys(_hook_pythons(hook, environ) if hook else (), "pre-commit's environment")
    places[project_python(environ)] = "the project's environment"
    if is_brought:
        places.setdefault(sys.executable, "the gate's environment")
    for python, origin in places.items():
        interpreter = project_interpreter({**environ, PROJECT_PYTHON: python})
        if version := interpreter.version_of(package):
            # Without -P, a project file named after the tool would run in its place, and exit 0.
            command = [
                *safe_python(sys.executable if interpreter.is_ours else python),
                "-m",
                package,
            ]
            packages = (
                each.name for up in interpreter.site_folders for each in Path(up).glob("*-info")
            )
            return Installation(command, version, origin, sorted(packages))
    return None if is_brought else on_path(package, folder, environ)


def _hook_pythons(hook: Hook, environ: Mapping[str, str]) -> Iterator[str]:
    """pre-commit lists its clones in a database, each under its hook's further packages."""
    caches = typed(environ.get("XDG_CACHE_HOME") or "~/.cache")
    store = Path(environ.get("PRE_COMMIT_HOME") or caches / "pre-commit").absolute()
    address = f"{(store / 'db.db').as_uri()}?mode=ro"
    with suppress(sqlite3.Error), closing(sqlite3.connect(address, uri=True)) as database:
        rows = database.execute("SELECT repo, path FROM repos WHERE ref = ?", [hook.rev]).fetchall()
        for name, clone in rows:
            spellings = (",".join(order) for order in (hook.packages, sorted(hook.packages)))
            if name in (f"{hook.repo}:{packages}".rstrip(":") for packages in spellings):
                folders = (str(folder) for folder in sorted(Path(clone).glob("py_env-*/[bS]*")))
                yield from filter(None, (shutil.which("python", path=each) for each in folders))


def on_path(program: str, folder: Path, environ: Mapping[str, str]) -> Installation | None:
    """Find one that pipx, `uv tool` or npm installed. A version manager's shim may be dead."""
    for path in (*npm_folders(program, folder), environ.get("PATH", "")):
        if found := shutil.which(program, path=path):
            env = tuple({**environ, **OFFLINE}.items())
            said = _version_text(found, Path(found).stat().st_mtime_ns, folder, env)
            if version := _VERSION.search(said):
                return Installation([found], version[0], "PATH", [said])
    return None


@lru_cache(maxsize=16)
def _version_text(program: str, edited: int, folder: Path, env: tuple[tuple[str, str], ...]) -> str:
    """A run asks several times, and checkov takes seconds to answer."""
    done = process.run([program, "--version"], cwd=folder, env=dict(env), timeout=_PATIENCE_SECONDS)
    return done.stdout if done and not done.returncode else ""
