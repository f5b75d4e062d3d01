"""A plugin for a replay: after the tests, it tries the mutants that the integrity grader chose."""

from collections.abc import Generator
from pathlib import Path

import pytest

from pytest_verel.session import engine_client
from pytest_verel.session.config_view import SessionView


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--verel-chosen-mutants", type=Path)


def pytest_configure(config: pytest.Config) -> None:
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(_ChosenMutantsPlugin())


class _ChosenMutantsPlugin:
    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        config = session.config
        (view := SessionView(config, config._parser)).start(session)
        self._try_mutants = engine_client.prepare_mutants(view, config.option.verel_chosen_mutants)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_sessionfinish(self) -> Generator[None]:
        yield
        self._try_mutants()
