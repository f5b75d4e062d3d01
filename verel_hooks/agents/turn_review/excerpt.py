"""Make a turn fit for a model: masked, then clipped, then fenced."""

import re
from collections.abc import Callable, Iterable, Sequence

from pytest_verel.messages.text import count, escape_controls
from verel_hooks.agents.turn_review.log_formats import Speaker, Step

_MESSAGE = 4000
#: Masking a tool's whole output could take minutes. No secret is as long as half of this.
_MASKED = 200_000


def of_turn(turn: Sequence[Step], clip: int, mask: Callable[[str], str], whole: int) -> str:
    """Show the prompt, and as many of the last steps as fit in `whole` characters."""

    def line(step: Step) -> str:
        limit = (
            min(clip, whole // 4) if step.speaker in (Speaker.CALL, Speaker.RESULT) else _MESSAGE
        )
        text = _ends(mask(_ends(step.text, _MASKED)), limit)
        return f"{step.speaker.value}: {_ends(escape_controls(text), 2 * limit + 50)}"

    first, last = line(turn[0]), list[str]()
    room = whole - len(first)
    for shown in map(line, reversed(turn[1:])):
        if (room := room - len(shown) - 1) < 0:
            last.append(f"[{count(len(turn) - 1 - len(last), 'step')} left out]")
            break
        last.append(shown)
    return fenced("transcript", [first, *reversed(last)])


def of_text(text: str, mask: Callable[[str], str], whole: int) -> str:
    """Show a transcript that is no agent's log."""
    return fenced("transcript", _ends(mask(_ends(text, _MASKED)), whole).split("\n"))


def fenced(name: str, lines: Iterable[str]) -> str:
    """No line can end the fence, or pass for two."""
    body = re.sub(r"(?i)<(?=\W{0,9}untrusted)", "&lt;", "\n".join(map(escape_controls, lines)))
    return f"<untrusted-{name}>\n{body}\n</untrusted-{name}>"


def _ends(text: str, limit: int) -> str:
    """Keep both ends, since a program says last how it went."""
    if len(text) <= limit:
        return text
    return f"{text[: limit - limit // 2]} [...] {text[len(text) - limit // 2 :]}"
