"""A rule that several scopes have arrived at becomes global.

Every scope can read what is global, so it holds only what they have in common, and names none.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from posixpath import basename

from pytest_verel.memory.consolidation.draft import Draft, pooled
from pytest_verel.memory.formatting import condition_of
from pytest_verel.memory.records import Kind, Record
from pytest_verel.messages.text import count


def derive(draft: Draft, rules: Sequence[Record], *, may_add: bool) -> None:
    """Update the global rules from those of every readable scope, the retired ones too."""
    known = {rule.id for rule in rules}
    former = {_pattern(rule): rule for rule in draft.live(Kind.RULE)}
    # One with evidence from a scope that we cannot read is not ours to judge.
    ours = {pattern: rule for pattern, rule in former.items() if known.issuperset(rule.evidence)}
    for rule in _spanning(draft, rules):
        if (pattern := _pattern(rule)) in ours or (may_add and pattern not in former):
            draft.renew(ours.pop(pattern, None), rule)
    for rule in ours.values():
        draft.retire(rule, "withdrawn")


def _pattern(rule: Record) -> tuple[str, str]:
    return rule.subject, basename(rule.places[0])


def _spanning(draft: Draft, rules: Sequence[Record]) -> Iterator[Record]:
    alike: defaultdict[tuple[str, str], list[Record]] = defaultdict(list)
    for rule in (rule for rule in rules if rule.is_live and rule.evidence):
        alike[_pattern(rule)].append(rule)
    for (family, place), similar in alike.items():
        unless = tuple(sorted(set.intersection(*({*rule.unless} for rule in similar))))
        # A rule with an exception of its own does not bear out a pattern that lacks it.
        members = [rule for rule in similar if {*rule.unless} == {*unless}]
        if len(scopes := {rule.scope for rule in members}) < 2:
            continue
        if when := tuple(sorted(set.intersection(*({*rule.when} for rule in members)))):
            text = f"Fixed before by changing {place}, in {count(len(scopes), 'project')}."
            fields = {"when": when, "unless": unless, "places": (place,), **pooled(members)}
            yield draft.new(Kind.RULE, family, condition_of(when, unless), text, **fields)
