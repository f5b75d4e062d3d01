"""A pytest plugin that credits each probe to the tests that depend on it."""

import sys
from collections.abc import Callable, Generator
from pathlib import Path
from typing import Any

import pytest
from _pytest import timing  # which freezegun leaves alone

from pytest_verel.tracing.effects import Effect, uses_a_database
from pytest_verel.tracing.trace import Footprint, Reach, plain_id

#: Gives what has happened since it was last called.
Drain = Callable[[], Footprint]


class Tracker:
    def __init__(self, drain: Drain, reach: Reach, file: Path) -> None:
        self._drain, self._reach, self._file = drain, reach, file
        self._started = timing.perf_counter()
        self._test = Footprint()
        self._fixtures: dict[object, Footprint] = {}
        self._users: dict[str, tuple[object, ...]] = {}

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        self._reach.start = self._drain()
        self._reach.start.seconds = timing.perf_counter() - self._started
        self._reach.suite = [
            plain_id(item.nodeid) for item in session.items if not hasattr(item, "is_foreign")
        ]
        try:
            return (yield)
        finally:
            self.save()

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        started = timing.perf_counter()
        self._drain()  # what we ourselves did, between two tests
        self._test = self._reach.tests.get(plain_id(item.nodeid), Footprint())
        try:
            return (yield)
        finally:
            elapsed = Footprint(seconds=timing.perf_counter() - started)
            self._reach.tests[plain_id(item.nodeid)] = self._test | self._drain() | elapsed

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
            self._users[plain_id(item.nodeid)] = shared
        yield

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if report.failed:
            self._reach.failed.add(plain_id(report.nodeid))
        return report

    def save(self) -> None:
        reach = self._reach
        for test, fixtures in self._users.items():
            for fixture in fixtures if test in reach.tests else ():
                reach.tests[test] |= self._fixtures[fixture]
        if uses_a_database():
            reach.start.effects |= Effect.SHARES
        reach.peak_bytes = _peak_bytes()
        reach.save(self._file)

    def _credit(self, fixture: object, seconds: float) -> None:
        seen = self._drain()
        self._test |= seen
        known = self._fixtures.get(fixture, Footprint())
        self._fixtures[fixture] = known | seen
        self._fixtures[fixture].seconds = max(known.seconds, seconds)


def _peak_bytes() -> int:
    if sys.platform == "win32":
        return 0
    import resource

    peaks = (resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(peak.ru_maxrss for peak in peaks) * (1 if sys.platform == "darwin" else 1024)
