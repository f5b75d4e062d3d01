"""The tests of other languages, as the engine offers them to a session."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol


@dataclass(frozen=True)
class ForeignResult:
    #: What to leave for the suite's own grader.
    note: Mapping[str, Any]
    #: The message, the file and the line, if it failed.
    failure: tuple[str, Path, int | None] | None = None
    is_skipped: bool = False


class ForeignSuite(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def files(self) -> Sequence[str]: ...

    def tests_in(self, file: Path) -> Mapping[str, int]:
        """Return each test's name with its line."""

    def run(
        self, file: Path, test: str, selected: Callable[[Path], Collection[str]]
    ) -> ForeignResult:
        """`selected` gives the names of the tests that this session is to run in a folder."""
