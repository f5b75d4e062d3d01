"""What the items of every language have in common."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from subprocess import CompletedProcess
from typing import Any

import pytest

from pytest_verel.errors import ToolError, ToolMissingError
from pytest_verel.graders import external_programs, notes
from pytest_verel.graders.formats import TestResult
from pytest_verel.graders.workspace import timed_out
from pytest_verel.messages.text import clip
from pytest_verel.system import process
from pytest_verel.system.masking import redacted


@dataclass(frozen=True)
class Suite:
    """One language's tests in this project."""

    name: str
    files: Sequence[str]
    arguments: Sequence[str]
    timeout: float

    def run(
        self, program: str, arguments: Sequence[str], cwd: Path, **variables: str
    ) -> CompletedProcess[str]:
        # Under another `node --test`, this would make it report to that one.
        environ = {name: text for name, text in os.environ.items() if name != "NODE_TEST_CONTEXT"}
        environ |= variables
        command = [external_programs.find(program, cwd, environ), *arguments]
        if not (finished := process.run(command, cwd=cwd, env=environ, timeout=self.timeout)):
            raise timed_out(self.timeout)
        return finished


class Failure(Exception):
    def __init__(self, message: str, file: Path, line: int | None) -> None:
        super().__init__(message)
        self.verel_place = (str(file), line)


class ForeignFile(pytest.File):
    def __init__(self, *, suite: Suite, **options: Any) -> None:
        super().__init__(**options)
        self.suite = suite


class ForeignItem(pytest.Item):
    is_foreign = True

    def __init__(self, *, suite: Suite, line: int = 1, **options: Any) -> None:
        super().__init__(**options)
        self.suite, self._line = suite, line
        # A conftest may take every item for a Python function.
        self.fixturenames: list[str] = []
        self.funcargs: Mapping[str, object] = {}

    def results(self) -> Sequence[TestResult]:
        raise NotImplementedError

    def runtest(self) -> None:
        try:
            results = self.results()
        except ToolError as error:
            is_missing = isinstance(error, ToolMissingError)
            cause = redacted(str(error), os.environ)
            notes.leave(self, self.suite.name, error=cause, is_missing=is_missing)
            raise Failure(cause, self.path, None) from None
        notes.leave(self, self.suite.name, outcomes=[result.outcome for result in results])
        if failed := [result for result in results if result.outcome == "failed"]:
            told = (
                f"{each.name}: {clip(each.message, 2000)}".removeprefix(f"{self.name}: ")
                for each in failed[:20]
            )
            file = self.path.parent / (failed[0].file or self.path.name)
            raise Failure(redacted("\n\n".join(told), os.environ), file, failed[0].line)
        if all(result.outcome == "skipped" for result in results):
            pytest.skip(f"{self.suite.name} ran no test here")

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        is_theirs = isinstance(excinfo.value, Failure)
        return str(excinfo.value) if is_theirs else super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, self._line - 1, f"{self.name} ({self.path.name})"
