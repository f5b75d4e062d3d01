"""How a check votes on a criterion or a rule, and what is decided of that claim."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

HOLDS, VIOLATED, NO_VOTE = "holds", "violated", "no vote"
UNVERIFIED = "unverified"


@dataclass(frozen=True)
class CheckRequest:
    check: str
    #: Starts the line that holds the result.
    seal: str
    #: The checkout's root, the project folder, and those of its entries that git does not ignore.
    root: str
    folder: str
    entries: Sequence[str]
    #: Where the project's modules are imported from, and their first names.
    roots: Sequence[str]
    packages: Sequence[str]
    test_files: Sequence[str]
    examples: int
    #: The file in whose place pytest collects the check. Without one, it runs with no settings,
    #: conftest or plugin of the project's.
    place: str | None = None
    #: The fixtures that it takes from that file.
    borrowed: Sequence[str] = ()
    #: The one kind of fake to run it with, if it is known to pass but cannot run twice.
    only_fake: int | None = None


@dataclass(frozen=True)
class CheckResult:
    vote: str = NO_VOTE
    why: str = ""
    #: What Hypothesis says of the inputs.
    example: str = ""
    #: What Python, a command or a router answered on the way to a failure. A missing name is there.
    complaints: list[str] = field(default_factory=list)
    #: Whether the project's own set-up failed, so that the check never started.
    failed_in_setup: bool = False
    #: If it passed but cannot run twice: the number of kinds of fake to try, each in a new process.
    fakes_to_try: int = 0


@dataclass(frozen=True)
class ClaimResult:
    claim: str
    #: `HOLDS`, `VIOLATED` or `UNVERIFIED`.
    standing: str
    account: str
    #: The place to show a reader.
    file: Path
    line: int | None
    #: The message of the issue that reports it, if one does.
    finding: str | None
