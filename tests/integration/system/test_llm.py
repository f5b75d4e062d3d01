"""The real SDK over HTTP. Only the model's replies are scripted."""

import json
import re

import pytest
from support.model_server import HANG_UP, SILENT, model_server, says
from support.projects import needs

from pytest_verel.errors import ModelError
from pytest_verel.system.llm import Endpoint, default_chat
from pytest_verel.system.masking import redacted
from pytest_verel.system.prompt_size import PromptTooLongError, Usage, fitted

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


LONG = "total = price * count\n" * 3000


@pytest.mark.parametrize(
    "reply",
    [
        (400, '{"error": {"code": "context_length_exceeded"}}'),
        (400, '{"error": "the request exceeds the available context size"}'),
        says("fine", usage={"prompt_tokens": 3000}),
        says("fine", usage={"prompt_tokens": 8192}),
    ],
)
def test_a_prompt_that_was_refused_or_cut_is_sent_again_shorter(reply):
    with model_server(reply, says("whole")) as (url, requests):
        assert fitted(lambda budget: ask(url, LONG[: 4 * budget]), 20_000) == "whole"
    assert [len(request["messages"][0]["content"]) for request in requests] == [66_000, 48_000]


def test_one_that_cannot_be_short_enough_is_refused():
    cut = says("fine", usage={"prompt_tokens": 4096})
    with model_server(cut) as (url, _), pytest.raises(PromptTooLongError, match="only 4096 tokens"):
        fitted(lambda budget: ask(url, LONG), 2000)


def test_ollama_is_asked_for_a_context_that_holds_the_prompt():
    own = {"message": {"content": "whole"}, "prompt_eval_count": 18_000, "eval_count": 2}
    replies = says("of a part", system_fingerprint="fp_ollama"), (200, json.dumps(own))
    usage = Usage()
    with model_server(*replies) as (url, requests):
        chat = usage.counting(default_chat({"VEREL_LLM_BASE_URL": url}))
        assert [chat([{"role": "user", "content": LONG}]) for _ in range(2)] == ["whole"] * 2

    assert [each["path"] for each in requests] == ["/v1/chat/completions", *["/api/chat"] * 2]
    assert (requests[1]["options"], requests[1]["truncate"]) == ({"num_ctx": 32768}, False)
    assert str(usage) == "2 model calls, 36,004 tokens"


def serving(*names):
    return (404, "no such model"), (200, json.dumps({"data": [{"id": name} for name in names]}))


def test_with_no_model_named_it_takes_the_servers_only_one():
    with model_server(*serving("coder", "nomic-embed-text"), says("hi")) as (url, requests):
        assert (ask(url), requests[-1]["model"]) == ("hi", "coder")


@pytest.mark.parametrize("named", ["", "retired"])
def test_a_choice_of_models_is_left_to_the_user(named):
    with model_server(*serving("b", "a")) as (url, _), pytest.raises(ModelError) as raised:
        ask(url, VEREL_CODER_MODEL=named)
    assert re.search(f"{named}.*set VEREL_CODER_MODEL to one of a.*b", str(raised.value))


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
