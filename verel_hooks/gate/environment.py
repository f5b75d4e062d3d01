"""Find the environment that runs a project's tests. It need not be the one that we are in."""

import os
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from pytest_verel.errors import ToolError, VerelError
from pytest_verel.execution.hook_environment import activated, imports_from_another, worktrees
from pytest_verel.execution.redirection import redirected
from pytest_verel.receipts.secret_variables import without_secrets
from pytest_verel.system import process, source
from pytest_verel.system.environment_digest import editable_folders
from pytest_verel.system.git import without_repository
from pytest_verel.system.inputs import Checkout, is_environment
from pytest_verel.system.interpreters import ENGINE_PYTHON, PROJECT_PYTHON
from pytest_verel.system.paths import relative
from pytest_verel.system.project_interpreter import (
    Interpreter,
    forget_interpreters,
    our_interpreter,
    project_interpreter,
)

_OLDEST_PYTHON, _OLDEST_PYTEST = (3, 10), 8
_INTERPRETERS = ("bin/python", "Scripts/python.exe", "python.exe")
#: The managers that keep environments elsewhere: a file that shows one, and how to ask it.
_MANAGERS = (
    ("poetry.lock", "", ["poetry", "env", "info", "--path"]),
    ("pyproject.toml", "[tool.poetry", ["poetry", "env", "info", "--path"]),
    ("Pipfile", "", ["pipenv", "--venv"]),
)
_PATIENCE_SECONDS = 60


def with_project_python(project: Checkout, environ: Mapping[str, str]) -> dict[str, str]:
    """Return these variables, with those that name the project's interpreter if it is not ours."""
    forget_interpreters()
    others = {k: v for k, v in environ.items() if k not in (PROJECT_PYTHON, ENGINE_PYTHON)}
    found = _Search(project, without_secrets(without_repository(environ))).interpreter()
    if found.is_ours:
        return others
    return others | {PROJECT_PYTHON: found.executable, ENGINE_PYTHON: sys.executable}


@contextmanager
def environment_for(project: Checkout, environ: Mapping[str, str]) -> Iterator[dict[str, str]]:
    """Yield the variables for a run by hand. An environment that is not ours is activated."""
    environ = with_project_python(project, environ)
    if PROJECT_PYTHON not in environ:
        yield environ
        return
    others = worktrees(project.repository) if project.repository else {project.root}
    if not imports_from_another(others, project.root, environ):
        yield activated(environ)
        return
    with process.scratch_folder() as scratch:
        moves = {str(worktree): str(project.root) for worktree in others}
        yield redirected(moves, activated(environ), scratch)


def check_can_run_tests(environ: Mapping[str, str]) -> None:
    if (found := project_interpreter(environ)).is_ours:
        return
    where = f"the project's environment, {found.prefix},"
    instead = f"name another environment with `verel check --python` or {PROJECT_PYTHON}"
    if tuple(found.version_info[:2]) < _OLDEST_PYTHON:
        raise VerelError(f"{where} has Python {found.version}. Use 3.10 or newer, or {instead}.")
    if not found.has("pytest"):
        raise VerelError(f"{where} has no pytest. Install it there, or {instead}.")
    version = found.version_of("pytest") or ""
    if (major := version.partition(".")[0]).isdigit() and int(major) < _OLDEST_PYTEST:
        raise VerelError(f"{where} has pytest {version}. Install 8 or newer, or {instead}.")


def _is_a_tool() -> bool:
    return any(
        Path(sys.prefix, name).exists() for name in ("uv-receipt.toml", "pipx_metadata.json")
    )


class _Search:
    def __init__(self, project: Checkout, environ: Mapping[str, str]) -> None:
        self._project, self._environ = project, environ

    def interpreter(self) -> Interpreter:
        if named := self._named():
            return self._of(named)
        if self._is_installed_here():
            return our_interpreter()
        conda = self._environ.get("CONDA_PREFIX")
        # Many shells activate conda's base, whatever the project.
        base = conda if self._environ.get("CONDA_DEFAULT_ENV") == "base" else None
        active = [self._environ.get("VIRTUAL_ENV"), None if base else conda]
        if found := self._with_pytest(*active):
            return found
        if folder := next(self._of_the_project(), None) or next(filter(None, active), None):
            return self._of(Path(folder))
        return self._with_pytest(base if _is_a_tool() else None) or our_interpreter()

    def _is_installed_here(self) -> bool:
        """Whether our environment lies in the project, or has the project installed in it."""
        project = self._project
        lies_here = Path(sys.prefix).parent.resolve() in project.upwards() and not _is_a_tool()
        return lies_here or project.folder in editable_folders(our_interpreter())

    def _named(self) -> Path | None:
        """The project's files cannot name one, or a change could choose what grades it."""
        if named := self._environ.get(PROJECT_PYTHON):
            on_path = None if Path(named).exists() else shutil.which(named)
            return Path(on_path or named).expanduser().absolute()
        git = self._project.repository
        named = git.ask("config", "--type=path", "verel.environment") if git else None
        return self._project.root / named if named else None

    def _with_pytest(self, *folders: str | None) -> Interpreter | None:
        for folder in filter(None, folders):
            with suppress(ToolError):
                if (found := self._of(Path(folder))).has("pytest"):
                    return found
        return None

    def _of_the_project(self) -> Iterator[Path]:
        names = [*filter(None, [self._environ.get("UV_PROJECT_ENVIRONMENT")]), ".venv", "venv"]

        def inside(folders: Iterable[Path]) -> Iterator[Path]:
            places = (folder / name for folder in folders for name in names)
            return (p for p in places if is_environment(p) and not self._is_committed(p))

        for folder in self._project.upwards():
            yield from inside([folder])
            yield from self._managed(folder)
        yield from inside(self._folders_around())

    def _folders_around(self) -> Iterator[Path]:
        """Yield the main worktree's folders, then those above that are the project's alone."""
        project = self._project
        if project.repository and (project.root / ".git").is_file():
            main = project.repository.common_folder().parent
            yield from (main / folder.relative_to(project.root) for folder in project.upwards())
        home = Path(self._environ.get("HOME", os.sep)).resolve()
        for folder in project.root.parents:
            if folder in (home, folder.parent) or folder.stat().st_mode & 0o002:
                return
            yield folder

    def _managed(self, folder: Path) -> Iterator[Path]:
        for file, sign, (name, *question) in _MANAGERS:
            if not ((folder / file).is_file() and sign in source.read_text(folder / file)):
                continue
            if program := shutil.which(name, path=self._environ.get("PATH")):
                command = [program, *question]
                done = process.run(
                    command, cwd=folder, env=self._environ, timeout=_PATIENCE_SECONDS
                )
                place = folder / (done.stdout.strip().rpartition("\n")[2] if done else "")
                if is_environment(place) and not self._is_committed(place):
                    yield place
                return

    def _is_committed(self, folder: Path) -> bool:
        """Such an interpreter comes with a change, and could report whatever it likes."""
        git, root = self._project.repository, self._project.root
        places = {relative(folder, root), relative(folder.resolve(), root)} - {None}
        paths = [f"{place}/{name}" for place in places for name in _INTERPRETERS]
        return bool(git and paths and git.listing("ls-files", "--", *paths))

    def _of(self, place: Path) -> Interpreter:
        """`place` is an environment, or its interpreter."""
        if os.path.realpath(place) == os.path.realpath(sys.prefix):
            return our_interpreter()
        files = [place / name for name in _INTERPRETERS] if place.is_dir() else [place]
        if not (python := next((file for file in files if file.is_file()), None)):
            raise ToolError(f"the project's environment, {place}, has no Python. Make it again.")
        return project_interpreter({**self._environ, PROJECT_PYTHON: str(python)})
