"""`invariants`, with a scripted model and the real Hypothesis."""

from support.projects import FAIL, WARN
from support.scripted_model import RIGHT, A, B, Model, property_of, standings

from verel_hooks import api

NEVER_DEARER = property_of("assert total(x) <= x")


def test_a_counterexample_is_not_outvoted_by_properties_that_only_missed_it(shop):
    shop.configure(verel="invariants.examples = 10")
    sure, slow, blind = (
        property_of("assert total(x) != 99", f"st.{strategy}")
        for strategy in ("just(99)", "integers(0, 120)", "integers(0, 9)")
    )
    found = api.invariants([A], repo=shop.root, chat=Model(sure, slow, slow))
    assert standings(found) == ("fail", ["violated"])
    outvoted = api.invariants([B], repo=shop.root, chat=Model(sure, blind, blind))
    assert standings(outvoted) == ("warn", ["holds"])


def test_a_falsified_rule_gates_with_its_smallest_counterexample(shop):
    shop.write({"verel_invariants.yaml": "# Rules\n- An order pays in full"}).configure(
        skip=["integrity", "mutation", "secrets"]
    )
    ranges = ("st.integers(1000, 2000)", "st.integers(0, 500)", "st.integers(150, 500)")
    model = Model(*(property_of("assert total(x) == x", each) for each in ranges))
    assert standings(api.invariants(repo=shop.root, chat=model, save=True)) == (
        "fail",
        ["violated"],
    )

    result = shop.start_branch().gate("--verel-stage=pre-merge")

    assert result.outcome == FAIL
    assert result.issues("invariants", "kind", "path", "line") == [
        ("broken_invariant", "verel_invariants.yaml", 2)
    ]
    assert "smallest counterexample: x=100\n" in result.summary
    assert "FAILED verel_invariants.yaml::An order pays in full" in result.stdout

    reworded = shop.write({"verel_invariants.yaml": "- Whatever"}).gate()
    assert (reworded.outcome, "rewords the invariant 'An order" in reworded.summary) == (WARN, True)


def test_only_a_new_rule_needs_the_model_and_no_saved_check_is_lost(shop):
    shop.write({"verel_invariants.txt": A})
    api.invariants(repo=shop.root, chat=Model(NEVER_DEARER), save=True)
    shop.write({"verel_invariants.txt": f"{A}\n{B}"})

    without = api.invariants(repo=shop.root)
    assert (standings(without), without["complete"]) == (("warn", ["holds", "unverified"]), False)

    result = api.invariants([B], repo=shop.root, chat=(model := Model(NEVER_DEARER)), save=True)
    assert (standings(result), len(model.heard)) == (("pass", ["holds"]), 3)
    assert shop.verel("invariants").stdout.endswith("PASS: 2 of 2 rules met\n")


def test_an_example_is_no_property_and_no_rules_are_no_pass(shop):
    assert standings(api.invariants([A], repo=shop.root, chat=Model(RIGHT))) == (
        "warn",
        ["unverified"],
    )
    assert standings(api.invariants(repo=shop.root)) == ("warn", [])
    assert "not one string" in api.invariants(A, repo=shop.root)["error"]
