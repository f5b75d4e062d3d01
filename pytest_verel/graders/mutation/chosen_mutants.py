"""The plugin of a pytest that tries some mutants for another grader, in a copy of the project."""

import os
import pickle
from collections.abc import Generator
from dataclasses import replace
from pathlib import Path

import pytest

from pytest_verel.bus.mutants import Errand
from pytest_verel.execution.allowances import Allowances
from pytest_verel.execution.confinement import Confinement
from pytest_verel.execution.launcher import PytestLauncher
from pytest_verel.graders.mutation.grader import Mutation, Request
from pytest_verel.graders.workspace import Workspace
from pytest_verel.session.view import SessionView
from pytest_verel.system.inputs import Checkout


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--verel-errand", type=Path)


def pytest_configure(config: pytest.Config) -> None:
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(_Runner(config, config.option.verel_errand))


class _Runner:
    def __init__(self, config: pytest.Config, folder: Path) -> None:
        self._config, self._folder = config, folder
        self._errand: Errand = pickle.loads((folder / Errand.ASKED).read_bytes())  # nosec B301

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        (view := SessionView(self._config, self._config._parser)).start(session)
        errand, folder = self._errand, self._folder
        checkout = Checkout(errand.root, errand.root / errand.prefix, None)
        self._workspace = Workspace(
            checkout, checkout, checkout.inputs(), (), None, {}, folder, folder, float("inf")
        )
        launcher = replace(PytestLauncher.like(view, os.environ), arguments=errand.arguments)
        # This process is confined itself, and its rules hold for the mutants too.
        confinement = Confinement(folder / "c", [errand.root], Allowances(), os.environ)
        request = Request(
            errand.terms, (), errand.shard, launcher, lambda: confinement, errand.lines, errand.only
        )
        self._mutation = Mutation(view, self._workspace, request)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_sessionfinish(self) -> Generator[None]:
        yield
        try:
            self._mutation.scan(self._workspace, [], whole_suite=True)
        finally:
            self._mutation.close()
        (self._folder / Errand.ANSWERED).write_bytes(pickle.dumps(self._mutation.records))
