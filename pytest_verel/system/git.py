"""The one way to talk to git."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pytest_verel.errors import GitError

# git exports these to its hooks. They would aim every command at the repository being committed.
_REPOSITORY_VARIABLES = frozenset(
    {
        "GIT_ALTERNATE_OBJECT_DIRECTORIES",
        "GIT_COMMON_DIR",
        "GIT_DIR",
        "GIT_IMPLICIT_WORK_TREE",
        "GIT_INDEX_FILE",
        "GIT_OBJECT_DIRECTORY",
        "GIT_PREFIX",
        "GIT_WORK_TREE",
    }
)

SYMLINK = "120000"
SUBMODULE = "160000"


def without_repository(environ: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in environ.items() if name not in _REPOSITORY_VARIABLES}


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

    def read(self, *arguments: str) -> bytes:
        """The output of a command that must succeed."""
        finished = self._run(arguments)
        if finished.returncode:
            raise GitError(f"git {arguments[0]} failed: {os.fsdecode(finished.stderr).strip()}")
        return finished.stdout

    def ask(self, *arguments: str) -> str | None:
        """The answer to a question, or None if git has none."""
        finished = self._run(arguments)
        return None if finished.returncode else os.fsdecode(finished.stdout).strip()

    def listing(self, command: str, *arguments: str) -> list[str]:
        return os.fsdecode(self.read(command, "-z", *arguments)).split("\0")[:-1]

    def commit(self, ref: str) -> str | None:
        return self.ask("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")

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
                ["git", "cat-file", "--batch"],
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

    def _run(self, arguments: Sequence[str]) -> "subprocess.CompletedProcess[bytes]":
        try:
            return subprocess.run(
                # That setting names a program, and verifying must run none of a checkout's.
                ["git", "-c", "core.fsmonitor=", *arguments],
                cwd=self.root,
                env=self.environ,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                check=False,
            )
        except OSError as error:
            raise GitError(f"cannot run git in {self.root}: {error.strerror}") from error
