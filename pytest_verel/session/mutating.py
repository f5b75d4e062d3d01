"""From flags and settings to the `mutation` grader of this run."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path

import pytest

from pytest_verel.bus.mutants import MUTATION, MutationTerms
from pytest_verel.engine.workspaces import Workspaces
from pytest_verel.errors import SettingsError
from pytest_verel.execution.confinement import Confinement
from pytest_verel.execution.launcher import PytestLauncher
from pytest_verel.graders import mutant_reports
from pytest_verel.graders.mutation.grader import Mutation, Request
from pytest_verel.graders.workspace import Workspace
from pytest_verel.system.paths import lies_in, relative


def start_mutation(
    config: pytest.Config,
    terms: MutationTerms,
    shard: tuple[int, int],
    workspaces: Workspaces,
    environ: Mapping[str, str],
    confinement: Callable[[], Confinement],
    resources: ExitStack,
) -> Mutation:
    # Not the grader's own name, whose scratch folder is made when it is asked to report.
    workspace = resources.enter_context(workspaces.workspace(f"{MUTATION}.d"))
    here = config.invocation_params.dir
    launcher = PytestLauncher.like(config, environ)
    whole = {p for path in config.option.verel_mutate or () for p in _files(here, path, workspace)}
    mutation = Mutation(config, workspace, Request(terms, whole, shard, launcher, confinement))
    resources.callback(mutation.close)
    return mutation


def _files(here: Path, given: str, workspace: Workspace) -> Iterator[str]:
    file = (here / given).resolve()
    path = relative(file, workspace.root) if given else None
    inside = [name for name in workspace.files if path and lies_in(name, path)]
    if file.is_dir():
        inside = [name for name in inside if mutant_reports.is_product_code(workspace.local(name))]
    if not any(name.endswith(".py") for name in inside):
        why = "holds no Python source of this project" if file.exists() else "does not exist"
        raise SettingsError(f"--verel-mutate: {given!r} {why}")
    yield from inside
