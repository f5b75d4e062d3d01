"""A plugin for `verel merge`: it writes down the ids of the whole suite."""

import json
import os
from pathlib import Path

import pytest

from pytest_verel.messages.child_options import SUITES_FILE
from pytest_verel.session import engine_client, foreign_tests, observer

pytest_plugins = ["pytest_verel.session.plugins.overrule_deselection"]


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--verel-list-tests", required=True)
    parser.addoption("--verel-canaries", action="store_true")


def pytest_configure(config: pytest.Config) -> None:
    observer.register(config, {"canaries_only": config.option.verel_canaries})
    for suite in json.loads(Path(os.environ[SUITES_FILE]).read_bytes()):
        foreign_tests.register(config, suite)


def pytest_collection_finish(session: pytest.Session) -> None:
    # Only this process has the variables that a conftest has set.
    ids = [engine_client.masked_test_id(item.nodeid, os.environ) for item in session.items]
    listed = {"rootdir": str(session.config.rootpath), "ids": ids}
    Path(session.config.option.verel_list_tests).write_text(json.dumps(listed), encoding="ascii")
