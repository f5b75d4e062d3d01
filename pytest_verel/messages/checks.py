"""What the checks of a replayed test saw: its asserts, its `raises` blocks and its examples."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple


class CheckKind(Enum):
    #: Two operands must be the same, and either may be the expected one.
    EQUAL = "equal"
    #: A snapshot or a doctest. The expected text is the first operand, and the actual the second.
    RECORDED = "recorded"
    #: A block that must raise or warn. The first operand is what it did.
    RAISES = "raises"
    OTHER = "other"


class Leaf(NamedTuple):
    """A part of a value that has no parts of its own."""

    #: The way to it, such as `['lines'][3].price`.
    path: str
    #: Its repr, unless it is a string.
    text: str
    is_string: bool = False


@dataclass(frozen=True)
class Operand:
    source: str
    #: Its repr. None if the check never came to it.
    text: str | None = None
    leaves: Sequence[Leaf] = ()


@dataclass(frozen=True)
class CheckResult:
    #: Tells it from the other checks in the source.
    site: str
    statement: str
    kind: CheckKind
    operands: Sequence[Operand]
    has_failed: bool
    #: The exception that kept it from deciding, if one did.
    raised: str = ""
