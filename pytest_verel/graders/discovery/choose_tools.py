"""Choose the tools that grade a project, from the settings and commands that it has for them."""

import posixpath
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from pytest_verel.bus.policy import Role
from pytest_verel.graders.dependencies import pins
from pytest_verel.graders.discovery import ci, nox, pre_commit, shell, tox
from pytest_verel.graders.discovery.files import Command, Files
from pytest_verel.graders.discovery.invocation import Invocation, invocation_of
from pytest_verel.graders.external_programs import is_the_projects
from pytest_verel.graders.registry import BUILT_IN, SCANNERS, project_tool, project_tools
from pytest_verel.system.paths import lies_in

if TYPE_CHECKING:
    from pytest_verel.graders.project_tool import ProjectTool


@dataclass(frozen=True)
class Usage:
    """What a project's files say about one tool."""

    #: The nearest file with settings for it.
    settings: str | None
    #: Its commands. Those that cannot fail are left out if there are others.
    invocations: Sequence[Invocation]

    @property
    def places(self) -> list[str]:
        sources = (each.sources[-1] for each in self.invocations)
        return [*dict.fromkeys(filter(None, [self.settings, *sources]))]


@dataclass(frozen=True)
class ChosenTools:
    usage: Mapping[str, Usage]
    #: The tools that do a job in this project, ours included.
    roles: Mapping[str, Role]
    #: The files that were read to find that out.
    read: Collection[str]


def find_tools(files: Files) -> ChosenTools:
    written = [each for kind in (pre_commit, tox, nox, ci) for each in kind.commands(files)]
    commands = [program for each in written for program in shell.programs(each, files)]
    mentioned = (name for name in SCANNERS if _is_mentioned(name, commands, files))
    tools = project_tools() | {name: project_tool(name) for name in mentioned}
    usage = {name: _usage(tool, commands, files) for name, tool in tools.items()}
    usage |= {name: Usage(None, []) for name in SCANNERS if name not in tools}
    roles = _roles(usage)
    # Nothing enforces `make lint`, so it adds no tool. It does tell which files a tool is for.
    lint = (Command((), folder, ("make", "lint", "typecheck")) for folder in files.folders)
    by_hand = [program for each in lint for program in shell.programs(each, files)]
    for name, found in usage.items():
        if found.settings and not found.invocations:
            invocations = [i for i in _invocations(tools[name], by_hand, files) if i.targets]
            usage[name] = replace(found, invocations=invocations)
    return ChosenTools(usage, roles, files.read)


def _is_mentioned(scanner: str, commands: Sequence[Command], files: Files) -> bool:
    is_run = any(command.words[0] == scanner for command in commands)
    return is_run or any(scanner in path for path in files.names) or any(_requiring(scanner, files))


def _usage(tool: "ProjectTool", commands: Sequence[Command], files: Files) -> Usage:
    found = Usage(next(_settings(tool, files), None), _invocations(tool, commands, files))
    if found.places or tool.name not in SCANNERS:
        return found
    # Infrastructure often has a folder of its own, and the settings lie there.
    inside = (path for path in files.names if path.endswith(tuple(tool.signs)))
    homes = {
        posixpath.dirname(path): path
        for path in sorted(inside)
        if lies_in(path, files.project) and is_the_projects(path)
        if posixpath.basename(path) in tool.signs and tool.is_sign(files, path)
    }
    invocations = [Invocation(home, sources=(path,)) for home, path in homes.items()]
    return Usage(None if homes else next(_requiring(tool.name, files), None), invocations)


def _requiring(package: str, files: Files) -> Iterator[str]:
    """Yield the files that list the package among the project's own dependencies."""
    for path in filter(pins.holds_pins, files.beside_project):
        if not pins.is_lock(path) and package in (text := files.text(path)):
            yield from [path] * (package in pins.read_pins([(path, text)]))


def _roles(usage: Mapping[str, Usage]) -> dict[str, Role]:
    roles = {
        name: Role.REQUIRED if found.invocations[0].gates else Role.ADVISORY
        for name, found in usage.items()
        if found.invocations
    }
    enforced = _jobs(roles)
    for name, found in usage.items():
        # Beside another tool's command, mere settings are left over, or are for an editor. Those
        # of ruff and mypy count even so, since the gate may be what runs them.
        if found.settings and (BUILT_IN[name].stages or BUILT_IN[name].job not in enforced):
            roles.setdefault(name, Role.REQUIRED)
    done = _jobs(roles)
    ours = (name for name in usage if BUILT_IN[name].stages and BUILT_IN[name].job not in done)
    return dict.fromkeys(ours, Role.REQUIRED) | roles


def _jobs(roles: Mapping[str, Role]) -> set[str | None]:
    return {BUILT_IN[name].job for name, role in roles.items() if role is Role.REQUIRED}


def _invocations(
    tool: "ProjectTool", commands: Sequence[Command], files: Files
) -> list[Invocation]:
    found = [*dict.fromkeys(filter(None, (invocation_of(tool, c, files) for c in commands)))]
    found = [each for each in found if each.gates] or found
    return [each for each in found if each.targets != () and not each.is_vague] or found


def _settings(tool: "ProjectTool", files: Files) -> Iterator[str]:
    for folder in files.folders:
        for name, _, section in (sign.partition(":") for sign in tool.signs):
            path = posixpath.normpath(f"{folder}/{name}")
            is_there = path in files.names and tool.is_sign(files, path)
            if is_there and (not section or _has_section(files, path, section)):
                yield path


def _has_section(files: Files, path: str, section: str) -> bool:
    if path.endswith(".toml"):
        return files.toml(path, *section.split(".")) is not None
    return bool(re.search(rf"(?m)^\[{section}[].-]", files.text(path)))
