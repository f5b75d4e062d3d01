"""Which logic the change wrote. Reformatted or moved code is no change."""

import ast
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import cache
from itertools import takewhile

from pytest_verel.system import source
from pytest_verel.system.git import SUBMODULE
from pytest_verel.system.inputs import Checkout
from pytest_verel.system.respelling import Imports, Respelling, Version, imports_of
from pytest_verel.system.statements import Span, Statement, parts, span_of, statements_by_scope

#: With fewer nodes, a statement that left one function and is now in another is a coincidence.
_SMALLEST_MOVE = 8
#: Bounds each search among look-alikes.
_TRIES = 50

_Place = tuple[str, str]  # a path, and a scope in it
_Scopes = dict[_Place, list[Statement]]


@dataclass
class Written:
    """What the change wrote in one file."""

    lines: set[int] = field(default_factory=set)
    #: The nodes of edited statements that were there before.
    kept: set[Span] = field(default_factory=set)

    def leaves_alone(self, node: ast.AST) -> bool:
        """Whether a part of a statement is as it was, even if it shares a line with an edit."""
        spans = filter(None, map(span_of, ast.walk(node)))
        return span_of(node) in self.kept and self.kept.issuperset(spans)

    def only_edits_text(self, statement: ast.stmt) -> bool:
        """Whether it was there before, and all that is new in it is inside its strings."""
        spans = {*filter(None, map(span_of, _outside_text(statement)))}
        return self.kept.issuperset(spans)

    def only_swaps_calls(self, node: ast.AST) -> bool:
        """Whether all that is new in an expression is the name of some function that it calls."""
        inside = [*ast.walk(node)]
        called = (call.func for call in inside if isinstance(call, ast.Call))
        names = {span_of(part) for name in called for part in _dotted_parts(name)}
        return self.kept.issuperset({*filter(None, map(span_of, inside))} - names)


def _outside_text(node: ast.AST) -> Iterator[ast.AST]:
    if not (isinstance(node, ast.Constant) and isinstance(node.value, str)):
        # Before Python 3.12, these have the same place as the text in them.
        yield from () if isinstance(node, ast.JoinedStr | ast.FormattedValue) else [node]
        for part in parts(node):
            yield from _outside_text(part)


def _dotted_parts(node: ast.expr) -> Iterator[ast.expr]:
    while isinstance(node, ast.Attribute):
        yield node
        node = node.value
    if isinstance(node, ast.Name):
        yield node


def changed_lines(
    checkout: Checkout, since: str | None, paths: Iterable[str]
) -> dict[str, Written]:
    now = {path: source.read_text(checkout.root / path) for path in paths}
    return find_written(old_modules(checkout, since, now) if now else {}, now)


def old_modules(checkout: Checkout, since: str | None, edited: Collection[str]) -> dict[str, str]:
    """Return the old text of the edited modules, and of deleted ones, whose code may have moved."""
    if not (checkout.repository and since):
        return {}
    entries = [
        entry
        for entry in checkout.repository.tree(since)
        if entry.path.endswith(".py") and entry.mode != SUBMODULE
        if entry.path in edited or not (checkout.root / entry.path).exists()
    ]
    blobs = checkout.repository.blobs([entry.object_id for entry in entries])
    return {e.path: source.decode(blob) for e, blob in zip(entries, blobs, strict=True)}


def compare(before: Mapping[str, str], now: Mapping[str, str]) -> dict[str, set[int]]:
    """Return the changed lines, given each file's text. Unlike git, it sees past layout."""
    return {path: written.lines for path, written in find_written(before, now).items()}


def find_written(before: Mapping[str, str], now: Mapping[str, str]) -> dict[str, Written]:
    old, new = _scopes(before), _scopes(now)
    origins = _origins(old, new)
    written = {path: Written() for path in now}
    imports = cache(_imports)
    for place, origin in origins.items():
        gone: list[Statement] = []
        came: list[Statement] = []
        if hunks := [*_hunks(old[origin], new[place])]:
            respelling = Respelling(
                Version(old[origin], imports(before[origin[0]])),
                Version(new[place], imports(now[place[0]])),
            )
            for was, edited in (_less_respelt(*hunk, respelling) for hunk in hunks):
                gone += was
                came += edited
        for statement in _renested(old[origin], new[place], {*gone, *came}):
            written[place[0]].lines |= statement.lines
        old[origin], new[place] = gone, came
    removed = _RemovedStatements(old.values())
    for place, statements in new.items():
        previous = old[origins[place]] if place in origins else []
        unexplained = [*removed.unexplained(statements)]
        forerunners = _forerunners(unexplained, previous)
        for statement in unexplained:
            spans = _edited_spans(statement, forerunners.get(statement))
            written[place[0]].lines |= {span[0] for span in spans}
            written[place[0]].kept |= {*statement.spans} - spans
    return written


def _scopes(texts: Mapping[str, str]) -> _Scopes:
    return {
        (path, scope): statements
        for path, text in texts.items()
        if (module := source.parse(text))
        for scope, statements in statements_by_scope(module).items()
    }


def _origins(old: _Scopes, new: _Scopes) -> dict[_Place, _Place]:
    """Map each scope to its old self, or to a deleted scope that it mostly repeats."""
    origins = {place: place for place in new if place in old}
    vanished = {place for place in old if place not in new}
    holders = defaultdict(list)
    for place in sorted(vanished):
        for words in {statement.words for statement in old[place]}:
            holders[words].append(place)
    for place in (place for place in new if place not in old):
        own = {statement.words for statement in new[place]}
        shared = Counter(o for words in own for o in holders[words][:_TRIES] if o in vanished)
        best = max(shared, key=lambda o: (shared[o], o[1] == place[1]), default=None)
        if best and 2 * shared[best] >= len(own):
            origins[place] = best
            vanished.remove(best)
    return origins


def _imports(text: str) -> Imports:
    return imports_of(source.parse(text) or ast.Module([], []))


def _hunks(
    old: list[Statement], new: list[Statement]
) -> Iterator[tuple[list[Statement], list[Statement]]]:
    for gone, came in _edits([s.words for s in old], [s.words for s in new]):
        yield [old[i] for i in gone], [new[i] for i in came]


def _less_respelt(
    old: list[Statement], new: list[Statement], respelling: Respelling
) -> tuple[list[Statement], list[Statement]]:
    """Take out the pairs that are one statement in two spellings, if they are in the same order."""
    gone: list[Statement] = []
    came, start = [], 0
    for now in new:
        for index in range(start, min(len(old), start + _TRIES)):
            if respelling.is_same(old[index], now):
                gone += old[start:index]
                start = index + 1
                break
        else:
            came.append(now)
    return gone + old[start:], came


def _renested(
    old: list[Statement], new: list[Statement], unmatched: set[Statement]
) -> Iterator[Statement]:
    """Yield the statements that moved into or out of an `if` or loop that both sides have."""
    lasting = {()} | ({s.words for s in old} & {s.words for s in new})
    kept = ([s for s in side if s not in unmatched] for side in (old, new))
    for was, now in zip(*kept, strict=True):
        if was.clause != now.clause and {was.clause[0], now.clause[0]} <= lasting:
            yield now


def _edits(old: Sequence[object], new: Sequence[object]) -> list[tuple[range, range]]:
    """Diff two sequences. Common ends are trimmed first, since the matcher is quadratic."""
    head = common_prefix_length(old, new)
    tail = common_prefix_length(old[head:][::-1], new[head:][::-1])
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    steps = SequenceMatcher(None, old, new, autojunk=len(new) > 2000).get_opcodes()
    return [
        (range(head + a, head + b), range(head + c, head + d))
        for tag, a, b, c, d in steps
        if tag != "equal"
    ]


def common_prefix_length(one: Sequence[object], other: Sequence[object]) -> int:
    return len([*takewhile(bool, (a == b for a, b in zip(one, other, strict=False)))])


class _RemovedStatements:
    """The statements that are no longer where they were. Each can turn up once."""

    def __init__(self, scopes: Iterable[list[Statement]]) -> None:
        self._left = {statement for scope in scopes for statement in scope}
        self._runs = defaultdict(list)
        for scope in scopes:
            for index, statement in enumerate(scope):
                self._runs[statement.words].append((scope, index))

    def unexplained(self, statements: list[Statement]) -> Iterator[Statement]:
        index = 0
        while index < len(statements):
            run = self._longest_run(statements, index)
            size = sum(len(statement.words) for statement in run)
            if size >= _SMALLEST_MOVE or (run and not statements[index].in_function):
                self._left.difference_update(run)
                index += len(run)
            else:
                yield statements[index]
                index += 1

    def _longest_run(self, statements: list[Statement], index: int) -> list[Statement]:
        longest: list[Statement] = []
        for scope, start in self._runs[statements[index].words][:_TRIES]:
            run = []
            for step in range(min(len(scope) - start, len(statements) - index)):
                old = scope[start + step]
                if old not in self._left or old.words != statements[index + step].words:
                    break
                run.append(old)
            longest = max(longest, run, key=len)
        return longest


def _forerunners(new: list[Statement], old: list[Statement]) -> dict[Statement, Statement]:
    """Pair each edited statement with its old self, the most alike first. A copy has none."""
    likeness = {
        (now, was): (Counter(now.words) & Counter(was.words)).total()
        for now in new
        for was in old[:_TRIES]
        if now.words[0] == was.words[0]
    }
    pairs: dict[Statement, Statement] = {}
    for now, was in sorted(likeness, key=likeness.__getitem__, reverse=True):
        is_alike = 2 * likeness[now, was] >= min(len(now.words), len(was.words))
        if is_alike and now not in pairs and was not in pairs.values():
            pairs[now] = was
    return pairs


def _edited_spans(statement: Statement, was: Statement | None) -> set[Span]:
    """Return only the edited nodes of a statement, so one new row does not make a table new."""
    edits = _edits(was.words, statement.words) if was else []
    return {statement.spans[index] for _, came in edits for index in came} or set(statement.spans)
