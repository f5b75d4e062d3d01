"""What rewritten code in a replay is asked to do, and what it reports."""

from collections.abc import Collection
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

#: The folder, beside a copy of the project, that holds the request and the reports.
FOLDER = "verel-observed"
#: Each process appends to files whose names start so.
EVENT_FILES, TRIAL_FILES = "events-", "trials-"
#: The labels of the trials of a call's own arguments: as the code is, and with its checks off.
OWN, OWN_WITHOUT = "own", "own, without the checks"


@dataclass(frozen=True)
class ObserveRequest:
    #: The value checks that must not match, by their numbers.
    off: Collection[int] = ()
    #: Near inputs are tried for the calls in which these checks match, and for these calls.
    near_checks: Collection[int] = ()
    near_calls: Collection[str] = ()


class Happened(str, Enum):
    #: Of a value check. The detail of a match is the value that matched.
    MATCHED = "matched"
    MISSED = "missed"
    #: A new `raise` was reached after a check had been kept from matching.
    REJECTED = "rejected"
    #: Of a handler. The detail is the error, as for any that was raised.
    SWALLOWED = "swallowed"
    COMPLETED = "completed"
    RAISED = "raised"
    #: A statement had its effect, or gave the value that is the detail.
    DID = "did"
    GAVE = "gave"


class Event(NamedTuple):
    #: pytest's id of the test, less its parameters.
    test: str
    happened: Happened
    #: The number of a check or handler, or the label of a statement.
    about: str
    detail: str


class Trial(NamedTuple):
    """One more call of a function, with a test's arguments or some that are near them."""

    call: str
    #: How the arguments differ from the test's.
    label: str
    is_close: bool
    #: Digests of what it returned or raised, and of its arguments afterwards.
    outcome: tuple[str, str]
    #: A digest of the project's instructions that ran.
    path: str
    has_matched: bool
    #: Whether it came to the checks, and none matched.
    has_missed: bool


def row_name(key: object) -> str:
    """Spell a table's key without quotes or backslashes, which an f-string could not hold."""
    return ascii(key).encode().hex()
