"""Where the cause of a failure may lie, the likeliest place first."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import PurePosixPath

from pytest_verel.messages.failing_tests import SeenTest
from pytest_verel.messages.test_id import TestId
from pytest_verel.system.paths import is_test
from verel_hooks.gate.verdicts import Finding
from verel_hooks.healing import proofs
from verel_hooks.healing.project_files import CODE, File, Piece, ProjectFiles
from verel_hooks.healing.ranking import most_suspect_first

_MOST_TRACEBACKS = 3
#: How many of the likeliest functions come with the constants and imports that they use.
_WITH_THEIR_NAMES = 5
_SHORT_FILE, _SHORT_DEFINITION = 80, 30
_MOST_FILES = 100

Place = tuple[str, int]
#: A piece to show, and the parts of it that matter if it is too long.
Shown = tuple[Piece, Sequence[Piece]]


class Suspects:
    def __init__(
        self,
        files: ProjectFiles,
        failures: Sequence[Finding],
        changed: Iterable[str],
        tests: Sequence[SeenTest],
    ) -> None:
        self.files, self._changed = files, sorted(changed)
        self._failures, self._tests = failures, tests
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
        """Return the changed modules whose functions ran, or whose changed values those name.

        If only tests were seen to run, as with a command in a subprocess, any may be the cause.
        """
        is_unknown = any(f.grader == "tests" for f in self._failures) and all(
            map(is_test, self._ran)
        )
        paths = (file.path for file in self.changes if not is_test(file.path))
        return [p for p in paths if is_unknown or p in self._ran or self.has_reached_the_change(p)]

    def has_reached_the_change(self, path: str) -> bool:
        """Return whether a changed function of it ran, or one that ran names a changed value."""
        return any(
            each in self._reached if each.is_function else each.name.split(".")[-1] in self._words
            for file in self.changes
            if file.path == path
            for each in file.changed_definitions
        )

    def has_run(self, path: str, lines: range) -> bool:
        """Return whether a failing test ran a function that has one of these lines."""
        pieces = (piece for piece in self._reached if piece.path == path)
        return any(piece.first < lines.stop and lines.start <= piece.last for piece in pieces)

    def pieces(self) -> Iterator[Shown]:
        changed = {piece for file in self.changes for piece in _changed_pieces(file)}
        ran = sorted(self._reached, key=lambda piece: piece not in changed)
        likeliest = [piece for piece in ran if not is_test(piece.path)][:_WITH_THEIR_NAMES]
        raised, found = self._places()
        tests = [*self._at(raised, is_test), *_entire(self._failing_tests())]

        yield from tests[:1]
        yield from (each for each in self._at(self._edited) if each[0] in self._reached)
        yield from self._at([*raised[::-1], *found], lambda path: not is_test(path))
        yield from _entire([*self._proofs(), *likeliest])
        yield from [*tests[1:], *self._at(found), *self._at(self._edited, self._ran.__contains__)]
        yield from _entire(self._used_by(likeliest))
        related = [file.whole for file in self._related(with_imports=not likeliest)]
        yield from _entire([*(each for each in related if each.last <= _SHORT_FILE), *ran])
        yield from self._at(self._edited)
        yield from _entire(self._used_by(ran))
        yield from _entire([] if likeliest else related)

    def _places(self) -> tuple[list[Place], list[Place]]:
        """Return those in the tracebacks, and those of the findings."""
        raised = [(f.path, f.line) for t in self.tracebacks for e in t.errors for f in e.frames]
        return raised, [(f.path, f.line) for f in self._failures if f.path and f.line]

    @cached_property
    def _edited(self) -> list[Place]:
        return [(file.path, line) for file in self.changes for line in sorted(file.changed_lines)]

    @cached_property
    def _reached(self) -> list[Piece]:
        passing = [test for test in self._tests if not test.errors and test not in self._failing]
        return most_suspect_first(self.files, self._failing, passing)

    @cached_property
    def _words(self) -> set[str]:
        return {word for piece in self._reached for word in self.files.words(piece)}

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

    def _at(self, places: Iterable[Place], wanted: Callable[[str], bool] = bool) -> list[Shown]:
        parts: dict[Piece, list[Piece]] = {}
        for path, line in places:
            if wanted(path) and (file := self.files.get(path)) and line <= len(file.lines):
                parts.setdefault(file.around(line), []).append(file.near(line))
        return [*parts.items()]

    def _used_by(self, functions: Iterable[Piece]) -> Iterator[Piece]:
        """Yield the constants, imports and short classes of its file that each one names."""
        for piece in functions:
            file, words = self.files.get(piece.path), self.files.words(piece)
            for each in file.definitions if file else ():
                scope, _, name = each.name.rpartition(".")
                is_in_scope = not scope or piece.name.startswith(f"{scope}.")
                is_short = not each.is_function and len(each.lines) <= _SHORT_DEFINITION
                if name in words and is_in_scope and is_short:
                    yield each

    def _proofs(self) -> Iterator[Piece]:
        for sidecar in proofs.sidecars(self._failures):
            files = map(self.files.get, [sidecar, proofs.module_of(sidecar)])
            yield from (file.whole for file in files if file)

    def _related(self, *, with_imports: bool) -> Iterator[File]:
        """Yield the files that the findings name, that ran, or that changed."""
        modules = sorted(path for path in self.files.paths if path.endswith(CODE))
        changed = [path for path in self._changed if path.endswith(CODE)]
        chosen = [*dict.fromkeys([*_named(self._failures, modules), *sorted(self._ran), *changed])]
        for file in filter(None, map(self.files.get, chosen)):  # which grows
            yield file
            if with_imports and len(chosen) < _MOST_FILES:
                chosen += [path for path in _imported(file, modules) if path not in chosen]


def _entire(pieces: Iterable[Piece]) -> Iterator[Shown]:
    return ((piece, ()) for piece in pieces)


def _changed_pieces(file: File) -> set[Piece]:
    return {*map(file.around, file.changed_lines)}


def _named(failures: Sequence[Finding], modules: Sequence[str]) -> list[str]:
    said = "\n".join(f"{each.message} {each.detail}" for each in failures)
    named = [path for path in modules if re.search(rf"(?<![\w.-]){re.escape(path)}\b", said)]
    return [*(each.path for each in failures if each.path), *named]


def _imported(file: File, modules: Sequence[str]) -> Iterator[str]:
    imports = re.findall(r"(?m)^\s*(?:from|import) .*|(?:href|src)=\S+", "\n".join(file.lines))
    words = set(re.findall(r"\w+", " ".join(imports)))
    for module in map(PurePosixPath, modules):
        if (module.parent.name if module.stem == "__init__" else module.stem) in words:
            yield str(module)
