"""Whose claim replaces whose value."""

import pytest
from support.remembering import ok, texts, verified

from verel_hooks import api

RANKED = ("authority", ["lead", "ci"])


@pytest.mark.parametrize("change", ["remember", "update", "forget"])
@pytest.mark.parametrize(
    ("policy", "holders", "source", "is_flagged"),
    [
        (["recency"], ["lead"], "bot", False),
        (RANKED, ["ci"], "lead", False),
        (RANKED, ["ci"], "ci", False),
        (RANKED, ["bot"], "other bot", False),
        (RANKED, ["lead"], "ci", True),
        (RANKED, ["ci"], "bot", True),
        (RANKED, ["bot", "lead"], "bot", True),
        (RANKED, ["lead (agent)"], "ci (agent)", True),
        (RANKED, ["lead (agent)"], "bot (member)", False),
        (["review"], ["ann"], "ann", False),
        (["review"], ["ann"], "bob", True),
        (["review"], ["ann", "bob"], "ann", True),
        (["review"], ["cli"], "cli", True),
    ],
)
def test_a_policy_binds_every_client(folder, memory, change, policy, holders, source, is_flagged):
    for holder in holders:
        memory.remember("db", "is", "old", source=holder)
    ok(api.memory(folder.root).set_policy(*policy))
    text = [] if change == "forget" else ["new"]
    outcome = ok(getattr(memory, change)("db", "is", *text, source=source))["outcome"]
    assert (outcome == "flagged", texts(memory.list())) == (
        is_flagged,
        ["old"] if is_flagged else text,
    )


def test_the_latest_policy_holds_in_its_own_scope_and_only_setting_it_changes_it(folder, memory):
    assert (memory.policy()["mode"], memory.policy()["record"]) == ("recency", None)
    memory.set_policy("review")
    record = ok(memory.set_policy(*RANKED, by="lead"))["record"]
    names = record["subject"], record["predicate"]
    assert memory.forget(*names)["outcome"] == "absent"
    assert "no live or flagged" in memory.reject(record["id"])["error"]
    assert memory.erase(record["id"])["erased"] == memory.expire(erase_after_days=0)["erased"] == 0
    assert texts(memory.recall("authority lead", history=True)) == texts(memory.list()) == []
    assert (memory.policy()["mode"], memory.policy()["ranking"]) == RANKED
    assert api.memory(folder.root, scope="other").policy()["mode"] == "recency"
    assert memory.audit()["intact"]


def test_neither_an_expiry_nor_the_highest_rank_gets_round_a_protection(memory, tmp_path):
    memory.set_policy(*RANKED)
    for source in ("bot", "lead"):
        memory.remember("db", "is", "ours", source=source)
    again = memory.remember("db", "is", "ours", source="bot", expires_in_days=0)
    assert again["record"]["expires"] is None
    verified(memory, tmp_path, "auth", "is", "JWT")
    assert memory.remember("auth", "is", "none", source="lead")["outcome"] == "flagged"


@pytest.mark.parametrize(
    ("policy", "cause"),
    [
        (["reveiw"], "Did you mean 'review'"),
        (["authority"], "name the sources"),
        (["review", ["ann"]], "only the policy authority"),
        (["authority", ["ann", "ann"]], "twice"),
        (["authority", ["ann,bob"]], "each by itself"),
        (["authority", [1]], "list of them"),
    ],
)
def test_a_wrong_policy_is_refused(memory, policy, cause):
    assert (cause in memory.set_policy(*policy)["error"], memory.policy()["record"]) == (True, None)
