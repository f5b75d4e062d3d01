"""A plugin for `verel merge`: it writes down the ids of the whole suite."""

import json
import os
from pathlib import Path

import pytest

from pytest_verel.session.observer import Observer
from pytest_verel.system.masking import Redactor

#: The variable that names a file, which lists the suites of other languages.
SUITES = "VEREL_CENSUS_SUITES"


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--verel-census", required=True)
    parser.addoption("--verel-canaries", action="store_true")


def pytest_configure(config: pytest.Config) -> None:
    canaries, suites = (
        config.option.verel_canaries,
        json.loads(Path(os.environ[SUITES]).read_bytes()),
    )
    config.pluginmanager.register(Observer(config, canaries_only=canaries, suites=suites))


def pytest_collection_finish(session: pytest.Session) -> None:
    redactor = Redactor.of(os.environ)  # only this process has what a conftest has set
    ids = [redactor.test_id(item.nodeid) for item in session.items]
    census = {"rootdir": str(session.config.rootpath), "ids": ids}
    Path(session.config.option.verel_census).write_text(json.dumps(census), encoding="ascii")
