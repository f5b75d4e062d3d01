"""The pytest hooks of test selection: leave out what is reused, and record what the rest uses."""

import inspect
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pytest

from pytest_verel.messages import selection as keys
from pytest_verel.messages.selection import SelectionRequest
from pytest_verel.messages.test_id import TestId, without_group
from pytest_verel.tracing.dependencies import DependencyRecorder

_RECORDER = pytest.StashKey[DependencyRecorder]()
#: What a test leaves for the gate is not in the record.
_FOR_THE_GATE = ("verel_notes", "verel_facts")


def start_recording(config: pytest.Config) -> DependencyRecorder:
    """The gate calls this before any conftest loads, since tests depend on what those do."""
    if _RECORDER not in config.stash:
        recorder = config.stash[_RECORDER] = DependencyRecorder()
        patch = pytest.MonkeyPatch()
        recorder.start(patch.setattr)
        config.add_cleanup(patch.undo)
        config.add_cleanup(recorder.stop)
    return config.stash[_RECORDER]


def register(config: pytest.Config, request: SelectionRequest) -> None:
    config.pluginmanager.register(SelectionPlugin(config, request), "verel-selection")


class SelectionPlugin:
    def __init__(self, config: pytest.Config, request: SelectionRequest) -> None:
        self._recorder, self._folder = start_recording(config), Path(request["folder"])
        self._uncollected, self._reused = set(request["uncollected"]), set(request["reused"])
        is_by_id = any("::" in argument for argument in config.args)  # which pytest must find
        #: The functions that are wanted of some files, and all that collection has met.
        self._trimmed = {
            file: {*map(_function, tests)}
            for file, tests in request["trimmed"].items()
            if not is_by_id
        }
        self._functions: set[str] = set()
        self._is_collecting = False
        self._tests: dict[str, str] = {}
        self._folders: list[str] = []
        #: Of the running test: its shared fixtures, and whether it has passed its call.
        self._used: list[str] = []
        self._has_run = False

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection(self) -> Generator[None, object, object]:
        self._is_collecting = True
        try:
            return (yield)
        finally:
            self._is_collecting = False

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        return (self._is_collecting and str(collection_path) in self._uncollected) or None

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makeitem(self, collector: Any, name: str, obj: object) -> list[Any] | None:
        if not (self._is_collecting and inspect.isfunction(obj)):
            return None
        self._functions.add(function := f"{collector.nodeid}::{name}")
        wanted = self._trimmed.get(str(collector.path))
        is_unwanted = wanted is not None and function not in wanted
        return [] if is_unwanted and collector.istestfunction(obj, name) else None

    @pytest.hookimpl(tryfirst=True)
    def pytest_generate_tests(self, metafunc: Any) -> None:
        """A fixture's `params` decide which tests there are, even if none of them runs."""
        fixtures = (each for overrides in metafunc._arg2fixturedefs.values() for each in overrides)
        names = [keys.NAME + each.argname for each in fixtures if each.params is not None]
        self._recorder.uses(f"{keys.COLLECT}{metafunc.definition.path}", names)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, Any]:
        if isinstance(collector, pytest.Directory | pytest.Session):
            self._folders += [str(collector.path)] if collector.parent else []
            return (yield)
        with self._scope(scope := f"{keys.COLLECT}{collector.path}"):
            report = yield
        needs = [f"{keys.FILE}{collector.path}"]
        needs += [] if report.passed else [f"{keys.UNSEEN}it was not collected whole"]
        self._recorder.uses(scope, needs)
        return report

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None]:
        yield
        named = [(without_group(item.nodeid), item) for item in items]
        self._tests |= {test: str(item.path) for test, item in named}
        for path in {item.path for test, item in named if _function(test) not in self._functions}:
            self._recorder.uses(f"{keys.COLLECT}{path}", [keys.COLLECTED_WHOLE])
        items[:] = [item for test, item in named if test not in self._reused]

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtestloop(self) -> Generator[None, object, object]:
        self._recorder.start_tests()
        try:
            return (yield)
        finally:
            self._save()
            self._recorder.stop()

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        if not self._recorder.is_active:  # in the fork of a mutant
            return (yield)
        self._used, self._has_run = [], False
        with self._scope(scope := _scope_of(item)):
            result = yield
            self._recorder.end_test(scope, self._used)
        is_unseen = self._has_run and isinstance(item, pytest.Function)
        if hasattr(item, "is_foreign") or (is_unseen and not self._recorder.saw_code_in(scope)):
            self._recorder.uses(scope, [f"{keys.UNSEEN}none of its code was seen"])
        return result

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> Generator[None]:
        if self._recorder.is_active:
            # Unlike `fixturenames`, this has those that were asked for with `getfixturevalue`.
            request = getattr(item, "_request", None)
            used = getattr(request, "_fixture_defs", {})
            self._used = _shared(_with_overridden(request, used))
            names = {*used, *getattr(item, "fixturenames", ())}  # a skipped test has used none
            self._recorder.uses(_scope_of(item), [*self._used, *(keys.NAME + n for n in names)])
        yield

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_fixture_setup(self, fixturedef: Any, request: Any) -> Generator[None, Any, Any]:
        """A shared fixture runs for its first test only, but all that use it get its result."""
        if fixturedef.scope == "function" or not self._recorder.is_active:
            return (yield)
        (scope,) = _shared([fixturedef])
        fixturedef.addfinalizer(lambda: self._recorder.leave(scope))
        with self._scope(scope):
            value = yield
            is_for_one_class = fixturedef.scope == "class" and not _has_subclasses(request.cls)
            self._recorder.end_test(scope, (), request.cls if is_for_one_class else None)
        self._recorder.uses(scope, _shared(request._fixture_defs.values()))
        self._recorder.watch_state(scope, fixturedef.argname, value)
        fixturedef.addfinalizer(lambda: self._start_teardown(scope))  # the last is called first
        return value

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._has_run |= report.when == "call" and report.passed
        if str(report.outcome) == "rerun" or any(hasattr(report, n) for n in _FOR_THE_GATE):
            why = f"{keys.UNSEEN}the gate needs more of it than its outcome"
            self._recorder.uses(keys.TEST + without_group(report.nodeid), [why])

    def _start_teardown(self, scope: str) -> None:
        if self._recorder.is_active:
            self._recorder.forget_fixture(scope)
            self._recorder.enter(scope)

    @contextmanager
    def _scope(self, scope: str) -> Iterator[None]:
        self._recorder.enter(scope)
        try:
            yield
        finally:
            self._recorder.leave(scope)

    def _save(self) -> None:
        """A worker on another machine lacks the folder, and a test's fork has stopped recording."""
        if not (self._recorder.is_active and self._folder.is_dir()):
            return
        with self._recorder.paused():
            trace = self._recorder.trace()
            trace.tests, trace.folders, trace.trimmed = self._tests, self._folders, [*self._trimmed]
            trace.save(self._folder)


def _function(test: str) -> str:
    return str(TestId.parse(test).without_row)


def _scope_of(item: pytest.Item) -> str:
    return keys.TEST + without_group(item.nodeid)


def _with_overridden(request: Any, used: dict[str, Any]) -> Iterator[Any]:
    """A fixture may ask for the one that it overrides, and then hides it under the same name."""
    for name, fixture in used.items():
        yield fixture
        if name in getattr(fixture, "argnames", ()):
            yield from request._arg2fixturedefs.get(name, ())


def _has_subclasses(kind: type | None) -> bool:
    return bool(kind and type.__subclasses__(kind))


def _shared(fixtures: Any) -> list[str]:
    shared = (each for each in fixtures if each.scope != "function")
    return [f"{keys.FIXTURE}{each.baseid}::{each.argname}" for each in shared]
