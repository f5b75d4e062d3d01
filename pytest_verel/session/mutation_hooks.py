"""Trace the session's tests and start the fork server, in each process that runs those tests."""

from collections.abc import Generator
from pathlib import Path

import pytest

from pytest_verel.messages.json_files import read_request
from pytest_verel.messages.trace_request import TraceRequest
from pytest_verel.session.fork_server import start_fork_server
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
        self._patch = pytest.MonkeyPatch()
        self._tracer.start(self._patch.setattr)
        config.add_cleanup(self._stop)
        tracing = TracingPlugin(self._tracer.drain, self._tracer.trace, folder)
        config.pluginmanager.register(self, "verel-mutation")
        config.pluginmanager.register(tracing, "verel-tracing")

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        is_first = getattr(session.config, "workerinput", {}).get("workerid", "gw0") == "gw0"
        if is_first and session.items and not session.testsfailed:
            start_fork_server(session, self._tracer, self._folder)
        self._tracer.note_fork()
        try:
            return (yield)
        finally:
            self._stop()
            self._tracer.trace.cached = behind_lru_caches()

    def _stop(self) -> None:
        self._tracer.stop()
        self._patch.undo()
