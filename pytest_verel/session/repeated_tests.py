"""Find the code whose result is kept, by running each test twice in a row.

Whatever keeps the result, the second run reaches that code less often than the first.
"""

from collections import Counter
from collections.abc import Callable, Generator
from pathlib import Path

import pytest

from pytest_verel.tracing.trace import Trace


class RepeatWatch:
    """A plugin for a traced trial that names each of its tests twice."""

    def __init__(self, drain: Callable[[], Counter[str]], folder: Path) -> None:
        """`drain` returns how often each probe has run since it was last called."""
        self._drain, self._trace, self._file = drain, Trace(), Trace.file_in(folder)
        self._first_runs: dict[pytest.Item, Counter[str]] = {}
        self._failed = False
        self._file.append(self._trace)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        self._drain()
        self._failed = False
        names = getattr(getattr(item, "dtest", None), "globs", {})  # a doctest empties its own
        before = dict(names)
        finished = yield
        names.update(before)
        now = self._drain()
        first = self._first_runs.setdefault(item, now)
        # A test that now fails has met something that was left behind.
        kept = first if self._failed else first - now
        if not self._trace.kept.issuperset(kept):
            self._trace.kept.update(kept)
            self._file.append(self._trace)
        return finished

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        self._failed |= report.failed
        return report
