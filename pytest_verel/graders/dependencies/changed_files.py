"""The files of a change, before it and now."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import PurePosixPath

from pytest_verel.system.inputs import Checkout
from pytest_verel.system.paths import lies_in
from pytest_verel.system.source import decode, read_text


@dataclass(frozen=True)
class ChangedFiles:
    checkout: Checkout
    inputs: Collection[str]
    base: str
    #: What was added, edited or deleted.
    paths: Collection[str]

    def before(self, path: str) -> str:
        return decode(self.checkout.content_at(self.base, path) or b"")

    def now(self, path: str) -> str:
        return read_text(self.checkout.root / path)

    def is_near(self, path: str) -> bool:
        """Whether it is in the project or above it, and not another project's of the repository."""
        folder = PurePosixPath(path).parent
        folder = folder.parent if folder.name == "requirements" else folder
        return lies_in(path, self.checkout.prefix) or lies_in(self.checkout.prefix, str(folder))
