"""Run the old tests once, to see which of them a change's new conditions and handlers serve.

Most changes have none that could matter, and for those nothing is run.
"""

import ast
from collections.abc import Iterator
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


class ObserveOldTests:
    def __init__(self, code: EditedCode, affected: AffectedTests, runner: ReplayRunner) -> None:
        self._code, self._affected, self._runner = code, affected, runner
        self._inputs, self._errors = SpecialInputs(code, affected, runner), SwallowedErrors(code)
        self.observed = 0

    def statements(self) -> list[tuple[str, ast.stmt]]:
        """Return those of which a test must run one to matter. Empty if that cannot be said."""
        found = []
        for condition in self._inputs.conditions:
            for check in condition.checks:
                around = (n for n in ast.walk(condition.at.unit.node) if check.node in ast.walk(n))
                *_, innermost = (n for n in around if isinstance(n, ast.stmt | ast.Lambda))
                if isinstance(innermost, ast.Lambda):  # which another test may call
                    return []
                found.append((condition.at.path, innermost))
        return [] if self._errors.handlers else found

    def issues(self, tests: Selection, *, is_complete: bool) -> Iterator[Issue]:
        """Unless `tests` are all that can matter, it adds the files that name something edited."""
        if not (self._inputs.conditions or self._errors.handlers):
            return
        runs = ObservedRuns(self._runner, self._affected, self._texts)
        first = runs.run(
            NOW, tests if is_complete or tests.everything else self._with_nearby(tests)
        )
        self.observed = len(first.results.tests)
        yield from self._inputs.issues(runs, first)
        yield from self._errors.issues(runs, first)

    def _texts(self, version: Version) -> dict[str, str]:
        instrumenter = Instrumenter(self._code, version)
        self._inputs.instrument(instrumenter, version)
        self._errors.instrument(instrumenter, version)
        return instrumenter.texts()

    def _with_nearby(self, tests: Selection) -> Selection:
        code, change = self._code, self._affected.change
        words = {name for at in code.reachable for name in (*at.unit.key.classes, at.unit.key.name)}
        words |= {PurePosixPath(at.path).stem for at in code.reachable}
        constants = (constant for each in self._inputs.conditions for constant in each.constants)
        words |= {text for text in map(str, constants) if len(text) > 3}
        words -= {"", "__init__"}
        files = filter(change.is_test_file, change.modules(BASE))
        naming = [p for p in files if any(word in code.versions.text(BASE, p) for word in words)]
        with_doctests = code.paths if change.conventions.doctest_modules else []
        return Selection(files=dict.fromkeys([*tests.files, *naming, *with_doctests]))
