"""The pytest hooks of tracing, which credit each probe to the tests that depend on it."""

import sys
from collections.abc import Callable, Generator
from pathlib import Path
from typing import Any

import pytest
from _pytest import timing  # which freezegun leaves alone

from pytest_verel.messages.test_id import file_of, without_group
from pytest_verel.tracing.effects import uses_a_database
from pytest_verel.tracing.trace import Activity, Effect, SetUp, Trace


class TracingPlugin:
    def __init__(self, drain: Callable[[], Activity], trace: Trace, folder: Path) -> None:
        """`drain` returns what has happened since it was last called."""
        self._drain, self._trace, self._file = drain, trace, Trace.file_in(folder)
        self._started = timing.perf_counter()
        self._test = Activity()
        self._fixtures: dict[Any, Activity] = {}
        self._users: dict[str, tuple[Any, ...]] = {}

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        self._trace.start = self._drain()
        self._trace.start.seconds = timing.perf_counter() - self._started
        self._trace.suite = [
            without_group(item.nodeid) for item in session.items if not hasattr(item, "is_foreign")
        ]
        try:
            return (yield)
        finally:
            self.save()

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        started = timing.perf_counter()
        self._drain()  # what we ourselves did, between two tests
        test = without_group(item.nodeid)
        self._test = self._trace.tests.get(test, Activity())
        try:
            return (yield)
        finally:
            elapsed = Activity(seconds=timing.perf_counter() - started)
            self._trace.tests[test] = self._test | self._drain() | elapsed
            self._trace.seconds += elapsed.seconds

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, object, object]:
        """A shared fixture runs for its first test only, but all that use it get its result."""
        if fixturedef.scope == "function":
            return (yield)
        self._test |= self._drain()
        started = timing.perf_counter()
        try:
            return (yield)
        finally:
            self._credit(fixturedef, timing.perf_counter() - started)

    def pytest_fixture_post_finalizer(self, fixturedef: Any) -> None:
        if fixturedef.scope != "function":
            self._credit(fixturedef, 0)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> Generator[None]:
        self._test |= self._drain()
        # Unlike `fixturenames`, this has those that were asked for with `getfixturevalue`.
        used = getattr(getattr(item, "_request", None), "_fixture_defs", {}).values()
        if shared := tuple(each for each in used if each in self._fixtures):
            self._users[without_group(item.nodeid)] = shared
        yield

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if report.failed:
            self._trace.failed.add(without_group(report.nodeid))
        return report

    def save(self) -> None:
        trace = self._trace
        for test, fixtures in self._users.items():
            for fixture in fixtures if test in trace.tests else ():
                trace.tests[test] |= self._fixtures[fixture]
        trace.set_ups = self._set_ups()
        if uses_a_database():
            trace.start.effects |= Effect.SHARES
        trace.peak_bytes = _peak_bytes()
        self._file.append(trace)

    def _set_ups(self) -> list[SetUp]:
        found: dict[tuple[Any, ...], SetUp] = {}
        lasting = {fixture for fixture in self._fixtures if fixture.scope == "session"}
        for test, fixtures in self._users.items():
            if used := tuple(filter(lasting.__contains__, fixtures)):
                if used not in found:
                    seconds = sum(self._fixtures[fixture].seconds for fixture in used)
                    found[used] = SetUp(tuple(each.argname for each in used), seconds, test)
                found[used].files.add(file_of(test))
        return [*found.values()]

    def _credit(self, fixture: object, seconds: float) -> None:
        seen = self._drain()
        self._test |= seen
        known = self._fixtures.get(fixture, Activity())
        self._fixtures[fixture] = known | seen
        self._fixtures[fixture].seconds = max(known.seconds, seconds)


def _peak_bytes() -> int:
    if sys.platform == "win32":
        return 0
    import resource

    peaks = (resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(peak.ru_maxrss for peak in peaks) * (1 if sys.platform == "darwin" else 1024)
