"""Writing files while other runs may be reading or writing them too."""

import os
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def write_atomically(path: Path, data: bytes, *, mode: int = 0o666, replace: bool = True) -> None:
    """Without `replace`, the first writer wins and the others get `FileExistsError`."""
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}.verel-draft")
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(data)
        if replace:
            draft.replace(path)
        else:
            path.hardlink_to(draft)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def locked(folder: Path, *, wait: bool = True) -> Iterator[bool]:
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
