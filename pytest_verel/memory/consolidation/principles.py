"""Rules that point to one file make a principle, and what points into one folder a higher one.

They follow from the live rules alone, so a change to a rule travels all the way up.
"""

from collections import defaultdict
from collections.abc import Sequence
from posixpath import dirname

from pytest_verel.memory.consolidation.draft import Draft, pooled
from pytest_verel.memory.records import Kind, Record
from pytest_verel.messages.text import count

_PREDICATE = "is where to look for"


def derive(draft: Draft) -> None:
    former = {principle.places[0]: principle for principle in draft.live(Kind.PRINCIPLE)}
    below: defaultdict[str, list[Record]] = defaultdict(list)
    for rule in draft.live(Kind.RULE):
        below[rule.places[0]].append(rule)
    while below:
        place = max(below, key=lambda path: (path.rstrip("/").count("/"), path))
        members = below.pop(place)
        if len(members) > 1:
            principle = draft.renew(former.pop(place, None), _principle(draft, place, members))
            members = [principle] if principle else members
        if folder := dirname(place.rstrip("/")):
            below[f"{folder}/"] += members
    for principle in former.values():
        draft.retire(principle, "withdrawn")


def _principle(draft: Draft, place: str, members: Sequence[Record]) -> Record:
    parts = sorted(
        f"{each.subject} {each.predicate}"
        if each.kind is Kind.RULE
        else f"{each.subject} ({each.text})"
        for each in members
    )
    text = f"{count(len(parts), 'kind')} of failure: {'; '.join(parts)}"
    return draft.new(Kind.PRINCIPLE, place, _PREDICATE, text, places=(place,), **pooled(members))
