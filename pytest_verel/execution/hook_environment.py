"""The environment of a hook's gate: as if it were started by hand, in the graded folder."""

import os
from collections.abc import Mapping
from pathlib import Path

from pytest_verel.execution.child import redirect
from pytest_verel.execution.git_content import INDEX_FILE
from pytest_verel.system.environment_digest import editable_folders
from pytest_verel.system.git import Repository, without_repository
from pytest_verel.system.project_interpreter import project_interpreter

_OF_THE_HOOK = ("PRE_COMMIT", "GIT_EXEC_PATH", "GIT_CONFIG_PARAMETERS", INDEX_FILE)
_THE_USERS_OWN = ("PRE_COMMIT_HOME", "PRE_COMMIT_COLOR")


def as_by_hand(environ: Mapping[str, str]) -> dict[str, str]:
    """Remove what git and pre-commit have added, and activate the project's environment."""
    kept = {
        name: value
        for name, value in without_repository(environ).items()
        if name in _THE_USERS_OWN or not name.startswith(_OF_THE_HOOK)
    }
    if kept.get("GIT_EDITOR") == ":":
        del kept["GIT_EDITOR"]
    # git exports the author, and never the committer. Whoever set that will have set both.
    for part in ("NAME", "EMAIL", "DATE"):
        if f"GIT_COMMITTER_{part}" not in kept:
            kept.pop(f"GIT_AUTHOR_{part}", None)

    path = kept.get("PATH", os.defpath).split(os.pathsep)
    if path[0] == environ.get("GIT_EXEC_PATH"):
        del path[0]
    return activated(kept | {"PATH": os.pathsep.join(path)})


def activated(environ: Mapping[str, str]) -> dict[str, str]:
    """Let a test that starts `python`, or a program of the project's, get the project's."""
    found, path = project_interpreter(environ), environ.get("PATH", os.defpath).split(os.pathsep)
    programs = str(Path(found.executable).parent)
    if programs not in (path if found.is_ours else path[:1]):  # `uvx` puts our own first
        path.insert(0, programs)
    virtual = {"VIRTUAL_ENV": found.prefix} if found.prefix != found.base_prefix else {}
    return {**environ, "PATH": os.pathsep.join(path), **virtual}


def worktrees(repository: Repository) -> set[Path]:
    rows = os.fsdecode(repository.read("worktree", "list", "--porcelain")).split("\n")
    listed = (row.removeprefix("worktree ") for row in rows if row.startswith("worktree "))
    return {repository.root, *(Path(folder).resolve() for folder in listed)}


def imports_from_another(worktrees: set[Path], root: Path, environ: Mapping[str, str]) -> bool:
    """Whether this environment leads into some worktree other than `root`."""
    if worktrees == {root}:
        return False
    moves = redirect.Moves({str(worktree): str(root) for worktree in worktrees})
    found = project_interpreter(environ)
    return any(moves(path) != path for path in map(str, [*found.path, *editable_folders(found)]))
