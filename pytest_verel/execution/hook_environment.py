"""The environment of a hook's gate: as if it were started by hand, in the graded folder."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path

from pytest_verel.execution.child import redirect
from pytest_verel.execution.git_content import INDEX_FILE
from pytest_verel.system.environment_digest import editable_folders
from pytest_verel.system.git import Repository, without_repository

_OF_THE_HOOK = ("PRE_COMMIT", "GIT_EXEC_PATH", "GIT_CONFIG_PARAMETERS", INDEX_FILE)
_THE_USERS_OWN = ("PRE_COMMIT_HOME", "PRE_COMMIT_COLOR")


def as_by_hand(environ: Mapping[str, str]) -> dict[str, str]:
    """Remove what git and pre-commit have added, and activate this interpreter's environment."""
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

    programs = str(Path(sys.executable).parent)
    path = kept.get("PATH", os.defpath).split(os.pathsep)
    if path[0] == environ.get("GIT_EXEC_PATH"):
        del path[0]
    kept["PATH"] = os.pathsep.join(path if programs in path else [programs, *path])
    return kept | ({"VIRTUAL_ENV": sys.prefix} if sys.prefix != sys.base_prefix else {})


def worktrees(repository: Repository) -> set[Path]:
    rows = os.fsdecode(repository.read("worktree", "list", "--porcelain")).split("\n")
    listed = (row.removeprefix("worktree ") for row in rows if row.startswith("worktree "))
    return {repository.root, *(Path(folder).resolve() for folder in listed)}


def imports_from_another(worktrees: set[Path], root: Path) -> bool:
    """Whether this environment leads into some worktree other than `root`."""
    if worktrees == {root}:
        return False
    moves = redirect.Moves({str(worktree): str(root) for worktree in worktrees})
    return any(moves(path) != path for path in map(str, [*sys.path, *editable_folders()]))
