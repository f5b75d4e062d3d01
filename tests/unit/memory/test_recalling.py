"""Related recall, a model's answers, and recall that withholds."""

import pytest
from support.memory_model import Scripted, answering
from support.remembering import ok, texts, verified

from verel_hooks import api

CRITICAL = """
    [[tool.verel.memory.slots]]
    subject = "production"
    predicate = "region"
    critical = true
"""


@pytest.fixture
def ask(folder, memory):
    memory.remember("Bob", "works for", "Acme")
    memory.remember("Acme", "belongs to", "Carol")

    def answer(model, question="Who is the boss of Bob?"):
        return api.memory(folder.root, chat=model).recall(question, answer=True)

    return answer


def why(result):
    assert ok(result)["safe"] == (not result["reasons"])
    return [reason.partition(":")[0] for reason in result["reasons"]]


def test_related_recall_follows_live_values_for_three_hops_and_ends_in_a_cycle(folder, memory):
    for claim in ("start to gone", "start to one", "gone to lost", "one to Two", "one back start"):
        memory.remember(*claim.split())
    memory.remember("two", "to", "nothing, the three and more")
    api.memory(folder.root, scope="global").remember("three", "to", "four")
    memory.remember("four", "to", "five")
    assert texts(memory.recall("start", limit=1, related=True))[1:] == [
        *("start", "Two", "nothing, the three and more", "four")
    ]
    assert len(texts(memory.recall("start", limit=1))) == 1


def test_of_a_subject_with_many_values_those_that_the_query_names_are_followed(memory):
    memory.remember("Bob", "works for", "Acme")
    for number in range(20):
        memory.remember("Acme", f"office {number}", "somewhere")
    memory.remember("Acme", "owner", "Carol")
    found = texts(memory.recall("Bob works for which owner", limit=1, related=True))
    assert (found[:2], len(found)) == (["Acme", "Carol"], 11)


def test_an_answer_names_the_records_that_it_used(ask):
    found = ok(ask(answering("Carol", "Acme", "Carol")))
    assert (found["answer"], found["used"]) == ("Carol", [r["id"] for r in found["records"]])


def test_a_question_need_share_no_word_with_its_answer(ask):
    found = ok(ask(answering("Carol", "Carol"), "Who is the proprietor?"))
    assert (found["answer"], texts(found), found["omitted"]) == ("Carol", ["Carol"], 0)
    assert texts(ask(answering(None), "Who is the proprietor?")) == []


@pytest.mark.parametrize(
    ("reply", "note"),
    [
        ({"answer": None, "used": []}, None),
        ({"answer": None}, None),
        ({"answer": "Dave", "used": []}, "no record"),
        ({"answer": "Dave", "used": ["0123456789ab"]}, "not shown"),
        (
            lambda shown: {"answer": "D", "used": [*answering("", "Acme").reply(shown)["used"], 1]},
            "not shown",
        ),
    ],
)
def test_an_answer_without_real_records_is_no_answer(ask, reply, note):
    found = ok(ask(Scripted(reply)))
    assert (found["answer"], found["used"]) == (None, [])
    assert [note in each for each in found["notes"]] == [True] * bool(note)


@pytest.mark.parametrize("reply", ["Carol", {"answer": ["Carol"]}, {"answer": "C", "used": "1"}])
def test_a_reply_in_another_form_is_an_error(ask, reply):
    assert "not the JSON" in ask(Scripted(reply))["error"]


def test_the_model_is_called_only_when_asked_and_never_sees_a_retired_value(folder, memory, ask):
    model = answering("Initech", "Initech")
    ok(api.memory(folder.root, chat=model).recall("Bob"))
    empty = api.memory(folder.root, scope="empty", chat=model)
    assert (ok(empty.recall("Bob", answer=True))["answer"], model.shown) == (None, [])
    assert "no model is configured" in memory.recall("Bob", answer=True)["error"]
    memory.update("Bob", "works for", "Initech")
    assert (ask(model)["answer"], "for: Acme" in model.shown[0]) == ("Initech", False)


def test_safe_recall_gives_every_value_or_none(memory, tmp_path):
    assert why(memory.safe_recall("backups")) == ["unknown"]
    verified(memory, tmp_path, "backups", "kept for", "a month")
    memory.remember("backups", "failed", "on Friday", event=True)
    found = memory.safe_recall("backups")
    assert (why(found), texts(found)) == ([], ["a month"])
    assert why(memory.safe_recall("backups", budget=20))[-1] == "incomplete"

    memory.remember("backups", "bucket", "s3://vault")
    withheld = memory.safe_recall("backups bucket")
    assert (why(withheld), withheld["text"], withheld["records"]) == (["weak"], "", [])
    assert ("(backups bucket)" in str(withheld), "vault" in str(withheld)) == (True, False)
    lenient = {"allow_candidates": True, "min_belief": 0.5}
    assert why(memory.safe_recall("backups", **lenient)) == []
    memory.forget("backups", "kept for")
    assert why(memory.safe_recall("backups", **lenient)) == ["disputed"]


def test_a_critical_fact_does_not_pass_for_a_match(folder, tmp_path):
    memory = api.memory(folder.write({"pyproject.toml": CRITICAL}).root)
    verified(memory, tmp_path, "production", "region", "eu-west-1")
    assert (why(memory.safe_recall("backups")), why(memory.safe_recall("region"))) == (
        ["unknown"],
        [],
    )


def test_a_global_value_is_judged_in_its_own_scope(folder, memory, tmp_path):
    verified(api.memory(folder.root, scope="global"), tmp_path, "office", "is in", "Ghent")
    assert texts(memory.safe_recall("office")) == ["Ghent"]


def test_a_safe_answer_is_judged_by_the_records_that_it_used(folder, memory, ask, tmp_path):
    verified(memory, tmp_path, "Bob", "works for", "Acme")

    def safely(model):
        found = api.memory(folder.root, chat=model).safe_recall("Bob", answer=True)
        return why(found), found["answer"], texts(found)

    assert safely(answering("Acme", "Acme")) == ([], "Acme", ["Acme"])
    assert safely(answering("Carol", "Acme", "Carol")) == (["weak"], None, [])
    assert safely(answering(None)) == (["unknown"], None, [])
