"""Which tests reach which probes, and what else was learned by watching them run."""

import pickle
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from pytest_verel.tracing.effects import Effect


def plain_id(test: str) -> str:
    """Less the group that xdist's `loadgroup` appends, which a fresh pytest would not know."""
    name, at, group = test.rpartition("@")
    return name if at and "::" in name and "]" not in group else test


def file_of(test: str) -> str:
    return test.partition("::")[0]


@dataclass(slots=True)
class Footprint:
    """What a test did, or a fixture that several tests share."""

    probes: frozenset[str] = frozenset()
    effects: Effect = Effect.NONE
    seconds: float = 0

    def __or__(self, other: "Footprint") -> "Footprint":
        probes = self.probes | other.probes if other.probes else self.probes
        return Footprint(probes, self.effects | other.effects, self.seconds + other.seconds)


@dataclass
class Reach:
    #: Every test that was collected, in order.
    suite: list[str] = field(default_factory=list)
    tests: dict[str, Footprint] = field(default_factory=dict)
    #: Those that failed, if only in quarantine or before a rerun.
    failed: set[str] = field(default_factory=set)
    #: All that happened before the first test, and so before the fork.
    start: Footprint = field(default_factory=Footprint)
    #: The functions that were on the stack when a probe ran, by file and first line.
    callers: dict[str, set[tuple[str, int]]] = field(default_factory=dict)
    #: The functions behind an `lru_cache`, in the same form.
    cached: set[tuple[str, int]] = field(default_factory=set)
    #: The targets that were imported before we could put probes in.
    early: set[str] = field(default_factory=set)
    #: Those that ran without probes even later, as when another import hook rewrites them.
    unseen: set[str] = field(default_factory=set)
    peak_bytes: int = 0

    def save(self, file: Path) -> None:
        file.write_bytes(pickle.dumps(self))

    @classmethod
    def load(cls, files: Iterable[Path]) -> "Reach":
        """One file from each process that ran tests."""
        whole = cls()
        for part in (pickle.loads(file.read_bytes()) for file in files):  # nosec B301
            whole.suite = part.suite
            for test, footprint in part.tests.items():
                whole.tests[test] = (
                    whole.tests[test] | footprint if test in whole.tests else footprint
                )
            whole.failed |= part.failed
            slowest = max(whole.start.seconds, part.start.seconds)
            whole.start |= part.start
            whole.start.seconds = slowest
            for probe, callers in part.callers.items():
                whole.callers.setdefault(probe, set()).update(callers)
            whole.cached |= part.cached
            whole.early |= part.early
            whole.unseen |= part.unseen
            whole.peak_bytes = max(whole.peak_bytes, part.peak_bytes)
        return whole

    def by_probe(self) -> dict[str, set[str]]:
        tests: dict[str, set[str]] = {}
        for test, footprint in self.tests.items():
            for probe in footprint.probes:
                tests.setdefault(probe, set()).add(test)
        return tests
