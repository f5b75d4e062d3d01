"""The recipes that a `make` command would run."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from pytest_verel.graders.discovery.files import Command, Files
from pytest_verel.graders.shell_tokens import UNKNOWN

_ASSIGNMENT = re.compile(r"(?m)^(?:export +)?([\w.-]+) *([:?+]*)= *([^#\n]*)")
_RULE = re.compile(r"(?m)^([^\s:=#][^:=#\n]*):(?![:=]*=)([^#\n]*).*((?:\n(?:[\t#].*)?$)*)")
_REFERENCE = re.compile(r"\$\$|\$[({]([\w.-]+)[)}]")
_BUILT_IN = {"MAKE": "make", "CURDIR": ".", "PWD": "."}


def recipes(command: Command, files: Files) -> Iterator[tuple[str, Command]]:
    """Yield each line of shell, and where it runs."""
    goals, names, given = [], ["GNUmakefile", "makefile", "Makefile"], {}
    words = iter(command.words[1:])
    for word in words:
        if word == "-C":
            command = replace(command, cwd=command.folder(next(words, "")))
        elif word == "-f":
            names = [next(words, "")]
        elif "=" in word:
            given[word.partition("=")[0]] = word.partition("=")[2]
        elif not word.startswith("-"):
            goals.append(word)
    path = next((path for path in map(command.path, names) if path in files.names), "")
    text, variables = files.text(path).replace("\\\n", " "), dict(_BUILT_IN)
    for name, how, value in _ASSIGNMENT.findall(text):
        variables[name] = f"{variables.get(name, '') if how == '+' else ''} {value}".strip()
    variables |= given
    rules = [[_expanded(part, variables) for part in rule] for rule in _RULE.findall(text)]
    goals = goals or [targets.split()[0] for targets, _, _ in rules if targets[:1].isalnum()][:1]
    around = replace(command, sources=(*command.sources, path))
    for goal in goals:
        for _, needed, lines in (rule for rule in rules if goal in rule[0].split()):
            goals += [each for each in needed.split() if each not in goals]
            for signs, line in re.findall(r"(?m)^\t\s*([@+-]*)(.*)", lines):
                yield line, replace(around, gates=around.gates and "-" not in signs)


def _expanded(text: str, variables: Mapping[str, str]) -> str:
    def value(found: re.Match[str]) -> str:
        others = {name: value for name, value in variables.items() if name != found[1]}
        return _expanded(variables.get(found[1], UNKNOWN), others) if found[1] else "$"

    return _REFERENCE.sub(value, text)
