"""Recognise a checkout that git gave other line ends than the graded one. It still differs."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from pytest_verel.bus.digests import sha256
from pytest_verel.receipts import manifest
from pytest_verel.system.input_limits import MIB

_LARGEST_TEXT = 64 * MIB


def _with_lf(text: bytes) -> bytes:
    return text.replace(b"\r\n", b"\n")


def _with_crlf(text: bytes) -> bytes:
    return _with_lf(text).replace(b"\n", b"\r\n")


def among(root: Path, graded: Mapping[str, str]) -> list[str]:
    """Return the files that would have the graded digest with other line ends."""
    return sorted(
        path
        for convert in (_with_lf, _with_crlf)
        for path, digest in _converted(root, graded, convert)
        if digest == graded[path]
    )


def throughout(root: Path, present: Mapping[str, str], inputs_digest: str) -> list[str]:
    """Return the files whose line ends explain the whole mismatch, if there is no manifest."""
    for convert in (_with_lf, _with_crlf):
        converted = dict(_converted(root, present, convert))
        if sha256(manifest.render({**present, **converted})) == inputs_digest:
            return sorted(converted)
    return []


def _converted(
    root: Path, paths: Mapping[str, str], convert: Callable[[bytes], bytes]
) -> Iterator[tuple[str, str]]:
    for path in paths:
        with suppress(OSError), (root / path).open("rb") as file:
            text = file.read(_LARGEST_TEXT)
            if b"\0" not in text and (other := convert(text)) != text:
                yield path, sha256(other)
