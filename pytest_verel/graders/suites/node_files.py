"""Which files Node is to run as tests, and with which flags: those that `npm test` gives it.

A package with no such script has Node's default test files. Where a script cannot be followed to
its files, every file that imports `node:test` is run too.
"""

import posixpath
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from operator import attrgetter
from pathlib import Path

from pytest_verel.graders.external_programs import is_the_projects
from pytest_verel.graders.suites.npm_scripts import Command, Package, Scripts, innermost, joined
from pytest_verel.graders.suites.suite import NodeCall
from pytest_verel.graders.tool import from_json
from pytest_verel.system.paths import lies_in
from pytest_verel.system.source import read_text

#: Node's own rules.
_TEST_FILES = re.compile(r"(.*/)?(test/.*|test(-[^/]*)?|[^/]*[._-]test)(?<!\.d)\.[cm]?[jt]s")
_SCRIPT = re.compile(r"(?!(.*/)?node_modules/).*(?<!\.d)\.[cm]?[jt]sx?")
_IMPORTS_TESTS = re.compile(r"""["']node:test["']""")
_TAKES_A_VALUE = re.compile(
    r"-[rCep]|--(require|import|(experimental-)?loader|conditions|env-file(-if-exists)?|title|eval"
    r"|disable-(warning|proto)|unhandled-rejections|dns-result-order|icu-data-dir|tsconfig"
    r"|allow-fs-\w+|redirect-warnings|watch-path|experimental-(default-type|config-file)"
    r"|(experimental-)?test-(\w+-pattern|reporter(-destination)?|timeout|concurrency|shard|isolation"
    r"|coverage-\w+|global-setup|rerun-failures))"
)
#: These are about a whole run, would keep it from ending, or would write to the project.
_NOT_PASSED_ON = re.compile(
    r"--(test$|watch|inspect"
    r"|(experimental-)?test-(reporter|coverage|shard|isolation|update-snapshots|rerun-failures))"
)
_GLOB = {"**/": r"(?:(?!\.)[^/]+/)*", "**": ".*", "*": "[^/]*", "?": "[^/]"}


@dataclass(frozen=True)
class _Start:
    command: Command
    flags: Sequence[str]
    targets: Sequence[str]
    has_test_flag: bool


class NodeFiles:
    """Paths start at the project folder."""

    def __init__(self, folder: Path, paths: Collection[str], manifests: Mapping[str, str]) -> None:
        """`manifests` has the text of each `package.json`."""
        self._folder, self._paths = folder, sorted(filter(_SCRIPT.fullmatch, paths))
        self._packages = {
            posixpath.dirname(path) or ".": from_json(Package, text) or Package()
            for path, text in manifests.items()
        }
        self._starts = [*map(_parsed, Scripts(self._packages).test_commands())]
        self._named = [(start, *self._files_of(start)) for start in self._starts]

    def files(self) -> set[str]:
        scripted = {folder for folder, each in self._packages.items() if "test" in each.scripts}
        runners = [(start, is_all) for start, _, is_all in self._named if start.has_test_flag]
        unclear = {start.command.package for start, is_all in runners if not is_all}
        settled = {start.command.package for start, _ in runners} - unclear

        def is_test(path: str) -> bool:
            package = innermost(path, self._packages)
            is_open = package in scripted - settled
            if not is_open and any(lies_in(path, folder) for folder in settled):
                return False
            return bool(_TEST_FILES.fullmatch(path)) or (is_open and self.imports_tests(path))

        named = {path for _, files, _ in self._named for path in files}
        return named.union(filter(is_test, filter(is_the_projects, self._paths)))

    def calls(self, path: str) -> list[NodeCall]:
        """Return each way in which the file's own package runs it, or else its other tests."""
        own = innermost(path, self._packages)
        near = [start for start in self._starts if start.command.package == own]
        naming = [start for start, files, _ in self._named if path in files]
        others = filter(attrgetter("has_test_flag"), near)
        starts = [start for start in naming if start in near] or naming or islice(others, 1)
        calls = [*map(self._call, starts)]
        return [call for at, call in enumerate(calls) if call not in calls[:at]]

    def imports_tests(self, path: str) -> bool:
        return bool(_IMPORTS_TESTS.search(read_text(self._folder / path)))

    def _call(self, start: _Start) -> NodeCall:
        command = start.command
        return NodeCall(
            program=command.words[0],
            flags=[*start.flags],
            cwd=str(self._folder / command.cwd),
            variables=dict(command.variables),
        )

    def _files_of(self, start: _Start) -> tuple[set[str], bool]:
        """Return the files that it names, and whether those are all."""
        targets = [joined(start.command.cwd, target) for target in start.targets or ["."]]
        if not start.has_test_flag:
            is_test = _TEST_FILES.fullmatch(targets[0]) or self.imports_tests(targets[0])
            return {targets[0]} & {*self._paths} if is_test else set(), False
        found = [{*self._matches(target)} for target in targets]
        return set[str]().union(*found), all(found)

    def _is_missing(self, target: str) -> bool:
        """Whether it names one file that is not there, and that no build is likely to make."""
        is_one_file = _SCRIPT.fullmatch(target) and not re.search(r"[$*?{(\[]", target)
        is_beside_code = any(lies_in(p, posixpath.dirname(target) or ".") for p in self._paths)
        return bool(is_one_file and is_beside_code and not (self._folder / target).exists())

    def _matches(self, target: str) -> Iterator[str]:
        if self._is_missing(target):
            yield target  # for Node to fail on, as it does under npm
        pattern = re.compile(f"{_as_regex(target)}(?P<below>/.*)?")
        for path in self._paths:
            found = pattern.fullmatch(path)
            is_below = lies_in(path, target) or found
            is_default = is_below and _TEST_FILES.fullmatch(path) and is_the_projects(path)
            if path == target or (found and not found["below"]) or is_default:
                yield path


def _parsed(command: Command) -> _Start:
    options, words = list[list[str]](), [*command.words[1:]]
    while words and words[0].startswith("-"):
        length = 2 if _TAKES_A_VALUE.fullmatch(words[0]) else 1
        options.append(words[:length])
        del words[:length]
    flags = [word for option in options if not _NOT_PASSED_ON.match(option[0]) for word in option]
    targets = [word for word in words if not word.startswith("-")]
    return _Start(command, flags, targets, ["--test"] in options)


def _as_regex(glob: str) -> str:
    """Translate a pattern as Node reads it, with `**`, `{a,b}` and `?(a|b)`."""

    def translated(found: re.Match[str]) -> str:
        if choices := found["braces"] or found["group"]:
            either = "|".join(map(_as_regex, re.split("[,|]", choices)))
            return f"(?:{either}){(found['times'] or '').strip('@')}"
        if found["set"]:
            return f"[{found['set'].replace('!', '^', 1)}]"
        return _GLOB.get(found[0], re.escape(found[0]))

    parts = (
        r"\{(?P<braces>[^{}]+)\}|(?P<times>[?*+@])\((?P<group>[^()]+)\)"
        r"|\[(?P<set>!?(?:a-z|A-Z|0-9|\w)+)\]|\*\*/?|."
    )
    return re.sub(parts, translated, glob)
