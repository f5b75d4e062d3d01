"""The one way to talk to git."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from pytest_verel.errors import GitError
from pytest_verel.system.process import scratch_folder

# git exports these to its hooks. They would aim every command at the repository being committed.
_OF_THIS_COMMIT = (
    *("GIT_DIR", "GIT_COMMON_DIR", "GIT_WORK_TREE", "GIT_IMPLICIT_WORK_TREE", "GIT_PREFIX"),
    *("GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES"),
    *("GITHEAD_", "GIT_REFLOG_ACTION"),
)
# That setting names a program, and verifying must run none of a checkout's.
_GIT = ("git", "-c", "core.fsmonitor=")

EXECUTABLE = "100755"
SYMLINK = "120000"
SUBMODULE = "160000"


def without_repository(environ: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in environ.items() if not name.startswith(_OF_THIS_COMMIT)}


def hosted_name(url: str) -> str | None:
    """A remote's host and path, which are the same for any protocol or user. None for a folder."""
    found = re.fullmatch(r"(?:[\w+]+://)?(?:[^/]*@)?([\w.-]{2,})(?::\d+/|[:/])/*(.+)", url)
    if not found or ":" not in url or url.startswith("file:"):
        return None
    return f"{found[1]}/{found[2].rstrip('/').removesuffix('.git')}".lower()


@dataclass(frozen=True)
class TreeEntry:
    mode: str
    object_id: str
    path: str


@dataclass(frozen=True)
class Repository:
    """A working tree. Commands run at its root, where all of them agree on how to spell a path."""

    root: Path
    #: Kept from the start, since the tests may leave any environment behind.
    environ: Mapping[str, str]

    @classmethod
    def containing(cls, folder: Path, environ: Mapping[str, str]) -> "Repository | None":
        """The repository that `folder` belongs to. A folder that git ignores belongs to none."""
        environ = without_repository(environ) | {"LC_ALL": "C", "GIT_OPTIONAL_LOCKS": "0"}
        here = cls(folder, environ)
        if not shutil.which("git", path=environ.get("PATH")):
            return None
        found = here._run(["rev-parse", "--show-toplevel"])
        if found.returncode:
            # A repository that git distrusts has the same exit status as none at all.
            if b"not a git repository (or any" in found.stderr:
                return None
            raise GitError(f"git cannot read {folder}: {os.fsdecode(found.stderr).strip()}")
        root = Path(os.fsdecode(found.stdout).removesuffix("\n")).resolve()
        if root != folder and here.ask("check-ignore", ".") is not None:
            return None
        return cls(root, environ)

    def read(
        self,
        *arguments: str,
        given: Iterable[str] = (),
        separator: bytes = b"\0",
        statuses: Sequence[int] = (0,),
    ) -> bytes:
        """The output of a command that must succeed. It is `given` paths as with `-z --stdin`."""
        finished = self._run(arguments, b"".join(os.fsencode(path) + separator for path in given))
        if finished.returncode not in statuses:
            raise GitError(f"git {arguments[0]} failed: {os.fsdecode(finished.stderr).strip()}")
        return finished.stdout

    def ask(self, *arguments: str) -> str | None:
        """Return a command's output, or None if it fails."""
        finished = self._run(arguments)
        return None if finished.returncode else os.fsdecode(finished.stdout).strip()

    def listing(self, command: str, *arguments: str) -> list[str]:
        return os.fsdecode(self.read(command, "-z", *arguments)).split("\0")[:-1]

    def commit(self, ref: str) -> str | None:
        return self.ask("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")

    def branch(self) -> str | None:
        """The full name of the branch that is checked out, if one is."""
        return self.ask("symbolic-ref", "--quiet", "HEAD")

    def tracked(self) -> list[str]:
        return self.listing("ls-files")

    def unwatched(self) -> list[str]:
        """The files that are marked assume-unchanged or skip-worktree."""
        return [row[2:] for row in self.listing("ls-files", "-v") if row[0] in "hsS"]

    def content(self, commit: str, path: str) -> bytes | None:
        finished = self._run(["cat-file", "blob", f"{commit}:{path}"])
        return None if finished.returncode else finished.stdout

    def staged_tree(self, index: Path | None = None) -> str:
        """The tree that a commit would have now."""
        with self.with_spare_index(index) as (spare, _):
            return spare.read("write-tree").decode().strip()

    def working_tree(self, would_add: Callable[[str], bool]) -> str | None:
        """The tree that `git commit --all` would make, with some new files. It is not stored."""
        rows = self.listing("ls-files", "-t", "--modified", "--others", "--exclude-standard")
        paths = [row[2:] for row in rows if row[0] != "?" or would_add(row[2:])]
        with suppress(GitError, OSError), self.with_spare_index(None) as (spare, scratch):
            objects = {
                "GIT_OBJECT_DIRECTORY": str(scratch),
                "GIT_ALTERNATE_OBJECT_DIRECTORIES": str(self.path("objects")),
            }
            spare = Repository(self.root, {**spare.environ, **objects})
            spare.read(
                "update-index", "--add", "--remove", "--info-only", "-z", "--stdin", given=paths
            )
            return spare.ask("write-tree", "--missing-ok")
        return None

    def path(self, name: str) -> Path:
        """Where git keeps one of its files, which depends on worktrees and settings."""
        return self._located("--git-path", name)

    def common_folder(self) -> Path:
        """The git folder that all worktrees share."""
        return self._located("--git-common-dir").resolve()

    def tree(self, commit: str) -> list[TreeEntry]:
        entries = []
        for row in self.listing("ls-tree", "-r", commit):
            about, path = row.split("\t", 1)
            mode, _, object_id = about.split()
            entries.append(TreeEntry(mode, object_id, path))
        return entries

    def blobs(self, object_ids: Sequence[str]) -> Iterator[bytes]:
        """The content of each blob, one at a time, from a single git process."""
        with tempfile.TemporaryFile() as wanted:
            wanted.write("".join(f"{object_id}\n" for object_id in object_ids).encode())
            wanted.seek(0)
            with subprocess.Popen(
                [*_GIT, "cat-file", "--batch"],
                cwd=self.root,
                env=self.environ,
                stdin=wanted,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
            ) as git:
                assert git.stdout
                for object_id in object_ids:
                    header = git.stdout.readline().split()
                    if len(header) != 3:
                        raise GitError(f"git does not have the blob {object_id}")
                    yield git.stdout.read(int(header[2]) + 1)[:-1]

    def _located(self, *question: str) -> Path:
        return self.root / os.fsdecode(self.read("rev-parse", *question)).removesuffix("\n")

    @contextmanager
    def with_spare_index(self, index: Path | None) -> Iterator[tuple["Repository", Path]]:
        """Yield a repository with a copy of the index, since even `write-tree` rewrites it."""
        with scratch_folder() as scratch:
            copy = scratch / "index"
            with suppress(FileNotFoundError):  # nothing was ever staged
                shutil.copy2(index or self.path("index"), copy)
            yield Repository(self.root, {**self.environ, "GIT_INDEX_FILE": str(copy)}), scratch

    def _run(
        self, arguments: Sequence[str], stdin: bytes = b""
    ) -> "subprocess.CompletedProcess[bytes]":
        try:
            return subprocess.run(
                [*_GIT, *arguments],
                cwd=self.root,
                env=self.environ,
                input=stdin,
                capture_output=True,
                check=False,
            )
        except OSError as error:
            raise GitError(f"cannot run git in {self.root}: {error.strerror}") from error
