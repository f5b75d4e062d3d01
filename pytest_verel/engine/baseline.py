"""What a grader finds on the base, by running it on a scratch copy of that commit."""

import json
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import astuple, dataclass, replace
from pathlib import Path

from pytest_verel import __version__
from pytest_verel.bus.debt import FindingInContext
from pytest_verel.bus.digests import digest
from pytest_verel.engine.workspaces import Workspaces
from pytest_verel.errors import ToolRefusedError
from pytest_verel.execution.ignored_files import Use
from pytest_verel.execution.project_copy import ProjectCopy
from pytest_verel.graders.finding_context import FindingContext
from pytest_verel.graders.spec import GraderSpec
from pytest_verel.graders.workspace import Workspace
from pytest_verel.system.environment_digest import ignored_code
from pytest_verel.system.files import PRIVATE, write_atomically


@dataclass(frozen=True)
class BaseFindings:
    findings: list[FindingInContext]
    #: Why the tool would not check the base, if it would not.
    refusal: str | None = None
    cached: bool = False


class Baseline:
    """Graders in several threads share one copy, which is made when the first one asks."""

    def __init__(self, workspaces: Workspaces, folder: Path) -> None:
        self._workspaces = workspaces
        self._folder = folder
        self._lock = threading.Lock()
        self._copies: dict[Use, ProjectCopy] = {}

    def ask(self, grader: GraderSpec, workspace: Workspace) -> BaseFindings:
        if not grader.cacheable:
            return self._grade(grader, workspace)
        file, key = workspace.cache / "base-2.json", self._key()
        with suppress(OSError, ValueError, LookupError, TypeError):
            stored = json.loads(file.read_bytes())
            if stored["key"] == key:
                findings = [FindingInContext(*row) for row in stored["sightings"]]
                return BaseFindings(findings, stored["refusal"], cached=True)
        answer = self._grade(grader, workspace)
        rows = [astuple(finding) for finding in answer.findings]
        with suppress(OSError):
            stored = {"key": key, "sightings": rows, "refusal": answer.refusal}
            write_atomically(file, json.dumps(stored).encode(), mode=PRIVATE)
        return answer

    def _grade(self, grader: GraderSpec, workspace: Workspace) -> BaseFindings:
        base = self._workspace(grader, workspace)
        code = FindingContext(base.root)
        try:
            scan = grader.scan(base)
        except ToolRefusedError as refusal:
            return BaseFindings([], code.gist(refusal))
        return BaseFindings([code.in_context(issue) for issue in scan.issues])

    def _workspace(self, grader: GraderSpec, like: Workspace) -> Workspace:
        checkout, change = self._workspaces.checkout, self._workspaces.change
        assert change.base.commit
        use = Use.READING if grader.cacheable else Use.COMMANDS  # the project's own may write
        with self._lock:
            if use not in self._copies:
                home = self._folder / use.name.lower()
                self._copies[use] = ProjectCopy.of_commit(checkout, change.base.commit, home, use)
        copy = self._copies[use]
        base = like.in_copy(copy.root, frozenset(copy.files), self._folder / f"{grader.name}-base")
        return replace(base, changed_inputs=change.files | change.others)

    def _key(self) -> str:
        """Digest all that the findings depend on: the commit, the tools and ignored code."""
        checkout, environ = self._workspaces.checkout, self._workspaces.environ
        ignored = ignored_code(checkout)
        commit = self._workspaces.change.base.commit
        # A hook grades a copy, which is somewhere else each time.
        search = str([sys.version, sys.path, environ.get("MYPYPATH")]).replace(
            str(checkout.root), ""
        )
        return digest([__version__, commit, checkout.prefix, search, [*_installed()], ignored])


def _installed() -> Iterator[str]:
    for folder in sys.path:
        yield from sorted(found.name for found in Path(folder).glob("*-info"))
