"""A plugin for `verel heal`: each failing test's traceback and values, and what it called.

Some passing tests of the same files run too. A function that they also call is less suspect.
"""

import os
import sys
from collections.abc import Generator, Iterator
from functools import cache
from itertools import islice
from pathlib import Path
from time import monotonic
from traceback import format_exception_only, walk_tb
from types import FrameType, FunctionType, ModuleType
from typing import Any

import pytest
from _pytest._io.saferepr import saferepr

from pytest_verel.execution.child.rules import base_temporary_folder
from pytest_verel.messages.child_options import switch_off
from pytest_verel.messages.failing_tests import RESULTS, Frame, Raised, Request, SeenTest
from pytest_verel.messages.json_files import ResultFile, read_request
from pytest_verel.messages.test_id import TestId, file_of, without_group
from pytest_verel.messages.text import clip
from pytest_verel.session import engine_client
from pytest_verel.tracing.calls import recording_calls
from pytest_verel.tracing.trace import Trace

pytest_plugins = ["pytest_verel.session.plugins.overrule_deselection"]

_MOST_FAILING, _MOST_OTHERS, _SECONDS_FOR_OTHERS = 30, 150, 10
_MOST_CAUSES, _MOST_FRAMES, _MOST_VALUES = 3, 12, 10
_LONGEST_MESSAGE, _LONGEST_VALUE = 1500, 200
_CODE = (type, ModuleType, FunctionType)


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--verel-describe", type=Path)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None]:
    switch_off(early_config.known_args_namespace)
    yield


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, int, int]:
    switch_off(config.option)
    config.option.basetemp = base_temporary_folder()
    config.option.continue_on_collection_errors = True
    config.option.color = "no"  # its codes would be in the messages, even inside a secret
    config.pluginmanager.register(_Describer(config))
    return (yield)


class _Describer:
    def __init__(self, config: pytest.Config) -> None:
        folder = config.option.verel_describe
        request = read_request(folder, Request)
        self._config, self._results = config, ResultFile(folder / RESULTS)
        self._root, self._failing = Path(request.root), {*map(without_group, request.failing)}
        self._path_of = cache(self._in_project)
        self._trace, self._errors = Trace(), list[Raised]()
        self._others: set[pytest.Item] = set()
        self._seconds_left: float = _SECONDS_FOR_OTHERS

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        files = {*map(file_of, self._failing)}
        functions = {TestId.parse(test).without_row for test in self._failing}
        near = [item for item in items if file_of(item.nodeid) in files]
        # A row's id may be masked in the report, so the other rows of its function come next.
        near.sort(key=lambda item: TestId.parse(item.nodeid).without_row not in functions)
        failing = [item for item in near if item.nodeid in self._failing][:_MOST_FAILING]
        others = [item for item in near if item.nodeid not in self._failing][:_MOST_OTHERS]
        items[:], self._others = [*failing, *others], {*others}

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        self._trace.called.clear()
        self._errors, started = [], monotonic()
        with recording_calls(self._trace):
            finished = yield
        places = [(self._path_of(file), line) for file, line in self._trace.called.copy()]
        called = sorted((path, line) for path, line in places if path)
        self._write(item.nodeid, self._errors, called)
        self._seconds_left -= monotonic() - started if item in self._others else 0
        if self._seconds_left < 0:
            item.session.shouldstop = "enough passing tests have been seen"
        return finished

    def pytest_exception_interact(
        self, node: pytest.Item | pytest.Collector, call: pytest.CallInfo[Any]
    ) -> None:
        profiler = sys.getprofile()
        sys.setprofile(None)  # the test did not call the `__repr__` that we do
        try:
            errors = [*map(self._describe, _chain(call.excinfo.value if call.excinfo else None))]
        finally:
            sys.setprofile(profiler)
        if isinstance(node, pytest.Item):
            self._errors = self._errors or errors
        else:
            self._write(node.nodeid, errors, [])

    def _write(self, test: str, errors: list[Raised], called: list[tuple[str, int]]) -> None:
        shown = engine_client.masked_test_id(test, os.environ)
        self._results.append(SeenTest(shown, errors, called))

    def _in_project(self, name: str) -> str:
        file = Path(name)
        is_ours = file.is_relative_to(self._root) and "site-packages" not in file.parts
        return file.relative_to(self._root).as_posix() if is_ours else ""

    def _describe(self, error: BaseException) -> Raised:
        stack = [(f, n) for f, n in walk_tb(error.__traceback__) if self._place(f)]
        del stack[_MOST_FRAMES // 3 : -_MOST_FRAMES * 2 // 3]
        # An option or a variable with a secret's name tells its value, wherever else that shows.
        scopes = [vars(self._config.option), *(frame.f_locals for frame, _ in stack)]
        named = [{k: v for k, v in scope.items() if type(k) is type(v) is str} for scope in scopes]
        named += [{k: text} for f, _ in stack for k, v in _variables(f) for text in _texts_in(v)]

        def shown(text: str, limit: int) -> str:
            return clip(engine_client.masked(text, os.environ, *named), limit)

        frames = [
            Frame(
                self._place(f), n, f.f_code.co_name, [shown(v, _LONGEST_VALUE) for v in _values(f)]
            )
            for f, n in stack
        ]
        said = "".join(format_exception_only(error)).strip()
        return Raised(shown(said[:20_000], _LONGEST_MESSAGE), frames)

    def _place(self, frame: FrameType) -> str:
        return self._path_of(frame.f_code.co_filename)


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    if isinstance(error, pytest.Collector.CollectError):  # which only retells its cause
        error = error.__cause__ or error
    for _ in range(_MOST_CAUSES):
        if error is None:
            return
        yield error
        error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)


def _variables(frame: FrameType) -> list[tuple[str, object]]:
    """Return a function's variables. A module's are its globals, which the source shows."""
    variables = {} if frame.f_locals is frame.f_globals else frame.f_locals
    return [
        (name, value)
        for name, value in variables.items()
        if str(name).isidentifier() and not issubclass(type(value), _CODE)
    ][:_MOST_VALUES]


def _values(frame: FrameType) -> list[str]:
    return [f"{name} = {saferepr(value, 4000)}" for name, value in _variables(frame)]


def _texts_in(value: Any) -> list[str]:
    """Return those of a collection, such as `auth = (user, password)`."""
    parts = value.values() if type(value) is dict else value
    is_collection = type(value) in (dict, list, set, frozenset) or issubclass(type(value), tuple)
    return [p for p in islice(parts, _MOST_VALUES) if type(p) is str] if is_collection else []
