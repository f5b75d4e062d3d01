"""What a grader finds on the base, by running it on a scratch copy of that commit."""

import json
import os
import re
import shutil
import sys
import threading
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import astuple, dataclass, replace
from functools import cache
from pathlib import Path

from pytest_verel import __version__
from pytest_verel.bus.debt import Sighting
from pytest_verel.bus.digests import digest
from pytest_verel.bus.fingerprints import normalize
from pytest_verel.bus.models import Issue
from pytest_verel.bus.vocabulary import IssueKind
from pytest_verel.errors import ToolRefusedError
from pytest_verel.graders.grader import Adapter
from pytest_verel.graders.project import Workspace
from pytest_verel.session.assignment import Assignment
from pytest_verel.system.copies import export_commit, search_paths
from pytest_verel.system.environment import ignored_code
from pytest_verel.system.files import write_atomically
from pytest_verel.system.inputs import Checkout
from pytest_verel.system.source import Outline, read_text

_TYPE_NAME = re.compile(r"\b[A-Z]\w*")


class Code:
    """One copy of the project, for seeing what surrounds a finding."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.outline = cache(self._outline)

    def sight(self, issue: Issue) -> Sighting:
        outline, line = self.outline(issue.path), issue.line or 0
        is_about_types = issue.kind is IssueKind.TYPE_ERROR
        return Sighting(
            what=f"{issue.rule} {self.portable(issue.message)}",
            path=issue.path,
            scope=outline.scope(line),
            line=_checksum(outline.line(line).strip()),
            words=[_checksum(word) for word in outline.statement(line)],
            exact=issue.kind is IssueKind.SECURITY,
            shape=f"{issue.rule} {_TYPE_NAME.sub('', issue.message)}" if is_about_types else "",
        )

    def lacks(self, old: Sighting) -> bool:
        """Whether the file or function that an old finding stood in is no longer there."""
        if old.path is None:
            return False
        exists = (self.root / old.path).exists()
        return not exists or bool(old.scope and old.scope not in self.outline(old.path).scopes)

    def portable(self, message: str) -> str:
        """A message as it would read for any copy of the project."""
        return normalize(message.replace(f"{self.root}{os.sep}", "").replace(str(self.root), "."))

    def gist(self, refusal: ToolRefusedError) -> str:
        """Why a tool refused, less any excerpt of its settings and the position in them."""
        cause = re.sub(r"^[ \d]*\|.*|\bcolumn \d+", "", str(refusal), flags=re.MULTILINE)
        return f"{refusal.path or ''} {self.portable(cause)}".strip()

    def _outline(self, path: str | None) -> Outline:
        return Outline(read_text(self.root / path) if path else "")


@dataclass(frozen=True)
class Answer:
    sightings: list[Sighting]
    #: Why the tool would not check the base, if it would not.
    refusal: str | None = None
    cached: bool = False


class Baseline:
    """Graders in several threads share one copy, which is made when the first one asks."""

    def __init__(self, assignment: Assignment, folder: Path) -> None:
        self._assignment = assignment
        self._folder = folder
        # The same name, since that can be the name of a package.
        self._root = folder / "base" / (assignment.checkout.root.name or "root")
        self._lock = threading.Lock()
        self._files: frozenset[str] | None = None

    def ask(self, adapter: Adapter, workspace: Workspace) -> Answer:
        if not adapter.beside_tests:  # code from a conftest can change from one run to the next
            return self._grade(adapter, workspace)
        file, key = workspace.cache / "base.json", self._key()
        with suppress(OSError, ValueError, LookupError, TypeError):
            stored = json.loads(file.read_bytes())
            if stored["key"] == key:
                sightings = [Sighting(*row) for row in stored["sightings"]]
                return Answer(sightings, stored["refusal"], cached=True)
        answer = self._grade(adapter, workspace)
        rows = [astuple(sighting) for sighting in answer.sightings]
        with suppress(OSError):
            stored = {"key": key, "sightings": rows, "refusal": answer.refusal}
            write_atomically(file, json.dumps(stored).encode())
        return answer

    def _grade(self, adapter: Adapter, workspace: Workspace) -> Answer:
        code = Code(self._root)
        try:
            scan = adapter.scan(self._workspace(adapter.name, workspace))
        except ToolRefusedError as refusal:
            return Answer([], code.gist(refusal))
        return Answer([code.sight(issue) for issue in scan.issues])

    def _workspace(self, name: str, like: Workspace) -> Workspace:
        checkout, change = self._assignment.checkout, self._assignment.change
        assert change.base.commit
        with self._lock:
            if self._files is None:
                self._files = frozenset(export_commit(checkout, change.base.commit, self._root))
        folder = self._root / checkout.prefix
        scratch, warm_cache = self._folder / f"{name}-base", self._folder / f"{name}-base-cache"
        folder.mkdir(parents=True, exist_ok=True)
        scratch.mkdir(parents=True)
        shutil.copytree(like.cache, warm_cache)
        return replace(
            like,
            checkout=Checkout(self._root, folder, None),
            inputs=self._files,
            changed_inputs=change.files | change.others,
            environ={
                **like.environ,
                **search_paths(checkout, self._root, like.environ.get("MYPYPATH")),
            },
            scratch=scratch,
            cache=warm_cache,
        )

    def _key(self) -> str:
        """All that the answer depends on: the commit, the tools, and what git does not track."""
        checkout, environ = self._assignment.checkout, self._assignment.environ
        ignored = ignored_code(checkout)
        commit = self._assignment.change.base.commit
        # A hook grades a copy, which is somewhere else each time.
        search = str([sys.version, sys.path, environ.get("MYPYPATH")]).replace(
            str(checkout.root), ""
        )
        return digest([__version__, commit, checkout.prefix, search, [*_installed()], ignored])


def _installed() -> Iterator[str]:
    for folder in sys.path:
        yield from sorted(found.name for found in Path(folder).glob("*-info"))


def _checksum(text: str) -> int:
    return zlib.crc32(text.encode("utf-8", "backslashreplace"))
