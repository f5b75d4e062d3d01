"""Run the old tests once, to see which of them a change's new conditions and handlers serve.

Most changes have none that could matter, and for those nothing is run.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import PurePosixPath

from pytest_verel.bus.models import Issue
from pytest_verel.graders.integrity.affected_tests import AffectedTests
from pytest_verel.graders.integrity.edited_code import EditedCode
from pytest_verel.graders.integrity.file_versions import BASE, NOW, Version
from pytest_verel.graders.integrity.instrument import Instrumenter
from pytest_verel.graders.integrity.observed_runs import ObservedRuns
from pytest_verel.graders.integrity.replay_runner import ReplayRunner
from pytest_verel.graders.integrity.special_inputs import SpecialInputs
from pytest_verel.graders.integrity.swallowed_errors import SwallowedErrors
from pytest_verel.messages.replay import Selection


def issues(
    code: EditedCode, affected: AffectedTests, runner: ReplayRunner, *, is_quick: bool
) -> Iterator[Issue]:
    """Unless the suite `is_quick`, only the test files that name something edited are run."""
    inputs, errors = SpecialInputs(code, affected, runner), SwallowedErrors(code)
    if not (inputs.conditions or errors.handlers):
        return
    runs = ObservedRuns(runner, affected, partial(_texts, code, inputs, errors))
    tests = Selection(everything=True) if is_quick else _naming(code, affected, inputs)
    first = runs.run(NOW, tests)
    yield from inputs.issues(runs, first)
    yield from errors.issues(runs, first)


def _texts(
    code: EditedCode, inputs: SpecialInputs, errors: SwallowedErrors, version: Version
) -> dict[str, str]:
    instrumenter = Instrumenter(code, version)
    inputs.instrument(instrumenter, version)
    errors.instrument(instrumenter, version)
    return instrumenter.texts()


def _naming(code: EditedCode, affected: AffectedTests, inputs: SpecialInputs) -> Selection:
    keys = [at.unit.key for at in code.reachable]
    words = {name for key in keys for name in (*key.classes, key.name)}
    words |= {PurePosixPath(at.path).stem for at in code.reachable}
    words |= {str(c) for each in inputs.conditions if each.is_distinctive for c in each.constants}
    words -= {"", "__init__"}
    selection, change = Selection(), affected.change
    for path in filter(change.is_test_file, change.modules(BASE)):
        if any(word in code.versions.text(BASE, path) for word in words):
            selection.add(path)
    for path in code.paths if change.conventions.doctest_modules else ():
        selection.add(path)
    return selection
