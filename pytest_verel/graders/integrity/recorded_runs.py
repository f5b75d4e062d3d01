"""Run tests with their checks recorded. These runs only explain a finding, and decide nothing."""

import time
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path, PurePosixPath

from pytest_verel.graders.integrity import doctests
from pytest_verel.graders.integrity.file_versions import NOW, Version
from pytest_verel.graders.integrity.match_rows import Rows, renamed
from pytest_verel.graders.integrity.record_checks import with_recorded_checks
from pytest_verel.graders.integrity.replay_copy import ReplayCopy
from pytest_verel.graders.integrity.replay_runner import ReplayRun, ReplayRunner, UnprovenError
from pytest_verel.graders.integrity.split_change import SplitChange
from pytest_verel.messages.replay import Selection
from pytest_verel.messages.test_id import TestId
from pytest_verel.system import source
from pytest_verel.system.stale_bytecode import drop_bytecode
from pytest_verel.system.threads import in_parallel

#: A test that goes on after a failed check may hang. It gets this many times as long, and more.
_SLOWDOWN, _SLACK_SECONDS = 20, 10


@dataclass(frozen=True)
class Recording:
    code: Version
    harness: Version
    #: The results come under these ids.
    tests: Rows
    selection: Selection
    left_out: Collection[TestId] = ()
    #: Texts that replace those of some files of the code.
    edits: Mapping[str, str] = field(default_factory=dict)


class RecordedRuns:
    """Until it is closed, the tests in the runner's copies stay rewritten, and so compiled."""

    def __init__(self, change: SplitChange, runner: ReplayRunner, slowest: float) -> None:
        self._change, self._runner = change, runner
        self._timeout = _SLOWDOWN * slowest + _SLACK_SECONDS
        # The checks that do decide need the rest of the time.
        self._reserve = 0.75 * runner.seconds_left
        self._rewritten, self._copy = ExitStack(), cache(self._rewritten_copy)
        #: How long the quickest run has taken.
        self.run_seconds = float("inf")

    @property
    def has_time(self) -> bool:
        return self._runner.seconds_left > self._reserve

    def run(self, recordings: Sequence[Recording]) -> list[ReplayRun]:
        """Run them side by side where that is safe. One that cannot be run has no results."""
        jobs, in_use, work = self._runner.jobs, Counter[tuple[Version, Version]](), []
        for each in recordings:
            versions = each.code, each.harness
            work.append((self._copy(*versions, in_use[versions], *each.selection.files), each))
            in_use[versions] += jobs > 1
        return in_parallel(lambda job: self._run(*job), work, jobs)

    def close(self) -> None:
        self._rewritten.close()

    def _run(self, copy: ReplayCopy, recording: Recording) -> ReplayRun:
        edits, tests = recording.edits, recording.tests
        texts = {path: self._with_doctests(path, edits[path], copy.harness) for path in edits}
        request = replace(
            copy.request(recording.selection),
            done={*recording.left_out},
            may_warn={*tests},
            traces=not edits and copy.code is NOW,
            records_checks=True,
        )
        with suppress(UnprovenError), _written(copy.root, texts):
            if self.has_time:
                started = time.monotonic()
                results, _ = self._runner.start(copy, request, self._timeout)
                self.run_seconds = min(self.run_seconds, time.monotonic() - started)
                return renamed(results, tests)
        return ReplayRun()

    def _rewritten_copy(
        self, code: Version, harness: Version, number: int, *files: str
    ) -> ReplayCopy:
        copy = first = self._runner.copy(code, harness)
        if number:
            copy = self._runner.edited_copy(code, harness)
            copy.add_guards(first.guarded)
        texts = {
            path: text
            for path in self._modules(harness, files)
            if (text := with_recorded_checks(source.read_text(copy.root / path), path))
        }
        self._rewritten.enter_context(_written(copy.root, texts))
        return copy

    def _with_doctests(self, path: str, text: str, harness: Version) -> str:
        is_documented = path in self._change.documented
        return (
            doctests.grafted(text, self._change.versions.tree(harness, path))
            if is_documented
            else text
        )

    def _modules(self, harness: Version, files: Collection[str]) -> Iterator[str]:
        """Yield the files of the tests, and those of the harness that they may use."""
        change, text = self._change, self._change.versions.text
        modules = change.modules(harness)
        used = " ".join(text(harness, p) for p in modules if p in files or "conftest" in p)
        for path in modules:
            is_used = PurePosixPath(path).stem in used or not change.is_test_file(path)
            if path in files or is_used:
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
    drop_bytecode(file)
