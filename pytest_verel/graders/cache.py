"""Cache a tool's results for each file, by the hash of its content and never by its time."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from pytest_verel import __version__
from pytest_verel.bus.digests import digest
from pytest_verel.bus.models import Issue
from pytest_verel.graders.workspace import Workspace
from pytest_verel.messages.text import count
from pytest_verel.system.files import PRIVATE, write_atomically
from pytest_verel.system.masking import Redactor


class FileResult(NamedTuple):
    issues: list[Issue]
    #: False for a file that the tool's own settings leave out.
    in_scope: bool = True
    #: How many findings a comment hid.
    suppressed: int = 0


class ResultCache:
    def __init__(self, workspace: Workspace, paths: Iterable[str], setup: object) -> None:
        """`setup` is all else that the results depend on. With None, nothing is kept."""
        self._state, self._file = workspace.state, workspace.cache / "results.json"
        self._redactor = Redactor.of(workspace.environ)
        self._key = setup and digest([__version__, setup])
        self._states = {path: state for path in paths if (state := self._state(path))}
        #: The results that still hold.
        self.known: dict[str, FileResult] = {}
        self._in_scope: dict[str, bool] = {}
        with suppress(OSError, ValueError, LookupError, TypeError):  # it is only a cache
            stored = json.loads(self._file.read_bytes())
            rows = stored["files"] if self._key and stored["key"] == self._key else {}
            self.known, self._in_scope = dict(self._current(rows)), {p: rows[p][2] for p in rows}
        self.unknown = [path for path in self._states if path not in self.known]

    def earlier_scope(self) -> set[str] | None:
        """Return the files in scope under this setup, or None if any file is new to the cache."""
        is_whole = self._in_scope and self._states.keys() <= self._in_scope.keys()
        return {path for path in self._states if self._in_scope[path]} if is_whole else None

    def keep(self, results: Mapping[str, FileResult], *, all_or_none: bool = False) -> None:
        """Store the results, except those of a file that was written to while the tool ran."""
        states = self._states
        fresh = {p: r for p, r in results.items() if self._state(p) == states.get(p)}
        # A masked message would give another fingerprint, so such a file is checked again.
        fresh = {p: r for p, r in fresh.items() if not any(map(self._quotes_a_secret, r.issues))}
        if not (self._key and fresh) or (all_or_none and len(fresh) < len(results)):
            return
        rows = {
            path: [states[path].sha256, [issue.model_dump() for issue in issues], *rest]
            for path, (issues, *rest) in (self.known | fresh).items()
            if path in states
        }
        with suppress(OSError):
            content = json.dumps({"key": self._key, "files": rows}).encode()
            write_atomically(self._file, content, mode=PRIVATE)

    def _quotes_a_secret(self, issue: Issue) -> bool:
        text = f"{issue.message}\n{issue.detail or ''}"
        return self._redactor.text(text) != text

    def _current(self, rows: Mapping[str, Any]) -> Iterator[tuple[str, FileResult]]:
        for path, state in self._states.items():
            sha256, issues, *rest = rows.get(path, [None, []])
            if sha256 == state.sha256:
                yield path, FileResult(list(map(Issue.model_validate, issues)), *rest)


def hits(number: int) -> list[str]:
    """Return the note that tells the user of cache hits."""
    return [f"{count(number, 'unchanged file')} from the cache"] if number else []
