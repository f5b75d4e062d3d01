"""`go test -json`. Each test function is an item, and its package is run once for all of them."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path

from pydantic import BaseModel

from pytest_verel.errors import ToolError
from pytest_verel.graders import external_programs
from pytest_verel.graders.formats import TestResult
from pytest_verel.graders.suites.suite import LanguageSuite
from pytest_verel.graders.tool import from_json, no_result
from pytest_verel.graders.workspace import Workspace
from pytest_verel.messages.text import last_lines
from pytest_verel.system.source import read_text

#: Go passes over what starts with a dot or an underscore.
TEST_FILES = re.compile(r"([^._][^/]*/)*[^._/][^/]*_test\.go")
_FUNCTION = re.compile(r"(?m)^[ \t]*func\s+((?:Test|Example|Fuzz)(?![a-z])\w*)\s*\(")


class _Event(BaseModel):
    Action: str
    Test: str = ""
    Output: str = ""


def tests_in(file: Path) -> dict[str, int]:
    """Return the line of each test function in the file, by name."""
    text = read_text(file)
    found = (each for each in _FUNCTION.finditer(text) if each[1] != "TestMain")
    return {each[1]: text.count("\n", 0, each.start()) + 1 for each in found}


class Runner:
    def __init__(self, suite: LanguageSuite, rootdir: Path) -> None:
        self._suite = suite
        self._packages: dict[Path, list[TestResult] | ToolError] = {}
        self._asked: set[tuple[Path, str]] = set()

    def results(
        self, file: Path, test: str, selected: Callable[[Path], Collection[str]]
    ) -> Sequence[TestResult]:
        package = file.parent
        if (file, test) in self._asked:  # a rerun
            return _of(test, _run(self._suite, package, [test]))
        self._asked.add((file, test))
        if package not in self._packages:
            try:
                self._packages[package] = self._run_package(package, {*selected(package)})
            except ToolError as error:
                self._packages[package] = error
        if isinstance(results := self._packages[package], ToolError):
            raise results
        if _of(test, results) or all(result.outcome != "failed" for result in results):
            return _of(test, results)
        return self.results(file, test, selected)  # another's panic may have ended the run early

    def _run_package(self, package: Path, names: set[str]) -> list[TestResult]:
        files = (file for file in map(Path, self._suite.files) if file.parent == package)
        are_all = all(tests_in(file).keys() <= names for file in files)
        return _run(self._suite, package, [] if are_all else sorted(names))


def _of(test: str, results: Sequence[TestResult]) -> list[TestResult]:
    return [result for result in results if result.name.partition("/")[0] == test]


def check_build(workspace: Workspace, arguments: Sequence[str]) -> None:
    """Build every package, since running the tests skips those that no test imports."""
    tags = external_programs.go_tags(arguments)
    for folder in _folders_to_build(workspace):
        go = external_programs.find("go", folder, workspace.environ)
        finished = workspace.run([go, "build", *tags, "-o", os.devnull, "./..."], cwd=folder)
        if finished.returncode:
            raise ToolError(f"it cannot build the code:\n{last_lines(finished.stderr)}")


def _folders_to_build(workspace: Workspace) -> list[Path]:
    """Each module, or the part of it that `folders` names."""
    chosen = [(workspace.folder / name).resolve() for name in workspace.table.get("folders", ["."])]
    paths = (path for path in workspace.files if external_programs.is_the_projects(path))
    modules = [workspace.root / Path(path).parent for path in paths if Path(path).name == "go.mod"]
    parts = (part for part in chosen if any((up / "go.mod").is_file() for up in part.parents))
    return [*(each for each in modules if any(map(each.is_relative_to, chosen))), *parts]


def _run(suite: LanguageSuite, package: Path, names: Sequence[str]) -> list[TestResult]:
    only = [f"-run=^({'|'.join(names)})$"] if names else []
    finished = suite.run("go", ["test", "-json", "-count=1", *only, *suite.arguments, "."], package)
    events = [*filter(None, (from_json(_Event, line) for line in finished.stdout.splitlines()))]
    results = [*_results(events)]
    said = "".join(e.Output for e in events if not e.Test) + finished.stderr
    if "build constraints exclude all Go files" in said:
        return []
    if finished.returncode and all(result.outcome != "failed" for result in results):
        raise ToolError(f"the package {package.name} fails outside its tests:\n{last_lines(said)}")
    if not any(event.Action in ("pass", "fail", "skip") and not event.Test for event in events):
        raise no_result(finished.returncode, finished.stdout + finished.stderr)
    return results


def _results(events: Sequence[_Event]) -> Iterator[TestResult]:
    """The innermost tests, and each outer one that fails by itself."""
    endings, output = {}, defaultdict[str, str](str)
    for event in (event for event in events if event.Test):
        output[event.Test] += re.sub(r"^\s*(===|---) [A-Z]+.*\n", "", event.Output)
        if event.Action in ("run", "pass", "fail", "skip"):
            endings[event.Test] = event.Action
    for name, ending in endings.items():
        inner = [theirs for other, theirs in endings.items() if other.startswith(f"{name}/")]
        if ending in ("fail", "run") and {"fail", "run"}.isdisjoint(inner):  # "run": it never ended
            said = output[name].strip() or "it did not finish"
            place = re.search(r"([^\s:]+_test\.go):(\d+)", said)
            yield TestResult(name, "failed", said, *((place[1], int(place[2])) if place else ()))
        elif not inner:
            yield TestResult(name, "passed" if ending == "pass" else "skipped")
