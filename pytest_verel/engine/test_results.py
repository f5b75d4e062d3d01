"""Place what a session saw in the project: ids from the root, and each failure at its line."""

import sys
from collections.abc import Collection
from functools import cache
from pathlib import Path

from pytest_verel.bus.models import Tally
from pytest_verel.bus.triage import triage_test
from pytest_verel.graders.tests import TestFailure, TestResults, rooted
from pytest_verel.messages.test_run import FailedReport, TestRun
from pytest_verel.system.paths import is_source, relative


def results_of(
    run: TestRun, rootdir: Path, root: Path, inputs: Collection[str], gone: Collection[str]
) -> TestResults:
    """`gone` are the paths that the change deletes."""
    prefix = relative(rootdir.resolve(), root)

    @cache
    def own_modules() -> set[str]:
        """Every name that could be a module of the project's, or has just ceased to be one."""
        paths = (path for path in (*inputs, *gone) if is_source(path))
        names = {part.partition(".")[0] for path in paths for part in path.split("/")}
        return names | sys.stdlib_module_names

    def placed(failed: FailedReport) -> TestFailure:
        crash = failed.crash
        frames = (
            (relative(rootdir / file, root), line) for file, line in reversed(crash["frames"])
        )
        path, line = next((frame for frame in frames if frame[0] in inputs), (None, None))
        lacks_dependency = bool(crash["missing"]) and crash["missing"] not in own_modules()
        return TestFailure(
            failed.nodeid,
            failed.phase,
            failed.subtest,
            crash["exception"],
            crash["message"],
            path,
            line,
            crash["ancestry"],
            triage_test(failed.phase, crash["ancestry"], lacks_dependency=lacks_dependency),
        )

    return TestResults(
        Tally(
            outcomes={rooted(test, prefix): outcome for test, outcome in run.outcomes.items()},
            reused=[rooted(test, prefix) for test in run.reused],
            missed=[rooted(test, prefix) for test in run.missed],
            deselected=run.seen["deselected"] + run.seen["dropped"],
            facts={fact: [rooted(t, prefix) for t in tests] for fact, tests in run.facts.items()},
        ),
        rootdir=prefix,
        skipped_files=run.skipped_files,
        failures=[*map(placed, run.failures)],
        flaky=[*map(placed, run.flaky)],
        quarantined=[*map(placed, run.quarantined)],
        stopped_by=run.stopped_by,
        first_status=run.first_status,
        last_status=run.last_status,
        elapsed_ms=run.elapsed_ms,
        slowest_test=run.slowest_test,
    )
