"""Changes to files, as bytes. git's own patches would pass through its filters and line ends."""

import difflib
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Blob:
    #: For a link, where it leads.
    content: bytes
    is_executable: bool = False
    is_link: bool = False

    @classmethod
    def at(cls, file: Path) -> "Blob | None":
        if file.is_symlink():
            return cls(os.fsencode(file.readlink()), is_link=True)
        return cls(file.read_bytes(), bool(file.stat().st_mode & 0o100)) if file.is_file() else None


#: What each path, from the root, is to hold. None removes it.
Patch = Mapping[str, Blob | None]


def apply(patch: Patch, root: Path) -> None:
    """Apply a patch to a scratch copy. `apply_patch.py` is for the user's working tree."""
    for path in patch:
        file = root / path
        if file.is_symlink() or file.is_file():
            file.unlink()
    for path, blob in patch.items():
        if blob is None:
            continue
        file = root / path
        if file.is_dir():  # its files have just been removed
            for folder, _, _ in os.walk(file, topdown=False):
                Path(folder).rmdir()
        file.parent.mkdir(parents=True, exist_ok=True)
        if blob.is_link:
            file.symlink_to(os.fsdecode(blob.content))
        else:
            file.write_bytes(blob.content)
            file.chmod(0o755 if blob.is_executable else 0o644)


def render(patch: Patch, root: Path) -> bytes:
    """Return the diff for `git apply`. `root` holds the files as they were before."""
    return b"".join(
        line for path in sorted(patch) for line in _diff(path, Blob.at(root / path), patch[path])
    )


def _diff(path: str, old: Blob | None, new: Blob | None) -> Iterator[bytes]:
    name = os.fsencode(path)
    modes = [blob and (b"100755" if blob.is_executable else b"100644") for blob in (old, new)]
    yield b"diff --git a/%s b/%s\n" % (name, name)
    if not (old and new):
        yield b"%s file mode %s\n" % (b"new" if new else b"deleted", modes[bool(new)])
    elif modes[0] != modes[1]:
        yield b"old mode %s\nnew mode %s\n" % (modes[0], modes[1])
    before, after = (_lines(blob.content if blob else b"") for blob in (old, new))
    names = (b"a/" + name if old else b"/dev/null", b"b/" + name if new else b"/dev/null")
    for line in difflib.diff_bytes(difflib.unified_diff, before, after, *names):
        yield line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"


def _lines(content: bytes) -> list[bytes]:
    """Split lines as git does: a lone carriage return does not end one."""
    *whole, rest = content.split(b"\n")
    return [line + b"\n" for line in whole] + ([rest] if rest else [])
