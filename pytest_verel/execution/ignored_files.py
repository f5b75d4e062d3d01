"""Give a copy of the project the files that git ignores, since its code may need them."""

import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from enum import Enum
from pathlib import Path

from pytest_verel.system.inputs import is_environment
from pytest_verel.system.paths import relative

#: A folder that would take a path past this many entries is linked whole. `rglob` passes it over.
_MAX_ENTRIES = 100_000


class Use(Enum):
    """What will run in a copy. Each value is how many bytes and files of a path are copied."""

    #: A tool that only reads, and so gets links.
    READING = (0, 0)
    #: Tests, which are confined or the user's own. What is too large to copy is linked.
    TESTS = (100 * 2**20, 2_000)
    #: An unconfined program. A link would let it change the real file, so it gets none.
    COMMANDS = (2**30, _MAX_ENTRIES)


def add_ignored(root: Path, paths: Iterable[str], copy: Path, use: Use) -> None:
    for path in paths:
        with suppress(FileExistsError, NotADirectoryError):  # the copy has a file of that name
            (copy / path).parent.mkdir(parents=True, exist_ok=True)
            if not os.path.lexists(copy / path) and relative((copy / path).parent.resolve(), copy):
                _Transfer(root, copy, use).add(root / path, copy / path)


def link(name: Path, target: Path) -> None:
    with suppress(OSError):  # the copy has a file there, or Windows withholds the privilege
        name.symlink_to(target, target_is_directory=target.is_dir())


def link_like(source: Path, name: Path, root: Path, copy: Path) -> None:
    """Copy a link. One that leads into `root` leads to the same place in `copy`."""
    target = Path(os.path.realpath(source))
    inside = relative(target, root)
    link(name, target if inside is None else copy / inside)


class _Transfer:
    """Tests may remove and remake an ignored folder, so it is a real one as far as can be."""

    def __init__(self, root: Path, copy: Path, use: Use) -> None:
        self._root, self._copy, self._use = root, copy, use
        self._bytes_left, self._files_left = use.value
        self._entries_left = _MAX_ENTRIES

    def add(self, source: Path, target: Path) -> None:
        with suppress(PermissionError, FileNotFoundError):
            if source.is_symlink():
                link_like(source, target, self._root, self._copy)
            elif (
                source.name == "node_modules"
                or is_environment(source)
                or (not self._has_copied(source, target) and self._use is not Use.COMMANDS)
            ):
                link(target, source)

    def _has_copied(self, source: Path, target: Path) -> bool:
        if self._use is Use.READING:
            return False
        if source.is_dir():
            if len(children := sorted(source.iterdir())) > self._entries_left:
                return False
            self._entries_left -= len(children)
            target.mkdir()
            for child in children:
                self.add(child, target / child.name)
            return True
        if not (self._files_left and source.is_file()) or source.stat().st_size > self._bytes_left:
            return False
        self._bytes_left -= source.stat().st_size
        self._files_left -= 1
        shutil.copy2(source, target)
        return True
