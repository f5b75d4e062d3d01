"""Run a few tests by themselves, on the code and the tests of an earlier commit."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from functools import partial

from pytest_verel.bus.integrity_types import INTEGRITY
from pytest_verel.errors import VerelError
from pytest_verel.graders.context import GraderContext
from pytest_verel.graders.integrity.file_versions import BASE, Versions
from pytest_verel.graders.integrity.replay_runner import ReplayRunner, whole_suite_launcher
from pytest_verel.graders.integrity.split_change import Conventions, SplitChange
from pytest_verel.graders.tests import rooted
from pytest_verel.messages.replay import Selection
from pytest_verel.messages.test_id import TestId
from pytest_verel.messages.test_run import TestOutcome
from pytest_verel.system.change import differences


def outcomes_alone(
    context: GraderContext, commit: str, tests: Collection[str]
) -> dict[str, TestOutcome]:
    """Leave out those that the commit lacks, or that cannot be run in a copy."""
    session = context.session
    assert session
    rootdir = session.results.rootdir
    ids = {TestId.parse(rooted(test, rootdir)): test for test in tests}
    with suppress(VerelError), session.workspace(INTEGRITY) as workspace:
        files, others = differences(workspace.checkout, workspace.inputs, commit)
        earlier = replace(workspace, since=commit, changed_inputs=files)
        paths = {TestId.parse(test).path for test in session.results.tally.outcomes}
        conventions = Conventions.of(session.pytest, workspace.root, paths)
        change = SplitChange(Versions(earlier, others), conventions)
        runner = ReplayRunner(earlier, change, session, partial(whole_suite_launcher, context), ())
        run = runner.run(runner.copy(BASE, BASE), Selection.of(ids))
        return {ids[test]: run.tests[test].outcome for test in ids.keys() & run.tests.keys()}
    return {}
