"""The folder that a run leaves its results in."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from pytest_verel.errors import VerelError
from pytest_verel.receipts.claim import DEFAULT_FOLDER, MANIFEST, RECEIPT, REPORT
from pytest_verel.system.files import locked, write_atomically
from pytest_verel.system.paths import relative

#: In the order of writing, each with a sign that a file of that name is ours.
_FILES = {
    REPORT: b'"verel-report/',
    MANIFEST: b"",
    "signer.pub": b"PUBLIC KEY",
    RECEIPT: b'"payloadType"',
}
_IGNORE_ALL = b"# Written by pytest-verel.\n*\n"


@dataclass(frozen=True)
class Artifacts:
    folder: Path

    @classmethod
    def at(cls, chosen: Path | None, rootdir: Path) -> "Artifacts":
        return cls((chosen or rootdir / DEFAULT_FOLDER).resolve())

    @property
    def receipt(self) -> Path:
        return self.folder / RECEIPT

    @property
    def private(self) -> Path:
        """A folder that holds nothing of the user's, and never counts as an input."""
        return self.folder if self.folder.name == DEFAULT_FOLDER else self.folder / DEFAULT_FOLDER

    def paths_in(self, root: Path) -> list[str]:
        """Our files, where the user has pointed us at an ordinary folder of the checkout."""
        names = [*_FILES, *([".gitignore"] if self._is_ours() else [])]
        paths = (relative(self.folder / name, root) for name in names)
        return [] if self.folder == self.private else [path for path in paths if path]

    def clear(self) -> None:
        with self._explained():
            files = [self.folder / name for name in reversed(_FILES)]
            for file in (file for file in files if file.is_file() and not self._is_ours()):
                if _FILES[file.name] not in file.read_bytes():
                    raise VerelError(f"{file} is not ours to replace. Choose another --verel-dir.")
            for file in files:
                file.unlink(missing_ok=True)

    def create(self) -> None:
        with self._explained():
            self.folder.mkdir(parents=True, exist_ok=True)
            # In a folder that the user keeps other things in, this would hide them from git.
            if self.folder == self.private or not any(self.folder.iterdir()):
                write_atomically(self.folder / ".gitignore", _IGNORE_ALL)

    def write(self, report: bytes, manifest: bytes, public_key: bytes, receipt: bytes) -> None:
        self.create()  # again, since a test may have cleaned up after us
        with self._explained(), locked(self.folder):
            self.receipt.unlink(missing_ok=True)
            for name, content in zip(_FILES, [report, manifest, public_key, receipt], strict=True):
                write_atomically(self.folder / name, content)

    def _is_ours(self) -> bool:
        marker = self.folder / ".gitignore"
        return self.folder == self.private or (
            marker.is_file() and marker.read_bytes() == _IGNORE_ALL
        )

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise VerelError(
                f"cannot write to {self.folder}: {error.strerror}. Choose another --verel-dir."
            ) from error
