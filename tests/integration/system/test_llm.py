"""The real SDK over HTTP. Only the model's replies are scripted."""

import re

import pytest
from support.model_server import HANG_UP, SILENT, model_server, says
from support.projects import needs

from pytest_verel.errors import ModelError
from pytest_verel.system.llm import Endpoint, default_chat
from pytest_verel.system.masking import redacted

KEY = "key-of-the-provider"


def ask(url, text="hello", **environ):
    needs(module="openai")
    chat = default_chat({"VEREL_LLM_BASE_URL": url, "OLLAMA_API_KEY": KEY, **environ})
    return chat([{"role": "user", "content": text}])


def test_it_asks_the_configured_model_and_tells_it_no_secret():
    with model_server(says("hi")) as (url, requests):
        secrets = {"VEREL_CODER_MODEL": "tiny", "SHOP_TOKEN": "open sesame"}
        assert ask(url, f"{KEY}, open sesame!", **secrets) == "hi"

    messages = [{"role": "user", "content": "•••, •••!"}]
    expected = {"path": "/v1/chat/completions", "key": f"Bearer {KEY}", "model": "tiny"}
    assert requests == [expected | {"messages": messages}]


def test_it_backs_off_and_tries_again():
    with model_server(HANG_UP, (429, "{}"), (503, "{}"), says("at last")) as (url, requests):
        assert (ask(url), len(requests)) == ("at last", 4)


@pytest.mark.parametrize(
    ("reply", "cause", "attempts"),
    [
        ((500, "it broke"), "answered 500: it broke", 4),
        ((401, f"bad key {KEY}"), "answered 401: bad key •••", 1),
        ((200, "<html>"), "no usable answer", 1),
        ((200, '{"choices": []}'), "no chat completion", 1),
        (says(None), "empty", 1),
        (says("half", "length"), "cut off", 1),
    ],
)
def test_a_bad_reply_is_an_error_that_names_the_cause(reply, cause, attempts):
    with model_server(reply) as (url, requests), pytest.raises(ModelError, match=cause):
        ask(url)
    assert len(requests) == attempts


def test_a_model_that_never_answers_is_given_up():
    with model_server(SILENT) as (url, _), pytest.raises(ModelError, match=r"no answer in 0\.2 s"):
        ask(url, VEREL_LLM_TIMEOUT="0.2")


def test_where_each_provider_is_and_which_key_it_gets(tmp_path):
    def endpoint(**environ):
        found = Endpoint.configured_in({"XDG_CONFIG_HOME": str(tmp_path), **environ})
        return found.url, found.key

    ollama, own = {"VEREL_LLM_PROVIDER": "ollama"}, "http://127.0.0.1:1/v1"
    assert endpoint(**ollama) == ("http://localhost:11434/v1", None)
    assert endpoint(**ollama, OLLAMA_API_KEY="k") == ("https://ollama.com/v1", "k")
    assert endpoint(VEREL_LLM_BASE_URL=own, OPENAI_API_KEY="k") == (own, None)
    (tmp_path / "OpenAI").mkdir()
    (tmp_path / "OpenAI/key").write_bytes(b"\xef\xbb\xbfk\r\n")
    assert endpoint(VEREL_LLM_PROVIDER="OpenAI") == ("https://api.openai.com/v1", "k")


@pytest.mark.parametrize(
    ("environ", "cause"),
    [
        ({"OPENAI_API_KEY": "k"}, "no model is configured"),
        ({"VEREL_LLM_PROVIDER": "olama"}, "Did you mean 'ollama'"),
        ({"VEREL_LLM_PROVIDER": "openai"}, "set OPENAI_API_KEY"),
        ({"VEREL_LLM_BASE_URL": "localhost:8080"}, "must be an address"),
        ({"VEREL_LLM_PROVIDER": "ollama", "VEREL_LLM_TIMEOUT": "soon"}, "not 'soon'"),
    ],
)
def test_bad_configuration(environ, cause, tmp_path):
    with pytest.raises(ModelError, match=re.escape(cause)):
        Endpoint.configured_in({"XDG_CONFIG_HOME": str(tmp_path), **environ})


def test_secrets_go_and_code_stays():
    secrets = [
        'db_password: str = "hunter22"',
        '{"api_key": "hunter22"}',
        "postgres://shop:hunter22@db/shop",
        "Authorization: Bearer hunter22",
        "ghp_" + "hunter22" * 4,
        "-----BEGIN RSA PRIVATE" + " KEY-----\nhunter22\n-----END RSA PRIVATE KEY-----",
    ]
    code = 'token = next(tokens)\nif passed == "true":\n    password = read("prompt")\n'

    assert [text for text in secrets if "hunter22" in redacted(text, {})] == []
    assert redacted(code, {"KEYBOARD": "password"}) == code
