"""Writing files so that no reader ever sees half of one."""

import os
import secrets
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


def relative(path: Path, root: Path) -> str | None:
    """The path as reports spell it, or None if it lies outside `root`."""
    # Tools resolve the links that lead to a project, but a link inside it is a name of its own.
    for spelling in (Path(os.path.normpath(path)), path.parent.resolve() / path.name):
        if spelling.is_relative_to(root):
            return spelling.relative_to(root).as_posix()
    return None
