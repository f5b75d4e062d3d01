"""The plugin of server discovery. It runs no test that the user did not, and stops when told to."""

import json
from collections.abc import Generator
from pathlib import Path

import pytest

from pytest_verel.execution.child.rules import base_temporary_folder
from pytest_verel.messages.child_options import DISCOVERY_STOP, DISCOVERY_TESTS, switch_off
from pytest_verel.messages.test_id import TestId
from pytest_verel.session import observer

pytest_plugins = ["pytest_verel.session.plugins.overrule_deselection"]


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--verel-discovery", type=Path)
    parser.addoption("--verel-canaries", action="store_true")


def pytest_configure(config: pytest.Config) -> None:
    observer.register(config, {"canaries_only": config.option.verel_canaries})


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None]:
    switch_off(early_config.known_args_namespace)
    yield


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, int, int]:
    switch_off(config.option)
    config.option.basetemp = base_temporary_folder()
    config.option.continue_on_collection_errors = True
    return (yield)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    tests = json.loads((config.option.verel_discovery / DISCOVERY_TESTS).read_bytes())
    if tests is not None:  # by function, since parameters may differ in a copy
        functions = {TestId.parse(test).without_row for test in tests}
        items[:] = [item for item in items if TestId.parse(item.nodeid).without_row in functions]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item: pytest.Item) -> Generator[None, object, object]:
    finished = yield
    if (item.config.option.verel_discovery / DISCOVERY_STOP).exists():
        item.session.shouldstop = "the wanted servers have been seen"
    return finished
