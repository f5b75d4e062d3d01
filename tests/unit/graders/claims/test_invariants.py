"""Reading the files that hold invariants."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.scripted_model import A, B

from pytest_verel.graders.claims.checks_file import ChecksFile, Claim
from pytest_verel.graders.claims.rules import rules_in
from pytest_verel.system import text_files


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


@given(st.text(), st.text(), st.lists(st.text("`#> \npython", min_size=1), max_size=3))
def test_any_claim_reads_back_as_it_was_written(tmp_path_factory, text, quote, checks):
    claim = Claim(*map(text_files.one_line, (text, quote)), [f"{c.rstrip()}\n" for c in checks])
    checks_file = ChecksFile(
        tmp_path_factory.getbasetemp() / "book.md", "Title", "abc", [claim, Claim("last")]
    )
    checks_file.write()
    assert ChecksFile.read(checks_file.file) == checks_file
