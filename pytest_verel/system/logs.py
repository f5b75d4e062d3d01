"""A file that takes a program's output, and is kept."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from pytest_verel.system.files import PRIVATE, keep_private, replacing
from pytest_verel.system.masking import Redactor

_BYTES_AT_ONCE = 2**22


@contextmanager
def kept_log(file: Path) -> Iterator[IO[bytes]]:
    """Open a log for a program to write to. It is private at once, and masked when closed."""
    keep_private(file)
    try:
        with file.open("wb") as output:
            yield output
    finally:
        with suppress(OSError):
            _redact(file, Redactor.of(os.environ))


def _redact(file: Path, redactor: Redactor) -> None:
    with replacing(file, mode=PRIVATE) as masked, file.open("rb") as plain:
        while lines := plain.readlines(_BYTES_AT_ONCE):
            text = b"".join(lines).decode("utf-8", "surrogateescape")
            masked.write(redactor.source(text).encode("utf-8", "surrogateescape"))
