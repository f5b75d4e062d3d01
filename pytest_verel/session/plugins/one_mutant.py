"""The plugin of a trial in a new pytest, which has the user's options but runs only the request."""

import os
import sys
from collections import Counter
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest
from _pytest import timing

from pytest_verel.execution.child.rules import base_temporary_folder
from pytest_verel.messages.child_options import switch_off
from pytest_verel.messages.json_files import read_request
from pytest_verel.messages.trial import PROBES, TrialLog, TrialOutcome, TrialRequest
from pytest_verel.session.collected_tests import CollectedTests
from pytest_verel.session.repeated_tests import RepeatWatch
from pytest_verel.session.run_trial import TrialLoop
from pytest_verel.session.tracing_hooks import TracingPlugin
from pytest_verel.tracing.trace import Activity, Trace

pytest_plugins = ["pytest_verel.session.plugins.overrule_deselection"]


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--verel-trial", type=Path)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None]:
    options = early_config.known_args_namespace
    switch_off(options)
    early_config.pluginmanager.register(_TrialPlugin(options.verel_trial))
    yield


class _TrialPlugin:
    def __init__(self, folder: Path) -> None:
        self._folder, self._log = folder, TrialLog(folder)
        self._request = read_request(folder, TrialRequest)
        self._started = timing.perf_counter()
        self._collected = CollectedTests()
        mutant = self._request.mutant
        self._original = mutant and str(self._request.original / mutant.path)
        sys.addaudithook(self._audit)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, int, int]:
        switch_off(config.option)
        config.option.basetemp = base_temporary_folder()
        config.pluginmanager.register(self._collected)
        tests = self._request.tests
        if self._request.is_traced and len(set(tests)) < len(tests):
            watch = RepeatWatch(lambda: Counter(self._drain().probes), self._folder)
            config.pluginmanager.register(watch)
        elif self._request.is_traced:
            config.pluginmanager.register(TracingPlugin(self._drain, Trace(), self._folder))
        return (yield)

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Path, config: pytest.Config) -> bool | None:
        files = self._request.files
        if files is None or not collection_path.is_relative_to(config.rootpath):
            return None
        name = collection_path.relative_to(config.rootpath).as_posix()
        return True if name not in files and collection_path.is_file() else None

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        if session.testsfailed:
            self._log.end(TrialOutcome.FAILED)
            return True
        self._log.passed(timing.perf_counter() - self._started)
        steps, doubt = self._collected.steps(session, self._request)
        TrialLoop(session.config).run(
            session, steps, self._log, lambda: doubt, to_the_end=self._request.is_traced
        )
        return True

    def _drain(self) -> Activity:
        names = os.listdir(self._folder / PROBES)  # noqa: PTH208
        for name in names:
            (self._folder / PROBES / name).unlink()
        return Activity(frozenset(names))

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "exec" and getattr(arguments[0], "co_filename", "") == self._original:
            why = "a test ran the project's own file, not the copy's"
            self._log.end(TrialOutcome.INCONCLUSIVE, why)
