"""A rule says where to look: failures with these words were fixed by changing that file.

Failures that one fix ended are one incident, and only incidents count. A later failure that a rule
applies to bears it out if it was fixed there too, and is a counterexample if it was not. Two
incidents against it split it, by a word that tells them from its evidence.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence

from pytest_verel.bus.fact_words import telling_words
from pytest_verel.memory.consolidation.draft import Draft
from pytest_verel.memory.fix_records import ASSERTION, GATE
from pytest_verel.memory.formatting import condition_of
from pytest_verel.memory.records import Kind, Record, Status, joined
from pytest_verel.system.paths import is_shipped, is_source, is_test

#: The place of a finding that was mended where it was reported.
IN_PLACE = "the file that it is reported in"
#: From a place and the texts of failures that were fixed there, to advice. It may be empty.
Adviser = Callable[[str, tuple[str, ...]], str]
_RECURRING, _MAX_WORDS = 2, 8


def derive(draft: Draft, failures: Sequence[Record], advise: Adviser) -> None:
    by_id = {failure.id: failure for failure in failures if failure.is_live and failure.places}
    used = {n for rule in draft.of_kind(Kind.RULE) for n in (*rule.evidence, *rule.counterexamples)}
    fresh = [failure for failure in by_id.values() if failure.id not in used]
    while fresh := [failure for failure in fresh if not _bears_on_a_rule(draft, failure)]:
        made = (_new_rule(draft, place, group, advise) for place, group in _groups(fresh))
        if not (rule := next(filter(None, made), None)):
            break
        fresh = [failure for failure in fresh if failure.id not in rule.evidence]
    for rule in draft.live(Kind.RULE):
        evidence = [by_id[name] for name in rule.evidence if name in by_id]
        against = [by_id[name] for name in rule.counterexamples if name in by_id]
        # Anyone can claim a failure, so only those that the gate saw can end a verified rule.
        credible = [failure for failure in against if failure.source == GATE or not rule.proof]
        if len(_incidents(credible)) >= _RECURRING:
            _split(draft, rule, evidence, against, advise)


def _incidents(failures: Sequence[Record]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(f"fix {failure.created!r}" for failure in failures))


def _bears_on_a_rule(draft: Draft, failure: Record) -> bool:
    words, name, (incident,) = telling_words(failure.text), failure.id, _incidents([failure])
    rules = [rule for rule in draft.live(Kind.RULE) if rule.applies_to(words)]
    right = [rule for rule in rules if rule.places[0] in _places(failure)]
    for rule in right:
        draft.put(
            rule.corroborated(incident).but(evidence=joined(rule.evidence, name)), "strengthened"
        )
    for rule in (rule for rule in rules if rule not in right):
        against = joined(rule.counterexamples, name)
        draft.put(rule.contradicted(incident).but(counterexamples=against), "weakened")
    return bool(rules)


def _places(failure: Record) -> list[str]:
    return [IN_PLACE if place == failure.subject else place for place in failure.places]


def _groups(failures: Sequence[Record]) -> list[tuple[str, list[Record]]]:
    """Failures of one family that one file fixed, and of those, each test's or file's own.

    The largest first, and code before tests.
    """
    groups: defaultdict[tuple[str, ...], list[Record]] = defaultdict(list)
    for failure in failures:
        for place in _places(failure):
            groups[place, failure.predicate].append(failure)
            groups[place, failure.predicate, failure.subject].append(failure)
    found = [
        (key[0], group) for key, group in groups.items() if len(_incidents(group)) >= _RECURRING
    ]
    return sorted(
        found, key=lambda each: (-len(_incidents(each[1])), -len(each[1]), _rank(each[0]))
    )


def _rank(place: str) -> tuple[bool, bool, str]:
    return is_test(place) or not is_shipped(place), not is_source(place), place


def _new_rule(draft: Draft, place: str, group: Sequence[Record], advise: Adviser) -> Record | None:
    """Derive a rule from the words that the messages share, or else the tests' names too."""
    said = _shared([failure.text.partition(": ")[2] or failure.text for failure in group])
    is_assertion = group[0].predicate == ASSERTION
    if len(said) < 2:
        said = list(dict.fromkeys([*said, *_shared([failure.text for failure in group])]))
    if len(said) < 1 + is_assertion:
        return None
    rule = _rule(draft, place, group, advise, when=tuple(said[:_MAX_WORDS]))
    return draft.put(rule, "derived") if draft.has_room_for(rule) else None


def _rule(
    draft: Draft,
    place: str,
    evidence: Sequence[Record],
    advise: Adviser,
    when: tuple[str, ...],
    unless: tuple[str, ...] = (),
) -> Record:
    advice = advise(place, tuple(failure.text for failure in evidence[-5:]))
    return draft.new(
        Kind.RULE,
        evidence[0].predicate,
        condition_of(when, unless),
        f"Fixed before by changing {place}. {advice}".strip(),
        when=when,
        unless=unless,
        places=(place,),
        evidence=tuple(failure.id for failure in evidence),
        supporters=_incidents(evidence),
    )


def _split(
    draft: Draft,
    rule: Record,
    evidence: Sequence[Record],
    against: Sequence[Record],
    advise: Adviser,
) -> None:
    place, outliers = next(iter(_groups(against)), (None, against))
    if evidence and (word := _distinguishing_word(outliers, evidence)):
        narrow, other = (rule.when, (*rule.unless, word)), ((*rule.when, word), rule.unless)
    elif evidence and (word := _distinguishing_word(evidence, outliers)):
        narrow, other = ((*rule.when, word), rule.unless), (rule.when, (*rule.unless, word))
    else:
        if len(_incidents(against)) >= len(_incidents(evidence)):
            draft.retire(rule, "rejected", Status.REJECTED)
        return
    narrowed = _rule(draft, rule.places[0], evidence, advise, *narrow)
    left = [failure for failure in against if narrowed.applies_to(telling_words(failure.text))]
    narrowed = narrowed.but(counterexamples=tuple(f.id for f in left), doubters=_incidents(left))
    successors = {"narrowed": narrowed}
    if place:
        successors["excepted"] = _rule(draft, place, outliers, advise, *other)
    draft.retire(rule, "split")
    for action, successor in successors.items():
        if draft.has_room_for(successor):
            draft.put(successor.but(replaces=rule.id), action)


def _distinguishing_word(these: Sequence[Record], those: Sequence[Record]) -> str | None:
    """A word that all of these have, and none of those."""
    theirs = {word for failure in those for word in telling_words(failure.text)}
    return next((w for w in _shared([failure.text for failure in these]) if w not in theirs), None)


def _shared(texts: Sequence[str]) -> list[str]:
    first, *others = map(telling_words, texts)
    return [word for word in first if all(word in words for words in others)]
