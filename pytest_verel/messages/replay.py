"""What a replay is asked to run, and what it reports of each test."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pytest_verel.messages.checks import CheckResult
from pytest_verel.messages.test_id import TestId
from pytest_verel.messages.test_run import TestOutcome

#: Each process of a replay appends its results to a file whose name starts so.
RESULT_FILES = "results-"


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

    def add(self, path: str, function: str | None = None) -> None:
        names = self.files.setdefault(path, set())
        self.files[path] = None if names is None or not function else names | {function}

    def __contains__(self, test: TestId) -> bool:
        names = self.files.get(test.path, set())
        return self.everything or names is None or test.name in names

    def __bool__(self) -> bool:
        return self.everything or bool(self.files)


@dataclass(frozen=True)
class ReplayFailure:
    message: str
    #: The test's own line at which it failed.
    statement: str = ""
    #: The two sides of an `==` that failed, the expected one first if that is plain to see.
    values: tuple[str, str] | None = None
    #: What changed in the API, if the test failed for that alone.
    api_change: str = ""
    is_deprecation: bool = False
    #: The new parameter that it did not pass, which excuses it only if it has a replacement.
    new_parameter: str = ""


@dataclass(frozen=True)
class ReplayedTest:
    outcome: TestOutcome
    failure: ReplayFailure | None = None
    #: Every scalar among the test's parameters.
    parameters: frozenset[str] = frozenset()
    seconds: float = 0
    #: A digest of the parameters in their order, and its place among the rows of its function.
    signature: str = ""
    position: int = 0
    #: What its asserts saw, if the request asked for that.
    checks: Sequence[CheckResult] = field(default_factory=list)


@dataclass(frozen=True)
class ApiChanges:
    """What the tests of one version may expect, and the code of the other lacks."""

    #: The names of modules, functions, classes and attributes that have left their place.
    gone: frozenset[str] = frozenset()
    #: The functions and classes that take other parameters, and those that only take more.
    reshaped: frozenset[str] = frozenset()
    widened: frozenset[str] = frozenset()
    #: What some of the names became, and the module that each new top-level name is in.
    renamed: Mapping[str, str] = field(default_factory=dict)
    defined_in: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class ReplayRequest:
    selection: Selection
    #: The copy, and the project that it is a copy of.
    root: Path
    original: Path
    harness: Collection[str]
    api: ApiChanges
    #: The changed modules by their names, each of which must come from the copy.
    changed_modules: Collection[str]
    #: The folders that modules have moved to, which the other version's settings do not name.
    import_paths: Collection[str]
    #: Tests that an earlier process has dealt with, and those that may ignore deprecations.
    done: Collection[TestId] = ()
    may_warn: Collection[TestId] = ()
    #: Whether to note which functions of the code the tests call.
    traces: bool = False
    #: The files of which to note only the first call, which costs next to nothing.
    watched: Collection[str] = ()
    #: Whether to report each check of a test, and to go on after one that fails.
    records_checks: bool = False


@dataclass
class ReplayResults:
    """The results of a replay. Its processes append them in parts, so a crash loses nothing."""

    tests: dict[TestId, ReplayedTest] = field(default_factory=dict)
    collected: set[TestId] = field(default_factory=set)
    begun: set[TestId] = field(default_factory=set)
    #: What could not be defined: a test, a class of them, or with no function, a file or folder.
    uncollected: dict[TestId, ReplayFailure] = field(default_factory=dict)
    #: The harness modules that raised an error while they were imported.
    unimportable: set[str] = field(default_factory=set)
    #: Why the results may be about other code than the copy's.
    wrong_imports: set[str] = field(default_factory=set)
    #: The files of the copy that were imported.
    imported: set[str] = field(default_factory=set)

    def merge(self, other: "ReplayResults") -> None:
        for name in vars(self).keys() & vars(other).keys():
            getattr(self, name).update(getattr(other, name))

    def having(self, outcome: TestOutcome) -> Iterator[TestId]:
        return (test for test, result in self.tests.items() if result.outcome is outcome)

    def unrun(self) -> set[TestId]:
        """Return the functions that were collected, and of which no row has a result."""
        return {t.without_row for t in self.collected} - {t.without_row for t in self.tests}

    def passed(self, test: TestId) -> bool:
        return test in self.tests and self.tests[test].outcome is TestOutcome.PASSED

    def failures(self, tests: Iterable[TestId]) -> dict[TestId, ReplayFailure]:
        return {test: failure for test in tests if (failure := self.failure(test))}

    def failure(self, test: TestId) -> ReplayFailure | None:
        """Return the test's own failure, or that of whatever kept it from being collected."""
        if test in self.tests:
            return self.tests[test].failure
        if test in self.collected:
            return None
        for place, failure in self.uncollected.items():
            in_file = place.path == test.path or test.path.startswith(f"{place.path}/")
            in_class = f"{test.function}::".startswith(f"{place.function}::") or not place.function
            if (in_file or place.path == ".") and in_class:
                return failure
        return None


def spelt(values: Iterable[object]) -> frozenset[str]:
    """Spell constants and parameters in one form, which tells 1 from True."""
    return frozenset(map(ascii, values))
