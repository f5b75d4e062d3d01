"""The plugin of a fresh trial. It makes a pytest with the user's own options run just its order."""

import json
import os
import sys
from collections import defaultdict
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest
from _pytest import timing

from pytest_verel.tracing.trace import Footprint, Reach
from pytest_verel.session.run_trial import Runner
from pytest_verel.session.tracing_hooks import Tracker
from pytest_verel.graders.mutation.trial import Ending, Journal, Order
from pytest_verel.messages.child_options import switch_off

PROBES, SURVEY = "probes", "survey"


def pytest_addoption(parser: pytest.Parser) -> None:
    for name in ("--verel-trial", "--verel-trial-suite", "--verel-trial-original"):
        parser.addoption(name, type=Path)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None]:
    options = early_config.known_args_namespace
    switch_off(options)
    early_config.pluginmanager.register(StandIn(options))
    yield


class StandIn:
    def __init__(self, options: Any) -> None:
        self._folder, self._suite_file = options.verel_trial, options.verel_trial_suite
        self._order, self._journal = Order.load(self._folder), Journal(self._folder)
        self._started = timing.perf_counter()
        self._collected: dict[str, pytest.Item] = {}
        mutant = self._order.mutant
        self._original = mutant and str(options.verel_trial_original / mutant.path)
        sys.addaudithook(self._audit)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, int, int]:
        switch_off(config.option)
        config.option.basetemp = str(self._folder / "t")
        if self._order.survey:
            tracker = Tracker(self._drain, Reach(), self._folder / SURVEY)
            config.pluginmanager.register(tracker)
        return (yield)

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Path, config: pytest.Config) -> bool | None:
        files = self._order.files
        if files is None or not collection_path.is_relative_to(config.rootpath):
            return None
        name = collection_path.relative_to(config.rootpath).as_posix()
        return True if name not in files and collection_path.is_file() else None

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None]:
        self._collected = {item.nodeid: item for item in items}  # a sharder may now pick others
        yield

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        if session.testsfailed:
            self._journal.end(Ending.FAILED)
            return True
        self._journal.passed(timing.perf_counter() - self._started)
        steps, missing = self._steps(session)
        doubt = f"a fresh pytest does not collect {missing[0]}" if missing else None
        Runner(session.config).run(
            session, steps, self._journal, lambda: doubt, to_the_end=self._order.survey
        )
        return True

    def _steps(self, session: pytest.Session) -> tuple[list[list[pytest.Item]], list[str]]:
        """A test's parameters, and so its ids, may come from the mutated code."""
        known = set(json.loads(self._suite_file.read_bytes()))
        functions, newcomers = set(map(_function, self._collected)), defaultdict(list)
        for item in session.items:
            if item.nodeid not in known:
                newcomers[_function(item.nodeid)].append(item)
        steps, missing = [], []
        for test in self._order.tests:
            own = [self._collected[test]] if test in self._collected else []
            steps.append(own + newcomers.pop(_function(test), []))
            if _function(test) not in functions:
                missing.append(test)
        return steps, missing

    def _drain(self) -> Footprint:
        names = os.listdir(self._folder / PROBES)  # noqa: PTH208
        for name in names:
            (self._folder / PROBES / name).unlink()
        return Footprint(frozenset(names))

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "exec" and getattr(arguments[0], "co_filename", "") == self._original:
            self._journal.end(Ending.VOID, "a test ran the project's own file, not the copy's")


def _function(test: str) -> str:
    return test.partition("[")[0]
