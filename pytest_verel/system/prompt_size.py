"""Count what a model is asked, and fit a prompt to what it can read."""

import re
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from pytest_verel.errors import ModelError
from pytest_verel.messages.text import count

Messages = Sequence[Mapping[str, str]]
_T = TypeVar("_T")
#: With less than this, a prompt has no room for anything but its instructions.
_LEAST_TOKENS = 1000
#: For code. Prose has more.
_BYTES_PER_TOKEN = 3.5


class PromptTooLongError(ModelError):
    """The model would have read only a part of the prompt."""


class Reply(str):
    """A model's reply, with the server's own count of the prompt's tokens and the reply's."""

    counted: tuple[int, int] | None = None


def characters_in(tokens: int) -> int:
    return round(tokens * _BYTES_PER_TOKEN)


def tokens_in(text: str) -> int:
    """Estimate them."""
    return round(len(text.encode(errors="replace")) / _BYTES_PER_TOKEN)


def fitted(ask: Callable[[int], _T], tokens: int) -> _T:
    """Call `ask` with a budget of tokens, and with smaller ones while the model has no room."""
    while True:
        try:
            return ask(tokens)
        except PromptTooLongError:
            if (tokens := tokens * 3 // 5) < _LEAST_TOKENS:
                raise


def was_cut(messages: Messages, counted: int) -> bool:
    """Whether a server's count of the prompt's tokens shows that it dropped some."""
    text = "\n".join(message["content"] for message in messages)
    has_too_few = 512 <= counted < 0.9 * len(re.findall(r"\w+", text))  # a word takes one at least
    is_a_limit = any(abs(counted - 2**power) <= 8 for power in range(10, 21))
    return has_too_few or (is_a_limit and counted < 0.8 * tokens_in(text))


@dataclass
class Usage:
    calls: int = 0
    prompt_tokens: int = 0
    reply_tokens: int = 0
    #: Whether some tokens are our estimate, since the model gave no count.
    is_estimate: bool = False
    _lock: threading.Lock = field(default_factory=threading.Lock, repr=False, compare=False)

    def counting(self, chat: Callable[[Messages], str]) -> Callable[[Messages], str]:
        def counted_chat(messages: Messages) -> str:
            reply = chat(messages)
            counted = reply.counted if isinstance(reply, Reply) else None
            asked = sum(tokens_in(message["content"]) for message in messages)
            prompt, answer = counted or (asked, tokens_in(str(reply)))
            with self._lock:
                self.calls += 1
                self.prompt_tokens += prompt
                self.reply_tokens += answer
                self.is_estimate |= not counted
            return reply

        return counted_chat

    def __str__(self) -> str:
        about, total = "about " * self.is_estimate, self.prompt_tokens + self.reply_tokens
        return f"{count(self.calls, 'model call')}, {about}{total:,} tokens"
