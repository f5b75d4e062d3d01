"""Scratch copies of a project, for graders that must not touch the real one."""

import json
import os
import shutil
import sys
import sysconfig
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from itertools import accumulate, chain
from pathlib import Path

from pytest_verel.errors import GitError
from pytest_verel.system import redirect
from pytest_verel.system.git import SUBMODULE, SYMLINK, Repository
from pytest_verel.system.inputs import Checkout, is_environment
from pytest_verel.system.paths import relative

#: A file or an ignored folder beyond this is left out of a copy, unless git tracks it.
_LARGEST_UNTRACKED = 100 * 2**20
_LARGEST_LENT = 4 * 2**20


def export_commit(
    checkout: Checkout, commit: str, destination: Path, *, linking_ignored: bool = True
) -> list[str]:
    """Write out a commit as if it were checked out here, and return its files. For reading only.

    The blobs are read directly. `git worktree` would write to the repository and run its hooks,
    and `git archive` would leave out whatever is marked export-ignore.
    """
    assert checkout.repository
    paths = _export(checkout.repository, commit, destination)
    for path in ignored_paths(checkout) if linking_ignored else ():
        _link(_place(destination, path), checkout.root / path)
    return [path for path in paths if checkout.counts(path)]


def copy_working_tree(checkout: Checkout, inputs: Collection[str], destination: Path) -> list[str]:
    """A copy that leads nowhere back, since mutated code may delete whatever it can reach.

    Returns the ignored and untracked paths that were too large to copy.
    """
    ignored = [path for path in ignored_paths(checkout) if not is_environment(checkout.root / path)]
    untracked = {*inputs}.difference(
        checkout.repository.tracked() if checkout.repository else inputs
    )
    too_large = [
        path
        for path in [*ignored, *sorted(untracked)]
        if _is_too_large(checkout.root / path, _LARGEST_UNTRACKED)
    ]
    for path in (path for path in [*inputs, *ignored] if path not in too_large):
        with suppress(PermissionError, FileNotFoundError):
            _copy(checkout.root / path, _place(destination, path), checkout.root, destination)
    return too_large


def lend_ignored(checkout: Checkout, paths: Iterable[str], destination: Path) -> None:
    """Tests may remove and remake them. So small ones are copied, and a folder is a real one."""
    for path in paths:
        source, target = checkout.root / path, _place(destination, path)
        if os.path.lexists(target):  # the copy tracks it
            continue
        with suppress(PermissionError, FileNotFoundError):
            if source.is_symlink() or is_environment(source):
                _link(target, source)
            elif not _is_too_large(source, _LARGEST_LENT):
                _copy(source, target, checkout.root, destination)
            elif source.is_dir():
                target.mkdir()
                for child in source.iterdir():
                    _link(target / child.name, child)
            else:
                _link(target, source)


def search_paths(checkout: Checkout, copy: Path, mypy_path: str | None) -> dict[str, str]:
    """Variables that lead to the copy's code, where an editable install leads to the original."""

    def moved(entries: Iterable[str]) -> str:
        places = ((entry, relative(Path(entry), checkout.root)) for entry in entries if entry)
        return os.pathsep.join(
            str(copy / inside) if inside and not entry.endswith("site-packages") else entry
            for entry, inside in places
        )

    # The standard library first, which a project's `types.py` would otherwise replace.
    variables = {"PYTHONPATH": sysconfig.get_path("stdlib") + os.pathsep + moved(sys.path)}
    return variables | ({"MYPYPATH": moved(mypy_path.split(os.pathsep))} if mypy_path else {})


def led_into(moves: Mapping[str, str], environ: Mapping[str, str], scratch: Path) -> dict[str, str]:
    """An environment in which every import from one of these places comes from its stand-in."""
    table, python_path = dict(moves), []
    for entry in filter(None, environ.get("PYTHONPATH", "").split(os.pathsep)):
        if (outer := Path(entry, redirect.MOVES)).is_file():  # we are in a hook's copy ourselves
            onward = redirect.Moves(dict(moves))
            table = {a: onward(b) for a, b in json.loads(outer.read_bytes()).items()} | table
        else:
            python_path.append(entry)
    shutil.copyfile(redirect.__file__, scratch / "sitecustomize.py")
    (scratch / redirect.MOVES).write_text(json.dumps(table), encoding="ascii")

    def moved(entries: Iterable[str]) -> list[str]:
        return [redirect.Moves(table)(e) if Path(e).is_absolute() else e for e in entries if e]

    paths = {
        "PYTHONPATH": [str(scratch), *moved(python_path)],
        "MYPYPATH": moved(environ.get("MYPYPATH", "").split(os.pathsep)),
    }
    return {**environ, **{name: os.pathsep.join(path) for name, path in paths.items() if path}}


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
    return [
        path for path in paths if checkout.counts(path) or path.endswith((".venv", ".egg-info"))
    ]


def _export(repository: Repository, commit: str, destination: Path) -> list[str]:
    tree = repository.tree(commit)
    if any(".." in entry.path.split("/") for entry in tree):
        raise GitError(f"the commit {commit} names a path outside the repository")
    paths = []
    for entry in tree:
        if entry.mode == SUBMODULE and (repository.root / entry.path / ".git").exists():
            inner = Repository(repository.root / entry.path, repository.environ)
            inside = _export(inner, entry.object_id, destination / entry.path)
            paths += [f"{entry.path}/{path}" for path in inside]
    # Links come last, so that nothing is ever written through one.
    files = sorted((e for e in tree if e.mode != SUBMODULE), key=lambda e: e.mode == SYMLINK)
    for entry, content in zip(files, repository.blobs([e.object_id for e in files]), strict=True):
        target = _place(destination, entry.path)
        if entry.mode == SYMLINK:
            _link(target, Path(os.fsdecode(content)))
        else:
            target.write_bytes(content)
            target.chmod(int(entry.mode[-3:], 8))
    return paths + [entry.path for entry in files]


def _copy(source: Path, target: Path, root: Path, destination: Path) -> None:
    """A link within `root` becomes one within `destination`."""
    if source.is_symlink():
        inside = relative(source.resolve(), root)
        if inside is None and source.is_file():
            shutil.copy2(source, target)
        elif inside is not None:
            _link(target, destination / inside)
    elif source.is_dir():
        target.mkdir(exist_ok=True)
        for child in source.iterdir():
            _copy(child, target / child.name, root, destination)
    elif source.is_file():
        shutil.copy2(source, target)


def _is_too_large(path: Path, limit: int) -> bool:
    walked = (Path(folder, name) for folder, _, names in os.walk(path) for name in names)
    sizes = (max(file.lstat().st_size, 4096) for file in chain([path], walked))
    with suppress(FileNotFoundError):  # a test has removed it
        return not path.is_symlink() and any(total > limit for total in accumulate(sizes))
    return False


def _place(root: Path, path: str) -> Path:
    target = root / path
    with suppress(FileExistsError, NotADirectoryError):  # a file had that name in the commit
        target.parent.mkdir(parents=True, exist_ok=True)
    return target


def _link(link: Path, target: Path) -> None:
    with suppress(OSError):  # the commit has a file there, or Windows withholds the privilege
        link.symlink_to(target)
