"""The plugin of a replay. It runs only the requested tests, and reports the result of each."""

import gc
import os
import re
import site
import sys
from collections import Counter
from collections.abc import Generator
from contextlib import nullcontext
from os import getpid
from pathlib import Path
from typing import Any

import pytest

from pytest_verel.execution.child.rules import base_temporary_folder, note_that_tests_ended
from pytest_verel.messages.child_options import switch_off
from pytest_verel.messages.json_files import ResultFile, read_request
from pytest_verel.messages.replay import (
    RESULT_FILES,
    ReplayedTest,
    ReplayFailure,
    ReplayRequest,
    ReplayResults,
)
from pytest_verel.messages.test_id import TestId
from pytest_verel.messages.test_run import TestOutcome
from pytest_verel.session.plugins.replay_checks import RECORDER
from pytest_verel.session.plugins.replay_databases import KeptDatabases
from pytest_verel.session.plugins.replay_failures import DEPRECATIONS, FailureDescriber
from pytest_verel.session.plugins.replay_missing_names import CAUGHT
from pytest_verel.session.plugins.replay_snapshots import doctest_checks, stop_updates
from pytest_verel.session.plugins.replay_values import parameters_of, signature_of
from pytest_verel.tracing.calls import FirstCall, recording_calls
from pytest_verel.tracing.loaded_modules import module_files
from pytest_verel.tracing.trace import Trace

pytest_plugins = ["pytest_verel.session.plugins.overrule_deselection"]


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--verel-replay", type=Path)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None]:
    gc.freeze()  # pytest and its plugins, which each full collection would walk
    plugin = _ReplayPlugin(early_config.known_args_namespace)
    early_config.pluginmanager.register(plugin)
    try:
        yield
    except Exception as error:
        plugin.cannot_collect(".", error)
        raise


class _ReplayPlugin:
    def __init__(self, options: Any) -> None:
        self._folder, self._pid = options.verel_replay, getpid()
        self._request = read_request(self._folder, ReplayRequest)
        self._describer = FailureDescriber(self._request)
        self._file = ResultFile(self._folder / f"{RESULT_FILES}{self._pid}.jsonl")
        self._outcome: TestOutcome | None = None
        self._failure: ReplayFailure | None = None
        self._compared: tuple[str, str] | None = None
        self._seconds = 0.0
        self._trace = Trace()
        watched = {str(self._request.root / path) for path in self._request.watched}
        self._first_call = FirstCall(self._trace, watched)
        self._rows: Counter[TestId] = Counter()
        self._positions: dict[pytest.Item, int] = {}
        sys.path[:0] = self._request.import_paths
        CAUGHT.defined_in = self._request.api.defined_in
        CAUGHT.is_api_change = lambda error: bool(self._describer.api_change(error))
        self._switch_off(options)

    def cannot_collect(self, path: str, error: BaseException) -> None:
        failure, unimportable = self._describer.failure(error), self._describer.harness_files(error)
        self._report(uncollected={TestId(path, ""): failure}, unimportable=unimportable)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, int, int]:
        if not hasattr(config, "workerinput"):
            self._switch_off(config.option)
            config.option.basetemp = base_temporary_folder()
        if self._request.records_checks:
            config.option.doctest_continue_on_failure = True
            RECORDER.portable = self._describer.without_folders
        config.option.continue_on_collection_errors, config.option.color = True, "no"
        config.option.tbstyle = "native"  # nobody reads it, and pytest's own is slow to make
        try:
            return (yield)
        finally:
            self._report_imports()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        try:
            return (yield)
        finally:
            if not hasattr(session.config, "workerinput"):
                note_that_tests_ended()

    def pytest_configure(self, config: pytest.Config) -> None:
        for name in re.findall(r"\w+", config.option.markexpr):  # the base may not know the mark
            config.addinivalue_line("markers", name)
        config.pluginmanager.register(
            KeptDatabases(self._request, self._folder.parent, self._report)
        )

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        """Number the rows before a plugin shuffles them."""
        function = TestId.parse(item.nodeid).without_row
        self._positions[item] = self._rows[function]
        self._rows[function] += 1

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        selection, path = self._request.selection, self._describer.path(str(collection_path))
        is_wanted = selection.everything or path in selection.files or collection_path.is_dir()
        return None if is_wanted else True

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if report.failed and (raised := getattr(getattr(report, "call", None), "excinfo", None)):
            self.cannot_collect(self._describer.path(str(collector.path)) or ".", raised.value)
        return report

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None]:
        yield
        request, failure = self._request, self._describer.failure
        tests = {item: self._id(item) for item in items}
        items[:] = [i for i, t in tests.items() if t in request.selection and t not in request.done]
        may_warn = {test.without_row for test in request.may_warn}  # a row's id may vary
        for item in (item for item in items if tests[item].without_row in may_warn):
            for kind in DEPRECATIONS:
                item.add_marker(pytest.mark.filterwarnings(f"ignore::{kind.__name__}"))
        uncollected = {
            TestId(self._describer.path(file) or "", place): failure(error)
            for file, place, error in CAUGHT.undefined
        }
        self._report(collected={tests[item] for item in items}, uncollected=uncollected)

    def pytest_assertrepr_compare(self, op: str, left: object, right: object) -> None:
        self._compared = self._describer.contrast(left, right) if op == "==" else None

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        self._report(begun={self._id(item)})
        self._outcome, self._failure, self._compared, self._seconds = None, None, None, 0
        CAUGHT.passed_over.clear()
        RECORDER.begin()
        given = getattr(getattr(item, "callspec", None), "params", {})
        signature = signature_of(given)
        with recording_calls(self._trace) if self._request.traces else nullcontext():
            finished = yield
        if CAUGHT.passed_over and self._outcome is TestOutcome.PASSED:
            self._fail(self._describer.failure(CAUGHT.passed_over[0]))
        result = ReplayedTest(
            self._outcome or TestOutcome.NOT_RUN,
            self._failure,
            parameters_of(given),
            self._seconds,
            signature,
            self._positions.get(item, 0),
            RECORDER.results,
        )
        self._report(tests={self._id(item): result})
        return finished

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self) -> Generator[None]:
        with self._first_call.watching():
            return (yield)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        self._seconds += report.duration
        if call.when == "setup":  # a plugin may run a failed test again
            self._outcome, self._failure = None, None
        if report.failed and call.excinfo:
            self._fail(self._describer.failure(call.excinfo.value, self._compared))
            if self._request.records_checks:
                RECORDER.results += doctest_checks(call.excinfo.value)
        elif report.failed:
            self._fail(ReplayFailure(str(report.longrepr)))
        elif self._outcome is not TestOutcome.FAILED and (call.when == "call" or report.skipped):
            self._outcome = TestOutcome.PASSED if report.passed else TestOutcome.SKIPPED
        return report

    def _fail(self, failure: ReplayFailure) -> None:
        self._outcome, self._failure = TestOutcome.FAILED, self._failure or failure

    def _switch_off(self, options: Any) -> None:
        switch_off(options, keep_workers=self._request.selection.everything)
        stop_updates(options)

    def _id(self, item: pytest.Item) -> TestId:
        name = self._describer.portable(item.nodeid.partition("::")[2])
        return TestId.parse(f"{self._describer.path(str(item.path))}::{name}")

    def _report_imports(self) -> None:
        """Report what was imported and called, as proof that the tests ran the copy's code."""
        request, path = self._request, self._describer.path
        files = module_files()
        original = f"{request.original}{os.sep}"
        environments = (sys.prefix, sys.base_prefix, site.getusersitepackages())
        wrong = {
            f"{name} was imported from {file}"
            for name, file in files.items()
            if not path(file) and not name.startswith(__name__.partition(".")[0])
            if (file.startswith(original) and not file.startswith(environments))
            or (name in request.changed_modules and name not in sys.stdlib_module_names)
        }
        self._report(wrong_imports=wrong, imported={*filter(None, map(path, files.values()))})
        if called := {(own, line) for file, line in self._trace.called if (own := path(file))}:
            Trace.file_in(self._folder).append(Trace(called=called))

    def _report(self, **part: Any) -> None:
        if getpid() == self._pid:  # not in a test's forked child
            self._file.append(ReplayResults(**part))
