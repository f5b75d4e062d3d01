"""Tell the findings that the base already had from the ones that the change brought.

Each old finding excuses at most one of today's: the one that says the same thing about the same
code. That code may have moved, been reformatted or been lightly edited. In doubt, a finding is new.
A type in the message may have been reordered, grown or shrunk, and on an unedited line renamed.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

#: How many of its words a statement must keep for an edit to leave it the same statement.
_SAME_STATEMENT = 0.6


@dataclass(frozen=True)
class FindingInContext:
    """A finding and the code around it, with no line number."""

    #: A digest of the rule and the normalized message, which may quote a secret.
    what: str
    path: str | None
    #: The enclosing function or class; empty at module level.
    scope: str
    #: A digest of the line, and one of each word of its statement: either may hold a secret.
    line: int
    words: Sequence[int]
    #: Any edit to the statement makes the finding new, as befits a security flaw.
    exact: bool = False
    #: For a type error, `what` without the types, and digests of the members of each type.
    shape: str = ""
    types: Sequence[Sequence[int]] = ()
    #: The same members without the names of classes and the values of literals.
    unnamed_types: Sequence[Sequence[int]] = ()
    #: A digest of each thing that the message lists as wrong, such as a missing key.
    faults: Sequence[int] = ()
    #: The Terraform block or Kubernetes object that it is about.
    resource: str = ""


_Key = Callable[[FindingInContext], Hashable]
_Fits = Callable[[FindingInContext, FindingInContext], bool]


def find_debt(
    now: Sequence[FindingInContext],
    before: Sequence[FindingInContext],
    is_gone: Callable[[FindingInContext], bool],
) -> set[int]:
    """The positions in `now` of the findings that `before` accounts for.

    `is_gone` says whether an old finding's file, function or resource has left its place. Only
    then may it turn up elsewhere: fixing a fault here buys no right to commit it there.
    """
    pairing = _Pairing(now, before)
    pairing.pair(_place)
    pairing.match(
        lambda s: (s.shape or s.what, _place(s)),
        lambda new, old: _has_drifted(new, old, lambda s: s.unnamed_types),
    )
    pairing.pair(lambda s: (s.path, s.scope), _is_edit_of)
    pairing.pair(lambda s: (s.scope, s.line), lambda new, old: is_gone(old))
    pairing.pair(lambda s: s.line, lambda new, old: is_gone(old))
    pairing.pair(lambda s: None, lambda new, old: _is_edit_of(new, old) and is_gone(old))
    return set(range(len(now))) - pairing.new.keys()


def still_found(
    findings: Sequence[FindingInContext], again: Sequence[FindingInContext]
) -> set[int]:
    """The positions of the findings that another check of this code has too, with any types."""
    pairing = _Pairing(findings, again)
    pairing.pair(_place)
    pairing.match(lambda s: (s.shape or s.what, _place(s)), lambda new, old: True)
    return set(range(len(findings))) - pairing.new.keys()


class _Pairing:
    """Matches new findings with old ones. It holds those that are still unmatched."""

    #: Bounds the search among thousands of look-alikes.
    _TRIES = 50

    def __init__(self, now: Sequence[FindingInContext], before: Sequence[FindingInContext]) -> None:
        self.new = dict(enumerate(now))
        self.old = dict(enumerate(before))

    def pair(self, place: _Key, fits: _Fits = lambda new, old: True) -> None:
        """The same message has the first claim, and then one whose types have drifted."""
        self.match(lambda s: (s.what, place(s)), fits)
        self.match(
            lambda s: (s.shape or s.what, place(s)),
            lambda new, old: _has_drifted(new, old, lambda s: s.types) and fits(new, old),
        )

    def match(self, key: _Key, fits: _Fits) -> None:
        alike = defaultdict(list)
        for position, old in self.old.items():
            alike[key(old), _whole_statement(old)].append(position)
        for position, new in list(self.new.items()):
            candidates = alike[key(new), _whole_statement(new)]
            for candidate in candidates[: self._TRIES]:
                if fits(new, self.old[candidate]):
                    candidates.remove(candidate)
                    del self.new[position], self.old[candidate]
                    break


def _place(finding: FindingInContext) -> Hashable:
    return finding.path, finding.scope, finding.line


def _has_drifted(
    new: FindingInContext,
    old: FindingInContext,
    types: Callable[[FindingInContext], Sequence[Sequence[int]]],
) -> bool:
    """Whether each type has only gained members or only lost some, and no more is wrong."""
    pairs = zip(map(set, types(new)), map(set, types(old)), strict=False)
    return (
        bool(new.shape)
        and {*new.faults} <= {*old.faults}
        and all(a <= b or b <= a for a, b in pairs)
    )


def _whole_statement(finding: FindingInContext) -> tuple[int, ...]:
    return tuple(finding.words) if finding.exact else ()


def _is_edit_of(new: FindingInContext, old: FindingInContext) -> bool:
    if not (new.words and old.words):
        return False
    shared = (Counter(new.words) & Counter(old.words)).total()
    return 2 * shared / (len(new.words) + len(old.words)) >= _SAME_STATEMENT
