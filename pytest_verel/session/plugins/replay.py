"""The plugin of a replay. It runs just its order, and tells what became of each test."""

import os
import pickle
import re
import site
import sys
from collections.abc import Generator, Iterator, Mapping
from contextlib import suppress
from os import getpid, write
from pathlib import Path
from types import FrameType
from typing import Any

import pytest
from _pytest._io.saferepr import saferepr

from pytest_verel.session.plugins.replay_failures import DEPRECATIONS, Diagnosis, contrast
from pytest_verel.graders.integrity.missing_names import DENTS
from pytest_verel.messages.replay import Failure, Order, Result, TestId
from pytest_verel.graders.integrity.test_definitions import spelt
from pytest_verel.messages.child_options import switch_off
from pytest_verel.messages.test_run import TestOutcome

#: Each process tells its part of the account in a file that starts so.
JOURNAL = "journal-"
_ADDRESS = re.compile(r" at 0x\w+")


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--verel-replay", type=Path)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None]:
    understudy = Understudy(early_config.known_args_namespace)
    early_config.pluginmanager.register(understudy)
    try:
        yield
    except Exception as error:
        understudy.cannot_collect(".", error)
        raise


class Understudy:
    def __init__(self, options: Any) -> None:
        self._folder, self._pid = options.verel_replay, getpid()
        self._order = Order.load(self._folder)
        self._diagnosis = Diagnosis(self._order)
        flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND
        self._journal = os.open(self._folder / f"{JOURNAL}{self._pid}", flags)
        self._outcome: TestOutcome | None = None
        self._failure: Failure | None = None
        self._compared: tuple[str, str] | None = None
        self._seconds = 0.0
        self._called: set[tuple[str, int]] = set()
        sys.path[:0] = self._order.import_paths
        DENTS.homes = self._order.api.homes
        DENTS.is_api_change = lambda error: bool(self._diagnosis.api_change(error))
        self._switch_off(options)

    def cannot_collect(self, path: str, error: BaseException) -> None:
        failure, broken = self._diagnosis.failure(error), self._diagnosis.harness_files(error)
        self._tell(unbuilt={TestId(path, ""): failure}, broken=broken)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, int, int]:
        if not hasattr(config, "workerinput"):
            self._switch_off(config.option)
            config.option.basetemp = str(self._folder / "t")
        config.option.continue_on_collection_errors, config.option.color = True, "no"
        try:
            return (yield)
        finally:
            self._tell_imports()

    def pytest_configure(self, config: pytest.Config) -> None:
        for name in re.findall(r"\w+", config.option.markexpr):  # the base may not know the mark
            config.addinivalue_line("markers", name)

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        selection, path = self._order.selection, self._diagnosis.path(str(collection_path))
        is_wanted = selection.everything or path in selection.files or collection_path.is_dir()
        return None if is_wanted else True

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if report.failed and (raised := getattr(getattr(report, "call", None), "excinfo", None)):
            self.cannot_collect(self._diagnosis.path(str(collector.path)) or ".", raised.value)
        return report

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None]:
        yield
        order, failure = self._order, self._diagnosis.failure
        tests = {item: self._id(item) for item in items}
        items[:] = [i for i, t in tests.items() if t in order.selection and t not in order.done]
        for item in (item for item in items if tests[item] in order.lenient):
            for kind in DEPRECATIONS:
                item.add_marker(pytest.mark.filterwarnings(f"ignore::{kind.__name__}"))
        unbuilt = {
            TestId(self._diagnosis.path(file) or "", place): failure(error)
            for file, place, error in DENTS.undefined
        }
        self._tell(collected={tests[item] for item in items}, unbuilt=unbuilt)

    def pytest_assertrepr_compare(self, op: str, left: object, right: object) -> None:
        self._compared = contrast(left, right) if op == "==" else None

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        self._tell(begun={self._id(item)})
        self._outcome, self._failure, self._compared, self._seconds = None, None, None, 0
        DENTS.passed_over.clear()
        profiler = sys.getprofile()
        sys.setprofile(self._note_call if self._order.traces else profiler)
        try:
            finished = yield
        finally:
            sys.setprofile(profiler)
        if DENTS.passed_over and self._outcome is TestOutcome.PASSED:
            self._fail(self._diagnosis.failure(DENTS.passed_over[0]))
        parameters = spelt(_scalars(getattr(getattr(item, "callspec", None), "params", {})))
        outcome = self._outcome or TestOutcome.NOT_RUN
        result = Result(outcome, self._failure, parameters, self._seconds)
        self._tell(results={self._id(item): result})
        return finished

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        self._seconds += report.duration
        if call.when == "setup":  # a plugin may run a failed test again
            self._outcome, self._failure = None, None
        if report.failed and call.excinfo:
            self._fail(self._diagnosis.failure(call.excinfo.value, self._compared))
        elif report.failed:
            self._fail(Failure(str(report.longrepr)))
        elif self._outcome is not TestOutcome.FAILED and (call.when == "call" or report.skipped):
            self._outcome = TestOutcome.PASSED if report.passed else TestOutcome.SKIPPED
        return report

    def _fail(self, failure: Failure) -> None:
        self._outcome, self._failure = TestOutcome.FAILED, self._failure or failure

    def _switch_off(self, options: Any) -> None:
        switch_off(options, keep_workers=self._order.selection.everything)

    def _id(self, item: pytest.Item) -> TestId:
        name = self._diagnosis.portable(item.nodeid.partition("::")[2])
        return TestId.parse(f"{self._diagnosis.path(str(item.path))}::{name}")

    def _note_call(self, frame: FrameType, event: str, argument: object) -> None:
        if event == "call":
            self._called.add((frame.f_code.co_filename, frame.f_code.co_firstlineno))

    def _tell_imports(self) -> None:
        """The proof that the tests ran the replica's code, and no other copy of it."""
        order, path = self._order, self._diagnosis.path
        files = {name: file for name, module in [*sys.modules.items()] if (file := _file(module))}
        environments = (sys.prefix, sys.base_prefix, site.getusersitepackages())
        doubts = {
            f"{name} was imported from {file}"
            for name, file in files.items()
            if not path(file) and not name.startswith(__name__.partition(".")[0])
            if (file.startswith(f"{order.original}{os.sep}") and not file.startswith(environments))
            or (name in order.changed_modules and name not in sys.stdlib_module_names)
        }
        called = {(place, line) for file, line in self._called if (place := path(file))}
        self._tell(
            doubts=doubts, imported={*filter(None, map(path, files.values()))}, called=called
        )

    def _tell(self, **part: object) -> None:
        # By names of our own, since a test may have mocked those in `os`, or forked.
        if getpid() == self._pid:
            write(self._journal, pickle.dumps(part))


def _file(module: object) -> str | None:
    with suppress(Exception):  # not by `getattr`, which would wake a lazy module
        file = object.__getattribute__(module, "__dict__").get("__file__")
        return file if isinstance(file, str) else None
    return None


def _scalars(value: object, depth: int = 4) -> Iterator[object]:
    if value is None or type(value) in (str, bytes, int, float, bool):
        yield value
    elif depth and isinstance(value, Mapping | list | tuple | set | frozenset):
        for part in value.values() if isinstance(value, Mapping) else value:
            yield from _scalars(part, depth - 1)
    elif depth:
        with suppress(Exception):
            described = getattr(value, "__name__", None) or getattr(value, "__dict__", None)
            yield from _scalars(described or _ADDRESS.sub("", saferepr(value)), depth - 1)
