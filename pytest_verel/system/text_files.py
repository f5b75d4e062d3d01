"""Read text files: UTF-8, or UTF-16 with a byte order mark, which PowerShell writes."""

import codecs
import re
from contextlib import suppress
from pathlib import Path

from pytest_verel.errors import SettingsError
from pytest_verel.system import input_limits


def read(file: Path) -> str:
    try:
        return decode_strictly(file, input_limits.SETTINGS.read(file))
    except OSError as error:
        raise SettingsError(f"cannot read {file}: {error.strerror}") from error


def decode_strictly(name: object, content: bytes) -> str:
    """Decode a file that a person wrote, or raise an error that names it."""
    with suppress(UnicodeDecodeError):
        if "\0" not in (text := decode(content, "strict")):
            return text
    raise SettingsError(f"{name} is not UTF-8 text. Save it as UTF-8")


def decode(content: bytes, errors: str = "replace") -> str:
    """Return the text with plain line ends and no byte order mark."""
    is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = content.decode("utf-16" if is_wide else "utf-8", errors)
    return re.sub(r"\r\n?", "\n", text.replace("\ufeff", ""))


def one_line(text: str) -> str:
    return " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", " ", text).split())
