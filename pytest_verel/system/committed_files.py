"""A commit's files as a checkout of it has them, which is not always as git stores them.

The commit's own attributes decide on filters, line ends, encodings and `$Id$`. Before git 2.40,
`cat-file --filters` knows only those of the working tree.
"""

import os
import shlex
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from pytest_verel.system import lfs
from pytest_verel.system.git import SYMLINK, Repository, TreeEntry
from pytest_verel.system.process import scratch_folder

#: A file's bytes, or the object of Git LFS that has them, which may be very large.
FileContent = bytes | Path

_ATTRIBUTES = ("filter", "ident", "working-tree-encoding", "eol")
_SETTINGS = r"^(core\.(autocrlf|eol)|filter\..*\.(smudge|process))$"
#: Writing an index would otherwise run a hook, and leave a shared index in the real repository.
_NO_TRACES = ("-c", f"core.hooksPath={os.devnull}", "-c", "core.splitIndex=false")


class CommittedFiles:
    def __init__(self, repository: Repository, commit: str, entries: Collection[TreeEntry]) -> None:
        """`entries` are all that will be asked for."""
        self._repository, self._commit = repository, commit
        self._paths = [entry.path for entry in entries if entry.mode != SYMLINK]
        #: The files that were given as git stores them, for want of an object or a working filter.
        self.unavailable: set[str] = set()

    def read(self, entries: Sequence[TreeEntry]) -> Iterator[tuple[TreeEntry, FileContent]]:
        if not entries:
            return
        filters = self._filters
        converted = [entry.path for entry in entries if filters.get(entry.path, "lfs") != "lfs"]
        with self._checked_out(converted) as folder:
            blobs = self._repository.blobs([entry.object_id for entry in entries])
            for entry, blob in zip(entries, blobs, strict=True):
                content: FileContent | None = blob
                if filters.get(entry.path) == "lfs":
                    content = lfs.local_object(self._store, blob) if lfs.is_pointer(blob) else blob
                elif folder and entry.path in filters:
                    file = folder / entry.path
                    content = file.read_bytes() if file.is_file() else None
                if content is None:
                    self.unavailable.add(entry.path)
                yield entry, blob if content is None else content

    @cached_property
    def _filters(self) -> dict[str, str]:
        """Map each file that a checkout may convert to the name of its filter, if it has one."""
        with self._with_index() as (git, _):
            told = git.read(
                "check-attr", "--cached", "-z", "--stdin", *_ATTRIBUTES, given=self._paths
            )
        words = os.fsdecode(told).split("\0")
        attributes: dict[str, dict[str, str]] = defaultdict(dict)
        for path, name, value in zip(words[::3], words[1::3], words[2::3], strict=False):
            if value not in ("unspecified", "unset", "lf"):
                attributes[path][name] = value
        has_crlf = self._settings.get(
            "core.eol", "crlf" if os.name == "nt" else "lf"
        ) == "crlf" or self._settings.get("core.autocrlf", "false") not in ("false", "input")
        paths = self._paths if has_crlf else [*attributes]
        return {path: attributes[path].get("filter", "") for path in paths}

    @contextmanager
    def _checked_out(self, paths: Sequence[str]) -> Iterator[Path | None]:
        """Yield a folder with these files, less any whose filter fails and those after it."""
        if not paths:
            yield None
            return
        # A filter's command may be a path in the project, and git runs it in the new folder.
        home = shlex.quote(str(self._repository.root))
        filters = [
            f"{name}=cd {home.replace('%', '%%') if name.endswith('smudge') else home} && {command}"
            for name, command in self._settings.items()
            if name.startswith("filter.") and command
        ]
        options = [word for setting in filters for word in ("-c", setting)]
        with self._with_index() as (git, scratch):
            (folder := scratch / "files").mkdir()
            command = [*options, f"--work-tree={folder}", "checkout-index", "-z", "--stdin"]
            git.read(*command, given=paths, statuses=(0, 1, 128))
            yield folder

    @contextmanager
    def _with_index(self) -> Iterator[tuple[Repository, Path]]:
        real = self._repository
        with scratch_folder() as scratch:
            git = Repository(real.root, {**real.environ, "GIT_INDEX_FILE": str(scratch / "index")})
            git.read(*_NO_TRACES, "read-tree", self._commit)
            yield git, scratch

    @cached_property
    def _settings(self) -> dict[str, str]:
        told = self._repository.read("config", "-z", "--get-regexp", _SETTINGS, statuses=(0, 1))
        return dict(row.partition("\n")[::2] for row in os.fsdecode(told).split("\0"))

    @cached_property
    def _store(self) -> Path:
        return lfs.store_of(self._repository)
