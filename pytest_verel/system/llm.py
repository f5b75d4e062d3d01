"""Choose a model. Nothing is sent anywhere unless the user has named a provider or an address."""

import json
import math
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.util import find_spec
from itertools import islice
from typing import Any
from urllib.parse import urlsplit

from pytest_verel.errors import ModelError
from pytest_verel.messages.text import clip, unknown
from pytest_verel.system.files import config_home
from pytest_verel.system.masking import redacted
from pytest_verel.system.prompt_size import Messages

#: From messages, each with a `role`, its `content` and perhaps an `image`, to the model's reply.
Chat = Callable[[Messages], str]

PROVIDER, BASE_URL = "VEREL_LLM_PROVIDER", "VEREL_LLM_BASE_URL"
MODEL, TIMEOUT = "VEREL_CODER_MODEL", "VEREL_LLM_TIMEOUT"
_SECONDS = 300


@dataclass(frozen=True)
class _Provider:
    url: str
    #: Empty where the server says which it has, since a hosted model is retired within a year.
    model: str
    key_variable: str
    key_file: str
    #: Where it is found without a key.
    local_url: str | None = None


_PROVIDERS = {
    "ollama": _Provider(
        "https://ollama.com/v1",
        "",
        "OLLAMA_API_KEY",
        "ollama/key",
        "http://localhost:11434/v1",
    ),
    "openai": _Provider("https://api.openai.com/v1", "gpt-4o-mini", "OPENAI_API_KEY", "OpenAI/key"),
}


@dataclass(frozen=True)
class Endpoint:
    url: str
    #: Empty for the server's only one.
    model: str
    key: str | None = field(repr=False)
    #: For one answer, its retries included.
    seconds: float

    @property
    def is_ollama(self) -> bool:
        """Any other server shows it in its first answer."""
        parts = urlsplit(self.url)
        return parts.hostname == "ollama.com" or parts.port == 11434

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
        model = environ.get(MODEL, "").strip() or provider.model
        return cls(_checked(url), model, key, _seconds(environ))


def default_chat(environ: Mapping[str, str]) -> Chat:
    endpoint = Endpoint.configured_in(environ)
    if not find_spec("openai"):
        raise ModelError("calling a model needs an extra: install pytest-verel[llm]")
    from pytest_verel.system.model_client import ModelClient

    secrets = {**environ, "API_KEY": endpoint.key or ""}
    client = ModelClient(endpoint)

    def chat(messages: Messages) -> str:
        try:
            return client.ask(messages)
        except ModelError as error:
            said = clip(redacted(f"the model at {endpoint.url} {error}", secrets))
            raise type(error)(said) from None

    return redacting(chat, secrets)


def chosen_chat(own: Chat | None, environ: Mapping[str, str]) -> Chat:
    """Return the caller's own model, or else the configured one."""
    return redacting(own, environ) if own else default_chat(environ)


def redacting(chat: Chat, environ: Mapping[str, str]) -> Chat:
    """Wrap a chat, so that the secrets that we can recognise are masked in each message."""
    return lambda messages: chat(
        [{**message, "content": redacted(message["content"], environ)} for message in messages]
    )


def json_in(reply: str, key: str, *, parse_float: Callable[[str], Any] = float) -> Any:
    """Return the value of that key in the reply's JSON, ignoring prose around it, or None."""
    text, decoder = without_thinking(reply), json.JSONDecoder(strict=False, parse_float=parse_float)
    for start in islice(re.finditer(r"[{\[]", text), 200):
        with suppress(ValueError, LookupError, RecursionError):
            found = decoder.raw_decode(text, start.start())[0]
            if isinstance(found, dict):
                return found[key]
            if found and all(isinstance(each, dict) for each in found):  # the list by itself
                return found
    return None


def without_thinking(reply: object) -> str:
    """Return the reply without the `<think>` block that some models put first."""
    return str(reply).rpartition("</think>")[2].strip()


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
