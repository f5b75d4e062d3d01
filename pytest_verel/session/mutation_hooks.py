"""Trace the session's tests and start the fork servers, in each process that runs those tests."""

import threading
from collections.abc import Generator
from pathlib import Path

import pytest

from pytest_verel.messages.json_files import read_request
from pytest_verel.messages.trace_request import TraceRequest
from pytest_verel.messages.trial import BEFORE_IMPORT
from pytest_verel.session.forked_trials import ForkedTrials
from pytest_verel.session.tracing_hooks import TracingPlugin
from pytest_verel.tracing.probes import behind_lru_caches
from pytest_verel.tracing.tracer import Tracer


def register(config: pytest.Config, folder: str) -> None:
    """xdist's controller runs no test, and a worker on another machine lacks the folder."""
    if not config.pluginmanager.has_plugin("dsession") and Path(folder).exists():
        _MutationPlugin(config, Path(folder))


class _MutationPlugin:
    def __init__(self, config: pytest.Config, folder: Path) -> None:
        self._folder, self._tracer = folder, Tracer(read_request(folder, TraceRequest))
        self._serves = getattr(config, "workerinput", {}).get("workerid", "gw0") == "gw0"
        self._forks: ForkedTrials | None = None
        self._patch = pytest.MonkeyPatch()
        self._tracer.start(self._patch.setattr)
        config.add_cleanup(self._stop)
        tracing = TracingPlugin(self._tracer.drain, self._tracer.trace, folder)
        config.pluginmanager.register(self, "verel-mutation")
        config.pluginmanager.register(tracing, "verel-tracing")

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> Generator[None, object, object]:
        forks = self._forks = ForkedTrials(session, self._tracer)
        if self._serves:
            self._tracer.before_import = self._fork_once
        try:
            return (yield)
        except BaseException:
            forks.end_collection(has_failed=True)
            raise
        finally:
            self._tracer.before_import = None

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        forks = self._forks or ForkedTrials(session, self._tracer)
        forks.end_collection(has_failed=bool(session.testsfailed))
        if self._serves and session.items and not session.testsfailed:
            forks.serve_after_collection(self._folder)
        self._tracer.note_fork()
        try:
            return (yield)
        finally:
            self._stop()
            self._tracer.trace.cached = behind_lru_caches()

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_sessionfinish(self) -> Generator[None]:
        """A trial gets here if another plugin ends its session before the tests."""
        if self._forks:
            self._forks.end_collection(has_failed=True)
        yield

    def _fork_once(self) -> None:
        self._tracer.before_import = None
        if self._forks and threading.current_thread() is threading.main_thread():
            self._forks.serve_before_import(self._folder / BEFORE_IMPORT)

    def _stop(self) -> None:
        self._tracer.stop()
        self._patch.undo()
