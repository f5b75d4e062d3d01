"""Try the mutants that another grader chose, from inside a pytest in a copy of the project."""

import os
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from pytest_verel.bus.mutation_types import MutationSettings
from pytest_verel.execution.allowances import Allowances
from pytest_verel.execution.confinement import Confinement
from pytest_verel.execution.launcher import PytestLauncher
from pytest_verel.graders.mutation.grader import MutationGrader
from pytest_verel.graders.mutation.run_mutants import MutationInputs
from pytest_verel.graders.workspace import Workspace
from pytest_verel.messages.json_files import ResultFile, read_request
from pytest_verel.messages.mutation import MUTANT_RECORDS, ChosenMutantsRequest
from pytest_verel.messages.pytest_session import PytestSession
from pytest_verel.system.inputs import Checkout


def prepare(session: PytestSession, folder: Path) -> Callable[[], None]:
    """Read the request in the folder. Return the function that answers it, after the tests."""
    request = read_request(folder, ChosenMutantsRequest)
    checkout = Checkout(request.root, request.root / request.prefix, None)
    workspace = Workspace(
        checkout, checkout, checkout.inputs(), (), None, {}, folder, folder, float("inf")
    )
    launcher = replace(PytestLauncher.like(session, os.environ), arguments=request.arguments)
    # This process is confined itself, and its rules hold for the mutants too.
    confinement = Confinement(folder / "c", [request.root], Allowances(), os.environ)
    terms = MutationSettings(**request.terms)
    inputs = MutationInputs(
        terms, (), request.shard, launcher, lambda: confinement, request.lines, request.only
    )
    grader = MutationGrader(session, workspace, inputs)

    def answer() -> None:
        with closing(grader):
            grader.scan(workspace, [], whole_suite=True)
        ResultFile(folder / MUTANT_RECORDS).append(grader.records)

    return answer
