"""Keep what was worked out from one file's text, by the hash of that text.

Parsing each file that has an old finding would take far longer than the tools do.
"""

import json
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

from typing_extensions import Self

from pytest_verel import __version__
from pytest_verel.graders.workspace import Workspace
from pytest_verel.system.files import PRIVATE, write_atomically

_Answer = TypeVar("_Answer")
#: To work out fewer than one answer in so many again is quicker than to store them all.
_WORTH_STORING = 50


class FileFacts:
    """Questions and answers are stored, so they must be plain JSON, and quote no secret."""

    def __init__(self, workspace: Workspace, name: str) -> None:
        self._workspace, self._file = workspace, workspace.cache / f"{name}.json"
        self._state = cache(lambda p: workspace.state(p) if p in workspace.inputs else None)
        self._key = [__version__, sys.version]
        self._stored: dict[str, dict[str, Any]] = {}
        #: By path, the answers that this run has used, and the number of them that are new.
        self._used: dict[str, dict[str, Any]] = {}
        self._new: dict[str, int] = {}
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):  # only a cache
            stored = json.loads(self._file.read_bytes())
            if stored["key"] == self._key:
                self._stored = {sha256: dict(known) for sha256, known in stored["files"].items()}

    def about(self, path: str | None, question: str, work: Callable[[], _Answer]) -> _Answer:
        """`question` must spell all that the answer depends on, besides the file's text."""
        if not (path and (state := self._state(path))):
            return work()
        used, stored = self._used.setdefault(path, {}), self._stored.get(state.sha256, {})
        if question not in used:
            used[question] = stored[question] if question in stored else work()
            self._new[path] = self._new.get(path, 0) + (question not in stored)
        answer: _Answer = used[question]
        return answer

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if _WORTH_STORING * sum(self._new.values()) <= sum(map(len, self._used.values())):
            return
        files: dict[str, dict[str, Any]] = {}
        for path, answers in self._used.items():
            if (state := self._state(path)) and state == self._workspace.state(path):  # held still
                files.setdefault(state.sha256, {}).update(answers)
        with suppress(OSError):
            content = json.dumps({"key": self._key, "files": files}, separators=(",", ":"))
            write_atomically(self._file, content.encode(), mode=PRIVATE)
