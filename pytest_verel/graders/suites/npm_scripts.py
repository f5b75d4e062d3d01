"""The commands that `npm test` would start, found by reading the scripts. Nothing is run."""

import posixpath
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

from pydantic import BaseModel

from pytest_verel.graders.shell_tokens import UNKNOWN, tokens
from pytest_verel.system.paths import lies_in

_ASSIGNMENT = re.compile(r"(?s)([A-Za-z_]\w*)=(.*)")
_MANAGERS = ("npm", "pnpm", "yarn")
_RUNS_SEVERAL = ("npm-run-all", "npm-run-all2", "run-s", "run-p")
_RUNS_COMMANDS = ("sh", "bash", "concurrently", "cross-env-shell", "glob")
_PROGRAMS = {"node", "tsx", *_MANAGERS, *_RUNS_SEVERAL, *_RUNS_COMMANDS}
_FOLDER = re.compile(r"\s(?:--prefix|--cwd|--dir|-C)[= ](\S+)")
_WORKSPACE = re.compile(r"\s(?:--workspace|workspace|--filter|-w)[= ](\S+)")
_ALL_WORKSPACES = {"--workspaces", "--ws", "-ws", "--recursive", "-r"}


class Package(BaseModel):
    name: str = ""
    scripts: dict[str, str] = {}


@dataclass(frozen=True)
class Command:
    #: The folder of the package whose script it is in, and the folder that it runs in.
    package: str
    cwd: str
    words: Sequence[str] = ()
    variables: Mapping[str, str] = field(default_factory=dict)
    #: The scripts that led to it, each with its package.
    callers: Sequence[tuple[str, str]] = ()


class Scripts:
    def __init__(self, packages: Mapping[str, Package]) -> None:
        """`packages` are by folder."""
        self._packages = packages

    def test_commands(self) -> Iterator[Command]:
        """Yield what `npm test` gives `node` or `tsx`, in any package."""
        for folder in self._packages:
            yield from self._script(folder, "test", Command(folder, folder))

    def _script(self, folder: str, name: str, caller: Command) -> Iterator[Command]:
        scripts = self._packages[folder].scripts if folder in self._packages else {}
        if name not in scripts or (folder, name) in caller.callers:
            return
        start = Command(folder, folder, (), caller.variables, [*caller.callers, (folder, name)])
        main = f"{scripts[name]} {shlex.join(caller.words)}"
        for text in (scripts.get(f"pre{name}", ""), main, scripts.get(f"post{name}", "")):
            yield from self._shell(text, start)

    def _shell(self, text: str, start: Command) -> Iterator[Command]:
        shells, words = [start], list[str]()
        for token in [*tokens(text, has_comments=False), ";"]:
            if not token or token.strip("();&|"):
                words.append(token)
                continue
            if words[:1] == ["cd"]:
                shells[-1] = replace(shells[-1], cwd=joined(shells[-1].cwd, words[-1]))
            elif words[:1] == ["export"]:
                shells[-1] = _with_variables(shells[-1], words)
            else:
                yield from self._command(words, shells[-1])
            words = []
            shells = shells[: max(1, len(shells) - token.count(")"))]
            shells += shells[-1:] * token.count("(")

    def _command(self, words: list[str], shell: Command) -> Iterator[Command]:
        """Look past what only starts another program, such as `cross-env`, `c8` or `npx`."""
        names = [posixpath.basename(word) for word in words]
        start = next((at for at, name in enumerate(names) if name in _PROGRAMS), None)
        if start is None or names[0] == "echo":
            return
        program, rest = names[start], words[start + 1 :]
        shell = _with_variables(shell, words[:start])
        if program in _MANAGERS:
            yield from self._through_manager(rest, shell)
        elif program in _RUNS_SEVERAL:
            yield from self._matching(rest, shell)
        elif program in _RUNS_COMMANDS:
            yield from self._shell(_inner_commands(program, rest), shell)
        elif rest and rest[0].partition("=")[0] == "--run":
            yield from self._through_manager([rest[0].partition("=")[2], *rest[1:]], shell)
        else:
            more = [UNKNOWN] if {"xargs", "-exec"} & {*words[:start]} else []
            yield replace(shell, words=[program, *rest, *more])

    def _matching(self, patterns: Sequence[str], shell: Command) -> Iterator[Command]:
        for name in self._packages[shell.package].scripts:
            # A single star stops at a colon.
            alike = (p for p in patterns if "**" in p or p.count(":") == name.count(":"))
            if any(fnmatchcase(name, pattern) for pattern in alike):
                yield from self._script(shell.package, name, shell)

    def _through_manager(self, words: list[str], shell: Command) -> Iterator[Command]:
        end = words.index("--") if "--" in words else len(words)
        own = f" {' '.join(words[:end])}"
        folder = joined(shell.cwd, "".join(_FOLDER.findall(own)[-1:]))
        folder = innermost(folder, self._packages) or folder
        plain = _WORKSPACE.sub("", _FOLDER.sub("", own)).split()
        names = [word for word in plain if word[0] != "-" and word not in ("run", "run-script")]
        if not names or (names[0] in ("exec", *_PROGRAMS)):
            yield from self._command(words, shell)
            return
        chosen = ["."] if _ALL_WORKSPACES & {*plain} else _WORKSPACE.findall(own)
        for each in self._workspaces(folder, chosen) if chosen else [folder]:
            given = replace(shell, words=[*names[1:], *words[end + 1 :]])
            yield from self._script(each, "test" if names[0] == "t" else names[0], given)

    def _workspaces(self, root: str, chosen: Sequence[str]) -> list[str]:
        return [
            folder
            for folder, package in self._packages.items()
            if folder != root and lies_in(folder, root)
            if any(package.name == c or lies_in(folder, joined(root, c)) for c in chosen)
        ]


def joined(folder: str, path: str) -> str:
    return posixpath.normpath(posixpath.join(folder, path))


def innermost(path: str, folders: Iterable[str]) -> str | None:
    around = (folder for folder in folders if lies_in(path, folder))
    return max(around, key=lambda folder: len(folder.removeprefix(".")), default=None)


def _inner_commands(program: str, words: Sequence[str]) -> str:
    if program == "glob":  # it gives its command the files that match
        return re.sub(r" (-c|--cmd)\b", "", " ".join(sorted(words, key=lambda w: " " not in w)))
    return " ; ".join(f"( {re.sub('^(npm|pnpm|yarn):', 'run-s ', word)} )" for word in words)


def _with_variables(shell: Command, words: Sequence[str]) -> Command:
    given = {found[1]: found[2] for word in words if (found := _ASSIGNMENT.fullmatch(word))}
    return replace(shell, variables={**shell.variables, **given})
