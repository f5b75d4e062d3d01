"""Scratch copies of a project, for graders that must not touch the real one."""

import os
import shutil
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from pytest_verel.errors import GitError
from pytest_verel.system.git import SUBMODULE, SYMLINK
from pytest_verel.system.inputs import Checkout
from pytest_verel.system.paths import relative


def export_commit(checkout: Checkout, commit: str, destination: Path) -> list[str]:
    """Write out a commit as if it were checked out here, and return its files.

    The blobs are read directly. `git worktree` would write to the repository and run its hooks,
    and `git archive` would leave out whatever is marked export-ignore.
    """
    assert checkout.repository
    tree = [entry for entry in checkout.repository.tree(commit) if checkout.counts(entry.path)]
    if any(".." in entry.path.split("/") for entry in tree):
        raise GitError(f"the commit {commit} names a path outside the repository")
    # Links come last, so that nothing is ever written through one.
    files = sorted((e for e in tree if e.mode != SUBMODULE), key=lambda e: e.mode == SYMLINK)
    blobs = checkout.repository.blobs([entry.object_id for entry in files])
    for entry, content in zip(files, blobs, strict=True):
        target = _place(destination, entry.path)
        if entry.mode == SYMLINK:
            _link(target, Path(os.fsdecode(content)))
        else:
            target.write_bytes(content)
            target.chmod(int(entry.mode[-3:], 8))

    paths = [entry.path for entry in files]
    submodules = [entry.path for entry in tree if entry.mode == SUBMODULE]
    for path in submodules + ignored_paths(checkout):
        _link(_place(destination, path), checkout.root / path)
    if submodules:
        inside = tuple(f"{path}/" for path in submodules)
        paths += [path for path in checkout.inputs() if path.startswith(inside)]
    return paths


def copy_working_tree(checkout: Checkout, inputs: Iterable[str], destination: Path) -> None:
    for path in inputs:
        shutil.copy2(checkout.root / path, _place(destination, path), follow_symlinks=False)
    for path in ignored_paths(checkout):
        source, target = checkout.root / path, _place(destination, path)
        if source.is_file():
            shutil.copy2(source, target)
        else:
            _link(target, source)


def import_path(checkout: Checkout, copy: Path, environ: Mapping[str, str]) -> str:
    """A PYTHONPATH that finds the copy's code before an editable install finds the original."""
    inherited = environ.get("PYTHONPATH", "").split(os.pathsep)
    inside = (
        relative(Path(entry), checkout.root)
        for entry in [*inherited, *sys.path]
        if entry and not entry.endswith("site-packages")
    )
    mapped = [str(copy / entry) for entry in inside if entry]
    return os.pathsep.join(dict.fromkeys(filter(None, mapped + inherited)))


def ignored_paths(checkout: Checkout) -> list[str]:
    """What git ignores, but the code may need: generated modules, compiled data, local settings."""
    if checkout.repository is None:
        return []
    listed = checkout.repository.listing(
        "ls-files", "--others", "--ignored", "--exclude-standard", "--directory"
    )
    # git lists a folder that holds only ignored files, and then those files as well.
    outermost: list[str] = []
    for path in sorted(listed):
        if not (outermost and outermost[-1].endswith("/") and path.startswith(outermost[-1])):
            outermost.append(path)
    paths = (path.rstrip("/") for path in outermost)
    return [path for path in paths if checkout.counts(path) or path.endswith(".venv")]


def _place(root: Path, path: str) -> Path:
    target = root / path
    with suppress(FileExistsError, NotADirectoryError):  # a file had that name in the commit
        target.parent.mkdir(parents=True, exist_ok=True)
    return target


def _link(link: Path, target: Path) -> None:
    with suppress(OSError):  # the commit has a file there, or Windows withholds the privilege
        link.symlink_to(target)
