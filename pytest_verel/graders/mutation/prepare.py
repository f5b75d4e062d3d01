"""Set the `mutation` grader up before the tests, whose imports it must watch."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from pytest_verel.bus.models import SELECTION, Shortfall
from pytest_verel.errors import SettingsError
from pytest_verel.execution.launcher import PytestLauncher
from pytest_verel.graders import mutant_reports
from pytest_verel.graders.context import GraderContext
from pytest_verel.graders.grader import Scan
from pytest_verel.graders.mutation.grader import MutationGrader
from pytest_verel.graders.mutation.run_mutants import MutationInputs
from pytest_verel.graders.workspace import Workspace
from pytest_verel.system.paths import lies_in, relative

#: Beside the replays of a slower suite, both would come nearer to their time limits.
_QUICK_SECONDS = 30


def prepare(name: str, context: GraderContext) -> dict[str, Any]:
    assert context.session
    session, pytest = context.session, context.session.pytest
    # Not the grader's own name, whose scratch folder is made when it is asked to report.
    workspace = session.resources.enter_context(session.workspace(f"{name}.d"))
    named = pytest.options["verel_mutate"] or ()
    inputs = MutationInputs(
        session.declared.mutation,
        {file for path in named for file in _files(pytest.here, path, workspace)},
        session.options.mutant_shard,
        PytestLauncher.like(pytest, context.environ),
        session.confinement,
    )
    mutation = MutationGrader(pytest, workspace, inputs)
    session.resources.callback(mutation.close)
    context.extras.tests_reaching = mutation.tests_reaching
    for mutant in mutation.mutants:
        context.extras.lines_to_reach.setdefault(mutant.path, set()).add(mutant.line)
    index, shards = inputs.shard
    if shards > 1:
        text = f"this is shard {index} of {shards} of the mutants"
        context.extras.shortfalls.append(Shortfall(about=SELECTION, text=text))

    def scan(workspace: Workspace) -> Scan:
        reused = set(session.run.reused)
        suite = [test for test in session.run.outcomes if test not in reused]
        found = mutation.scan(workspace, suite, not session.left_tests_out)
        context.extras.mutants += mutation.records
        return found

    def starts_early(wait_for_others: Callable[[], object]) -> bool:
        is_quick = session.run.elapsed_ms < 1000 * min(_QUICK_SECONDS, session.timeout / 20)
        return is_quick and mutation.can_run_beside_replays(wait_for_others)

    return {"scan": scan, "progress": mutation.progress, "starts_early": starts_early}


def _files(here: Path, given: str, workspace: Workspace) -> Iterator[str]:
    file = (here / given).resolve()
    path = relative(file, workspace.root) if given else None
    inside = [name for name in workspace.files if path and lies_in(name, path)]
    if file.is_dir():
        product = mutant_reports.product_code(workspace)
        inside = [name for name in inside if name in product]
    if not any(name.endswith(".py") for name in inside):
        why = "holds no Python source of this project" if file.exists() else "does not exist"
        raise SettingsError(f"--verel-mutate: {given!r} {why}")
    yield from inside
