"""`ProjectTool`, the base of the adapters that run a tool in the way that the project does."""

import os
import posixpath
import re
import sys
import sysconfig
import threading
from collections import Counter
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from pathlib import Path

from pytest_verel.bus.models import Issue, Suite
from pytest_verel.errors import ToolError, ToolRefusedError
from pytest_verel.graders.cache import FileResult, ResultCache, hits
from pytest_verel.graders.dependencies.pins import holds_pins
from pytest_verel.graders.discovery.choose_tools import ChosenTools, find_tools
from pytest_verel.graders.discovery.files import Command, Files
from pytest_verel.graders.discovery.invocation import Invocation
from pytest_verel.graders.grader import Scan
from pytest_verel.graders.installations import Installation, find_installation
from pytest_verel.graders.tool import ToolGrader, ToolOutput, not_installed
from pytest_verel.graders.tool_call import Call
from pytest_verel.graders.workspace import Workspace
from pytest_verel.system import source

_MAY_HOLD_SETTINGS = (".toml", ".cfg", ".ini", ".gitignore")
_FINDING_TOOLS = threading.Lock()


class ProjectTool(ToolGrader):
    """An adapter sets the attributes that apply and implements `read_output`."""

    #: The words that start a command of it. The first is also its package and its module.
    invoked_as: tuple[str, ...]
    #: The files that show that a project uses it, each as `name` or `name:section`.
    signs: Sequence[str] = ()
    #: A regular expression for the project's options that are passed on. It must not match one
    #: that writes a file, or changes the form of the output.
    kept_options = ""
    #: One for the options whose value may be the next word.
    options_with_value = ""
    #: Whether it is installed with the gate.
    is_brought = False
    #: Whether a file's findings depend on no other code, so that they can be cached.
    is_per_file = False
    #: The command that installs it, if pip does not.
    install_with: str | None = None

    def is_sign(self, files: Files, path: str) -> bool:
        """Whether that file, which is one of `signs`, shows that it is used for our purpose."""
        return True

    def in_plain_form(self, command: Command, files: Files) -> Command | None:
        """Return a command of its program as `invoked_as`, options and targets, if it is one."""
        return command

    def scan(self, workspace: Workspace) -> Scan:
        written = self.invocations(chosen_tools_of(workspace), workspace.checkout.prefix)
        if not (invocations := [each for each in written if each.targets != ()]):
            raise ToolRefusedError(
                f"the files that {written[0].sources[-1]} gives it are not there"
            )
        calls = (self._call(workspace, each, number) for number, each in enumerate(invocations))
        return _merged([*map(self.scan_call, calls)])

    def invocations(self, chosen_tools: ChosenTools, project: str) -> Sequence[Invocation]:
        """Return the project's. With none, the tool runs where its settings are."""
        usage = chosen_tools.usage[self.name]
        home = posixpath.dirname(usage.settings or f"{project}/") or "."
        return usage.invocations or [Invocation(home)]

    def installation(
        self, invocation: Invocation, folder: Path, environ: Mapping[str, str]
    ) -> Installation | None:
        package, hook = self.invoked_as[0], invocation.hook
        return find_installation(package, hook, folder, environ, is_brought=self.is_brought)

    def installations(self, workspace: Workspace) -> list[Installation | None]:
        invocations = self.invocations(chosen_tools_of(workspace), workspace.checkout.prefix)
        return [self.installation(i, workspace.folder, workspace.environ) for i in invocations]

    def scan_call(self, call: Call) -> Scan:
        workspace, suite = call.workspace, self.suite_of(call)
        cache = ResultCache(workspace, call.files if self.is_per_file else (), self._setup(call))
        scope = cache.earlier_scope()
        edited = None if scope is None else [path for path in cache.unknown if path in scope]
        targets = self.targets(call) if edited is None else edited
        lists = [[]] if targets is None else call.spelt(targets)
        outputs = [self.check_files(call, names) for names in lists]
        issues = [issue for output in outputs for issue in output.issues]
        checked = {path for output in outputs for path in output.checked}
        checked |= {issue.path for issue in issues}
        # A file that is no input is ignored, or is another project's.
        results = {path: FileResult([]) for path in workspace.files if path in checked}
        for issue in issues:
            results.get(issue.path or "", FileResult([])).issues.append(issue)
        cache.keep(dict.fromkeys(cache.unknown, FileResult([], in_scope=False)) | results)
        reused = {path: result for path, result in cache.known.items() if path in (scope or ())}
        results |= reused
        if not results and any(path.endswith(".py") for path in call.files):
            raise ToolRefusedError("it checked no file of the project")
        issues = [issue for issue in issues if issue.path is None]
        issues += [issue for result in results.values() for issue in result.issues]
        return Scan(issues, results.keys(), results.keys(), suite, hits(len(reused)))

    def targets(self, call: Call) -> Sequence[str] | None:
        """Return what to name on the command line. With None, the tool's settings choose."""
        return call.targets

    def check_files(self, call: Call, names: list[str]) -> ToolOutput:
        return self.read_output(call.run([*self.arguments_of(call), *names]), call.locate)

    def arguments_of(self, call: Call) -> list[str]:
        """Ours come last, so that they win."""
        return [*self.invoked_as[1:], *call.invocation.arguments, *self.arguments]

    def suite_of(self, call: Call, settings: Sequence[Path] | None = None) -> Suite:
        workspace, invocation = call.workspace, call.invocation
        near = [file for up in {call.cwd, workspace.folder} for file in self.settings_of(up)]
        named = [
            *invocation.sources,
            *filter(workspace.inputs.__contains__, files_named(invocation)),
        ]
        return Suite(
            tool=self.invoked_as[0],
            version=call.installation.version,
            arguments=self.arguments_of(call),
            files=workspace.digests(
                [*(near if settings is None else settings), *(workspace.root / p for p in named)]
            ),
        )

    def _setup(self, call: Call) -> object:
        """Return the cache key's inputs. With several projects, settings depend on the targets."""
        workspace = call.workspace
        settings = [p for p in workspace.inputs if p.endswith(_MAY_HOLD_SETTINGS)]
        if not self.is_per_file or sum(path.endswith("pyproject.toml") for path in settings) > 1:
            return None
        digests = workspace.digests(workspace.root / path for path in sorted(settings))
        return [
            self.suite_of(call).model_dump(),
            digests,
            repr(call.invocation),
            repr(call.installation),
        ]

    def _call(self, workspace: Workspace, invocation: Invocation, number: int) -> Call:
        found = self.installation(invocation, workspace.original.folder, workspace.environ)
        if found is None:
            raise self._missing(workspace)
        own, environ = copy(workspace), dict(workspace.environ)
        if workspace.is_copy and not (self.is_brought and found.is_ours):
            ours = {*sys.path, sysconfig.get_path("stdlib")}  # which suit no other interpreter
            entries = environ.get("PYTHONPATH", "").split(os.pathsep)
            environ["PYTHONPATH"] = os.pathsep.join(e for e in entries if e not in ours)
        for name, value in invocation.variables:
            inherited = environ.get(name) if name.endswith("PATH") else None
            environ[name] = os.pathsep.join(filter(None, [value, inherited]))
        own.environ, own.cache = environ, workspace.cache / (str(number) if number else "")
        own.cache.mkdir(exist_ok=True)
        return Call(own, invocation, found)

    def _missing(self, workspace: Workspace) -> ToolError:
        """A refusal only warns, since the base has it too. That must not be the change's doing."""
        package, checkout = self.invoked_as[0], workspace.checkout
        missing = not_installed(package, command=self.install_with)
        pin = re.compile(rf"(?<![\w.-]){package}(?![\w.-])")
        for path in filter(holds_pins, () if workspace.is_copy else workspace.changed_inputs):
            before = source.decode(checkout.content_at(workspace.since, path) or b"")
            if pin.search(before) and not pin.search(source.read_text(checkout.root / path)):
                return missing
        return missing if self.is_brought else ToolRefusedError(str(missing))


def chosen_tools_of(workspace: Workspace) -> ChosenTools:
    with _FINDING_TOOLS:
        if "chosen_tools" not in workspace.shared:
            files = Files.on_disk(workspace.root, workspace.inputs, workspace.checkout.prefix)
            workspace.shared["chosen_tools"] = find_tools(files)
    chosen_tools: ChosenTools = workspace.shared["chosen_tools"]
    return chosen_tools


def files_named(invocation: Invocation) -> list[str]:
    """Return each option's value as a path, since one may be a settings file."""
    values = ("=".join(option).partition("=")[2] for option in invocation.options)
    return [posixpath.normpath(f"{invocation.cwd}/{value}") for value in values if value]


def _merged(scans: Sequence[Scan]) -> Scan:
    """Keep an issue that two commands both find only once."""
    issues: list[Issue] = []
    for scan in scans:
        known = Counter((i.path, i.line, i.rule, i.message) for i in issues)
        for issue in scan.issues:
            known[key := (issue.path, issue.line, issue.rule, issue.message)] -= 1
            issues += [issue] if known[key] < 0 else []
    arguments = [word for scan in scans for word in scan.suite.arguments]
    files = {path: sha256 for scan in scans for path, sha256 in scan.suite.files.items()}
    return replace(
        scans[0],
        issues=issues,
        scanned={path for scan in scans for path in scan.scanned},
        scope={path for scan in scans for path in scan.scope},
        suite=scans[0].suite.model_copy(update={"arguments": arguments, "files": files}),
    )
