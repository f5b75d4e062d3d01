"""The gate's place in a pytest session.

The verdict is decided, and the artifacts are written, at the end of `pytest_sessionfinish`. Later
hooks can still change how the session ends, so a wrapper around `pytest_cmdline_main` guards that.
"""

import errno
import os
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from typing import TYPE_CHECKING, Any

import pytest

from pytest_verel.errors import VerelError
from pytest_verel.messages.selection import RERUN
from pytest_verel.messages.text import last_lines
from pytest_verel.session import engine_client, nesting, observer
from pytest_verel.session.config_view import SessionView
from pytest_verel.session.deselecting_plugins import DeselectorWatch, switch_off_unless_typed
from pytest_verel.session.exit_guard import ExitGuard, pytest_is_the_program
from pytest_verel.session.recorder import Recorder
from pytest_verel.session.rerun import Rerun
from pytest_verel.tracing.ignore_warnings import ignore_warnings

if TYPE_CHECKING:
    from pytest_verel.engine.run import Run

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class Gate:
    def __init__(self, config: pytest.Config, parser: pytest.Parser) -> None:
        """It is made before any conftest loads: a broken one must not leave the last receipt."""
        self._config, self._view, self._pid = config, SessionView(config, parser), os.getpid()
        rootdir = nesting.rootdir_of(config)
        #: Closing it ends our processes, removes the scratch folder and restores the environment.
        self._resources = ExitStack()
        config.add_cleanup(self._close)
        self._rerun = Rerun(config.invocation_params.dir)
        self._exits = ExitGuard()
        if not pytest_is_the_program():  # or else it stays, for `atexit` and lingering threads
            self._resources.callback(self._exits.release)
        self._deselectors = DeselectorWatch(config)
        nesting.mark_as_gated(rootdir, self._resources)
        with _as_usage_error():
            self._start_run, records = engine_client.prepare(self._view, rootdir, self._resources)
        os.environ.pop(RERUN, None)  # the engine has it now, and a nested session is no rerun
        self._dependencies = None
        if records:
            from pytest_verel.session.selection_hooks import start_recording

            self._dependencies = start_recording(config)
        self._run: Run | None = None
        #: The exit status that the verdict calls for, once there is one.
        self._status: int | None = None
        self._ended_by: str | None = None
        self._interrupted = False

    @contextmanager
    def loading_conftests(self) -> Iterator[None]:
        try:
            yield
        except SystemExit as call:
            if call.code or os.getpid() != self._pid:
                raise
            why = f"a conftest called {observer.describe_exit_call(call)}"
            raise SystemExit(f"verel: {why}, so there is no verdict") from None

    def _close(self) -> None:
        if os.getpid() == self._pid:  # not in a test's forked child, on its way out
            self._resources.close()

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        if hasattr(self._config, "workerinput"):  # a remote xdist worker
            self._exits.release()
            return
        self._view.start(session)
        with (
            _as_usage_error(),
            self._dependencies.paused() if self._dependencies else nullcontext(),
        ):
            self._run = self._start_run()
        request = self._run.watch_request
        self._recorder = Recorder(observer.register(self._config, request).seen)
        self._config.pluginmanager.register(self._recorder, "verel-recorder")
        self._view.add_to_workers(observer.__name__, request)
        if self._dependencies and (selection := self._run.selection):
            from pytest_verel.session import selection_hooks

            chosen = selection.request()
            selection_hooks.register(self._config, chosen)
            self._view.add_to_workers(selection_hooks.__name__, chosen)

    def pytest_report_header(self) -> str | None:
        return self._run.header() if self._run else None

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        result = yield
        if self._run and self._run.reuses_some and not session.testscollected:
            session.testscollected = 1  # or pytest tells each plugin that there are no tests
        if self._run and os.getpid() == self._pid:
            self._recorder.stop_the_clock()
            with ignore_warnings():
                self._run.report_claims()
        return result

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[Any]) -> None:
        # Its subclasses are pytest's own way to stop, as after a collection error.
        self._interrupted |= excinfo.type is KeyboardInterrupt
        if isinstance(excinfo.value, pytest.exit.Exception):
            self._ended_by = observer.describe_exit_call(excinfo.value)

    def pytest_internalerror(self, excrepr: object) -> None:
        self._ended_by = f"an internal error of pytest: {last_lines(str(excrepr), 1)}"

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> Generator[None]:
        """After the other plugins, so that the JUnit file exists and they have set their status."""
        try:
            yield
        except (SystemExit, pytest.exit.Exception) as call:
            self._ended_by, session.exitstatus = observer.describe_exit_call(call), _status_of(call)
        except KeyboardInterrupt:
            self._interrupted = True
        except Exception as error:
            self._ended_by = f"an error at the end of the session: {error!r}"
            session.exitstatus = pytest.ExitCode.INTERNAL_ERROR
            raise
        finally:
            is_misused = exitstatus == pytest.ExitCode.USAGE_ERROR  # as by an unknown path
            if self._run and os.getpid() == self._pid and not is_misused:
                self._status = self._conclude(self._run, int(exitstatus), int(session.exitstatus))
                session.exitstatus = self._exits.status = self._status

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_cmdline_main(self) -> Generator[None, int, int]:
        """Keep a later hook from resetting a failure, and withdraw a pass if the session fails."""
        switch_off_unless_typed(self._config)
        self._config.pluginmanager.register(self._deselectors, "verel-deselectors")
        status: int = pytest.ExitCode.INTERNAL_ERROR
        try:
            try:
                status = yield
            except (SystemExit, pytest.exit.Exception) as call:
                status = _status_of(call)
                self._view.writer.line(f"pytest was ended by {observer.describe_exit_call(call)}")
            if hasattr(self._config, "workerinput") or os.getpid() != self._pid:
                return status
            if self._status is None:
                self._view.writer.line("verel: the session did not finish, so there is no verdict")
                return status or pytest.ExitCode.TESTS_FAILED
            return self._status or status
        finally:
            if self._run and self._status == 0 and os.getpid() == self._pid:
                self._end_a_pass(self._run, status)

    def _end_a_pass(self, run: "Run", status: int) -> None:
        if status == 0:
            self._exits.release()
        else:
            self._exits.status = status
            run.withdraw("pytest failed after the gate had passed")

    def _conclude(self, run: "Run", first_status: int, status: int) -> int:
        # Under `python -W error`, what a tool's library deprecates would crash its grader.
        with _as_usage_error(), ignore_warnings():
            try:
                if not self._interrupted:
                    tested = self._recorder.finish(first_status, status, self._ended_by)
                    tested.seen["deselectors"] = sorted(self._deselectors.found)
                    status = run.conclude(tested, can_rerun=self._rerun.is_possible)
                    self._rerun.wanted = run.rerun
                    return status
            except KeyboardInterrupt:
                pass
            run.withdraw("interrupted")
        return status or pytest.ExitCode.INTERRUPTED


def _status_of(call: BaseException) -> int:
    status = getattr(call, "returncode", getattr(call, "code", None))
    return status if isinstance(status, int) else 1


@contextmanager
def _as_usage_error() -> Iterator[None]:
    try:
        yield
    except VerelError as error:
        raise pytest.UsageError(engine_client.masked(f"verel: {error}", os.environ)) from None
    except OSError as error:
        if error.errno not in _NO_ROOM:
            raise
        raise pytest.UsageError(
            f"verel: the disk is full, so there is no verdict: {error}"
        ) from None
