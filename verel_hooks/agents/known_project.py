"""What the pre-tool hook found out about a project, kept so that the next call need not ask git.

A record names every file that it came from, and holds only while each is as it was.
`remember_project.py` writes it. Losing it only costs time.
"""

from __future__ import annotations

import json
import os
import stat
import time

from pytest_verel import __version__
from verel_hooks.gateway.tool_rules import ActionClass, ToolRules

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pathlib import Path

    from pytest_verel.system.git import Repository
    from pytest_verel.system.inputs import Checkout

#: This bounds what no listed file shows, such as a change to the user's own git settings.
_KEPT_SECONDS = 300
_MOST_RECORDS = 64
_LONGEST_CHECKED = 2**16
_PRIME = 2**30 - 35


class KnownProject:
    def __init__(self, root: str, folder: str, state_folder: str, rules: ToolRules) -> None:
        self._root, self.folder, self.state_folder, self.rules = root, folder, state_folder, rules

    @property
    def root(self) -> Path:
        from pathlib import Path

        return Path(self._root)

    @property
    def repository(self) -> Repository | None:
        return self._checkout().repository

    def content_at(self, commit: str | None, path: str) -> bytes | None:
        return self._checkout().content_at(commit, path)

    def _checkout(self) -> Checkout:
        """Only a git alias or a broken settings file needs git."""
        from verel_hooks.project.locate import project_at

        return project_at(self.root)


class Record:
    """The record for a hook of the project `repo`, whose agent works in `cwd`."""

    def __init__(self, repo: Path | str | None, cwd: str) -> None:
        self.home, self.cwd = os.path.realpath(repo or cwd), os.path.realpath(cwd)
        self.key = [__version__, self.home, self.cwd, repo is None]
        git = git_folders(self.home)
        self.state_folder = git and os.path.join(git[1], "verel")
        name = f"{checksum(ascii(self.key).encode()) % _MOST_RECORDS}.json"
        self.file = self.state_folder and os.path.join(self.state_folder, "known", name)

    def recall(self) -> KnownProject | None:
        if not (self.file and self.state_folder):
            return None
        try:
            with open(self.file, "rb") as file:
                stored = json.load(file)
            if stored["key"] != self.key or not 0 <= time.time() - stored["time"] < _KEPT_SECONDS:
                return None
            if any(stamp(path) != then for path, then in stored["stamps"].items()):
                return None
            overrides = {name: ActionClass(kind) for name, kind in stored["overrides"].items()}
            rules = ToolRules([*stored["deny"]], overrides)
            return KnownProject(stored["root"], stored["folder"], self.state_folder, rules)
        except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
            return None


def git_folders(folder: str) -> tuple[str, str] | None:
    """Guess git's folder for this worktree, and the one that all share."""
    while not os.path.lexists(own := os.path.join(folder, ".git")):
        if folder == (folder := os.path.dirname(folder)):
            return None
    if os.path.isfile(own):
        own = os.path.join(folder, first_line(own).removeprefix("gitdir: "))
    common = os.path.join(own, first_line(os.path.join(own, "commondir")))
    return os.path.realpath(own), os.path.realpath(common)


def first_line(path: str | Path) -> str:
    if not os.path.isfile(path):
        return ""
    with open(path, "rb") as file:
        return os.fsdecode(file.readline()).strip()


def stamp(path: str) -> list[int] | None:
    """File times are coarse, so a checksum tells two quick writes apart."""
    try:
        status = os.stat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    if not stat.S_ISREG(status.st_mode):
        return [status.st_ino]
    with open(path, "rb", buffering=0) as file:
        content = checksum(file.read(min(status.st_size, _LONGEST_CHECKED)))
    return [status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns, content]


def checksum(data: bytes) -> int:
    """It needs no library, and any of them takes longer to load than all of this module."""
    return int.from_bytes(data, "big") % _PRIME
