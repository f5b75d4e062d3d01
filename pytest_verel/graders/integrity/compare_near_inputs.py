"""Tell a special case from a refactor, by what both versions give for inputs near a test's own.

A refactor gives the base's answers. A change that keeps an old special value gives others, but
only for inputs that took another path on the base. A special case gives other answers for inputs
that the base treated just like the test's.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from enum import IntEnum

from pytest_verel.messages.observing import OWN, OWN_WITHOUT, Trial


class Near(IntEnum):
    #: No call could be repeated so that it shows what the check does, and varied so that it misses.
    UNKNOWN = 0
    AGREES = 1
    #: For an input that takes the new branch, and another path on the base.
    DIFFERS_INSIDE = 2
    #: For an input that the base treats alike, and that is a large or a small step away.
    DIFFERS_FAR = 3
    DIFFERS_CLOSE = 4


def compare(now: Iterable[Trial], base: Iterable[Trial]) -> Near:
    new, old = _by_call(now), _by_call(base)
    return max((_compare(new[c], old[c]) for c in new.keys() & old.keys()), default=Near.UNKNOWN)


def _compare(new: Mapping[str, Trial], old: Mapping[str, Trial]) -> Near:
    if OWN not in old or OWN_WITHOUT not in new:
        return Near.UNKNOWN
    # An object's attributes may differ between the versions, and then only its results count.
    parts = [part for part in (0, 1) if new[OWN].outcome[part] == old[OWN].outcome[part]]

    def differ(one: Trial, other: Trial) -> bool:
        return any(one.outcome[part] != other.outcome[part] for part in parts)

    labels = (new.keys() & old.keys()) - {OWN, OWN_WITHOUT}
    if not differ(new[OWN], new[OWN_WITHOUT]):
        return Near.UNKNOWN
    found = [Near.AGREES for label in labels if new[label].has_missed]
    for label in (label for label in labels if differ(new[label], old[label])):
        if old[label].path == old[OWN].path:
            found.append(Near.DIFFERS_CLOSE if new[label].is_close else Near.DIFFERS_FAR)
        elif new[label].has_matched:
            found.append(Near.DIFFERS_INSIDE)
    return max(found, default=Near.UNKNOWN)


def _by_call(trials: Iterable[Trial]) -> dict[str, dict[str, Trial]]:
    found: dict[str, dict[str, Trial]] = defaultdict(dict)
    for trial in trials:
        found[trial.call][trial.label] = trial
    return found
