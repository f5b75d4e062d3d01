"""How a check votes on a criterion or a rule, and what is decided of that claim."""

from dataclasses import dataclass
from pathlib import Path

HOLDS, VIOLATED, NO_VOTE = "holds", "violated", "no vote"
UNVERIFIED = "unverified"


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
