"""Find the newest turn in an agent's log: all since the person's last prompt."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pytest_verel.errors import VerelError
from pytest_verel.system import text_files
from pytest_verel.system.input_limits import MIB
from verel_hooks.agents.turn_review.log_formats import Speaker, Step, steps_in

#: A long session's log has hundreds of megabytes, and the newest turn is at its end.
_TAIL = 32 * MIB


def read(path: str | Path) -> str:
    if not path:
        raise VerelError("the agent named no transcript")
    try:
        if not Path(path).is_file():
            raise VerelError(f"the transcript {path} is missing, or is no file")
        with Path(path).open("rb") as file:
            file.seek(max(Path(path).stat().st_size - _TAIL, 0))
            return text_files.decode(file.read(_TAIL))
    except OSError as error:
        raise VerelError(f"cannot read the transcript {path}: {error.strerror}") from error


def newest_turn(log: str, closing_words: str = "") -> list[Step]:
    """Return its steps, or none if this is no agent's log. A log may lag behind the stop hook."""
    found: dict[object, Step] = {}
    for record in _records(log):
        with suppress(RecursionError):
            for step in steps_in(record):
                found[(step.speaker, step.id) if step.id else len(found)] = step
    steps = [step for step in found.values() if step.text.strip()]
    prompts = [number for number, step in enumerate(steps) if step.speaker is Speaker.PERSON]
    turn, closing = steps[max(prompts, default=0) :], closing_words.strip()
    if (
        turn
        and closing
        and not (turn[-1].speaker is Speaker.AGENT and turn[-1].text.strip() in closing)
    ):
        turn.append(Step(Speaker.AGENT, closing))
    return turn


def logged_turn(path: str | Path, closing_words: str = "") -> list[Step]:
    if turn := newest_turn(read(path), closing_words):
        return turn
    raise VerelError(f"the transcript {path} holds no turn in a format that is known")


def _records(log: str) -> Iterator[object]:
    """Yield the one document, or else each line that is whole. The last may be half written."""
    with suppress(ValueError, RecursionError):
        yield json.loads(log)
        return
    for line in log.split("\n"):
        with suppress(ValueError, RecursionError):
            yield json.loads(line)
