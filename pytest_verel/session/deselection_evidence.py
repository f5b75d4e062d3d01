"""Tell a plugin that always drops the same tests from one that goes by earlier runs or the diff.

A selection by the plugin's own marker is fixed. So is any other by the project's own code, unless
that code was seen to consult history. An installed plugin gets no such trust, except for a skip,
which the report shows.
"""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import pytest

from pytest_verel.session import engine_client
from pytest_verel.tracing import audit_events

_EVENTS = frozenset({"open", "sqlite3.connect", "subprocess.Popen", "os.system"})
_NO_STATE = re.compile(r"site-packages|-info[\\/]|[\\/]\.env[^\\/]*$|\.py[ci]?\b")
_ASKS_GIT = re.compile(r"\b(git|hg|jj)\b.*\b(diff|status|log|ls-files)\b")
#: A look at a file's time raises no event, and an import may come before we listen.
_UNSEEN = re.compile(rf"\b(st_|get)mtime|^\w+ = .*{_ASKS_GIT.pattern}", re.MULTILINE)
_OF_PYTEST = {"parametrize", "usefixtures", "filterwarnings", "skip", "skipif", "xfail"}


class Evidence:
    """Each plugin is known by the file that its hook is in."""

    def __init__(self, config: pytest.Config) -> None:
        self._config, self._root = config, config.rootpath
        self._running: Path | None = None
        self._is_listening = False
        self._files_read: defaultdict[Path, set[Path]] = defaultdict(set)
        self._asked_git: set[Path] = set()

    @contextmanager
    def gathered_on(self, plugin: Path) -> Iterator[None]:
        if not self._is_listening:
            audit_events.listen(_EVENTS, self._audit)
            self._is_listening = True
        outer, self._running = self._running, plugin
        try:
            yield
        finally:
            self._running = outer

    def picks(self, plugin: Path, dropped: Collection[pytest.Item] = ()) -> bool:
        """Whether it goes by history, given that it left out these tests or uncollected ones."""
        if _go_by_marker(plugin, dropped):
            return False
        is_suspect = self._consults_history(plugin) or bool(_UNSEEN.search(_source(plugin)))
        return is_suspect or not self._is_own(plugin)

    def picks_by_skipping(self, plugin: Path, skipped: Collection[pytest.Item]) -> bool:
        return self._consults_history(plugin) and not _go_by_marker(plugin, skipped)

    def _is_own(self, plugin: Path) -> bool:
        is_inside = plugin.is_relative_to(self._root) and "site-packages" not in plugin.parts
        return plugin.name == "conftest.py" or is_inside or plugin.resolve() in self._tracked

    def _consults_history(self, plugin: Path) -> bool:
        """Whether it asked git, or read pytest's cache or a file that git does not track."""
        kept = getattr(getattr(self._config, "cache", None), "_cachedir", self._root)
        read = [f for f in self._files_read[plugin] if {self._root, kept} & {*f.parents}]
        return plugin in self._asked_git or any(f.resolve() not in self._tracked for f in read)

    @cached_property
    def _tracked(self) -> Collection[Path]:
        return engine_client.tracked_files(self._root)

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if self._running is None:
            return
        with suppress(TypeError, OSError):  # a descriptor, or no working directory
            if event in ("subprocess.Popen", "os.system"):
                if _ASKS_GIT.search(str(arguments[:2])):
                    self._asked_git.add(self._running)
            elif event != "open" or not arguments[2] & os.O_WRONLY:
                name = os.fsdecode(arguments[0])
                if name != ":memory:" and not _NO_STATE.search(file := str(Path(name).absolute())):
                    self._files_read[self._running].add(Path(file))


def _go_by_marker(plugin: Path, tests: Collection[pytest.Item]) -> bool:
    """Whether each test has a marker that the plugin names."""
    named = set(re.findall(r"""["'](\w+)["':]""", _source(plugin))) - _OF_PYTEST
    return bool(tests) and all(named & {m.name for m in test.iter_markers()} for test in tests)


@cache
def _source(plugin: Path) -> str:
    with suppress(OSError):
        return plugin.read_text("utf-8", "replace")
    return ""
