"""Sort a command's arguments into the options that we pass on, and the files that it names."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

from pytest_verel.graders.discovery.files import FILE_NAMES, Command, Files, Hook
from pytest_verel.system.paths import lies_in

if TYPE_CHECKING:
    from pytest_verel.graders.project_tool import ProjectTool

_IS_UNKNOWN = re.compile(r"\$[\w{(@*]")
_CHECKS_NOTHING = re.compile(r"-h|-V|--(help|version|verifytypes|createstub|show-settings)")
_NEVER_FAILS = ("--exit-zero", "--fix-only")
#: The variables that tell a tool where the project's code is.
_VARIABLES = ("PYTHONPATH", "MYPYPATH", "DJANGO_SETTINGS_MODULE")


@dataclass(frozen=True)
class Invocation:
    """One way in which a project runs a tool. Paths are from the repository's root."""

    cwd: str
    #: Each option, with its value if that is a word of its own.
    options: tuple[tuple[str, ...], ...] = ()
    #: The files and folders of this project that it names. None leaves the choice to the tool.
    targets: tuple[str, ...] | None = None
    variables: tuple[tuple[str, str], ...] = ()
    gates: bool = True
    #: Whether pre-commit chooses the files.
    is_listed: bool = False
    #: Whether it names files in a way that we cannot work out.
    is_vague: bool = False
    hook: Hook | None = None
    #: The files that lead to the command. With none, the project only has settings, or nothing.
    sources: tuple[str, ...] = field(default=(), compare=False)

    @property
    def arguments(self) -> list[str]:
        return [word for option in self.options for word in option]

    def values(self, *names: str) -> list[str]:
        """Return the value of each option with one of these names."""
        pairs = ("=".join(option).partition("=") for option in self.options)
        return [value for name, _, value in pairs if name in names]


def invocation_of(tool: "ProjectTool", command: Command, files: Files) -> Invocation | None:
    """Return None unless the command has this tool check a part of this project."""
    if command.words[:1] != tool.invoked_as[:1] or not (
        plain := tool.in_plain_form(command, files)
    ):
        return None
    command = plain
    if command.words[: len(tool.invoked_as)] != tool.invoked_as or command.cwd not in files.paths:
        return None
    groups = [*_grouped(tool, command, files)]
    options = [(group[0].partition("=")[0], group) for group in groups if group[0][:1] == "-"]
    given = [group[0] for group in groups if group[0][:1] != "-"]
    is_listed = FILE_NAMES in given and command.file_names is not None
    known = [word for word in given if not _IS_UNKNOWN.search(word)]
    paths = [path for word in known for path in _paths(word, command, files)]
    paths += (command.file_names or ()) if is_listed else ()
    ours = [*filter(None, (_part_of(files.project, path) for path in paths or [command.cwd]))]
    if not ours or any(_CHECKS_NOTHING.fullmatch(name) for name, _ in options):
        return None
    variables = (item for item in sorted(command.variables.items()) if item[0] in _VARIABLES)
    return Invocation(
        command.cwd,
        tuple(
            group
            for name, group in options
            if re.fullmatch(tool.kept_options, name) and not _IS_UNKNOWN.search(" ".join(group))
        ),
        tuple(dict.fromkeys(ours)) if paths else () if known else None,
        tuple(item for item in variables if not _IS_UNKNOWN.search(item[1])),
        command.gates and not any(name in _NEVER_FAILS for name, _ in options),
        is_listed,
        is_vague=not paths and any(word != FILE_NAMES for word in given),
        hook=command.hook,
        sources=command.sources,
    )


def _grouped(tool: "ProjectTool", command: Command, files: Files) -> Iterator[tuple[str, ...]]:
    words = [word for word in command.words[len(tool.invoked_as) :] if word not in ("--", "")]
    while words:
        word = words.pop(0)
        takes_next = bool(words) and word[0] == "-" and "=" not in word
        if takes_next and not re.fullmatch(tool.options_with_value, word):
            # A plugin may add options. What follows one is its value, unless it could be a target.
            is_other = words[0][0] == "-" or _IS_UNKNOWN.search(words[0])
            takes_next = not (is_other or _paths(words[0], command, files))
        yield (word, words.pop(0)) if takes_next else (word,)


def _paths(word: str, command: Command, files: Files) -> list[str]:
    """Return what the word names: a path, the matches of a pattern, or a module."""
    path = command.path(word)
    if "*" in word:
        depth = None if "**" in word else path.count("/")
        near = (each for each in files.paths if depth in (None, each.count("/")))
        return sorted(each for each in near if fnmatchcase(each, path.replace("**/", "*")))
    module = word.replace(".", "/") if word.replace(".", "_").isidentifier() else word
    places = [path, *(command.path(f"{src}{module}") for src in ("", "src/"))]
    return [place for place in places if place in files.paths][:1]


def _part_of(project: str, path: str) -> str | None:
    return path if lies_in(path, project) else project if lies_in(project, path) else None
