"""The review of turns as a library. The commands and the MCP tool are thin over it."""

import os
from pathlib import Path

from pytest_verel.bus.error_as_dict import returning_results
from pytest_verel.engine.settings import read_settings
from pytest_verel.errors import VerelError
from pytest_verel.graders.review.consensus import LEVELS
from pytest_verel.messages.text import clip, timestamp, unknown
from pytest_verel.system import llm
from pytest_verel.system.inputs import Checkout
from pytest_verel.system.masking import redacted
from pytest_verel.system.text_files import one_line
from verel_hooks.agents.turn_review.asking import Reviewer, notice_of
from verel_hooks.agents.turn_review.hooks import NOTHING
from verel_hooks.agents.turn_review.settings import ReviewSettings
from verel_hooks.agents.turn_review.state import TEST, Notice, ReviewState, edited, folder_of
from verel_hooks.agents.turn_review.transcript import logged_turn
from verel_hooks.project.locate import project_at
from verel_hooks.project.result_entries import NoticeJson, ReviewFindingJson
from verel_hooks.project.review_results import NoticesResult, ReviewStatusResult, TurnReviewResult

_as_result = returning_results("turn-review")


class TurnReview:
    """The reviews of one project's turns. Each method returns a dictionary with an `error`."""

    def __init__(self, repo: Path, chat: llm.Chat | None) -> None:
        self._repo, self._chat = repo.absolute(), chat

    @_as_result
    def status(self) -> ReviewStatusResult:
        """The settings, what came of the last review, and the notices that stand."""
        checkout = project_at(self._repo)
        terms, model, problem = _terms(checkout), None, None
        try:
            chosen = {llm.MODEL: terms.model} if terms.model else {}
            if not self._chat:
                endpoint = llm.Endpoint.configured_in({**os.environ, **chosen})
                model = endpoint.model or "the server's only model"
            terms.with_priorities(checkout)
        except VerelError as error:
            problem = str(error)
        last = max(_states(checkout).values(), key=lambda s: s.outcome_time, default=ReviewState())
        return {
            "enabled": terms.enabled,
            "model": model or terms.model or None,
            "reviews": terms.reviews,
            "agreement": terms.agreement,
            "problem": problem,
            "last": {"outcome": last.outcome, "time": timestamp(last.outcome_time)}
            if last.outcome
            else None,
            "notices": _notices(checkout),
        }

    @_as_result
    def turn(self, *, focus: str = "", transcript: str | None = None) -> TurnReviewResult:
        """Review the last turn now. Given a `transcript`, review that text and change no notice."""
        checkout = project_at(self._repo)
        reviewer = Reviewer(checkout, _terms(checkout), self._chat, focus)
        if transcript is not None:
            found = notice_of(reviewer.of_text(transcript))
        else:
            found = _review_last_turn(reviewer)
        return {"finding": _data(found) if found else None, "notices": _notices(checkout)}

    @_as_result
    def notice(self) -> NoticesResult:
        """The notices that stand, the oldest first. Each agent session has at most one."""
        return {"notices": _notices(project_at(self._repo))}

    @_as_result
    def clear(self) -> NoticesResult:
        """End every notice, and return those that stood."""
        checkout = project_at(self._repo)
        notices = _notices(checkout)
        (folder_of(checkout) / TEST).unlink(missing_ok=True)
        for file in _states(checkout):
            with edited(file) as state:
                state.replace_notice(None, "verel review clear")
        return {"notices": notices}

    @_as_result
    def test(self, level: str, text: str) -> NoticesResult:
        """Put up a notice that no review gave, beside any that stands."""
        if level.lower() not in LEVELS:
            raise VerelError(unknown("level", level, LEVELS))
        if not (text := one_line(redacted(text, os.environ))):
            raise VerelError("the notice's text is empty")
        checkout = project_at(self._repo)
        with edited(folder_of(checkout) / TEST) as state:
            state.notice = Notice(level.lower(), f"(a test) {clip(text, 1200)}")
        return {"notices": _notices(checkout)}


def _review_last_turn(reviewer: Reviewer) -> Notice | None:
    ended = {file: state for file, state in _states(reviewer.checkout).items() if state.ended}
    if not ended:
        raise VerelError("no agent has ended a turn here. Install the hooks, or give a transcript")
    file, before = max(ended.items(), key=lambda item: item[1].ended)
    found = notice_of(reviewer.of_turn(logged_turn(before.transcript)))
    with edited(file) as state:
        state.record(str(found or NOTHING))
        # A review that looked at one thing says nothing of the rest.
        if not reviewer.focus or _gravity(found) > _gravity(state.notice):
            state.replace_notice(found, "verel review turn")
    return found


def _gravity(notice: Notice | None) -> int:
    return LEVELS.index(notice.level) if notice else -1


def _terms(checkout: Checkout) -> ReviewSettings:
    return ReviewSettings.of(read_settings(checkout.upwards()))


def _states(checkout: Checkout) -> dict[Path, ReviewState]:
    return {file: ReviewState.load(file) for file in folder_of(checkout).glob("*.json")}


def _notices(checkout: Checkout) -> list[NoticeJson]:
    states = _states(checkout).values()
    found = (NoticeJson(**_data(s.notice), agent=s.agent or None) for s in states if s.notice)
    return sorted(found, key=lambda notice: notice["time"])


def _data(notice: Notice) -> ReviewFindingJson:
    return {"level": notice.level, "text": notice.text, "time": timestamp(notice.time)}
