"""Find the objects of Git LFS on this machine. Its own filter would download those that are not."""

import re
from pathlib import Path

from pytest_verel.system.git import Repository

_POINTER = re.compile(rb"version https://\S+\n(?P<extended>ext-.*\n)*oid sha256:([0-9a-f]{64})\n")


def is_pointer(content: bytes) -> bool:
    return bool(_POINTER.match(content))


def store_of(repository: Repository) -> Path:
    return repository.common_folder() / (repository.ask("config", "lfs.storage") or "lfs")


def local_object(store: Path, content: bytes) -> Path | None:
    """Return the file that a pointer stands for, if the store has it as it was committed."""
    if not (pointer := _POINTER.match(content)) or pointer["extended"]:
        return None
    name = pointer[2].decode()
    file = store / "objects" / name[:2] / name[2:4] / name
    return file if file.is_file() else None
