"""What a replay is told to run, and what it tells of each test."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from pytest_verel.execution.allowances import Refusal
from pytest_verel.execution.launcher import Instructions
from pytest_verel.graders.integrity.api_changes import Api
from pytest_verel.messages.test_run import TestOutcome


class TestId(NamedTuple):
    path: str
    #: With its classes: `TestCart::test_total`.
    function: str
    #: `[1-2]`, for one row of a parametrized test.
    row: str = ""

    @classmethod
    def parse(cls, text: str) -> "TestId":
        path, _, name = text.partition("::")
        function, bracket, row = name.partition("[")
        # xdist's `loadgroup` appends `@group`.
        return cls(path, function.partition("@")[0], bracket + row[: row.rfind("]") + 1])

    @property
    def name(self) -> str:
        return self.function.rpartition("::")[2]

    @property
    def whole(self) -> "TestId":
        return TestId(self.path, self.function)

    def __str__(self) -> str:
        return f"{self.path}::{self.function}{self.row}"


@dataclass
class Selection:
    everything: bool = False
    #: The names of the test functions to take from each file, or None for all.
    files: dict[str, set[str] | None] = field(default_factory=dict)

    @classmethod
    def of(cls, tests: Iterable[TestId], *, whole_files: bool = False) -> "Selection":
        selection = cls()
        for test in tests:
            selection.add(test.path, None if whole_files else test.name)
        return selection

    @classmethod
    def union(cls, parts: Iterable["Selection"]) -> "Selection":
        selection = cls()
        for path, names in (entry for part in parts for entry in part.files.items()):
            for name in names or [None]:
                selection.add(path, name)
        return selection

    def add(self, path: str, function: str | None = None) -> None:
        names = self.files.setdefault(path, set())
        self.files[path] = None if names is None or not function else names | {function}

    def __contains__(self, test: TestId) -> bool:
        names = self.files.get(test.path, set())
        return self.everything or names is None or test.name in names

    def __bool__(self) -> bool:
        return self.everything or bool(self.files)


@dataclass(frozen=True)
class Failure:
    message: str
    #: The test's own line at which it failed.
    statement: str = ""
    #: The expected and the actual value, if an `==` failed.
    values: tuple[str, str] | None = None
    #: What changed in the API, if the test failed for that alone.
    api_change: str = ""
    is_deprecation: bool = False
    #: The new parameter that it did not pass, which excuses it only if it has a successor.
    new_parameter: str = ""


@dataclass(frozen=True)
class Result:
    outcome: TestOutcome
    failure: Failure | None = None
    #: Every scalar among the test's parameters.
    parameters: frozenset[str] = frozenset()
    seconds: float = 0


@dataclass(frozen=True)
class Order(Instructions):
    selection: Selection
    #: The replica, and the project that it is a copy of.
    root: Path
    original: Path
    harness: Collection[str]
    #: What the tests may expect, and this replica's code lacks.
    api: Api
    #: The changed modules by their names, each of which must come from the replica.
    changed_modules: Collection[str]
    #: The folders that modules have moved to, which the other version's settings do not name.
    import_paths: Collection[str]
    #: Tests that an earlier process has dealt with, and those that may ignore deprecations.
    done: Collection[TestId] = ()
    lenient: Collection[TestId] = ()
    #: Whether to note which functions of the code the tests call.
    traces: bool = False


@dataclass
class Account:
    """All that one replay has told. Its processes append it in parts, so a crash loses nothing."""

    results: dict[TestId, Result] = field(default_factory=dict)
    collected: set[TestId] = field(default_factory=set)
    begun: set[TestId] = field(default_factory=set)
    #: What could not be defined: a test, a class of them, or with no function, a file or folder.
    unbuilt: dict[TestId, Failure] = field(default_factory=dict)
    #: The harness modules that raised an error while they were imported.
    broken: set[str] = field(default_factory=set)
    #: Why the results may be about other code than the replica's.
    doubts: set[str] = field(default_factory=set)
    #: The files of the replica that were imported.
    imported: set[str] = field(default_factory=set)
    #: The file and first line of each function that was called.
    called: set[tuple[str, int]] = field(default_factory=set)
    refusals: set[Refusal] = field(default_factory=set)

    def absorb(self, part: Mapping[str, Any]) -> None:
        for name, value in part.items():
            getattr(self, name).update(value)

    def having(self, outcome: TestOutcome) -> Iterator[TestId]:
        return (test for test, result in self.results.items() if result.outcome is outcome)

    def passed(self, test: TestId) -> bool:
        return test in self.results and self.results[test].outcome is TestOutcome.PASSED

    def failure(self, test: TestId) -> Failure | None:
        """The test's own, or that of whatever kept it from being collected."""
        if test in self.results:
            return self.results[test].failure
        if test in self.collected:
            return None
        for place, failure in self.unbuilt.items():
            in_file = place.path == test.path or test.path.startswith(f"{place.path}/")
            in_class = f"{test.function}::".startswith(f"{place.function}::") or not place.function
            if (in_file or place.path == ".") and in_class:
                return failure
        return None
