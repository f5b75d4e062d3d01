"""Collect another language's tests as pytest items, in whichever process collects."""

from collections.abc import Generator, Iterator, Mapping
from pathlib import Path
from typing import Any

import pytest

from pytest_verel.messages.foreign_tests import ForeignSuite
from pytest_verel.session import engine_client, notes


def register(config: pytest.Config, fields: Mapping[str, Any]) -> None:
    config.pluginmanager.register(_Late(engine_client.foreign_suite(fields, config.rootpath)))


class _Late:
    """The collector must be registered after the observer, to add its items before that counts."""

    def __init__(self, suite: ForeignSuite) -> None:
        self._suite = suite

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> None:
        session.config.pluginmanager.register(_Collector(self._suite))


class _Collector:
    def __init__(self, suite: ForeignSuite) -> None:
        self._suite, self._files = suite, {*map(Path, suite.files)}

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> "File | None":
        if file_path.resolve() not in self._files:
            return None
        return File.from_parent(parent, path=file_path, suite=self._suite)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(
        self, session: pytest.Session, items: list[pytest.Item]
    ) -> Generator[None]:
        """`testpaths` and `norecursedirs` were written for the Python tests."""
        config = session.config
        if not config.option.file_or_dir and not config.getoption("ignore", None):
            collected = {path.resolve() for path in {item.path for item in items}}
            for file in sorted(self._files - collected):
                items += session.genitems(File.from_parent(session, path=file, suite=self._suite))
        return (yield)


class Failure(Exception):
    def __init__(self, message: str, file: Path, line: int | None) -> None:
        super().__init__(message)
        self.verel_place = (str(file), line)


class File(pytest.File):
    def __init__(self, *, suite: ForeignSuite, **options: Any) -> None:
        super().__init__(**options)
        self._suite = suite

    def collect(self) -> Iterator["ForeignItem"]:
        for name, line in self._suite.tests_in(self.path).items():
            yield ForeignItem.from_parent(self, name=name, suite=self._suite, line=line)


class ForeignItem(pytest.Item):
    is_foreign = True

    def __init__(self, *, suite: ForeignSuite, line: int, **options: Any) -> None:
        super().__init__(**options)
        self.suite, self._line = suite, line
        # A conftest may take every item for a Python function.
        self.fixturenames: list[str] = []
        self.funcargs: Mapping[str, object] = {}

    def runtest(self) -> None:
        result = self.suite.run(self.path, self.name, self._selected_in)
        notes.leave(self, self.suite.name, **result.note)
        if result.failure:
            raise Failure(*result.failure)
        if result.is_skipped:
            pytest.skip(f"{self.suite.name} ran no test here")

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        is_theirs = isinstance(excinfo.value, Failure)
        return str(excinfo.value) if is_theirs else super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, self._line - 1, f"{self.name} ({self.path.name})"

    def _selected_in(self, folder: Path) -> set[str]:
        items = (item for item in self.session.items if isinstance(item, ForeignItem))
        return {
            item.name for item in items if item.suite is self.suite and item.path.parent == folder
        }
