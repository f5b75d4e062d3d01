"""Count the checks' votes, and decide whether their claim holds."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pytest_verel.messages.claims import HOLDS, UNVERIFIED, VIOLATED, CheckResult
from pytest_verel.messages.text import clip, count


@dataclass(frozen=True)
class VoteCount:
    results: Sequence[CheckResult] = ()
    #: The fewest votes that decide. With two, one wrong check decides nothing, even alone.
    quorum: int = 2

    @property
    def status(self) -> str:
        passed, failed = len(self.with_vote(HOLDS)), len(self.with_vote(VIOLATED))
        if passed == failed or max(passed, failed) < self.quorum:
            return UNVERIFIED
        return HOLDS if passed > failed else VIOLATED

    @property
    def counterexample(self) -> str | None:
        """The smallest of those that the failing properties shrank to."""
        examples = (_inputs(each.example) for each in self.with_vote(VIOLATED) if each.example)
        return min(examples, key=lambda example: (len(example), example), default=None)

    def with_vote(self, vote: str) -> list[CheckResult]:
        return [result for result in self.results if result.vote == vote]

    def explanation(self) -> Iterator[str]:
        """Yield the lines that explain the result to a reader."""
        if self.counterexample:
            yield f"smallest counterexample: {clip(self.counterexample)}"
        passed, failed = len(self.with_vote(HOLDS)), len(self.with_vote(VIOLATED))
        yield f"of {count(len(self.results), 'check')}, {failed} failed and {passed} passed"
        if self.status == UNVERIFIED:
            yield f"it takes a majority, and {count(self.quorum, 'vote')} at least"
        alike = defaultdict(list)
        for number, result in enumerate(self.results, 1):
            said = clip(result.why, 1500)
            if result.vote != HOLDS:
                alike[said if result.vote == VIOLATED else f"no vote, since {said}"].append(number)
        for said, numbers in alike.items():
            first, *rest = said.split("\n")
            yield f"check {', '.join(map(str, numbers))}: {first}"
            yield from (f"  {line}" for line in rest)


def _inputs(example: str) -> str:
    """Extract `a=1` from `Falsifying example: test_x( a=1, )`, whose first words vary."""
    return re.sub(r"^[^(]*\( ?(.*?),? ?\)(?= Draw|$)", r"\1", example)
