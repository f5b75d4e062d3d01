"""What earlier runs saw, as one file for each branch and way of running the tests.

A record is about one state of the project, and is replaced whole. So a run that is killed, or two
that run at once, leave one that is true.
"""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from pytest_verel.bus.digests import digest, sha256
from pytest_verel.messages.test_id import TestId
from pytest_verel.messages.test_run import TestOutcome
from pytest_verel.selection.outline import EMPTY, Outline
from pytest_verel.system.files import PRIVATE, write_atomically

_VERSION = 9
_MOST_KEPT = 8

Dependencies = frozenset[str]


class Module(NamedTuple):
    sha256: str
    outline: Outline
    name: str
    #: The scope that first imported it.
    importer: str
    #: Whether importing it may change something outside it. None until that has been worked out.
    has_effects: bool | None = None


class RecordedTest(NamedTuple):
    outcome: TestOutcome
    file: str
    dependencies: Dependencies = frozenset()
    #: The long-lived objects into which it put something of its own.
    sets: frozenset[str] = frozenset()


def function_of(test: str) -> str:
    """Return the name that a test's function has in an outline."""
    return TestId.parse(test).function.replace("::", ".")


@dataclass
class Record:
    #: A digest of each thing that all tests depend on, by what to call it.
    conditions: Mapping[str, str] = field(default_factory=dict)
    tests: dict[str, RecordedTest] = field(default_factory=dict)
    scopes: dict[str, Dependencies] = field(default_factory=dict)
    modules: dict[str, Module] = field(default_factory=dict)
    fingerprints: dict[str, str] = field(default_factory=dict)
    #: The hash of each input that is no module.
    other_files: dict[str, str] = field(default_factory=dict)
    #: The names of all that was imported, and the folders that collection walked through.
    loaded: list[str] = field(default_factory=list)
    folders: dict[str, str] = field(default_factory=dict)
    #: A plugin chose among the collected tests, so it must see them all.
    collects_all: bool = False
    #: Whether the files have always run in the order of their paths.
    is_in_path_order: bool = True
    #: How long the last full run took, and the longest phase of any test, in seconds.
    seconds: float = 0
    slowest_test: float = 0
    #: The commit that was checked out, and what `order_dependence` knows of some tests.
    commit: str | None = None
    order_dependence: dict[str, str] = field(default_factory=dict)
    #: The tests that the next run must take together, each with the reason.
    due: dict[str, str] = field(default_factory=dict)

    def outline(self, path: str) -> Outline:
        return self.modules[path].outline if path in self.modules else EMPTY

    def dependencies(self) -> Dependencies:
        """Return all that any test or scope depends on."""
        every = {*self.scopes.values(), *(test.dependencies for test in self.tests.values())}
        return Dependencies().union(*every)


class RecordStore:
    def __init__(self, folder: Path, identity: object, branch: str | None) -> None:
        """Records with another `identity` are foreign."""
        self._folder, self._identity = folder, digest([_VERSION, identity])
        self._file = folder / f"{self._identity[:16]}-{digest(branch)[:16]}.json"

    def load(self) -> Record | None:
        """Return this branch's record or else the newest, if it is whole."""
        with suppress(OSError, ValueError, LookupError, TypeError):
            ours = _newest_first(self._folder, f"{self._identity[:16]}-*.json")
            seal, _, body = (
                (self._file if self._file in ours else ours[0]).read_bytes().partition(b"\n")
            )
            if seal == self._seal(body):
                return _decode(body)
        return None

    def save(self, record: Record) -> None:
        body = _encode(record)
        self._folder.mkdir(parents=True, exist_ok=True)
        write_atomically(self._file, b"%b\n%b" % (self._seal(body), body), mode=PRIVATE)
        with suppress(OSError):  # another run is tidying up too
            for old in _newest_first(self._folder, "*")[_MOST_KEPT:]:
                old.unlink()

    def _seal(self, body: bytes) -> bytes:
        return sha256(self._identity.encode() + body).encode()


def _newest_first(folder: Path, pattern: str) -> list[Path]:
    return sorted(folder.glob(pattern), key=lambda file: -file.stat().st_mtime_ns)


def _encode(record: Record) -> bytes:
    """Each dependency is spelt once, and so is each set of them."""
    words: dict[str, int] = {}
    sets: dict[Dependencies, int] = {}

    def number(dependencies: Dependencies) -> int:
        return sets.setdefault(dependencies, len(sets))

    data = vars(record) | {
        "tests": {
            name: [test.outcome, test.file, number(test.dependencies), number(test.sets)]
            for name, test in record.tests.items()
        },
        "scopes": {name: number(each) for name, each in record.scopes.items()},
        "modules": {
            path: [module.sha256, module.outline.text, *module[2:]]
            for path, module in record.modules.items()
        },
    }
    data["sets"] = [[words.setdefault(word, len(words)) for word in each] for each in sets]
    return json.dumps(data | {"words": [*words]}, separators=(",", ":")).encode()


def _decode(body: bytes) -> Record:
    data = json.loads(body)
    word, outcomes = data.pop("words").__getitem__, {each.value: each for each in TestOutcome}
    sets = [frozenset(map(word, each)) for each in data.pop("sets")]
    data["tests"] = {
        name: RecordedTest(outcomes[outcome], file, sets[dependencies], sets[written])
        for name, (outcome, file, dependencies, written) in data["tests"].items()
    }
    data["scopes"] = {name: sets[number] for name, number in data["scopes"].items()}
    data["modules"] = {
        path: Module(sha, Outline(text), *rest)
        for path, (sha, text, *rest) in data["modules"].items()
    }
    return Record(**data)
