"""Make and merge git trees. No ref, index or file of the user's is touched."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from pytest_verel.system.git import Repository
from pytest_verel.system.process import scratch_folder

#: git keeps what we store for weeks, so a large untracked file stays out.
_LARGEST_UNTRACKED = 2**20
#: With these fixed, one tree always makes the same commit, and a verdict on it can be reused.
_IDENTITY = {
    f"GIT_{role}_{key}": value
    for role in ("AUTHOR", "COMMITTER")
    for key, value in {"NAME": "verel", "EMAIL": "", "DATE": "@0 +0000"}.items()
}


class Entry(NamedTuple):
    mode: str
    object_id: str

    @property
    def is_file(self) -> bool:
        return self.mode.startswith("100")


def snapshot(git: Repository, is_input: Callable[[str], bool] = bool) -> str:
    """Store the working tree, with those of its untracked files that are inputs."""
    rows = git.listing("ls-files", "-t", "--modified", "--others", "--exclude-standard")
    paths = [row[2:] for row in rows if row[0] != "?"]
    untracked = (row[2:] for row in rows if row[0] == "?")
    paths += (path for path in untracked if is_input(path) and _is_small(git.root / path))
    with git.with_spare_index(None) as (spare, _):
        if paths:
            spare.read(
                "update-index", "--add", "--remove", "--replace", "-z", "--stdin", given=paths
            )
        return spare.read("write-tree").decode().strip()


def tree_of(git: Repository, commit: str) -> str:
    return git.read("rev-parse", f"{commit}^{{tree}}").decode().strip()


def commit_of(git: Repository, tree: str, parent: str) -> str:
    as_verel = Repository(git.root, {**git.environ, **_IDENTITY})
    made = as_verel.read("commit-tree", "--no-gpg-sign", "-p", parent, "-m", "verel's base", tree)
    return made.decode().strip()


def changes(git: Repository, old: str, new: str) -> dict[str, tuple[Entry, Entry]]:
    """Return both entries of each path that differs. One that is absent has only zeros."""
    fields = git.listing("diff-tree", "-r", "--no-renames", old, new)
    rows = (
        (about[1:].split(), path) for about, path in zip(fields[::2], fields[1::2], strict=True)
    )
    return {path: (Entry(row[0], row[2]), Entry(row[1], row[3])) for row, path in rows}


def with_entries(git: Repository, tree: str, entries: Mapping[str, Entry]) -> str:
    if not entries:
        return tree
    rows = [f"{mode} {object_id}\t{path}" for path, (mode, object_id) in entries.items()]
    with scratch_folder() as scratch:
        spare = Repository(git.root, {**git.environ, "GIT_INDEX_FILE": str(scratch / "index")})
        spare.read("read-tree", tree)
        spare.read("update-index", "-z", "--index-info", given=sorted(rows))  # removals first
        return spare.read("write-tree").decode().strip()


def with_change(git: Repository, tree: str, old: str, new: str) -> tuple[str, bool]:
    """Apply what changed from `old` to `new`, and say if it conflicts. The tree then wins."""
    ours, entries, has_conflict = changes(git, old, tree), {}, False
    for path, (was, theirs) in changes(git, old, new).items():
        own = ours[path][1] if path in ours else was
        if own in (was, theirs):
            entries[path] = theirs
        elif was.is_file and theirs.is_file and own.is_file:
            entries[path], is_clean = _merged(git, own, was, theirs)
            has_conflict |= not is_clean
        else:
            has_conflict = True
    return with_entries(git, tree, entries), has_conflict


def _merged(git: Repository, ours: Entry, was: Entry, theirs: Entry) -> tuple[Entry, bool]:
    with scratch_folder() as scratch:
        files = [str(scratch / name) for name in ("ours", "was", "theirs")]
        blobs = git.blobs([entry.object_id for entry in (ours, was, theirs)])
        for file, content in zip(files, blobs, strict=True):
            Path(file).write_bytes(content)
        is_clean = git.ask("merge-file", "--stdout", *files) is not None
        git.ask("merge-file", "--ours", *files)  # which leaves a binary file as it is
        merged = git.read("hash-object", "-w", "--no-filters", files[0])
    return Entry(ours.mode, merged.decode().strip()), is_clean


def _is_small(file: Path) -> bool:
    """False for a folder too, which is another repository."""
    return file.is_symlink() or (file.is_file() and os.lstat(file).st_size <= _LARGEST_UNTRACKED)
