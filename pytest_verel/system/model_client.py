"""Call a model by OpenAI's chat protocol, or by Ollama's own. No prompt is cut in silence."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import openai

from pytest_verel.errors import ModelError
from pytest_verel.messages.text import some_of
from pytest_verel.system import prompt_size
from pytest_verel.system.llm import MODEL, TIMEOUT, Endpoint
from pytest_verel.system.prompt_size import Messages, PromptTooLongError, Reply
from pytest_verel.system.threads import in_background

_RETRIES = 3
#: A server with one model, such as llama.cpp's, takes any name.
_ANY_MODEL = "default"
#: Ollama reloads the model for each new size of context, so sizes are few.
_LEAST_CONTEXT, _FOR_THE_REPLY = 8192, 4096
_TOO_LONG = re.compile(
    r"context[ _](length|size|window)|prompt (is )?too long|too many tokens", re.I
)


class ModelClient:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint, self._model, self._is_ollama = endpoint, endpoint.model, endpoint.is_ollama
        self._context = _LEAST_CONTEXT

    def ask(self, messages: Messages) -> Reply:
        """Each error's text goes on from "the model"."""
        endpoint = self._endpoint
        try:
            # The SDK backs off after a lost connection, a 429 or a 5xx, and heeds Retry-After.
            with openai.OpenAI(
                base_url=endpoint.url,
                api_key=endpoint.key or "none",
                timeout=endpoint.seconds,
                max_retries=_RETRIES,
            ) as client:
                # The SDK's own time limit applies to each read, and this one to the whole call.
                return in_background(lambda: self._ask(client, messages)).result(endpoint.seconds)
        except (TimeoutError, openai.APITimeoutError):
            problem = f"gave no answer in {endpoint.seconds:g} s ({TIMEOUT} sets that)"
        except openai.APIConnectionError as error:
            problem = f"cannot be reached: {error.__cause__ or error}"
        except openai.APIStatusError as error:
            problem = f"answered {error.status_code}: {error.response.text}"
        except (openai.OpenAIError, ValueError, RecursionError) as error:
            problem = f"gave no usable answer: {error}"
        raise ModelError(problem)

    def _ask(self, client: openai.OpenAI, messages: Messages) -> Reply:
        asked = self._model
        try:
            reply = (self._of_ollama if self._is_ollama else self._of_openai)(client, messages)
        except openai.APIStatusError as error:
            said = f"answered {error.status_code}: {error.response.text}"
            if error.status_code == 413 or _TOO_LONG.search(said):
                raise PromptTooLongError(f"has no room for the prompt. It {said}") from None
            may_lack_it = error.status_code in (404, 410) or (
                error.status_code == 400 and not asked
            )
            names = _models(client) if may_lack_it else []
            if not names or asked in names:
                raise
            if asked or names[1:]:
                lack = f"is not called {asked!r}" if asked else "has to be named"
                raise ModelError(f"{lack}: set {MODEL} to one of {some_of(names, 10)}") from None
            self._model = names[0]
            return self._ask(client, messages)
        if reply.counted and prompt_size.was_cut(messages, reply.counted[0]):
            raise PromptTooLongError(f"read only {reply.counted[0]} tokens of a longer prompt")
        return reply

    def _of_openai(self, client: openai.OpenAI, messages: Messages) -> Reply:
        create: Callable[..., Any] = client.chat.completions.create
        answer = create(model=self._model or _ANY_MODEL, messages=[*map(_for_openai, messages)])
        if getattr(answer, "system_fingerprint", None) == "fp_ollama":
            with suppress(openai.NotFoundError):  # a proxy may pass on only this protocol
                reply, self._is_ollama = self._of_ollama(client, messages), True
                return reply
        try:  # the SDK does not check what comes with a 200
            choice, usage = answer.choices[0], getattr(answer, "usage", None)
            counts = [getattr(usage, name, None) for name in ("prompt_tokens", "completion_tokens")]
            return _reply(choice.message.content, choice.finish_reason, *counts)
        except (AttributeError, LookupError, TypeError):
            raise ValueError("it is no chat completion") from None

    def _of_ollama(self, client: openai.OpenAI, messages: Messages) -> Reply:
        """Its other protocol can neither ask for a larger context nor forbid cutting the prompt."""
        wanted = (
            1.5 * sum(prompt_size.tokens_in(each["content"]) for each in messages) + _FOR_THE_REPLY
        )
        while self._context < wanted:
            self._context *= 2
        body = {
            "model": self._model or _ANY_MODEL,
            "messages": [*map(_for_ollama, messages)],
            "options": {"num_ctx": self._context},
            **dict.fromkeys(["stream", "truncate", "shift"], False),
        }
        root = self._endpoint.url.rstrip("/").removesuffix("/v1")
        answer: Any = client.post(f"{root}/api/chat", cast_to=object, body=body)
        try:
            counts = answer.get("prompt_eval_count"), answer.get("eval_count")
            return _reply(answer["message"]["content"], answer.get("done_reason"), *counts)
        except (AttributeError, LookupError, TypeError):
            raise ValueError("it is no chat completion") from None


def _models(client: openai.OpenAI) -> list[str]:
    with suppress(openai.OpenAIError, AttributeError, TypeError, ValueError):
        listed = client.with_options(max_retries=0).models.list().data
        return sorted(model.id for model in listed if "embed" not in model.id)
    return []


def _reply(
    text: object, why_it_ended: object, prompt_tokens: object, reply_tokens: object
) -> Reply:
    if why_it_ended == "length":
        raise ValueError("it was cut off at the model's limit")
    if not (isinstance(text, str) and text.strip()):
        raise ValueError("it is empty")
    reply = Reply(text)
    if isinstance(prompt_tokens, int) and prompt_tokens:
        reply.counted = prompt_tokens, reply_tokens if isinstance(reply_tokens, int) else 0
    return reply


def _for_openai(message: Mapping[str, str]) -> Mapping[str, object]:
    if "image" not in message:
        return message
    text = {"type": "text", "text": message["content"]}
    image = {"type": "image_url", "image_url": {"url": message["image"]}}
    return {"role": message["role"], "content": [text, image]}


def _for_ollama(message: Mapping[str, str]) -> Mapping[str, object]:
    images = {"images": [message["image"].partition(",")[2]]} if "image" in message else {}
    return {"role": message["role"], "content": message["content"], **images}
