"""The folder that a run leaves its results in."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from pytest_verel.errors import VerelError
from pytest_verel.receipts.names import ARTIFACTS, DEFAULT_FOLDER, RECEIPT, REPORT, artifacts_in
from pytest_verel.system.files import drafts_of, locked, write_atomically
from pytest_verel.system.paths import relative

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

    @property
    def drafts(self) -> Path:
        """For the checks that a model wrote, until somebody saves them."""
        return self.private / "checks"

    def paths_in(self, root: Path) -> list[str]:
        """Return our files' paths, if `--verel-dir` is an ordinary folder of the checkout."""
        marker = [self.folder / ".gitignore"] if self._is_marked() else []
        paths = (relative(file, root) for file in artifacts_in(self.folder) + marker)
        return [] if self.folder == self.private else [path for path in paths if path]

    def clear(self, unless_in: Iterable[Path] = ()) -> None:
        """Remove old artifacts, unless they are in a folder of `unless_in`, which will be read."""
        needed = {folder.resolve() for folder in unless_in} & {self.folder, self.folder.parent}
        with self._explained():
            if self.folder.is_dir() and not needed:
                with locked(self.folder):
                    self._remove()

    def create(self) -> None:
        with self._explained():
            self.folder.mkdir(parents=True, exist_ok=True)
            # In a folder that the user keeps other things in, this would hide them from git.
            if self.folder == self.private or not any(self.folder.iterdir()):
                write_atomically(self.folder / ".gitignore", _IGNORE_ALL)

    def write(self, files: Mapping[str, bytes]) -> None:
        self.create()  # again, since a test may have cleaned up after us
        with self._explained(), locked(self.folder):
            self._remove()
            try:
                order = [REPORT, *sorted(files.keys() - ARTIFACTS), *ARTIFACTS[1:]]
                for name in (name for name in order if name in files):
                    (self.folder / name).parent.mkdir(exist_ok=True)
                    write_atomically(self.folder / name, files[name])
            except BaseException:  # a report that says pass must not outlive a full disk
                with suppress(OSError):
                    self._remove()
                raise

    def _remove(self) -> None:
        present = [file for file in reversed(artifacts_in(self.folder)) if file.is_file()]
        if present and not (self.folder == self.private or self._is_marked() or self._has_report()):
            raise VerelError(f"{present[0]} is not ours to replace. Choose another --verel-dir.")
        drafts = (draft for name in ARTIFACTS for draft in drafts_of(self.folder / name))
        for file in [*present, *drafts]:
            file.unlink(missing_ok=True)

    def _is_marked(self) -> bool:
        marker = self.folder / ".gitignore"
        return marker.is_file() and marker.read_bytes() == _IGNORE_ALL

    def _has_report(self) -> bool:
        """Whether our report is there. It is written first and removed last."""
        with suppress(OSError), (self.folder / REPORT).open("rb") as report:
            return b'"verel-report/' in report.read(100)
        return False

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise VerelError(
                f"cannot write to {self.folder}: {error.strerror}. There is no receipt. "
                "Make room there, or choose another --verel-dir."
            ) from error
