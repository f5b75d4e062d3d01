"""Set the `integrity` grader up from what the session saw."""

from dataclasses import replace
from functools import partial
from glob import iglob
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pytest_verel.bus.mutants import MUTATION
from pytest_verel.bus.policy import Role
from pytest_verel.bus.vocabulary import Stage
from pytest_verel.graders.context import GraderContext, SessionContext
from pytest_verel.graders.grader import Scan
from pytest_verel.graders.workspace import Workspace
from pytest_verel.messages.pytest_session import PytestSession
from pytest_verel.system.paths import relative

if TYPE_CHECKING:  # a run with no change never needs them
    from pytest_verel.execution.launcher import PytestLauncher
    from pytest_verel.graders.integrity.split_change import Conventions


def prepare(name: str, context: GraderContext) -> dict[str, Any]:
    assert context.session
    return {"scan": partial(_scan, context, context.session)}


def _scan(context: GraderContext, session: SessionContext, workspace: Workspace) -> Scan:
    change, results = session.change, session.results
    if change.since is None:
        return Scan([], change.files, change.files, summary="no commit to compare with")
    if not change.size:
        return Scan([], (), (), summary="no change")
    from pytest_verel.graders.integrity.current_results import Today
    from pytest_verel.graders.integrity.grader import Integrity, Request
    from pytest_verel.messages.replay import TestId

    outcomes = {TestId.parse(test): outcome for test, outcome in results.tally.outcomes.items()}
    is_whole = not (session.departures or results.stopped_by or results.tally.unfinished)
    is_whole &= all(failure.phase != "collect" for failure in results.failures)
    is_pre_merge = session.declared.stage is Stage.PRE_MERGE
    mutates = is_pre_merge and session.roles.get(MUTATION) is not Role.SKIPPED
    integrity = Integrity(
        Request(
            session.declared.integrity,
            change.others,
            _conventions(session.pytest, workspace.root, {test.path for test in outcomes}),
            Today(outcomes, is_whole, set(map(TestId.parse, session.quarantined))),
            results.slowest_test,
            partial(_launcher, context, session),
            session.confinement,
            session.static_tools(),
            gathers_evidence=is_pre_merge,
            mutation=session.declared.mutation if mutates and not results.failures else None,
            shard=session.options.mutant_shard,
        )
    )
    scan = integrity.scan(workspace)
    context.extras.evidence += integrity.evidence
    return scan


def _conventions(pytest: PytestSession, root: Path, test_files: set[str]) -> "Conventions":
    from pytest_verel.graders.integrity.split_change import Conventions

    patterns = pytest.ini("testpaths")
    found = (name for p in patterns for name in iglob(p, root_dir=pytest.rootdir))  # noqa: PTH207
    doctests = bool(pytest.options.get("doctestmodules"))
    return Conventions(
        pytest.ini("python_files"),
        pytest.ini("python_functions"),
        [*filter(None, (relative(pytest.rootdir / name, root) for name in found))],
        doctests,
        pytest.options.get("doctestglob") or ["test*.txt"],
        relative(pytest.inifile, root) if pytest.inifile else None,
        {path for path in test_files if not (doctests and path.endswith(".py"))},
        {*filter(None, (relative(file, root) for file in pytest.plugin_files()))},
    )


def _launcher(context: GraderContext, session: SessionContext) -> "PytestLauncher":
    """It runs the project's whole suite, whatever the caller picked."""
    from pytest_verel.execution.launcher import PytestLauncher

    folder, file = context.checkout.folder, session.pytest.inifile
    is_sharded = bool(session.run.seen["dropped"] and session.departures)
    arguments = session.options.for_whole_suite(is_sharded=is_sharded)
    is_named = "inifilename" in session.options.caller
    if file and (is_named or not folder.is_relative_to(file.resolve().parent)):
        arguments += ["-c", str(file.resolve())]
    environ = {name: value for name, value in context.environ.items() if name != "PYTEST_ADDOPTS"}
    return replace(PytestLauncher.like(session.pytest, environ), arguments=arguments, cwd=folder)
