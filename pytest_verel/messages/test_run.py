"""What a session is asked to watch for while the tests run, and what it saw."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, TypedDict

#: What a test leaves for a grader: plain data, with the grader's name under "grader".
Note = dict[str, Any]


class TestOutcome(str, Enum):
    __test__ = False

    FAILED = "failed"
    PASSED = "passed"
    SKIPPED = "skipped"
    XFAILED = "xfailed"
    NOT_RUN = "not run"


class WatchRequest(TypedDict, total=False):
    canaries_only: bool
    #: The reason for each quarantined test, by its id from pytest's rootdir.
    quarantined: Mapping[str, str]
    #: The file of each changed module, by the name that it would be installed under.
    changed_modules: Mapping[str, str]
    #: The graders of this run, which will read the notes that are left for them.
    graders: Sequence[str]
    records_connections: bool


class Observations(TypedDict):
    """What only a process that collects and runs tests can tell."""

    #: Tests that pytest's own options left out, and that anything else did.
    deselected: int
    dropped: int
    #: The file of each plugin that left tests out, and may have gone by earlier runs or the diff.
    deselectors: list[str]
    #: The files that implement one of our hooks, now that every conftest is loaded.
    hook_files: list[str]
    #: The `pytest.exit()` that ended the session, if one did.
    exit_call: str | None
    #: The changed modules of which the tests imported an installed, older version.
    stale_installs: list[str]
    #: The servers that the tests connected to, where that was recorded.
    connections: list[str]


def nothing_observed() -> Observations:
    return Observations(
        deselected=0,
        dropped=0,
        deselectors=[],
        hook_files=[],
        exit_call=None,
        stale_installs=[],
        connections=[],
    )


class Crash(TypedDict):
    exception: str | None
    #: Its classes, each as `top-level package.Class`.
    ancestry: list[str]
    #: The top-level module that could not be imported, if that was the trouble.
    missing: str | None
    message: str
    #: Files and lines, innermost last.
    frames: list[tuple[str, int | None]]


@dataclass(frozen=True)
class FailedReport:
    nodeid: str
    #: `collect`, `setup`, `call` or `teardown`. A crashed xdist worker gives another word.
    phase: str
    subtest: str
    crash: Crash


@dataclass
class TestRun:
    """Its ids are pytest's own, from the rootdir."""

    __test__ = False

    outcomes: Mapping[str, TestOutcome] = field(default_factory=dict)
    #: Those of them that did not run, and whose outcomes come from an earlier run.
    reused: Sequence[str] = ()
    #: Those of the reused ones that run no code of a changed file.
    unrelated: Collection[str] = ()
    #: In a full run, the failures that selection would have passed over.
    missed: Sequence[str] = ()
    failures: Sequence[FailedReport] = ()
    #: The last failure of each test that then passed.
    flaky: Sequence[FailedReport] = ()
    #: The failures that quarantine turned into xfails.
    quarantined: Sequence[FailedReport] = ()
    skipped_files: int = 0
    #: The tests that vouch for each fact, by its digest.
    facts: Mapping[str, Sequence[str]] = field(default_factory=dict)
    notes: Sequence[Note] = ()
    seen: Observations = field(default_factory=nothing_observed)
    #: What ended the session early, other than a failing test.
    stopped_by: str | None = None
    #: The exit status as the tests left it, and as the other plugins did.
    first_status: int = 0
    last_status: int = 0
    elapsed_ms: int = 0
    #: How long it would have taken with no result reused.
    full_run_ms: int = 0
    #: In seconds, for the longest phase of any test.
    slowest_test: float = 0
