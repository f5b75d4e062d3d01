"""Text that people wrote, however their editor saved it."""

import codecs
import re
from pathlib import Path

from pytest_verel.errors import SettingsError
from pytest_verel.system import limits


def read(file: Path) -> str:
    try:
        content = limits.SETTINGS.read(file)
    except OSError as error:
        raise SettingsError(f"cannot read {file}: {error.strerror}") from error
    if "\0" in (text := decode(content)):
        raise SettingsError(f"{file} is not text. Save it as UTF-8")
    return text


def decode(content: bytes) -> str:
    """With plain line ends, and no byte order mark."""
    is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = content.decode("utf-16" if is_wide else "utf-8")
    except UnicodeDecodeError:
        text = content.decode("cp1252", "replace")
    return re.sub(r"\r\n?", "\n", text.replace("\ufeff", ""))


def one_line(text: str) -> str:
    return " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", " ", text).split())
