"""What a grader finds on the base, by running it on a scratch copy of that commit."""

import json
import os
import sys
import threading
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from pytest_verel import __version__
from pytest_verel.bus.debt import FindingInContext, still_found
from pytest_verel.bus.digests import digest
from pytest_verel.bus.vocabulary import GraderKind
from pytest_verel.engine.last_findings import LastFindings
from pytest_verel.engine.recognise_findings import FINDINGS, Recogniser
from pytest_verel.engine.workspaces import Workspaces
from pytest_verel.errors import ToolRefusedError, VerelError
from pytest_verel.execution.ignored_files import Use
from pytest_verel.execution.project_copy import ProjectCopy
from pytest_verel.graders.dependencies import node, python
from pytest_verel.graders.dependencies.changed_files import ChangedFiles
from pytest_verel.graders.dependencies.placeholders import Placeholders
from pytest_verel.graders.file_facts import FileFacts
from pytest_verel.graders.finding_context import FindingContext
from pytest_verel.graders.registry import project_tool
from pytest_verel.graders.spec import GraderSpec
from pytest_verel.graders.workspace import Workspace
from pytest_verel.system.environment_digest import ignored_code
from pytest_verel.system.files import PRIVATE, write_atomically
from pytest_verel.system.project_interpreter import project_interpreter

#: For the jobs and graders whose findings depend on installed packages and on generated modules.
_PLACEHOLDERS = {"types": python.placeholders, "tsc": node.placeholders}


@dataclass(frozen=True)
class BaseFindings:
    findings: list[FindingInContext]
    #: Why the tool would not check the base, if it would not.
    refusal: str | None = None
    cached: bool = False
    #: What the change replaces, and the findings that the base may have only for that reason.
    replaced: Sequence[str] = ()
    doubtful: Sequence[FindingInContext] = ()

    @classmethod
    def read(cls, stored: Any) -> "BaseFindings":
        findings = [FindingInContext(*row) for row in stored["sightings"]]
        return cls(findings, stored["refusal"], cached=True)

    def to_store(self) -> dict[str, object]:
        rows = [[*vars(finding).values()] for finding in self.findings]
        return {"sightings": rows, "refusal": self.refusal}


class Baseline:
    """Graders in several threads share one copy, which is made when the first one asks."""

    def __init__(self, workspaces: Workspaces, folder: Path) -> None:
        self._workspaces = workspaces
        self._folder = folder
        self._lock = threading.Lock()
        self._copies: dict[str, ProjectCopy] = {}

    def ask(self, grader: GraderSpec, workspace: Workspace, scope: Collection[str]) -> BaseFindings:
        """`scope` are the files that the grader checks now."""
        answer = self._ask(grader, workspace, scope, None)
        if not (answer.findings and (placeholders := self._placeholders(grader))):
            return answer
        without = self._ask(grader, workspace, scope, placeholders)
        sure = still_found(answer.findings, without.findings)
        return replace(
            answer,
            findings=[each for place, each in enumerate(answer.findings) if place in sure],
            refusal=without.refusal,
            replaced=placeholders.names,
            doubtful=[each for place, each in enumerate(answer.findings) if place not in sure],
        )

    def keep(self, grader: GraderSpec, workspace: Workspace, found: BaseFindings) -> None:
        """Keep what the grader found now, for when these files are the base."""
        if not grader.cacheable or grader.kind is GraderKind.IAC:  # which minds what has changed
            return
        with suppress(VerelError):  # it is only a cache
            last = LastFindings(self._workspaces, workspace, self._setup(grader, workspace))
            last.keep(found.to_store(), self._ignored_code)

    def _placeholders(self, grader: GraderSpec) -> Placeholders | None:
        if not (make := _PLACEHOLDERS.get(grader.job or grader.name)):
            return None
        checkout, change = self._workspaces.checkout, self._workspaces.change
        assert change.base.commit
        paths = sorted(change.files | change.others)
        files = ChangedFiles(checkout, self._workspaces.inputs, change.base.commit, paths)
        return placeholders if (placeholders := make(files)).names else None

    def _ask(
        self,
        grader: GraderSpec,
        workspace: Workspace,
        scope: Collection[str],
        placeholders: Placeholders | None,
    ) -> BaseFindings:
        if not grader.cacheable:
            return self._grade(grader, workspace, placeholders)
        file = workspace.cache / ("base-with-placeholders.json" if placeholders else "base-3.json")
        commit, setup = self._workspaces.change.base.commit, self._setup(grader, workspace)
        assert commit
        key = digest([commit, setup, placeholders and astuple(placeholders)])
        answer = None
        with suppress(OSError, ValueError, LookupError, TypeError):
            if (stored := json.loads(file.read_bytes()))["key"] == key:
                return BaseFindings.read(stored)
        last = LastFindings(self._workspaces, workspace, setup)
        with suppress(LookupError, TypeError):
            if not placeholders and (stored := last.on(commit, scope)):
                answer = BaseFindings.read(stored)
        answer = answer or self._grade(grader, workspace, placeholders)
        with suppress(OSError):
            content = json.dumps({**answer.to_store(), "key": key})
            write_atomically(file, content.encode(), mode=PRIVATE)
        return answer

    def _grade(
        self, grader: GraderSpec, like: Workspace, placeholders: Placeholders | None
    ) -> BaseFindings:
        base = (
            self._with_placeholders(grader, like, placeholders)
            if placeholders
            else self._plain(grader, like)
        )
        code = FindingContext(base.root)
        try:
            scan = grader.scan(base)
        except ToolRefusedError as refusal:
            return BaseFindings([], code.gist(refusal))
        issues = (
            issue
            for issue in scan.issues
            if not (placeholders and placeholders.explain(issue, code))
        )
        known = Recogniser(grader.name, code, FileFacts(base, FINDINGS))
        return BaseFindings([*map(known.in_context, issues)])

    def _plain(self, grader: GraderSpec, like: Workspace) -> Workspace:
        use = Use.READING if grader.cacheable else Use.COMMANDS  # the project's own may write
        return self._workspace(self._copy(use.name.lower(), use), like, f"{grader.name}-base")

    def _with_placeholders(
        self, grader: GraderSpec, like: Workspace, placeholders: Placeholders
    ) -> Workspace:
        copy = self._copy(f"{grader.name}-blank", Use.READING if grader.cacheable else Use.COMMANDS)
        for path, text in placeholders.files.items():
            copy.write(path, text.encode())
        base = self._workspace(copy, like, f"{grader.name}-blank-base")
        packages = copy.home / "packages"
        for path, text in placeholders.packages.items():
            (packages / path).parent.mkdir(parents=True, exist_ok=True)
            (packages / path).write_text(text, encoding="utf-8")
        search = f"{packages}{os.pathsep}{base.environ['PYTHONPATH']}"
        return replace(base, environ={**base.environ, "PYTHONPATH": search})

    def _copy(self, name: str, use: Use) -> ProjectCopy:
        checkout, commit = self._workspaces.checkout, self._workspaces.change.base.commit
        assert commit
        with self._lock:
            if name not in self._copies:
                home = self._folder / name
                self._copies[name] = ProjectCopy.of_commit(checkout, commit, home, use)
        return self._copies[name]

    def _workspace(self, copy: ProjectCopy, like: Workspace, name: str) -> Workspace:
        change = self._workspaces.change
        base = like.in_copy(copy.root, frozenset(copy.files), self._folder / name)
        return replace(base, changed_inputs=change.files | change.others)

    def _setup(self, grader: GraderSpec, workspace: Workspace) -> str:
        """Digest all that the findings depend on besides the inputs."""
        tools = project_tool(grader.name).installations(workspace) if grader.job else []
        return digest([self._surroundings, [each and astuple(each) for each in tools]])

    @cached_property
    def _ignored_code(self) -> dict[str, str]:
        return ignored_code(self._workspaces.checkout)

    @cached_property
    def _surroundings(self) -> str:
        checkout, environ = self._workspaces.checkout, self._workspaces.environ
        # A hook grades a copy, which is somewhere else each time.
        search = str(
            [sys.version, project_interpreter(environ).path, environ.get("MYPYPATH")]
        ).replace(str(checkout.root), "")
        return digest([__version__, checkout.prefix, search, [*_installed()], self._ignored_code])


def _installed() -> Iterator[str]:
    for folder in dict.fromkeys([*sys.path, *project_interpreter().path]):
        yield from sorted(found.name for found in Path(folder).glob("*-info"))
