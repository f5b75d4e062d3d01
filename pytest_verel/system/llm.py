"""The model client. Nothing is sent anywhere unless the user has named a provider or an address."""

import json
import math
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any
from urllib.parse import urlsplit

from pytest_verel.errors import ModelError
from pytest_verel.messages.text import clip, unknown
from pytest_verel.system.files import config_home
from pytest_verel.system.masking import redacted
from pytest_verel.system.threads import in_background

#: From messages, each with a `role`, its `content` and perhaps an `image`, to the model's reply.
Chat = Callable[[Sequence[Mapping[str, str]]], str]

PROVIDER, BASE_URL = "VEREL_LLM_PROVIDER", "VEREL_LLM_BASE_URL"
MODEL, TIMEOUT = "VEREL_CODER_MODEL", "VEREL_LLM_TIMEOUT"
_RETRIES = 3
_SECONDS = 300


@dataclass(frozen=True)
class _Provider:
    url: str
    model: str
    key_variable: str
    key_file: str
    #: Where it is found without a key.
    local_url: str | None = None


_PROVIDERS = {
    "ollama": _Provider(
        "https://ollama.com/v1",
        "qwen3-coder:480b",
        "OLLAMA_API_KEY",
        "ollama/key",
        "http://localhost:11434/v1",
    ),
    "openai": _Provider("https://api.openai.com/v1", "gpt-4o-mini", "OPENAI_API_KEY", "OpenAI/key"),
}


@dataclass(frozen=True)
class Endpoint:
    url: str
    model: str
    key: str | None = field(repr=False)
    #: For one answer, its retries included.
    seconds: float

    @classmethod
    def configured_in(cls, environ: Mapping[str, str]) -> "Endpoint":
        name, url = environ.get(PROVIDER, "").strip().lower(), environ.get(BASE_URL, "").strip()
        if not (name or url):
            raise ModelError(f"no model is configured: set {PROVIDER} or {BASE_URL}")
        if name and name not in _PROVIDERS:
            raise ModelError(f"{PROVIDER}: {unknown('provider', name, _PROVIDERS)}")
        provider = _PROVIDERS[name or "ollama"]
        key = _key(provider, environ)
        url = url or (provider.url if key else provider.local_url) or ""
        if not url:
            file = config_home(environ) / provider.key_file
            raise ModelError(f"{name} needs a key: set {provider.key_variable}, or write {file}")
        return cls(_checked(url), environ.get(MODEL) or provider.model, key, _seconds(environ))


def default_chat(environ: Mapping[str, str]) -> Chat:
    endpoint = Endpoint.configured_in(environ)
    try:
        import openai
    except ImportError:
        raise ModelError("calling a model needs an extra: install pytest-verel[llm]") from None
    secrets = {**environ, "API_KEY": endpoint.key or ""}

    def chat(given: Sequence[Mapping[str, str]]) -> str:
        messages = [*map(_with_its_image, given)]
        try:
            # The SDK backs off after a lost connection, a 429 or a 5xx, and heeds Retry-After.
            with openai.OpenAI(
                base_url=endpoint.url,
                api_key=endpoint.key or "none",
                timeout=endpoint.seconds,
                max_retries=_RETRIES,
            ) as client:
                create: Callable[..., object] = client.chat.completions.create
                # The SDK's own time limit applies to each read, and this one to the whole call.
                answer = in_background(lambda: create(model=endpoint.model, messages=messages))
                return _text_of(answer.result(endpoint.seconds))
        except (TimeoutError, openai.APITimeoutError):
            problem = f"gave no answer in {endpoint.seconds:g} s ({TIMEOUT} sets that)"
        except openai.APIConnectionError as error:
            problem = f"cannot be reached: {error.__cause__ or error}"
        except openai.APIStatusError as error:
            problem = f"answered {error.status_code}: {error.response.text}"
        except (openai.OpenAIError, ValueError, RecursionError) as error:
            problem = f"gave no usable answer: {error}"
        raise ModelError(clip(redacted(f"the model at {endpoint.url} {problem}", secrets)))

    return redacting(chat, secrets)


def chosen_chat(own: Chat | None, environ: Mapping[str, str]) -> Chat:
    """Return the caller's own model, or else the configured one."""
    return redacting(own, environ) if own else default_chat(environ)


def redacting(chat: Chat, environ: Mapping[str, str]) -> Chat:
    """Wrap a chat, so that the secrets that we can recognise are masked in each message."""
    return lambda messages: chat(
        [{**message, "content": redacted(message["content"], environ)} for message in messages]
    )


def json_in(reply: str, key: str) -> Any:
    """Return the value of that key in the reply's JSON, ignoring prose around it, or None."""
    text = without_thinking(reply)
    for start in islice(re.finditer(r"[{\[]", text), 200):
        with suppress(ValueError, LookupError, RecursionError):
            found = json.JSONDecoder(strict=False).raw_decode(text, start.start())[0]
            if isinstance(found, dict):
                return found[key]
            if found and all(isinstance(each, dict) for each in found):  # the list by itself
                return found
    return None


def without_thinking(reply: object) -> str:
    """Return the reply without the `<think>` block that some models put first."""
    return str(reply).rpartition("</think>")[2].strip()


def _with_its_image(message: Mapping[str, str]) -> Mapping[str, object]:
    if "image" not in message:
        return message
    text = {"type": "text", "text": message["content"]}
    image = {"type": "image_url", "image_url": {"url": message["image"]}}
    return {"role": message["role"], "content": [text, image]}


def _text_of(completion: Any) -> str:
    """Return the completion's text. The SDK does not check what comes with a 200."""
    try:
        choice = completion.choices[0]
        text, is_cut = choice.message.content, choice.finish_reason == "length"
    except (AttributeError, LookupError, TypeError):
        raise ValueError("it is no chat completion") from None
    if is_cut:
        raise ValueError("it was cut off at the model's limit")
    if not (isinstance(text, str) and text.strip()):
        raise ValueError("it is empty")
    return text


def _key(provider: _Provider, environ: Mapping[str, str]) -> str | None:
    key, file = environ.get(provider.key_variable, ""), config_home(environ) / provider.key_file
    if not key.strip() and file.is_file():
        key = file.read_text("utf-8-sig", "replace")
    if not (key.strip().isascii() and key.strip().isprintable()):
        raise ModelError(f"{provider.key_variable} or {file} holds more than a key")
    return key.strip() or None


def _checked(url: str) -> str:
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return url
    raise ModelError(f"{BASE_URL} must be an address such as http://localhost:8080/v1")


def _seconds(environ: Mapping[str, str]) -> float:
    try:
        seconds = float(environ.get(TIMEOUT) or _SECONDS)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds < 1e6:
        raise ModelError(f"{TIMEOUT} must be a number of seconds, not {environ[TIMEOUT]!r}")
    return seconds
