"""Edit a user's file, and keep its line ends, byte order mark and permissions."""

import codecs
import stat
from dataclasses import dataclass
from pathlib import Path

from pytest_verel.system import toml_files
from pytest_verel.system.files import write_atomically


@dataclass(frozen=True)
class UserFile:
    path: Path
    #: Empty if there is no such file yet.
    content: bytes

    @classmethod
    def read(cls, path: Path) -> "UserFile":
        return cls(path, toml_files.read(path) if path.exists() else b"")

    @property
    def text(self) -> str:
        return toml_files.text_of(self.path, self.content).replace(self._newline, "\n")

    @property
    def _newline(self) -> str:
        """Mixed line ends pass through untranslated."""
        return "\r\n" if 0 < self.content.count(b"\r\n") == self.content.count(b"\n") else "\n"

    def write(self, text: str) -> None:
        target = self.path.resolve()
        mode = stat.S_IMODE(target.stat().st_mode) if target.exists() else None
        mark = codecs.BOM_UTF8 if self.content.startswith(codecs.BOM_UTF8) else b""
        write_atomically(target, mark + text.replace("\n", self._newline).encode())
        if mode:
            target.chmod(mode)
