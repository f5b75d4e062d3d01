"""What `verel heal` learns from running the failing tests again."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

RESULTS = "tests.jsonl"


@dataclass(frozen=True)
class Request:
    #: The repository's root, from which the results' paths start.
    root: str
    #: The ids of the failing tests, and of the files that cannot be collected.
    failing: Sequence[str]


class Frame(NamedTuple):
    path: str
    line: int
    function: str
    #: Each is `name = value`, with secrets masked.
    values: Sequence[str]


class Raised(NamedTuple):
    message: str
    #: The project's own frames, the outermost first.
    frames: Sequence[Frame]


@dataclass
class SeenTest:
    id: str
    #: The exception that failed it, and then its causes. It is empty if the test did not fail.
    errors: list[Raised] = field(default_factory=list)
    #: Each function of the project that ran, by its file and first line.
    called: list[tuple[str, int]] = field(default_factory=list)
