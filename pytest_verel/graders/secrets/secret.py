"""What a search for secrets finds."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Secret:
    path: str
    line: int
    rule: str
    value: str = field(repr=False)
