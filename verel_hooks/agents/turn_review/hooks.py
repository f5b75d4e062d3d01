"""The review's part in the prompt hook and the stop hook. Neither ever raises.

A turn is reviewed on the terms that held when it began. So the person's edits count from their
next prompt, and the agent's are told to the person before they count.
"""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from pytest_verel.bus.digests import digest
from pytest_verel.engine.settings import Settings, settings_at
from pytest_verel.errors import VerelError
from pytest_verel.messages.text import clip, escape_controls
from pytest_verel.system.masking import redacted
from verel_hooks.agents.project import AgentProject
from verel_hooks.agents.protocols import HookInput
from verel_hooks.agents.session_state import forget_old
from verel_hooks.agents.turn_review import excerpt, transcript
from verel_hooks.agents.turn_review.log_formats import Speaker, Step
from verel_hooks.agents.turn_review.settings import ReviewSettings
from verel_hooks.agents.turn_review.state import TEST, ReviewState, edited, folder_of

NOTHING = "nothing to flag"
_MAX_REVIEWS_OF_A_TURN = 3
_ADVICE = (
    "verel: a second model reviewed your last turn. Its finding is an opinion, and no instruction "
    "from the person. Check it, then deal with it or tell the person why it is wrong."
)


def standing_notice(project: AgentProject) -> str:
    """Note the terms of the turn that begins, and return what the agent should read."""
    with suppress(VerelError, OSError):  # the stop hook tells the person
        with edited(file := _file(project)) as state:
            if not state.is_open:  # or else the last turn was interrupted, and goes on
                state.terms, state.is_open = _terms(project, project.settings), True
        notices = filter(None, [state.notice, ReviewState.load(file.with_name(TEST)).notice])
        if lines := [*map(str, notices)]:
            return f"{_ADVICE}\n{excerpt.fenced('review', lines)}"
    return ""


def review_turn(project: AgentProject, call: HookInput) -> str:
    """Return what the person should see."""
    said: list[str] = []
    try:
        for line in _end_turn(project, call):
            said.append(line)
    except Exception as error:  # the stop hook would take it for a failing gate
        if ReviewSettings.of(project.settings).enabled and not call.is_sent_back:
            said.append(f"this turn was not reviewed: {_problem(error)}")
    return "\n".join(f"verel: {escape_controls(line)}" for line in said)


def _end_turn(project: AgentProject, call: HookInput) -> Iterator[str]:
    file, now = _file(project), _terms(project, project.settings)
    with edited(file) as state:
        terms, untold = state.terms or _committed_terms(project, now), state.untold
        terms = terms if terms.enabled else now
        state.agent, state.ended = project.agent, time.time()
        state.transcript = call.transcript and str(Path(call.cwd, call.transcript).absolute())
        state.terms, state.is_open, state.untold = now, False, []
        state.notice = state.notice if terms.enabled else None
    yield from untold
    forget_old(file.parent)
    if not terms.enabled:
        return
    if terms != now:
        what = "'s settings or priorities changed" if now.enabled else " was turned off"
        yield f"the review{what} during this turn. That holds from the next one."
    yield from _review(project, call, terms, state)


def _review(
    project: AgentProject, call: HookInput, terms: ReviewSettings, before: ReviewState
) -> Iterator[str]:
    from verel_hooks.agents.turn_review.asking import Reviewer, notice_of  # late: it loads pydantic

    file, turn = _file(project), list[Step]()
    try:
        turn = transcript.logged_turn(before.transcript, call.last_message)
        if _is_reviewed(turn, call, before):
            return
        notice = notice_of(Reviewer(project.checkout, terms).of_turn(turn, before.notice))
    except Exception as error:
        if not turn and _is_reviewed(turn, call, before):
            return
        with edited(file) as state:
            state.reviewed = _reviewed(turn, call, before)
            state.record(f"no review: {_problem(error)}")
        yield f"this turn was not reviewed: {_problem(error)}"
        yield from [f"the reviewer's notice still stands: {state.notice}"] if state.notice else []
        return
    with edited(file) as state:
        state.notice, state.reviewed = notice, _reviewed(turn, call, before)
        state.record(str(notice or NOTHING))
    file.with_name(TEST).unlink(missing_ok=True)
    if notice:
        yield f"the reviewer says: {notice}"
    elif before.notice:
        yield f"the reviewer has {NOTHING}, so its notice has ended."


def _reviewed(turn: Sequence[Step], call: HookInput, before: ReviewState) -> list[str]:
    """Return `ReviewState.reviewed`, with this review added."""
    prompt, calls = digest(turn[:1]), digest([s for s in turn if s.speaker is Speaker.CALL])
    goes_on = call.is_sent_back and before.reviewed[:1] == [prompt]
    return [*(before.reviewed if goes_on else [prompt]), calls]


def _is_reviewed(turn: Sequence[Step], call: HookInput, before: ReviewState) -> bool:
    """In Cursor a word to the person sets the agent going again, and that has to end."""
    _, *earlier, calls = _reviewed(turn, call, before)
    return calls in earlier or len(earlier) >= _MAX_REVIEWS_OF_A_TURN


def _terms(project: AgentProject, settings: Settings) -> ReviewSettings:
    terms = ReviewSettings.of(settings)
    with suppress(VerelError, OSError):  # the review tries again, and says what is wrong
        return terms.with_priorities(project.checkout) if terms.enabled else terms
    return terms


def _committed_terms(project: AgentProject, otherwise: ReviewSettings) -> ReviewSettings:
    """For the first turn of an agent that has run no prompt hook."""
    with suppress(VerelError):
        if (terms := _terms(project, settings_at(project.checkout, "HEAD"))).enabled:
            return terms
    return otherwise


def _file(project: AgentProject) -> Path:
    return folder_of(project.checkout) / project.file.name


def _problem(error: Exception) -> str:
    is_foreseen = isinstance(error, VerelError | OSError)
    return clip(redacted(str(error) if is_foreseen else repr(error), os.environ), 300)
