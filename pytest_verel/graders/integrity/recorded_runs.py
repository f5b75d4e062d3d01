"""Run tests with their checks recorded. These runs only explain a finding, and decide nothing."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath

from pytest_verel.graders.integrity import doctests
from pytest_verel.graders.integrity.file_versions import Version
from pytest_verel.graders.integrity.match_rows import Rows, renamed
from pytest_verel.graders.integrity.record_checks import with_recorded_checks
from pytest_verel.graders.integrity.replay_runner import ReplayRun, ReplayRunner, UnprovenError
from pytest_verel.graders.integrity.split_change import SplitChange
from pytest_verel.messages.replay import Selection
from pytest_verel.system import source

#: A test that goes on after a failed check may hang. It gets this many times as long, and more.
_SLOWDOWN, _SLACK_SECONDS = 20, 10


class RecordedRuns:
    def __init__(self, change: SplitChange, runner: ReplayRunner, slowest: float) -> None:
        self._change, self._runner = change, runner
        self._timeout = _SLOWDOWN * slowest + _SLACK_SECONDS
        # The checks that do decide need the rest of the time.
        self._reserve = 0.75 * runner.seconds_left

    @property
    def has_time(self) -> bool:
        return self._runner.seconds_left > self._reserve

    def run(
        self,
        code: Version,
        harness: Version,
        tests: Rows,
        selection: Selection,
        edits: Mapping[str, str] = {},
    ) -> ReplayRun:
        """Return the results under the ids of `tests`, or none. `edits` are texts for the code."""
        copy = self._runner.copy(code, harness)
        texts = {path: self._with_doctests(path, text, harness) for path, text in edits.items()}
        for path in self._modules(harness, selection):
            if recording := with_recorded_checks(source.read_text(copy.root / path), path):
                texts[path] = recording
        request = replace(
            copy.request(selection), may_warn={*tests}, traces=not edits, records_checks=True
        )
        with suppress(UnprovenError), _written(copy.root, texts):
            if self.has_time:
                return renamed(self._runner.start(copy, request, self._timeout)[0], tests)
        return ReplayRun()

    def _with_doctests(self, path: str, text: str, harness: Version) -> str:
        is_documented = path in self._change.documented
        return (
            doctests.grafted(text, self._change.versions.tree(harness, path))
            if is_documented
            else text
        )

    def _modules(self, harness: Version, selection: Selection) -> Iterator[str]:
        """Yield the files of the tests, and those of the harness that they may use."""
        change, text = self._change, self._change.versions.text
        modules = change.modules(harness)
        used = " ".join(
            text(harness, p) for p in modules if p in selection.files or "conftest" in p
        )
        for path in modules:
            is_used = PurePosixPath(path).stem in used or not change.is_test_file(path)
            if path in selection.files or is_used:
                yield path


@contextmanager
def _written(root: Path, texts: Mapping[str, str]) -> Iterator[None]:
    """Edit a copy for a while, which is quicker than making another."""
    files = {root / path: text for path, text in texts.items()}
    own = [
        file for file in files if file.is_file() and file.resolve().is_relative_to(root.resolve())
    ]
    before = {file: file.read_bytes() for file in own}
    try:
        for file in own:
            _write(
                file, source.encode(files[file]) if file.suffix == ".py" else files[file].encode()
            )
        yield
    finally:
        for file, content in before.items():
            _write(file, content)


def _write(file: Path, content: bytes) -> None:
    file.write_bytes(content)
    shutil.rmtree(file.parent / "__pycache__", ignore_errors=True)  # its dates are in whole seconds
