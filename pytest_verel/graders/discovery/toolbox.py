"""Choose the tools that grade a project, from the settings and commands that it has for them."""

import posixpath
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from pytest_verel.bus.policy import Role
from pytest_verel.graders.discovery import ci, nox, pre_commit, shell, tox
from pytest_verel.graders.discovery.files import Command, Files
from pytest_verel.graders.discovery.invocation import Invocation, invocation_of
from pytest_verel.graders.registry import BUILT_IN, project_tools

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
class Toolbox:
    usage: Mapping[str, Usage]
    #: The tools that do a job in this project, ours included.
    roles: Mapping[str, Role]
    #: The files that were read to find that out.
    read: Collection[str]


def find_tools(files: Files) -> Toolbox:
    tools = project_tools()
    written = [each for kind in (pre_commit, tox, nox, ci) for each in kind.commands(files)]
    commands = [program for each in written for program in shell.programs(each, files)]
    usage = {
        name: Usage(next(_settings(tool, files), None), _invocations(tool, commands, files))
        for name, tool in tools.items()
    }
    roles = _roles(usage)
    # Nothing enforces `make lint`, so it adds no tool. It does tell which files a tool is for.
    lint = (Command((), folder, ("make", "lint", "typecheck")) for folder in files.folders)
    by_hand = [program for each in lint for program in shell.programs(each, files)]
    for name, found in usage.items():
        if found.settings and not found.invocations:
            invocations = [i for i in _invocations(tools[name], by_hand, files) if i.targets]
            usage[name] = replace(found, invocations=invocations)
    return Toolbox(usage, roles, files.read)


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
            if path in files.names and (not section or _has_section(files, path, section)):
                yield path


def _has_section(files: Files, path: str, section: str) -> bool:
    if path.endswith(".toml"):
        return files.toml(path, *section.split(".")) is not None
    return bool(re.search(rf"(?m)^\[{section}[].-]", files.text(path)))
