"""Split shell text into commands, and follow each to the programs that it starts."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import PurePosixPath

from pytest_verel.graders.discovery import make
from pytest_verel.graders.discovery.files import Command, Files
from pytest_verel.graders.shell_tokens import UNKNOWN, tokens

_VARIABLE = re.compile(r"\$(?:(\w+)|\{([\w@]+)(?::?[-=]([^}]*))?\})")
_ASSIGNMENT = re.compile(r"(\w+)=(.*)", re.DOTALL)
_IGNORES_FAILURE = re.compile(r"\|\|\s*(true|:|echo\b[^;&]*|exit 0)\s*$")
#: Words that start another program, which follows their options.
_LAUNCHER = re.compile(
    r"(if|then|else|do|\{|!|export|exec|time|env|xargs|npx|uvx|python[\d.]*|\$\S+|uv tool run"
    r"|timeout( -\S+)* \d\S*"
    r"|(uv|poetry|pipenv|pdm|hatch|rye|pixi|pipx|conda|mamba|micromamba) run"
    r"|docker[ -]compose( -f \S+)* (run|exec)( -\S+)* \S+) "
)
_TAKES_A_VALUE = re.compile(
    r"-[enpPWX]|--(with[\w-]*|from|spec|python|package|project|directory|env-file|name"
    r"|environment|(no-|only-)?(group|extra))"
)
_SHELLS = ("sh", "bash", "zsh", "source", ".")
_MAX_DEPTH = 8


def parse(script: str, around: Command) -> Iterator[Command]:
    """Yield the simple commands of a script. `cd` and assignments apply to those that follow."""
    for line in script.replace("\\\n", " ").splitlines():
        outer: list[Command] = []
        gates = around.gates and not _IGNORES_FAILURE.search(line)
        words: list[str] = []
        for token in [*tokens(line), ";"]:
            if token.strip("();|&") or not token:
                words += _expanded(token, around.variables)
                continue
            assigned = [*filter(None, map(_ASSIGNMENT.fullmatch, words))]
            if words[:1] == ["cd"]:
                around = replace(around, cwd=around.folder(words[-1]))
            elif len(assigned) == len([word for word in words if word != "export"]):
                values = {found[1]: found[2] for found in assigned}
                around = replace(around, variables={**around.variables, **values})
            else:
                yield replace(around, words=tuple(words), gates=gates)
            words = []
            if ")" in token and outer:
                around = outer.pop()
            outer += [around] * token.count("(")


def programs(command: Command, files: Files, depth: int = 0) -> Iterator[Command]:
    """Yield the command without its launchers, or those of the script or recipe that it runs."""
    command = _without_launchers(command)
    if not command.words or depth > _MAX_DEPTH:
        return
    head, *rest = command.words
    name = _program(head)
    script = next((w for w in rest if w[:1] != "-"), "") if name in _SHELLS else head
    path = command.path(script)
    if name == "make":
        scripts = [*make.recipes(command, files)]
    elif name in _SHELLS and any(re.fullmatch(r"-\w*c", word) for word in rest):
        scripts = [(script, command)]
    elif path not in command.sources and _is_script(path, files):
        scripts = [(files.text(path), replace(command, sources=(*command.sources, path)))]
    else:
        scripts = []
        yield replace(command, words=(name, *rest))
    for text, around in scripts:
        for inner in parse(text, around):
            yield from programs(inner, files, depth + 1)


def _is_script(path: str, files: Files) -> bool:
    is_named_so = path in files.names and PurePosixPath(path).suffix in ("", ".sh", ".bash")
    return is_named_so and not re.match(r"#!(?!.*sh\b)", files.text(path))


def _expanded(word: str, variables: Mapping[str, str]) -> list[str]:
    def value(found: re.Match[str]) -> str:
        return variables.get(found[1] or found[2], found[0] if found[3] is None else found[3])

    text = _VARIABLE.sub(value, word)
    return text.split() if word.startswith("$") else [text]


def _program(word: str) -> str:
    """Return `ruff` for `.venv/bin/ruff`, `${PREFIX}ruff` or `ruff@0.9`."""
    return re.sub(r"^\$\{\w+\}(?=.)|(?<=\w)(@|==).*", "", word.rpartition("/")[2])


def _without_launchers(command: Command) -> Command:
    words, variables = list(command.words), dict(command.variables)
    while words:
        if assigned := _ASSIGNMENT.fullmatch(words[0]):
            variables[assigned[1]] = assigned[2]
            del words[0]
        elif launcher := _LAUNCHER.match(" ".join([_program(words[0]), *words[1:]])):
            words = words[len(launcher[0].split()) :] + [UNKNOWN] * (launcher[1] == "xargs")
            while words[1:] and words[0].startswith("-"):
                option, is_joined, value = words.pop(0).partition("=")
                if _TAKES_A_VALUE.fullmatch(option) and not is_joined:
                    value = words.pop(0)
                if option == "--directory":
                    command = replace(command, cwd=command.folder(value))
        else:
            break
    return replace(command, words=tuple(words), variables=variables)
