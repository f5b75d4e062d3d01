"""`invariants`, with a scripted model and the real Hypothesis."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scripted_model import RIGHT, Model, property_of, standings
from support import FAIL, WARN

from pytest_verel.graders.claims.checks_file import ChecksFile, Claim
from pytest_verel.graders.claims.rules import rules_in
from pytest_verel.system import text_files
from verel_hooks import api

A, B = "A total is never negative", "1.5 kg: never free"
NEVER_DEARER = property_of("assert total(x) <= x")


@pytest.mark.parametrize("ending", ["txt", "yaml"])
@pytest.mark.parametrize(
    "content",
    [
        f"{A}\n{B}",
        f"\ufeff- {A}\r\n\r\n- {B}\r\n",
        f"# Rules\n\n1. {A}\n2) {B}\n\n",
        f"* {A}\n  •{B}\n+ {A}",
        f"---\ninvariants:\n  - {A}\n  - '{B}'\n",
        f"- [ ] {A}\n- [x] {B}".encode("utf-16"),
        f"{B}\n{A}\n",
        f"```yaml\na) {A}\nb) {B}\n```",
        f"- A total is\n  never negative\n- {B}",
    ],
)
def test_a_file_reads_like_a_clean_one(content, ending):
    text = text_files.decode(content if isinstance(content, bytes) else content.encode())
    assert sorted(rules_in(f"verel_invariants.{ending}", text)) == [B, A]


def test_yaml_may_fold_and_name_its_rules():
    text = "version: 1\nrules:\n- id: a\n  rule: >\n    A total is\n    never negative\n"
    text += f"- &b '{B}'\n- *b"
    assert rules_in("verel_invariants.yml", text) == {A: 4, B: 7}


@pytest.mark.parametrize(
    ("text", "rules"),
    [
        ("description: Money\nname: x\nrules: [one rule, two rules]", ["one rule", "two rules"]),
        ("- Order #1 ships free  # new", ["Order #1 ships free"]),
        ("- an outer rule\n  - an inner rule", ["an outer rule", "an inner rule"]),
        ("- name: a\n  check: the rule\n  tags: [x]", ["the rule"]),
        ("money:\n  - one rule\ntime:\n  - two rules", ["one rule", "two rules"]),
    ],
)
def test_yaml_loses_no_rule_and_invents_none(text, rules):
    assert [*rules_in("verel_invariants.yaml", text)] == rules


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


@given(st.text(), st.text(), st.lists(st.text("`#> \npython", min_size=1), max_size=3))
def test_any_claim_reads_back_as_it_was_written(tmp_path_factory, text, quote, checks):
    claim = Claim(*map(text_files.one_line, (text, quote)), [f"{c.rstrip()}\n" for c in checks])
    checks_file = ChecksFile(
        tmp_path_factory.getbasetemp() / "book.md", "Title", "abc", [claim, Claim("last")]
    )
    checks_file.write()
    assert ChecksFile.read(checks_file.file) == checks_file


def test_a_falsified_rule_gates_with_its_smallest_counterexample(shop):
    shop.write({"verel_invariants.yaml": "# Rules\n- An order pays in full"}).configure(
        skip=["mutation"]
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
