"""The lines that a fix wrote. An agent's fix is often in no commit that could be shown.

Of a failing version only a checksum of each line is kept, since the line may hold a password.
"""

import os
import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice

from pytest_verel.messages.text import clip
from pytest_verel.system import source
from pytest_verel.system.git import Repository
from pytest_verel.system.masking import redacted
from pytest_verel.system.paths import is_source, is_test

_MAX_FILES, _LARGEST_FILE = 50, 200_000
#: More than this many lines are a rewrite, and some of them would only mislead.
_MAX_LINES = 6


def checksums(git: Repository, paths: Collection[str]) -> dict[str, list[int] | None]:
    """Of the changed files of a failing run. None is for a file that was not read."""
    texts = {path: _text(git, path) for path in islice(filter(is_source, paths), _MAX_FILES)}
    read = {path: [*_checksums(text)] for path, text in texts.items() if text is not None}
    return {path: read.get(path) for path in paths}


def written(
    git: Repository,
    paths: Collection[str],
    failed: Mapping[str, Sequence[int] | None],
    failed_head: str | None,
) -> list[str]:
    """Return the lines that these files lacked in the failing run, unless they are many."""
    lines: list[str] = []
    for path in sorted(filter(is_source, paths), key=lambda path: (is_test(path), path)):
        if path in failed:
            before = failed[path]
        else:
            committed = failed_head and git.content(failed_head, path)
            before = [*_checksums(source.decode(committed or b""))]
        if before is None or (text := _text(git, path)) is None:
            return []
        new = [*islice(_new_lines(path, text, {*before}), _MAX_LINES + 1)]
        if len(lines) + len(new) > _MAX_LINES:
            return lines if is_test(path) else []
        lines += new
    return lines


def _new_lines(path: str, text: str, before: Collection[int]) -> Iterator[str]:
    # A secret may span lines, so mask the whole text, and leave out each line that changes.
    safe = {*redacted(text, os.environ).split("\n")}
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip() and _checksum(line) not in before:
            yield f"{path}:{number} `{clip(line.strip(), 100) if line in safe else '...'}`"


def _text(git: Repository, path: str) -> str | None:
    file = git.root / path
    with suppress(OSError):
        if not (file.is_symlink() or (file.exists() and file.stat().st_size > _LARGEST_FILE)):
            return source.read_text(file)
    return None


def _checksums(text: str) -> set[int]:
    return {*map(_checksum, text.split("\n"))}


def _checksum(line: str) -> int:
    return zlib.crc32(line.rstrip().encode(errors="replace"))
