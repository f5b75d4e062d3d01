"""What mutation testing needs in each process that runs the real tests: ours, or xdist's."""

import os
import pickle
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pytest

from pytest_verel.session.fork_server import start_zygote
from pytest_verel.messages.mutation import Target
from pytest_verel.tracing.probes import behind_lru_caches
from pytest_verel.session.tracing_hooks import Tracker
from pytest_verel.tracing.tracer import Watcher

#: Each process saves what it saw in a file that starts so.
REACH = "reach-"


@dataclass(frozen=True)
class Brief:
    folder: Path
    root: Path
    targets: Sequence[Target]
    private: Sequence[str]

    def save(self) -> str:
        (self.folder / "brief").write_bytes(pickle.dumps(self))
        return str(self.folder / "brief")


def register(config: pytest.Config, file: str) -> None:
    """xdist's controller runs no test, and a worker on another machine lacks the file."""
    if not config.pluginmanager.has_plugin("dsession") and Path(file).exists():
        OnSite(config, pickle.loads(Path(file).read_bytes()))  # nosec B301


class OnSite:
    def __init__(self, config: pytest.Config, brief: Brief) -> None:
        self._brief = brief
        self._watcher = Watcher(brief.targets, str(brief.root), brief.private)
        self._watcher.start()
        config.add_cleanup(self._watcher.stop)
        file = brief.folder / f"{REACH}{os.getpid()}"
        tracker = Tracker(self._watcher.drain, self._watcher.reach, file)
        config.pluginmanager.register(self, "verel-mutation")
        config.pluginmanager.register(tracker, "verel-tracker")

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        is_first = getattr(session.config, "workerinput", {}).get("workerid", "gw0") == "gw0"
        if is_first and session.items and not session.testsfailed:
            start_zygote(session, self._watcher, self._brief.targets, self._brief.folder)
        self._watcher.note_fork()
        try:
            return (yield)
        finally:
            self._watcher.stop()
            self._watcher.reach.cached = behind_lru_caches()
