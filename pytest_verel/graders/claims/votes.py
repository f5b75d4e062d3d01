"""From the checks' votes to a ruling on their claim."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pytest_verel.messages.claims import HOLDS, NO_VOTE, UNVERIFIED, VIOLATED
from pytest_verel.messages.text import clip, count


@dataclass(frozen=True)
class Ballot:
    vote: str = NO_VOTE
    why: str = ""
    #: What Hypothesis says of the inputs.
    example: str = ""


@dataclass(frozen=True)
class Poll:
    ballots: Sequence[Ballot] = ()
    #: The fewest votes that decide. With two, one wrong check decides nothing, even alone.
    quorum: int = 2

    @property
    def standing(self) -> str:
        ayes, noes = len(self.cast(HOLDS)), len(self.cast(VIOLATED))
        if ayes == noes or max(ayes, noes) < self.quorum:
            return UNVERIFIED
        return HOLDS if ayes > noes else VIOLATED

    @property
    def counterexample(self) -> str | None:
        """The smallest of those that the failing properties shrank to."""
        examples = (_inputs(ballot.example) for ballot in self.cast(VIOLATED) if ballot.example)
        return min(examples, key=lambda example: (len(example), example), default=None)

    def cast(self, vote: str) -> list[Ballot]:
        return [ballot for ballot in self.ballots if ballot.vote == vote]

    def account(self) -> Iterator[str]:
        """Lines for a reader."""
        if self.counterexample:
            yield f"smallest counterexample: {clip(self.counterexample)}"
        ayes, noes = len(self.cast(HOLDS)), len(self.cast(VIOLATED))
        yield f"of {count(len(self.ballots), 'check')}, {noes} failed and {ayes} passed"
        if self.standing == UNVERIFIED:
            yield f"it takes a majority, and {count(self.quorum, 'vote')} at least"
        alike = defaultdict(list)
        for number, ballot in enumerate(self.ballots, 1):
            said = clip(" ".join(" ".join(ballot.why.splitlines()[:2]).split()), 250)
            if ballot.vote != HOLDS:
                alike[said if ballot.vote == VIOLATED else f"no vote, since {said}"].append(number)
        for said, numbers in alike.items():
            yield f"check {', '.join(map(str, numbers))}: {said}"


def _inputs(example: str) -> str:
    """From `Falsifying example: test_x( a=1, )`, whose first words differ between versions."""
    return re.sub(r"^[^(]*\( ?(.*?),? ?\)(?= Draw|$)", r"\1", example)
