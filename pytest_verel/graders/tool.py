"""`ToolGrader`, the base of every tool adapter, and helpers for reading a tool's output."""

import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial
from importlib import metadata
from pathlib import Path
from subprocess import CompletedProcess
from typing import Literal, TypeVar

from pydantic import TypeAdapter

from pytest_verel.bus.models import Issue, Suite
from pytest_verel.bus.vocabulary import Severity
from pytest_verel.errors import ToolError, ToolMissingError, ToolRefusedError
from pytest_verel.graders.grader import Scan
from pytest_verel.graders.workspace import Workspace
from pytest_verel.messages.text import last_lines
from pytest_verel.system.interpreters import safe_python
from pytest_verel.system.process import describe_exit
from pytest_verel.system.project_interpreter import project_interpreter

#: Turns a path that a tool printed into a report's path. None if it is not in the checkout.
Locate = Callable[[str], str | None]
_Shape = TypeVar("_Shape")
#: Characters of file names per command. Windows allows 32,767 for all of it.
_LONGEST_FILE_LIST = 24_000


@dataclass(frozen=True)
class SuppressionComment:
    """One way to silence a tool from inside a source file."""

    #: A regular expression for the comment's text, without the `#` or `//` that starts it.
    #: Its group `codes`, if it has one, holds the rules that the comment names.
    pattern: str
    #: What it silences. A block runs from the comment to somewhere further down.
    scope: Literal["statement", "block", "file"] = "statement"
    #: Whether it silences the whole file when no code comes before it.
    covers_file_at_top: bool = False

    def find(self, text: str) -> Iterator[re.Match[str]]:
        """Find each such comment in Python code."""
        return re.finditer(rf"#\s*{self.pattern}[^#]*", text)


TYPE_IGNORE = SuppressionComment(
    r"type:\s*ignore(?:\s*\[(?P<codes>[^\]]*)\])?", covers_file_at_top=True
)


@dataclass
class ToolOutput:
    issues: list[Issue]
    #: The files that the tool says it checked. A run that checked none is an error.
    checked: Collection[str | None]


class ToolGrader:
    """Runs `python -m NAME`, and declares what the rest of the gate must know about that tool.

    An adapter sets the attributes that apply and implements `read_output`. One that caches
    results or chooses its own files overrides `scan` instead. `registry.py` lists the adapters.
    """

    arguments: Sequence[str] = ()
    #: Follow `arguments`. If the registry gives the tool a table, its `args` replace these.
    default_args: Sequence[str] = ()

    #: The names of the files that configure the tool, or glob patterns for them.
    settings_files: Sequence[str] = ()
    #: The tables in `pyproject.toml` that it reads, besides the one of its own name.
    other_tables: Sequence[str] = ()
    #: The setting that names a further settings file.
    include_setting: str | None = None
    #: Settings that describe the project or pick a style, so that no value is a looser one.
    neutral_settings: Collection[str] = ()
    #: Whether no setting is looser than another, unless it leaves a file out.
    only_files_matter = False
    #: Settings that list the files to check.
    target_settings: Collection[str] = ()
    #: Rules that a project usually has to switch off because of its dependencies.
    dependency_rules: Collection[str] = ()
    #: Whether a `.pyi` file hides the module beside it from the tool.
    prefers_stubs = False
    #: Whether integrity can tell from its rules that a new cast or `Any` hides an error.
    shows_erasures = False

    suppression_comments: Sequence[SuppressionComment] = ()
    #: The name of a decorator that silences the tool in a function or class.
    suppression_decorator: str | None = None
    #: The comment that silences only the rules in `{}`, to suggest in place of a blanket one.
    narrow_suppression: str | None = None

    def __init__(self, name: str) -> None:
        self.name = name

    def read_output(self, finished: CompletedProcess[str], locate: Locate) -> ToolOutput:
        """Parse one run's output. Raise `no_result` if it is not a complete result."""
        raise NotImplementedError

    def scan(self, workspace: Workspace) -> Scan:
        arguments, projects = self.all_arguments(workspace), self.projects(workspace)
        outputs = [self.check(workspace, project, arguments) for project in projects]
        checked = {path for output in outputs for path in output.checked}
        if not (scanned := {path for path in workspace.files if path in checked}):
            raise ToolError("it checked no file of the project")
        settings = workspace.digests(file for each in projects for file in self.settings_of(each))
        return Scan(self.merge(outputs, scanned), scanned, scanned, self.suite(arguments, settings))

    def all_arguments(self, workspace: Workspace) -> list[str]:
        return [*self.arguments, *workspace.table.get("args", self.default_args)]

    def projects(self, workspace: Workspace) -> list[Path]:
        """Return the folders to run the tool in, once each."""
        return [workspace.folder]

    def settings_of(self, project: Path) -> Iterable[Path]:
        return (file for pattern in self.settings_files for file in project.glob(pattern))

    def check(self, workspace: Workspace, project: Path, arguments: list[str]) -> ToolOutput:
        finished = self.run(workspace, arguments, cwd=project)
        return self.read_output(finished, partial(workspace.locate, cwd=project))

    def merge(self, outputs: Sequence[ToolOutput], scanned: Collection[str]) -> list[Issue]:
        """Return each issue once, since two projects can share a file."""
        return [*{i.model_dump_json(): i for output in outputs for i in output.issues}.values()]

    def command(self, workspace: Workspace, cwd: Path) -> list[str]:
        # Without -P, a project file named after the tool would run in its place, and exit 0.
        return [*safe_python(), "-m", self.name]

    def run(
        self,
        workspace: Workspace,
        arguments: Sequence[str],
        *,
        cwd: Path | None = None,
        env: Mapping[str, str] = {},
    ) -> CompletedProcess[str]:
        command = [*self.command(workspace, cwd or workspace.folder), *arguments]
        finished = workspace.run(command, cwd=cwd, env=env)
        if finished.stderr.strip().endswith(f": No module named {self.name}"):
            raise not_installed(self.name)
        return finished

    def suite(self, arguments: Sequence[str], files: Mapping[str, str]) -> Suite:
        return package_suite(self.name, arguments, files)

    def is_settings_file(self, path: str) -> bool:
        return any(fnmatchcase(path.rpartition("/")[2], name) for name in self.settings_files)

    def rules_named(self, codes: str) -> list[str]:
        """Return the rules in the `codes` group of a suppression comment."""
        return re.findall(r"[\w-]+", codes)

    def has_suppression(self, text: str) -> bool:
        return any(any(comment.find(text)) for comment in self.suppression_comments)


def package_suite(
    package: str, arguments: Sequence[str], files: Mapping[str, str], extra: str | None = None
) -> Suite:
    """Describe a run of an installed Python package. `extra` is our extra that installs it."""
    try:
        # An extra runs the project's code, so it must be in the project's environment.
        version = project_interpreter().version_of(package) if extra else metadata.version(package)
    except metadata.PackageNotFoundError:
        version = None
    if not version:
        raise not_installed(package, extra)
    return Suite(tool=package, version=version, arguments=[*arguments], files=dict(files))


def not_installed(package: str, extra: str | None = None, command: str | None = None) -> ToolError:
    advice = f", or install pytest-verel with its `{extra}` extra" if extra else ""
    command = command or f"pip install {package}"
    return ToolMissingError(f"{package} is not installed: run `{command}`{advice}")


def no_result(status: int, output: str) -> ToolError:
    """Make the error for a run that crashed, or whose output cannot be read."""
    words = last_lines(output)
    said = f":\n{words}" if words else ""
    return ToolError(f"it {describe_exit(status)} and gave no readable result{said}")


def refusal(output: str) -> ToolError:
    """Make the error for a tool that rejects its settings or its arguments."""
    return ToolRefusedError(f"it cannot use its settings or arguments:\n{last_lines(output)}")


def failing_on_warnings(issues: list[Issue], status: int) -> list[Issue]:
    """Make warnings errors if the tool failed on them alone, as a project can have it do."""
    if status and all(issue.severity is not Severity.ERROR for issue in issues):
        for issue in (issue for issue in issues if issue.severity is Severity.WARNING):
            issue.severity = Severity.ERROR
    return issues


def from_json(shape: type[_Shape], text: str) -> _Shape | None:
    """Parse JSON of that type. Return None if the text is anything else."""
    with suppress(ValueError, RecursionError):
        # pydantic's own parser refuses the surrogates of an undecodable file name.
        return TypeAdapter(shape).validate_python(json.loads(text))
    return None


def batches(paths: Sequence[str]) -> Iterator[list[str]]:
    """Split file names into lists that fit on a command line, spelt so that none is an option."""
    batch: list[str] = []
    length = 0
    for path in paths:
        if length + len(path) > _LONGEST_FILE_LIST:
            yield batch
            batch, length = [], 0
        batch.append(f"./{path}")
        length += len(path) + 3
    if batch:
        yield batch
