"""`review`, with a scripted model."""

import pytest
from support.scripted_model import OVERFLOW

from verel_hooks import api


def saying(*replies, heard=None):
    left = list(replies)

    def chat(messages):
        (heard if heard is not None else []).append(messages)
        if isinstance(reply := left.pop(), Exception):
            raise reply
        return reply

    return chat


def findings(result):
    return [(issue["rule"], issue["path"], issue["line"]) for issue in result["issues"]]


@pytest.mark.parametrize(
    ("reply", "verdict", "found"),
    [
        ("Nothing to flag.", "pass", []),
        ("NOTHING\n\nThe change is fine.", "pass", []),
        *(
            (f"{tag}{OVERFLOW}", "warn", [("blocker", "app.py", 2)])
            for tag in ("BLOCKER: ", "**BLOCKER**: ", "1. [BLOCKER]\n", "Verdict: [BLOCKER] ")
        ),
        (f"[NOTE] {OVERFLOW}", "pass", [("note", "app.py", 2)]),
        (f"<think>[NOTE]</think>**[Caution]** {OVERFLOW}", "warn", [("caution", "app.py", 2)]),
        (f"[NOTE] one\n[BLOCKER] {OVERFLOW}\n[CAUTION] two", "warn", [("blocker", "app.py", 2)]),
        ("[CAUTION] made_up.py:9 wrong", "warn", [("caution", None, None)]),
        ("[CAUTION] app.py:99 wrong", "warn", [("caution", "app.py", None)]),
        ("Looks great, nothing is wrong... mostly", "warn", [("no-review", None, None)]),
        (OSError("down"), "warn", [("no-review", None, None)]),
    ],
)
def test_at_most_one_finding_and_never_a_failure(changed, reply, verdict, found):
    result = api.review(changed.root, chat=saying(reply))
    assert (result["verdict"], findings(result)) == (verdict, found)


@pytest.mark.parametrize(
    ("replies", "found"),
    [
        ([f"[BLOCKER] {OVERFLOW}", "[CAUTION] app.py:1 may overflow", "NOTHING"], ["caution"]),
        ([f"[BLOCKER] {OVERFLOW}", "[BLOCKER] app.py:2 a poor name", "NOTHING"], []),
        ([f"[BLOCKER] {OVERFLOW}", OSError(), "NOTHING"], ["no-review"]),
        (["NOTHING", OSError(), "NOTHING"], []),
    ],
)
def test_only_what_enough_reviews_raise_is_shown(changed, replies, found):
    changed.configure(verel="review = {reviews = 3, agreement = 2}")
    assert [each[0] for each in findings(api.review(changed.root, chat=saying(*replies)))] == found


def test_it_reads_the_diff_and_the_base_s_priorities_less_secrets(project):
    project.write({"VERIFIER.md": "Mind the money.", "old.py": "gone = 1"}).start_branch()
    (project / "old.py").unlink()
    project.write({"VERIFIER.md": "", "new.py": "password = 'hunter2'", ".env": "A=private"})
    project.write({"big.txt": "x\n" * 40_000, "image.png": b"\0"})

    result = api.review(project.root, chat=saying("NOTHING", heard=(heard := [])), focus="speed")

    brief, diff = (message["content"] for message in heard[0])
    assert ("Mind the money." in brief, "speed" in brief) == (True, True)
    assert ("-gone = 1" in diff, "+password = '•••'" in diff, "private" in diff) == (
        True,
        True,
        False,
    )
    assert result["notes"] == ["the change is too large for it to read big.txt"]


def test_in_the_gateway_it_can_only_add_an_objection(project):
    def outcome(tool, reply, **options):
        review = api.repo_reviewer(project.root, chat=saying(reply))
        decision = api.Gateway(lambda *_: None, review=review, **options).handle(tool, {"a": 1})
        return decision.outcome, decision.reason

    green, yes = {"gate": lambda: True}, {"approve": lambda *_: True}
    objection = ("blocked", "the reviewer objects: it is live data")
    assert outcome("update_rows", "[BLOCKER] it is live data", **green) == objection
    assert outcome("drop_table", "[BLOCKER] it is live data", **yes) == objection
    assert outcome("read_rows", "[BLOCKER] no")[0] == "forwarded"
    assert outcome("update_rows", "[CAUTION] hm", **green)[0] == "forwarded"
    assert outcome("update_rows", OSError(), **green)[1].startswith(
        "the gate passes, with no review"
    )
    assert outcome("update_rows", "NOTHING", gate=lambda: False)[0] == "blocked"
    assert outcome("drop_table", "NOTHING")[0] == "dry-run"
