"""The result of tracing: which test reached which code, and what else it did."""

from dataclasses import dataclass, field
from enum import Flag, auto
from os import getpid
from pathlib import Path

from pytest_verel.messages.json_files import ResultFile

#: A function, by its file and its first line.
Location = tuple[str, int]
#: Stands among a probe's callers if the probe ran during an import.
IMPORT: Location = ("<import>", 0)


class Effect(Flag):
    NONE = 0
    #: It starts a process, which would not see code that was changed only in memory.
    SPAWNS = auto()
    #: It writes in the project, or in a temporary folder that was made before the fork.
    WRITES = auto()
    #: It uses a port or a server that a test in another process could be using.
    SHARES = auto()
    #: It writes outside the project and its own temporary folders.
    WRITES_OUTSIDE = auto()
    #: It runs while a process that an earlier test started is alive, and may give that work.
    HAS_CHILDREN = auto()


@dataclass(slots=True)
class Activity:
    """What was done by one test, or by a fixture that several tests share."""

    probes: frozenset[str] = frozenset()
    effects: Effect = Effect.NONE
    seconds: float = 0

    def __or__(self, other: "Activity") -> "Activity":
        probes = self.probes | other.probes if other.probes else self.probes
        return Activity(probes, self.effects | other.effects, self.seconds + other.seconds)


@dataclass
class SetUp:
    """Session-scoped fixtures that some tests use together."""

    fixtures: tuple[str, ...]
    seconds: float
    #: The first of those tests, and the files of all.
    test: str
    files: set[str] = field(default_factory=set)


@dataclass
class Trace:
    #: Every test that was collected, in order.
    suite: list[str] = field(default_factory=list)
    tests: dict[str, Activity] = field(default_factory=dict)
    #: The tests that failed, if only in quarantine or before a rerun.
    failed: set[str] = field(default_factory=set)
    #: All that happened before the first test.
    start: Activity = field(default_factory=Activity)
    set_ups: list[SetUp] = field(default_factory=list)
    #: For each probe, the functions that were on the stack when it ran.
    callers: dict[str, set[Location]] = field(default_factory=dict)
    #: The functions behind an `lru_cache`, and those that `calls.recording_calls` saw called.
    cached: set[Location] = field(default_factory=set)
    called: set[Location] = field(default_factory=set)
    #: The probes that a test ran less often when it was run again.
    kept: set[str] = field(default_factory=set)
    #: The files that were imported before their probes could be put in.
    imported_early: set[str] = field(default_factory=set)
    #: The files that ran without probes even later, as when another import hook rewrites them.
    unprobed: set[str] = field(default_factory=set)
    peak_bytes: int = 0
    #: How long all the tests took. Each one's own figure counts its shared fixtures too.
    seconds: float = 0

    @staticmethod
    def file_in(folder: Path) -> ResultFile:
        """Return the file to which this process appends its trace."""
        return ResultFile(folder / f"trace-{getpid()}.jsonl")

    @classmethod
    def load(cls, folder: Path) -> "Trace | None":
        """Join the last trace of each process. Return None if no process left one."""
        parts = [t for file in folder.glob("trace-*") for t in ResultFile(file).read(cls)[-1:]]
        whole = cls()
        for part in parts:
            whole.suite = part.suite
            for test, activity in part.tests.items():
                whole.tests[test] = whole.tests.get(test, Activity()) | activity
            whole.set_ups += part.set_ups
            slowest = max(whole.start.seconds, part.start.seconds)
            whole.start |= part.start
            whole.start.seconds = slowest
            for probe, callers in part.callers.items():
                whole.callers.setdefault(probe, set()).update(callers)
            for name in ("failed", "cached", "called", "kept", "imported_early", "unprobed"):
                getattr(whole, name).update(getattr(part, name))
            whole.peak_bytes = max(whole.peak_bytes, part.peak_bytes)
            whole.seconds += part.seconds
        return whole if parts else None

    @property
    def is_self_contained(self) -> bool:
        """Whether the tests were seen, and used no port or server, nor a process that might."""
        outward = Effect.SHARES | Effect.SPAWNS
        activities = (self.start, *self.tests.values())
        return bool(self.tests) and not any(each.effects & outward for each in activities)

    def by_probe(self) -> dict[str, set[str]]:
        tests: dict[str, set[str]] = {}
        for test, activity in self.tests.items():
            for probe in activity.probes:
                tests.setdefault(probe, set()).add(test)
        return tests
