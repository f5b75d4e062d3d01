"""A rule says where to look: failures with these words were fixed by changing that file.

A later failure that it applies to bears it out if it was fixed there too, and is a counterexample
if it was not. Two counterexamples split it, by a word that tells them from its evidence.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence

from pytest_verel.bus.facts import telling_words
from pytest_verel.memory.consolidation.draft import Draft
from pytest_verel.memory.episodes import ASSERTION
from pytest_verel.memory.records import Kind, Record, Status, joined
from pytest_verel.memory.wording import condition_of
from pytest_verel.system.paths import TEST_FOLDERS

#: The place of a finding that was mended where it was reported.
IN_PLACE = "the file that it is reported in"
#: From a place and the texts of failures that were fixed there, to advice. It may be empty.
Adviser = Callable[[str, tuple[str, ...]], str]
_RECURRING, _MOST_WORDS = 2, 8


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
        if len(against) >= _RECURRING:
            _split(draft, rule, evidence, against, advise)


def _bears_on_a_rule(draft: Draft, failure: Record) -> bool:
    words, name = telling_words(failure.text), failure.id
    rules = [rule for rule in draft.live(Kind.RULE) if rule.applies_to(words)]
    right = [rule for rule in rules if rule.places[0] in _places(failure)]
    for rule in right:
        draft.put(rule.corroborated(name).but(evidence=joined(rule.evidence, name)), "strengthened")
    for rule in (rule for rule in rules if rule not in right):
        against = joined(rule.counterexamples, name)
        draft.put(rule.contradicted(name).but(counterexamples=against), "weakened")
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
    found = [(key[0], group) for key, group in groups.items() if len(group) >= _RECURRING]
    return sorted(found, key=lambda g: (-len(g[1]), g[0].split("/")[0] in TEST_FOLDERS, g[0]))


def _new_rule(draft: Draft, place: str, group: Sequence[Record], advise: Adviser) -> Record | None:
    """What the messages share. Where that says little, what their tests' names share too."""
    said = _shared([failure.text.partition(": ")[2] or failure.text for failure in group])
    is_assertion = group[0].predicate == ASSERTION
    if len(said) < 2:
        said = list(dict.fromkeys([*said, *_shared([failure.text for failure in group])]))
    if len(said) < 1 + is_assertion:
        return None
    rule = _rule(draft, place, group, advise, when=tuple(said[:_MOST_WORDS]))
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
    ids = tuple(failure.id for failure in evidence)
    return draft.new(
        Kind.RULE,
        evidence[0].predicate,
        condition_of(when, unless),
        f"Fixed before by changing {place}. {advice}".strip(),
        when=when,
        unless=unless,
        places=(place,),
        evidence=ids,
        supporters=ids,
    )


def _split(
    draft: Draft,
    rule: Record,
    evidence: Sequence[Record],
    against: Sequence[Record],
    advise: Adviser,
) -> None:
    place, outliers = next(iter(_groups(against)), (None, against))
    if evidence and (word := _mark(outliers, evidence)):
        narrow, other = (rule.when, (*rule.unless, word)), ((*rule.when, word), rule.unless)
    elif evidence and (word := _mark(evidence, outliers)):
        narrow, other = ((*rule.when, word), rule.unless), (rule.when, (*rule.unless, word))
    else:
        if len(against) >= len(evidence):
            draft.retire(rule, "rejected", Status.REJECTED)
        return
    narrowed = _rule(draft, rule.places[0], evidence, advise, *narrow)
    left = tuple(f.id for f in against if narrowed.applies_to(telling_words(f.text)))
    successors = {"narrowed": narrowed.but(counterexamples=left, doubters=left)}
    if place:
        successors["excepted"] = _rule(draft, place, outliers, advise, *other)
    draft.retire(rule, "split")
    for action, successor in successors.items():
        if draft.has_room_for(successor):
            draft.put(successor.but(replaces=rule.id), action)


def _mark(these: Sequence[Record], those: Sequence[Record]) -> str | None:
    """A word that all of these have, and none of those."""
    theirs = {word for failure in those for word in telling_words(failure.text)}
    return next((w for w in _shared([failure.text for failure in these]) if w not in theirs), None)


def _shared(texts: Sequence[str]) -> list[str]:
    first, *others = map(telling_words, texts)
    return [word for word in first if all(word in words for words in others)]
