"""Private versions of outside files, without an overlay.

A run reads them through links in its scratch folders. Before it writes through a link, the link is
replaced: by a copy of the file, or by a real folder that links to each of the other's entries.
"""

from __future__ import annotations

import shutil
from contextlib import suppress

from .rules import Rules, is_inside, is_stream
from .unmocked import os, path


def resolve_for_writing(rules: Rules, file: str, *, follow: bool = True) -> str:
    """Return the real path that a write to this absolute path changes, after any such copying."""
    if is_stream(file):
        return file
    parent, name = path.split(file)
    if parent == file:
        return file
    real = path.normpath(path.join(resolve_for_writing(rules, parent), name))
    if not (follow and path.islink(real)):
        return real
    target = path.realpath(real)
    is_writable = rules.is_private_path(target) or is_inside(target, rules.allowed)
    if is_inside(real, rules.scratch) and not (is_writable or is_stream(target)):
        with suppress(OSError):  # then the write is refused
            replace_link(real)
            return real
    return target


def replace_link(link: str) -> None:
    target, draft = path.realpath(link), f"{link}.{os.urandom(4).hex()}.verel-draft"
    if path.isdir(target):
        names = os.listdir(target)
        os.mkdir(draft, os.stat(target).st_mode & 0o777 | 0o700)
        for name in names:
            os.symlink(path.join(target, name), path.join(draft, name))
    elif path.exists(target):
        shutil.copy2(target, draft)
    os.unlink(link)
    if path.exists(draft):
        os.rename(draft, link)
