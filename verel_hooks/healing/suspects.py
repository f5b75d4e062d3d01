"""Where the cause of a failure may lie, the likeliest place first."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import PurePosixPath

from pytest_verel.messages.failing_tests import SeenTest
from pytest_verel.messages.test_id import TestId
from pytest_verel.system.paths import is_test
from verel_hooks.gate.verdicts import Finding
from verel_hooks.healing import proofs
from verel_hooks.healing.project_files import CODE, File, Piece, ProjectFiles

_MOST_TRACEBACKS = 3
#: How many of the likeliest functions come with the constants and imports that they use.
_WITH_THEIR_NAMES = 5
_SHORT_FILE = 80


class Suspects:
    def __init__(
        self,
        files: ProjectFiles,
        failures: Sequence[Finding],
        changed: Iterable[str],
        tests: Sequence[SeenTest],
    ) -> None:
        self.files, self._failures, self._changed, self._tests = files, failures, [*changed], tests
        wanted = {TestId.parse(each.locator or "").without_row for each in failures}
        self._failing = [t for t in tests if t.errors and TestId.parse(t.id).without_row in wanted]
        # A test that fails only after others has passed here, but it reached the same code.
        named = {failure.locator for failure in failures}
        self._failing += [test for test in tests if test.id in named and not test.errors]

    @cached_property
    def tracebacks(self) -> list[SeenTest]:
        """A few failing tests. Different functions come before more rows of the same one."""
        rows: Counter[TestId] = Counter()
        ranked = []
        for test in (test for test in self._failing if test.errors):
            rows[function := TestId.parse(test.id).without_row] += 1
            ranked.append((rows[function], test))
        return [test for _, test in sorted(ranked, key=lambda each: each[0])][:_MOST_TRACEBACKS]

    @cached_property
    def changes(self) -> list[File]:
        """The changed files: those that the failure reached, then other code, then the rest."""
        paths = sorted(self._changed, key=lambda p: (p not in self._ran, not p.endswith(CODE), p))
        return [*filter(None, map(self.files.compared, paths))]

    def changed_and_reached(self) -> list[str]:
        """Return the changed modules whose functions ran, or whose changed values those name."""
        used = {word for piece in self._reached for word in self._words(piece)}
        return [
            file.path
            for file in self.changes
            if not is_test(file.path)
            if file.path in self._ran
            or any(p.name in used for p in _changed_pieces(file) if not p.is_function)
        ]

    def has_run(self, path: str, lines: range) -> bool:
        """Return whether a failing test ran a function that has one of these lines."""
        pieces = (piece for piece in self._reached if piece.path == path)
        return any(piece.first < lines.stop and lines.start <= piece.last for piece in pieces)

    def pieces(self) -> Iterator[tuple[Piece, Sequence[Piece]]]:
        """Yield each piece to show, with the parts of it that matter if it is too long."""
        edited = [(file, n) for file in self.changes for n in sorted(file.changed_lines)]
        raised = [(f.path, f.line) for t in self.tracebacks for e in t.errors for f in e.frames]
        found = [(each.path, each.line) for each in self._failures if each.path and each.line]
        changed = {piece for file in self.changes for piece in _changed_pieces(file)}
        ran = sorted(self._reached, key=lambda piece: piece not in changed)
        likeliest = [piece for piece in ran if not is_test(piece.path)][:_WITH_THEIR_NAMES]

        yield from ((piece, ()) for piece in self._failing_tests())
        yield from self._at(place for place in raised if is_test(place[0]))
        yield from self._at((f.path, n) for f, n in edited if f.around(n) in self._reached)
        yield from self._at([*raised[::-1], *found])
        yield from ((file.whole, ()) for file in self._proofs())
        yield from ((piece, ()) for piece in likeliest)
        yield from self._at((f.path, n) for f, n in edited if f.path in self._ran)
        yield from ((used, ()) for piece in likeliest for used in self._used_by(piece))
        yield from ((f.whole, ()) for f in self._related() if len(f.lines) <= _SHORT_FILE)
        yield from ((piece, ()) for piece in ran)
        yield from self._at((file.path, line) for file, line in edited)
        yield from ((used, ()) for piece in ran for used in self._used_by(piece))
        yield from (() if likeliest else ((file.whole, ()) for file in self._related()))

    @cached_property
    def _reached(self) -> dict[Piece, float]:
        """Each function that a failing test ran, the most suspect first.

        Ochiai's measure favours what many failing tests ran and few passing ones. In a large
        library, that leaves many ties. A name that shares words with the test then decides.
        """
        failed = Counter(place for test in self._failing for place in test.called)
        passing = (test for test in self._tests if not test.errors and test not in self._failing)
        passed = Counter(place for test in passing for place in test.called)
        pieces = {p: self._function_at(*p) for p in failed}
        tests = (piece for piece in pieces.values() if piece and is_test(piece.path))
        said = _stems(word for piece in tests for word in self._words(piece))
        scores = {}
        for place, piece in pieces.items():
            if piece:
                ochiai = failed[place] / math.sqrt(
                    len(self._failing) * (failed[place] + passed[place])
                )
                name = _stems([piece.name])
                scores[piece] = ochiai * (1 + len(name & said) / (len(name) or 1))
        return dict(sorted(scores.items(), key=lambda item: -item[1]))

    @cached_property
    def _ran(self) -> set[str]:
        frames = (f for test in self._failing for error in test.errors for f in error.frames)
        return {piece.path for piece in self._reached} | {frame.path for frame in frames}

    def _failing_tests(self) -> Iterator[Piece]:
        """They are found by name, since one whose fixture fails never runs."""
        ids = [test.id for test in self.tracebacks] or [f.locator or "" for f in self._failures]
        for test in map(TestId.parse, ids[:_MOST_TRACEBACKS]):
            # An id starts at pytest's rootdir, which may lie below the repository's root.
            paths = sorted(p for p in self.files.paths if f"/{p}".endswith(f"/{test.path}"))
            for file in filter(None, map(self.files.get, paths)):
                name = test.function.replace("::", ".")
                yield from (each for each in file.definitions if each.name == name)

    def _function_at(self, path: str, line: int) -> Piece | None:
        file = self.files.get(path)
        return file and file.function_at(line)

    def _words(self, piece: Piece) -> set[str]:
        file = self.files.get(piece.path)
        return file.words(piece) if file else set()

    def _at(self, places: Iterable[tuple[str, int]]) -> Iterator[tuple[Piece, Sequence[Piece]]]:
        parts: dict[Piece, list[Piece]] = {}
        for path, line in places:
            if (file := self.files.get(path)) and line <= len(file.lines):
                parts.setdefault(file.around(line), []).append(file.near(line))
        return iter(parts.items())

    def _used_by(self, piece: Piece) -> Iterator[Piece]:
        """Yield the constants, imports and short classes of its file that a function names."""
        file, words = self.files.get(piece.path), self._words(piece)
        for each in file.definitions if file else ():
            scope, _, name = each.name.rpartition(".")
            is_in_scope = not scope or piece.name.startswith(f"{scope}.")
            if name in words and is_in_scope and not each.is_function and len(each.lines) <= 30:
                yield each

    def _proofs(self) -> Iterator[File]:
        for sidecar in proofs.sidecars(self._failures):
            yield from filter(None, map(self.files.get, [sidecar, proofs.module_of(sidecar)]))

    def _related(self) -> Iterator[File]:
        """Yield the files that ran, are named or changed. With no trace, also what they import."""
        modules = sorted(path for path in self.files.paths if path.endswith(CODE))
        said = "\n".join(f"{f.path} {f.message} {f.detail}" for f in self._failures)
        named = [path for path in modules if re.search(rf"(?<![\w.-]){re.escape(path)}\b", said)]
        placed = [each.path for each in self._failures if each.path]
        changed = [path for path in self._changed if path.endswith(CODE)]
        chosen = [*dict.fromkeys([*placed, *named, *sorted(self._ran), *changed])]
        has_trace = any(not is_test(piece.path) for piece in self._reached)
        for file in filter(None, map(self.files.get, chosen)):  # which grows
            yield file
            if not has_trace and len(chosen) < 100:
                text = "\n".join(file.lines)
                imports = re.findall(r"(?m)^\s*(?:from|import) .*|(?:href|src)=\S+", text)
                words = set(re.findall(r"\w+", " ".join(imports)))
                chosen += [m for m in modules if _module_name(m) in words and m not in chosen]


def _changed_pieces(file: File) -> set[Piece]:
    return {*map(file.around, file.changed_lines)}


def _stems(names: Iterable[str]) -> set[str]:
    words = (word for name in names for word in re.findall(r"[A-Z]?[a-z]{3,}", name))
    return {word.lower()[:5] for word in words}


def _module_name(path: str) -> str:
    file = PurePosixPath(path)
    return file.parent.name if file.stem == "__init__" else file.stem
