"""Rename or link for a confined process, where only its confinement keeps the kernel from it.

Its scratch folders and overlays are separate mounts, and a hard link to an outside file would be
a way to change that file. A copy has the same effect for nearly every program.
"""

import os
import shutil
from pathlib import Path

from pytest_verel.execution.child.rules import Rules, is_inside
from pytest_verel.system.files import remove_folder


def is_across_mounts(rules: Rules, source: str, target: str) -> bool:
    mounts = [*rules.overlaid, *rules.scratch, *rules.allowed] if rules.overlaid else []
    around = (
        max((mount for mount in mounts if is_inside(path, [mount])), key=len, default="")
        for path in (source, target)
    )
    return len({*around}) > 1


def as_seen_by(pid: int, real: str) -> Path | None:
    """Return None if it lies behind a link, which would lead us out of that process's mounts."""
    root = Path(f"/proc/{pid}/root")
    inner = Path(real).relative_to("/")
    is_behind_a_link = any((root / up).is_symlink() for up in inner.parents[:-1])
    return None if is_behind_a_link else root / inner


def copy_over(source: Path, target: Path, *, is_link: bool) -> None:
    """The last step is the call itself, so that it is atomic and fails as it would have."""
    draft = target.with_name(f".{os.urandom(4).hex()}.verel-draft")
    try:
        if source.is_dir() and not (source.is_symlink() or is_link):
            shutil.copytree(source, draft, symlinks=True)
        else:
            shutil.copy2(source, draft, follow_symlinks=False)
        if is_link:
            os.link(draft, target, follow_symlinks=False)
        else:
            draft.rename(target)
            _remove(source)
    finally:
        _remove(draft)


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        remove_folder(path)
    else:
        path.unlink(missing_ok=True)
