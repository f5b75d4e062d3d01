"""When the model is asked, and when its earlier answers serve."""

import threading

from support.scripted_model import BILLING, OFF_BY_ONE, RIGHT, TICKET, Model, criteria, standings

from pytest_verel.system.prompt_size import PromptTooLongError, tokens_in
from verel_hooks import api


class OtherModel(Model):
    pass


def test_all_checks_are_asked_for_at_once_and_the_calls_are_counted(shop):
    model = Model(RIGHT, listing=criteria(*((f"Rule {n}", "10% off") for n in range(8))))
    together = threading.Barrier(24, timeout=60)

    def chat(messages):
        if model.heard:
            together.wait()
        return model(messages)

    result = api.spec(TICKET, repo=shop.root, chat=chat)
    assert standings(result) == ("pass", ["holds"] * 8)
    assert any(note.startswith("it took 25 model calls, about ") for note in result["notes"])


def test_answers_serve_until_the_model_or_an_interface_changes_and_never_in_ci(shop, monkeypatch):
    def calls(kind=Model):
        standings(api.spec(TICKET, repo=shop.root, chat=(model := kind(RIGHT))))
        return len(model.heard)

    shop.write({"billing.py": OFF_BY_ONE})
    assert calls() == 4
    assert {file.stat().st_mode & 0o077 for file in (shop / ".verel/checks").iterdir()} == {0}
    shop.write({"billing.py": BILLING})
    assert calls() == 0
    shop.write({"billing.py": OFF_BY_ONE.replace("fee", "tip")})
    assert calls() == 3
    assert calls(OtherModel) == 4
    monkeypatch.setenv("CI", "true")
    assert calls(OtherModel) == 4


def test_an_author_whose_check_cannot_run_is_told_why(shop):
    def chat(messages):
        is_told = "cannot import name 'price'" in messages[-1]["content"]
        return Model(RIGHT if is_told else RIGHT.replace("total", "price"))(messages)

    assert standings(api.spec(TICKET, repo=shop.root, chat=chat)) == ("pass", ["holds"])


def test_the_project_is_fitted_to_a_small_model_and_a_long_ticket_is_refused(shop):
    def chat(messages):
        if sum(tokens_in(message["content"]) for message in messages) > 2000:
            raise PromptTooLongError("the model reads only 2,000 tokens")
        return Model(RIGHT)(messages)

    shop.write({"wide.py": "".join(f"def step_{n}(a: int) -> int: ...\n" for n in range(2000))})
    refused = api.spec(TICKET + "More words. " * 1000, repo=shop.root, chat=chat)
    assert (refused["complete"], "only 2,000" in refused["issues"][0]["message"]) == (False, True)

    heard = []
    result = api.spec(TICKET, repo=shop.root, chat=lambda asked: heard.append(asked) or chat(asked))
    assert result["error"] is None
    assert any("it saw less of the project" in note for note in result["notes"])
    fitting = min((each[1]["content"] for each in heard[1:]), key=len)
    assert "def total(" in fitting
    assert "which did not fit" in fitting
