"""Ask the review model about a turn."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from pytest_verel.bus.intent import REVIEW
from pytest_verel.errors import VerelError
from pytest_verel.graders.context import GraderContext
from pytest_verel.graders.review.consensus import TOKENS, Opinion, consult
from pytest_verel.outputs.artifacts import Artifacts
from pytest_verel.system import prompt_size
from pytest_verel.system.inputs import Checkout
from pytest_verel.system.llm import Chat
from pytest_verel.system.masking import Redactor
from verel_hooks.agents.turn_review import excerpt, transcript
from verel_hooks.agents.turn_review.log_formats import Step
from verel_hooks.agents.turn_review.settings import ReviewSettings
from verel_hooks.agents.turn_review.state import Notice

_TASK = (
    "You review one turn of a coding agent's work, as a second pair of eyes. Here is its "
    "transcript. Look for a wrong direction, a part of the request that was missed, and a claim "
    "that the tools' results do not bear out. `[...]` marks text that was cut for length, and "
    "`•••` a masked secret: neither is the agent's doing."
)
_EARLIER = " The finding of the last review comes first. Repeat it only if it still holds."


@dataclass(frozen=True)
class Reviewer:
    checkout: Checkout
    terms: ReviewSettings
    chat: Chat | None = None
    focus: str = ""

    def of_turn(self, turn: Sequence[Step], earlier: Notice | None = None) -> Opinion | None:
        show = partial(excerpt.of_turn, turn, self.terms.clip, Redactor.of(os.environ).text)
        if not earlier:
            return self._ask(_TASK, show)
        standing = excerpt.fenced("review", [str(earlier)])
        return self._ask(_TASK + _EARLIER, lambda room: f"{standing}\n{show(room)}")

    def of_text(self, text: str) -> Opinion | None:
        """Review the newest turn of an agent's log, or else the text as it is."""
        if not text.strip():
            raise VerelError("the transcript is empty")
        if turn := transcript.newest_turn(text):
            return self.of_turn(turn)
        return self._ask(_TASK, partial(excerpt.of_text, text, Redactor.of(os.environ).text))

    def _ask(self, task: str, show: Callable[[int], str]) -> Opinion | None:
        terms = self.terms.with_priorities(self.checkout)
        table = {"model": terms.model, "reviews": terms.reviews, "agreement": terms.agreement}
        drafts = Artifacts.at(None, self.checkout.folder).drafts
        context = GraderContext(self.checkout, {REVIEW: table}, os.environ, drafts, chat=self.chat)
        task += self.focus and f" Look above all at this: {self.focus}"
        ask = partial(consult, context, task, terms.priorities_text or "", seconds=terms.timeout)
        return prompt_size.fitted(
            lambda budget: ask(show(prompt_size.characters_in(budget))), TOKENS
        )


def notice_of(opinion: Opinion | None) -> Notice | None:
    return Notice(opinion.level, str(opinion)) if opinion else None
