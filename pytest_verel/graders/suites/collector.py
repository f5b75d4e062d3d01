"""The plugin that collects the suites, in whichever process collects the tests."""

from collections.abc import Generator, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import pytest

from pytest_verel.bus.optional import GO_TEST, NODE_TEST
from pytest_verel.graders import external_programs
from pytest_verel.graders.suites import go, node
from pytest_verel.graders.suites.items import ForeignFile, Suite
from pytest_verel.system.inputs import Checkout
from pytest_verel.system.paths import lies_in

_LANGUAGES = {NODE_TEST: node, GO_TEST: go}


def suite_of(name: str, checkout: Checkout, table: Mapping[str, Any], timeout: float) -> Suite:
    inputs = (checkout.root / path for path in checkout.inputs() if lies_in(path, checkout.prefix))
    files = {file.relative_to(checkout.folder).as_posix(): file for file in inputs}
    folders = [Path(folder).as_posix() for folder in table.get("folders", ["."])]

    def holds_tests(path: str) -> bool:
        if "files" in table:
            return any(fnmatchcase(path, pattern) for pattern in table["files"])
        is_there = external_programs.is_the_projects(path) and any(
            lies_in(path, f) for f in folders
        )
        return is_there and bool(_LANGUAGES[name].TEST_FILES.fullmatch(path))

    chosen = [str(file) for path, file in files.items() if holds_tests(path) and file.is_file()]
    return Suite(name, chosen, [*table.get("args", ())], timeout)


def has_items(suite: Suite, file: Path) -> bool:
    return suite.name != GO_TEST or bool(go.tests_in(file))


class Collector:
    def __init__(self, suites: Sequence[Mapping[str, Any]]) -> None:
        """Each is given as plain data, as xdist takes it to a worker."""
        known = (Suite(**fields) for fields in suites)
        self._suites = {Path(file): suite for suite in known for file in suite.files}

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> ForeignFile | None:
        if not (suite := self._suites.get(file_path.resolve())):
            return None
        file: type[ForeignFile] = _LANGUAGES[suite.name].File
        return file.from_parent(parent, path=file_path, suite=suite)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(
        self, session: pytest.Session, items: list[pytest.Item]
    ) -> Generator[None]:
        """`testpaths` and `norecursedirs` were written for the Python tests."""
        config = session.config
        if not config.option.file_or_dir and not config.getoption("ignore", None):
            for file in sorted(
                self._suites.keys() - {path.resolve() for path in {i.path for i in items}}
            ):
                if collector := self.pytest_collect_file(file, session):
                    items += session.genitems(collector)
        return (yield)
