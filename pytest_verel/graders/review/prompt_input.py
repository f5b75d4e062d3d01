"""What the reviewer reads: the change, and the project's priorities."""

import difflib
import os
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from pytest_verel.errors import SettingsError
from pytest_verel.graders.workspace import Workspace
from pytest_verel.system import text_files
from pytest_verel.system.change import differences
from pytest_verel.system.inputs import Checkout
from pytest_verel.system.masking import redacted
from pytest_verel.system.paths import is_source, lies_in

PRIORITIES = "VERIFIER.md"
_MAX_PRIORITIES, _LARGEST_FILE = 8000, 2**20


@dataclass
class Diff:
    text: str = ""
    #: The number of lines in each file that it shows.
    lengths: dict[str, int] = field(default_factory=dict)
    #: The text files that there was no room for.
    unread: list[str] = field(default_factory=list)


def diff_of(workspace: Workspace, characters: int) -> Diff:
    checkout, since, diff = workspace.checkout, workspace.since, Diff()
    deleted = differences(checkout, workspace.inputs, since)[1] if since else frozenset()
    paths = [*workspace.changed, *(path for path in deleted if lies_in(path, checkout.prefix))]
    for path in sorted(paths, key=lambda path: (not is_source(path), path)):
        file = workspace.root / path
        if file.is_symlink() or file.is_dir() or PurePosixPath(path).name.startswith(".env"):
            continue
        if file.exists() and file.stat().st_size > _LARGEST_FILE:
            diff.unread.append(path)
            continue
        before = text_files.decode(checkout.content_at(since, path) or b"").splitlines()
        after = text_files.decode(file.read_bytes()).splitlines() if file.exists() else []
        lines = difflib.unified_diff(before, after, path, path, n=5, lineterm="")
        hunks = "".join(f"{line}\n" for line in lines)
        if len(diff.text) + len(hunks) > characters and "\0" not in hunks:
            diff.unread.append(path)
        elif hunks and "\0" not in hunks:
            diff.text, diff.lengths[path] = diff.text + hunks, len(after)
    return diff


def priorities(checkout: Checkout, since: str | None, name: str = PRIORITIES) -> str:
    """Read the nearest `VERIFIER.md`, from the base if it has one: a change must not edit it."""
    paths = [(up / name).relative_to(checkout.root).as_posix() for up in checkout.upwards()]
    files = (checkout.root / path for path in paths)
    contents = [
        *(checkout.content_at(since, path) for path in paths),
        *(file.read_bytes() for file in files if file.is_file() and not file.is_symlink()),
    ]
    found = next((content for content in contents if content is not None), b"")
    if not found and name != PRIORITIES:
        raise SettingsError(f"the file of priorities, {name}, is missing or empty")
    text = text_files.decode_strictly(name, found).strip()
    return redacted(text, os.environ)[:_MAX_PRIORITIES]
