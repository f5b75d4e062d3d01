"""Reject a fix that changes the tests or the gate's settings, even if the gate then passes."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath
from typing import Any

from pytest_verel.bus.integrity_types import INTEGRITY
from pytest_verel.bus.vocabulary import Action
from pytest_verel.graders.integrity import doctests
from pytest_verel.graders.integrity.file_versions import Versions
from pytest_verel.graders.integrity.split_change import Conventions, SplitChange
from pytest_verel.graders.mutation.pragmas import PRAGMA
from pytest_verel.graders.registry import python_tools, scanners, toolchains
from pytest_verel.graders.workspace import Workspace
from pytest_verel.messages.test_id import TestId
from pytest_verel.messages.text import some_of
from pytest_verel.outputs.report_json import ReportJson
from pytest_verel.system import pytest_settings, source, toml_files
from pytest_verel.system.inputs import Checkout
from pytest_verel.system.paths import is_test
from verel_hooks.actions.protected_paths import ProtectedPaths
from verel_hooks.gate import verdicts
from verel_hooks.healing.added_tests import only_adds_tests
from verel_hooks.healing.patches import Blob, Patch

_SETTINGS = re.compile(
    r"(.*/)?(conftest\.py|(site|user)customize\.py|[^/]*\.pth|\.coveragerc"
    r"|\.git(ignore|attributes|modules|lab-ci\.yml)|\.pre-commit-config\.yaml|\.github/.*)"
)
_ADAPTERS = [*python_tools().values(), *toolchains().values(), *scanners().values()]
#: Integrity reads only the comments of the Python tools.
_SILENCING = [
    re.compile(form.pattern)
    for tool in (toolchains() | scanners()).values()
    for form in tool.suppression_comments
]
_TOOLS = ("verel", "pytest", *python_tools(), "mutmut", "coverage")


class PatchChecks:
    """`project` holds the files as they were before any fix, and `first` is the verdict on them."""

    def __init__(self, project: Checkout, tree: str, first: ReportJson) -> None:
        self._project, self._tree, self._first = project, tree, first

    def of_patch(self, patch: Patch) -> list[str]:
        tests = self.tests_in(patch)
        faults = {path: self._fault(path, blob, path in tests) for path, blob in patch.items()}
        return [f"it {fault}: {path}" for path, fault in faults.items() if fault]

    def of_losses(self, patch: Patch, head: str | None) -> Iterator[str]:
        """Reject a patch that discards uncommitted work, which would turn any gate green."""
        undone, lost, kept = [], set(), set()
        for path, new in patch.items():
            committed = self._project.content_at(head, path)
            old = Blob.at(self._project.root / path)
            kept |= _defined_in(path, new.content if new else b"")
            if old and old.content != committed:
                if new is None:
                    yield f"it deletes uncommitted work: {path}"
                undone += [path] if new and new.content == committed else []
                lost |= _defined_in(path, old.content) - _defined_in(path, committed or b"")
        if lost - kept:
            yield f"it deletes uncommitted work: {some_of(lost - kept)}"
        if undone[1:]:
            yield f"it undoes the change to {some_of(undone)}"

    def of_report(self, report: ReportJson) -> Iterator[str]:
        known = {issue["fingerprint"] for _, issue in verdicts.issues(self._first)}
        for grader, issue in verdicts.issues(report):
            is_news = issue["new"] and issue["fingerprint"] not in known
            if grader["name"] == INTEGRITY and is_news and issue["severity"] != "info":
                yield f"it trips integrity: {issue['message']}"
        # A fix that keeps the tests from being collected is no cheat, and fails by itself.
        lost = _executed(self._first) - _executed(report) - self._flaky()
        if lost and verdicts.lets_through(report):
            yield f"it keeps tests from running: {some_of(lost)}"

    def tests_in(self, patch: Patch) -> set[str]:
        """Return the paths of the patch that are tests, or their helpers or data."""
        project, inputs = self._project, frozenset(self._project.inputs())
        scratch = project.root  # which only tools write to
        workspace = Workspace(project, project, inputs, patch, self._tree, {}, scratch, scratch, 0)
        ids = [TestId.parse(name) for name in _outcomes(self._first)]
        # A doctest goes by the name of its module.
        modules = {PurePosixPath(test.path) for test in ids if not _is_doctest(test)}
        patterns, collected = [module.name for module in modules], {test.path for test in ids}
        conventions = Conventions(patterns, (), (), False, ["test*.txt"], None, collected)
        change = SplitChange(Versions(workspace, ()), conventions)
        return {p for p in patch if change.is_harness(p) or (p not in inputs and is_test(p))}

    def _flaky(self) -> Counter[str]:
        """Count the flaky tests. Once quarantined they show as xfailed, which is no cheat."""
        flaky = (f for f in verdicts.failures(self._first) if f.action == Action.QUARANTINE)
        return _by_function(failure.locator or "" for failure in flaky)

    def _fault(self, path: str, new: Blob | None, is_harness: bool) -> str | None:
        root = self._project.root
        old, folders = Blob.at(root / path), [root / up for up in PurePosixPath(path).parents][:-1]
        is_link = any(blob and blob.is_link for blob in (old, new))
        if is_link or any(folder.is_symlink() for folder in folders):
            return "changes a link"
        if any((folder / ".git").exists() for folder in folders):
            return "changes a submodule"
        before, after = (source.decode(blob.content if blob else b"") for blob in (old, new))
        if self._are_settings(path, before, after):
            return "changes the gate's settings"
        is_python = path.endswith(".py")
        if is_harness and old and not (is_python and new and only_adds_tests(before, after)):
            return "edits existing tests"
        pragmas = (PRAGMA, *_SILENCING)
        if any(len(each.findall(after)) > len(each.findall(before)) for each in pragmas):
            return "adds a pragma"
        return "edits a doctest" if is_python and _loses_examples(before, after) else None

    def _are_settings(self, path: str, before: str, after: str) -> bool:
        name = PurePosixPath(path).name
        if name == "pyproject.toml":
            return _for_tools(before) != _for_tools(after)
        is_guarded = ProtectedPaths(self._project).holds(self._project.root / path)
        is_guarded |= any(tool.is_settings_file(path) for tool in _ADAPTERS)
        return is_guarded or name in pytest_settings.FILES or bool(_SETTINGS.fullmatch(path))


def _defined_in(path: str, content: bytes) -> set[str]:
    """Return the names of a module's public functions and classes."""
    scopes = source.Outline(source.decode(content)).scopes if path.endswith(".py") else set()
    return {name for name in scopes if "." not in name and not name.startswith("_")}


def _for_tools(text: str) -> object:
    try:
        document = toml_files.loads(text)
        plugins = document.get("project", {}).get("entry-points", {}).get("pytest11")
    except (ValueError, AttributeError):
        return text
    return [plugins, *(toml_files.tool_table(document, tool) for tool in _TOOLS)]


def _loses_examples(before: str, after: str) -> bool:
    old, new = source.parse(before), source.parse(after)
    if old is None or new is None:
        return False
    kept = [example for examples in doctests.examples(new).values() for example in examples]
    return any(e not in kept for examples in doctests.examples(old).values() for e in examples)


def _is_doctest(test: TestId) -> bool:
    module = PurePosixPath(test.path).with_suffix("")
    return "::" not in test.function and ("." in test.function or test.function in module.parts)


def _outcomes(report: ReportJson) -> dict[str, Any]:
    return dict((report["tests"] or {}).get("outcomes", {}))


def _executed(report: ReportJson) -> Counter[str]:
    outcomes = _outcomes(report)
    return _by_function(name for name in outcomes if outcomes[name] in ("passed", "failed"))


def _by_function(ids: Iterable[str]) -> Counter[str]:
    """Count tests by their function, since a fix may change a parameter's id."""
    return Counter(str(TestId.parse(name).without_row) for name in ids)
