"""What the review of turns keeps, in a file for each agent session in each working tree."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from pytest_verel.bus.digests import digest
from pytest_verel.errors import VerelError
from pytest_verel.system.files import PRIVATE, locked, write_atomically
from pytest_verel.system.inputs import Checkout
from verel_hooks.agents.turn_review.settings import ReviewSettings

#: This file holds the test notice, which every session reads.
TEST = "test.json"
_VERSION = 1


@dataclass(frozen=True)
class Notice:
    level: str
    text: str
    time: float = field(default_factory=time.time)

    def __str__(self) -> str:
        return f"[{self.level.upper()}] {self.text}"


@dataclass
class ReviewState:
    agent: str = ""
    #: The path of its log, and when its last turn ended.
    transcript: str = ""
    ended: float = 0
    #: The terms when the turn began, and whether that turn has yet to end.
    terms: ReviewSettings | None = None
    is_open: bool = False
    #: A digest of the last turn's prompt, and one of its tool calls at each review.
    reviewed: list[str] = field(default_factory=list)
    notice: Notice | None = None
    #: What came of the last review, and when.
    outcome: str = ""
    outcome_time: float = 0
    #: What the person has yet to be told.
    untold: list[str] = field(default_factory=list)

    @classmethod
    def load(cls, file: Path) -> "ReviewState":
        try:
            stored = json.loads(file.read_bytes())
            if stored["version"] > _VERSION:
                raise VerelError(f"{file} is from a later pytest-verel: upgrade, or remove it")
            fields = stored["review"]
            terms, notice = fields["terms"], fields["notice"]
            parts = {
                "terms": terms and ReviewSettings(**terms),
                "notice": notice and Notice(**notice),
            }
            return cls(**fields | parts)
        except FileNotFoundError:
            return cls()
        except (ValueError, TypeError, LookupError, RecursionError):
            return cls(untold=[f"{file} was damaged, so any notice in it is lost."])

    def record(self, outcome: str) -> None:
        self.outcome, self.outcome_time = outcome, time.time()

    def replace_notice(self, notice: Notice | None, command: str) -> None:
        """An agent can run commands too, so the person hears of each notice that one ends."""
        if self.notice:
            self.untold = [*self.untold, f"`{command}` ended this notice: {self.notice}"]
        self.notice = notice


def folder_of(checkout: Checkout) -> Path:
    name = digest([str(checkout.root), checkout.prefix])[:16]
    return checkout.state_folder() / "reviews" / name


@contextmanager
def edited(file: Path) -> Iterator[ReviewState]:
    """Change a state. A command may run beside a hook, so wait for no model in here."""
    file.parent.mkdir(parents=True, exist_ok=True)
    with locked(file.parent):
        state = ReviewState.load(file)
        before = replace(state)
        yield state
        if state != before:
            content = json.dumps({"version": _VERSION, "review": asdict(state)})
            write_atomically(file, content.encode(), mode=PRIVATE)
