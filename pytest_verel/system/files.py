"""Writing files while other runs may be reading or writing them too.

An agent's hook waits for this module, so even `pathlib` is imported late.
"""

from __future__ import annotations

import os
import stat
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pathlib import Path
    from typing import IO

#: The variable in which a parent tells the gate its own `redirections()`.
REDIRECTIONS = "VEREL_REDIRECTIONS"
#: The mode of a file that holds failure text, and is not meant to be uploaded.
PRIVATE = 0o600


def config_home(environ: Mapping[str, str]) -> Path:
    return _home(environ.get("XDG_CONFIG_HOME", ""), "~/.config")


def cache_home(environ: Mapping[str, str]) -> Path:
    return _home(environ.get("XDG_CACHE_HOME", ""), "~/.cache")


def _home(chosen: str, default: str) -> Path:
    from pathlib import Path

    from pytest_verel.system.paths import typed

    # XDG says to ignore a relative path, which would let a checkout supply keys.
    paths = Path(chosen), typed(default)
    return next((path for path in paths if path.is_absolute()), Path(os.devnull))


def write_atomically(path: Path, data: bytes, *, mode: int = 0o666, replace: bool = True) -> None:
    """Write a whole file or none. Without `replace`, an existing one raises `FileExistsError`."""
    with replacing(path, mode=mode, replace=replace) as file:
        file.write(data)


@contextmanager
def replacing(path: Path, *, mode: int, replace: bool = True) -> Iterator[IO[bytes]]:
    """As `write_atomically`, for what is written in parts."""
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}.verel-draft")
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
        if replace:
            draft.replace(path)
        else:
            path.hardlink_to(draft)
    finally:
        draft.unlink(missing_ok=True)


def keep_private(path: Path | str) -> None:
    """Take all access from others. Where there is nothing yet, an empty file is made.

    One that exists is not opened, since closing it would drop this process's SQLite locks.
    """
    with suppress(OSError):  # it is there, or its writer will say what is wrong
        os.close(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, PRIVATE))
    with suppress(OSError):  # it is another user's, or the file system has no modes
        mode = os.stat(path).st_mode
        if mode & 0o077 and (stat.S_ISREG(mode) or stat.S_ISDIR(mode)):
            os.chmod(path, mode & 0o700)


def drafts_of(path: Path) -> Iterator[Path]:
    """Return the temporary files that `write_atomically` leaves when it is killed."""
    return path.parent.glob(f".{path.name}.*.verel-draft")


def remove_folder(folder: Path) -> None:
    """Remove as much of a folder as possible, even parts that a test has made read-only."""
    import shutil
    from pathlib import Path

    shutil.rmtree(folder, ignore_errors=True)
    for parent, names, _ in os.walk(folder):
        for inner in (Path(parent, name) for name in names):
            with suppress(OSError):
                if not inner.is_symlink():
                    inner.chmod(0o700)
    shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def locked(folder: Path | str, *, wait: bool = True) -> Iterator[bool]:
    """Keep other runs out of a folder. Yields False if one is in it and we would not wait."""
    if sys.platform == "win32":
        yield True
        return
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            busy = False
        except OSError as error:  # some network file systems have no locks at all
            busy = isinstance(error, BlockingIOError)
        yield not busy
    finally:
        os.close(descriptor)


def identity(status: os.stat_result) -> str:
    return f"{status.st_dev}:{status.st_ino}"


def redirections() -> list[str]:
    """The identities of the files that our stdout and stderr go to."""
    streams = []
    for descriptor in (1, 2):
        with suppress(OSError):
            streams.append(os.fstat(descriptor))
    return [identity(stream) for stream in streams if stat.S_ISREG(stream.st_mode)]
