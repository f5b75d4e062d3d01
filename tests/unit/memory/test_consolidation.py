"""Failures become rules and principles, and counterexamples revise them."""

from support.remembering import DATES, fail, ok, receipt_for, steps

from verel_hooks import api

MISSING = "KeyError: 'timezone'"


def live(memory, kind):
    records = ok(memory.export())["records"]
    return [record for record in records if (record["kind"], record["status"]) == (kind, "live")]


def test_only_what_recurs_and_says_something_becomes_a_rule(memory):
    fail(memory, "a.py", "one")
    fail(memory, "b.py", "two")
    fail(memory, "c.py", "three", "four", said="assert 1 == 2")
    assert steps(memory.consolidate()) == []
    fail(memory, "c.py", "three", said="assert 5 == 6")
    assert steps(memory.consolidate()) == [("derived", "assertion")]
    assert live(memory, "rule")[0]["when"] == ["assert", "three"]
    fail(memory, "a.py", "one")
    assert len(memory.recall("one")["records"]) == 1


def test_no_amount_of_evidence_confers_trust(memory):
    fail(memory, "shop/clock.py", "due", "late")
    memory.consolidate()
    fail(memory, "shop/clock.py", *(f"more{n}" for n in range(8)))
    assert steps(memory.consolidate()) == [("strengthened", "TypeError")]
    (rule,) = live(memory, "rule")
    assert (rule["belief"], rule["trust"], len(rule["evidence"])) == (0.917, "candidate", 10)


def test_counterexamples_weaken_then_split_a_rule_and_that_travels_up(memory, tmp_path):
    fail(memory, "shop/clock.py", "due", "late")
    fail(memory, "shop/clock.py", "zones", "dst", said=MISSING)
    fail(memory, "shop/money.py", "tax", "total", said="ValueError: negative amount")
    assert steps(memory.consolidate())[3:] == [("derived", "shop/clock.py"), ("derived", "shop/")]
    memory.verify(receipt_for(tmp_path / "r.json", *live(memory, "principle")))
    beliefs = [principle["belief"] for principle in live(memory, "principle")]

    fail(memory, "io/reader.py", "csv_rows")
    assert steps(memory.consolidate()) == [
        ("weakened", name) for name in ("TypeError", "shop/clock.py", "shop/")
    ]
    assert all(p["belief"] < was for p, was in zip(live(memory, "principle"), beliefs, strict=True))

    fail(memory, "io/reader.py", "csv_header")
    actions = [action for action, _ in steps(memory.consolidate())]
    assert actions == ["weakened", "split", "narrowed", "excepted", *["replaced", "revised"] * 2]
    narrowed, exception = (rule for rule in live(memory, "rule") if rule["subject"] == "TypeError")
    assert (narrowed["unless"], narrowed["places"]) == (["csv"], ["shop/clock.py"])
    assert (exception["when"][-1], exception["places"]) == ("csv", ["io/reader.py"])
    revised = [narrowed, exception, *live(memory, "principle")]
    assert {record["trust"] for record in revised} == {"candidate"}
    assert ["unless csv" in principle["text"] for principle in revised[2:]] == [True, True]
    assert (steps(memory.consolidate()), memory.audit()["problems"]) == ([], [])


def test_a_rule_that_no_word_can_save_is_rejected_with_what_rested_on_it(memory):
    fail(memory, "clock.py", "due", "late")
    fail(memory, "clock.py", "zones", "dst", said=MISSING)
    memory.consolidate()
    fail(memory, "a.py", "due")
    fail(memory, "b.py", "late")
    assert steps(memory.consolidate())[1:] == [("rejected", "TypeError"), ("withdrawn", "clock.py")]


def test_failures_that_are_only_claimed_weaken_a_verified_rule_and_never_end_it(memory, tmp_path):
    fail(memory, "clock.py", "due", "late")
    memory.consolidate()
    memory.verify(receipt_for(tmp_path / "r.json", *live(memory, "rule")))
    fail(memory, "made_up.py", "due", "late", "csv_a", "csv_b")
    assert steps(memory.consolidate()) == [("weakened", "TypeError")]


def test_what_a_person_threw_out_is_not_derived_again(memory):
    fail(memory, "clock.py", "due", "late")
    fail(memory, "clock.py", "zones", "dst", said=MISSING)
    memory.consolidate()
    memory.reject(live(memory, "principle")[0]["id"])
    assert steps(memory.consolidate()) == []
    memory.reject(live(memory, "rule")[0]["id"])
    assert steps(memory.consolidate()) == []


def test_a_model_words_the_advice_and_decides_nothing(folder):
    memory = api.memory(folder.root, chat=lambda _: '{"advice": "Use aware\\ndatetimes."}')
    fail(memory, "clock.py", "due", "late")
    (step,) = memory.consolidate()["steps"]
    assert step["record"]["text"] == "Fixed before by changing clock.py. Use aware datetimes."
    assert step["record"]["trust"] == "candidate"


def test_a_pattern_across_scopes_becomes_global_only_when_asked_and_names_none(folder):
    shop, bank, third = (api.memory(folder.root, scope=name) for name in ("shop", "bank", "third"))
    fail(shop, "shop/clock.py", "due", "late", said=f"secretive {DATES}")
    fail(bank, "vault/clock.py", "loan", "rate")
    for memory in (shop, bank):
        assert steps(memory.consolidate()) == [("derived", "TypeError")]
    assert third.recall("TypeError")["records"] == []

    shop.consolidate(across_scopes=True)
    (rule,) = third.recall("TypeError")["records"]
    assert (rule["scope"], rule["trust"]) == ("global", "candidate")
    assert [word for word in ("shop", "bank", "vault", "secretive") if word in str(rule)] == []

    fail(bank, "vault/reader.py", "csv_rows", "csv_header")
    assert steps(bank.consolidate())[-1] == ("withdrawn", "TypeError")
    assert third.recall("TypeError")["records"] == []
