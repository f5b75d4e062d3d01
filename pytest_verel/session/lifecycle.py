"""The gate's place in a pytest session.

It gates from a wrapper around `pytest_cmdline_main`, the last hook to return. Anything earlier
can be overruled: a conftest can reset the exit status, and pytest itself sets some statuses after
`pytest_sessionfinish`.
"""

import os
import warnings
from collections.abc import Generator
from contextlib import ExitStack
from typing import Any

import pytest

from pytest_verel.engine.project_folder import rootdir_of
from pytest_verel.engine.run import Run
from pytest_verel.messages.text import last_lines
from pytest_verel.outputs.terminal import Terminal
from pytest_verel.session.observer import describe_exit_call
from pytest_verel.session.preparation import StartingPoint, as_usage_error, veil


class Gate:
    def __init__(self, config: pytest.Config, start: StartingPoint, resources: ExitStack) -> None:
        self._config, self._starting_point = config, start
        self._pid = os.getpid()
        self._resources = resources
        self._run: Run | None = None
        self._first_status = 0
        self._ended_by: str | None = None
        self._interrupted = False

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_cmdline_main(self) -> Generator[None, int, int]:
        if hasattr(self._config, "workerinput"):  # a remote xdist worker
            self._resources.close()
            return (yield)
        with self._resources, as_usage_error():
            try:
                status = yield
            except (SystemExit, pytest.exit.Exception) as call:
                status = self._note_exit(call)
            if os.getpid() != self._pid:  # a test's forked child, on its way out
                self._resources.pop_all()
                return status
            self._resources.enter_context(veil(rootdir_of(self._config)))  # for graders and hooks
            # Under `python -W error`, what a tool's library deprecates would crash its grader.
            self._resources.enter_context(warnings.catch_warnings(action="ignore"))
            terminal = Terminal.of(self._config)
            try:
                if not self._interrupted:
                    run = self._run or self._start()
                    return run.conclude(self._first_status, status, self._ended_by, terminal)
            except KeyboardInterrupt:
                self._starting_point.artifacts.clear()
            terminal.interrupted()
            return status or pytest.ExitCode.INTERRUPTED

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        if not hasattr(self._config, "workerinput"):
            with as_usage_error():
                self._start()

    def pytest_report_header(self) -> str | None:
        return self._run.header() if self._run else None

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        result = yield
        if self._run and os.getpid() == self._pid:
            with warnings.catch_warnings(action="ignore"):
                self._run.run_claims(session, Terminal.of(self._config))
        return result

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[Any]) -> None:
        # Its subclasses are pytest's own way to stop, as after a collection error.
        self._interrupted |= excinfo.type is KeyboardInterrupt
        if isinstance(excinfo.value, pytest.exit.Exception):
            self._note_exit(excinfo.value)

    def pytest_internalerror(self, excrepr: object) -> None:
        self._ended_by = f"an internal error of pytest: {last_lines(str(excrepr), 1)}"

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> Generator[None]:
        self._first_status = int(exitstatus)
        if self._run:
            self._run.review_selection(session)
        try:
            yield
        except pytest.exit.Exception as call:
            self._note_exit(call)
            raise

    def _start(self) -> Run:
        self._run = Run(self._config, self._starting_point, self._resources)
        return self._run

    def _note_exit(self, call: BaseException) -> int:
        self._ended_by = describe_exit_call(call)
        status = getattr(call, "returncode", getattr(call, "code", None))
        return status if isinstance(status, int) else 1
