"""Run one test of another language for a session, and say how it went."""

import os
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

from pytest_verel.errors import ToolError, ToolMissingError
from pytest_verel.graders.suites.discover import LANGUAGES
from pytest_verel.graders.suites.suite import LanguageSuite
from pytest_verel.messages.foreign_tests import ForeignResult
from pytest_verel.messages.text import clip
from pytest_verel.system.masking import redacted


class SuiteRunner:
    """It implements `messages.foreign_tests.ForeignSuite`."""

    def __init__(self, fields: Mapping[str, Any], rootdir: Path) -> None:
        suite = LanguageSuite(**fields)
        self.name, self.files = suite.name, suite.files
        self._runner = LANGUAGES[suite.name].Runner(suite, rootdir)

    def tests_in(self, file: Path) -> Mapping[str, int]:
        return dict(LANGUAGES[self.name].tests_in(file))

    def run(
        self, file: Path, test: str, selected: Callable[[Path], Collection[str]]
    ) -> ForeignResult:
        try:
            results = self._runner.results(file, test, selected)
        except ToolError as error:
            cause = redacted(str(error), os.environ)
            is_missing = isinstance(error, ToolMissingError)
            return ForeignResult({"error": cause, "is_missing": is_missing}, (cause, file, None))
        note = {"outcomes": [result.outcome for result in results]}
        if not (failed := [result for result in results if result.outcome == "failed"]):
            return ForeignResult(note, is_skipped=all(r.outcome == "skipped" for r in results))
        told = (f"{f.name}: {clip(f.message, 2000)}".removeprefix(f"{test}: ") for f in failed[:20])
        place = file.parent / (failed[0].file or file.name)
        return ForeignResult(note, (redacted("\n\n".join(told), os.environ), place, failed[0].line))
