"""Lint, by ruff, with the project's own settings."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from pytest_verel.bus.models import Suite
from pytest_verel.errors import ToolError
from pytest_verel.graders.cache import FileResult, ResultCache, hits
from pytest_verel.graders.grader import Scan
from pytest_verel.graders.project_tool import ProjectTool
from pytest_verel.graders.ruff.default_rules import softened
from pytest_verel.graders.ruff.output import RuffOutput, read_output
from pytest_verel.graders.tool import SuppressionComment
from pytest_verel.graders.tool_call import Call
from pytest_verel.graders.workspace import Workspace
from pytest_verel.system.ignored import ignored_paths
from pytest_verel.system.source import read_text

_SETTINGS_FILES = ("pyproject.toml", "ruff.toml", ".ruff.toml")
_NOQA = r"(?i:noqa)(?:\s*:\s*(?P<codes>[A-Z]+\d+(?:[,\s]+[A-Z]+\d+)*))?"
_EXTENDS = re.compile(r"\bextend[\"']?\s*=")
_RULE_SETTINGS = ("lint", "select", "extend-select", "ignore", "per-file-ignores", "extend")
_WITH_VALUE = (
    r"--((extend-)?(select|ignore|exclude|per-file-ignores)|config|target-version|line-length"
    r"|extension)"
)


class Ruff(ProjectTool):
    invoked_as = ("ruff", "check")
    signs = tuple(
        f"{place}{setting}"
        for place in (".ruff.toml:", "ruff.toml:", "pyproject.toml:tool.ruff.")
        for setting in _RULE_SETTINGS
    )
    kept_options = rf"{_WITH_VALUE}|--(isolated|ignore-noqa|(no-)?(preview|respect-gitignore))"
    options_with_value = rf"{_WITH_VALUE}|-o|--(output-\w+|cache-dir|color|[\w-]*fixable)"
    is_brought = True
    arguments = (
        *("--no-fix", "--no-fix-only"),  # either setting would rewrite files and report nothing
        "--no-cache",  # it passes an edit that keeps a file's size and time
        "--force-exclude",
        *("--extend-select", "E902"),  # else a file that cannot be read is only a warning
        *("--output-format", "json"),
        "--verbose",  # the log alone says which files were linted: --show-files lists more
    )
    settings_files = (*_SETTINGS_FILES, ".ignore")
    include_setting = "extend"
    neutral_settings = (
        *("target-version", "required-version", "src", "namespace-packages", "format"),
        *("isort", "flake8-quotes", "flake8-pytest-style", "flake8-import-conventions"),
    )
    suppression_comments = (
        SuppressionComment(rf"(?:ruff|flake8)\s*:\s*{_NOQA}", "file"),
        SuppressionComment(r"ruff\s*:\s*file-ignore\s*\[(?P<codes>[^\]]*)\]", "file"),
        SuppressionComment(r"ruff\s*:\s*(?:disable|ignore)\s*\[(?P<codes>[^\]]*)\]", "block"),
        SuppressionComment(r"(?:ruff\s*:\s*)?isort\s*:\s*(?P<codes>skip_file)", "file"),
        SuppressionComment(r"(?:ruff\s*:\s*)?isort\s*:\s*(?P<codes>skip|off)\b", "block"),
        SuppressionComment(_NOQA),
    )
    narrow_suppression = "# noqa: {}"

    def scan_call(self, call: Call) -> Scan:
        workspace = call.workspace
        settings = [
            workspace.root / path for path in workspace.files if path.endswith(_SETTINGS_FILES)
        ]
        settings += [
            folder / name for folder in workspace.checkout.upwards() for name in _SETTINGS_FILES
        ]
        suite = self.suite_of(call, settings)
        setup = _setup(workspace, suite)
        cache = ResultCache(
            workspace, call.files, setup and [setup, call.invocation.cwd, call.targets]
        )
        # ruff lints any file that it is given by name, so its own walk decides what is in scope.
        scope = cache.earlier_scope()
        named = None if scope is None else [path for path in cache.unknown if path in scope]
        results, missed = _check(self, call, named)
        if not missed:
            cache.keep(dict.fromkeys(cache.unknown, FileResult([], in_scope=False)) | results)

        reused = {p: result for p, result in cache.known.items() if p in (scope or ())}
        results |= reused
        issues = [issue for result in results.values() for issue in result.issues]
        issues = softened(issues, call, suite)
        return Scan(issues, results.keys() - missed, results.keys(), suite, hits(len(reused)))


def _setup(workspace: Workspace, suite: Suite) -> object:
    """Return the cache key's inputs, or None if ruff may read settings that we cannot see."""
    texts = [read_text(workspace.root / path) for path in suite.files]
    homes = [workspace.environ.get("XDG_CONFIG_HOME"), "~/.config", "~/Library/Application Support"]
    outside = [*workspace.root.parents, *(Path(h, "ruff").expanduser() for h in homes if h)]
    ignored = ignored_paths(workspace.original)
    outside_files = (folder / name for folder in outside for name in _SETTINGS_FILES)
    if any(map(_EXTENDS.search, texts)) or any(path.endswith(_SETTINGS_FILES) for path in ignored):
        return None
    # Which files exist decides what is a package, and which imports are the project's own.
    executables = [p for p in workspace.files if os.access(workspace.root / p, os.X_OK)]
    ignore_files = [workspace.root / p for p in workspace.files if p.endswith("ignore")]
    variables = sorted(item for item in workspace.environ.items() if item[0].startswith("RUFF_"))
    return [
        suite.model_dump(),
        [workspace.files, ignored, executables, workspace.digests(ignore_files)],
        [variables, [read_text(file) for file in outside_files if file.is_file()]],
    ]


def _check(
    ruff: Ruff, call: Call, paths: list[str] | None
) -> tuple[dict[str, FileResult], set[str]]:
    """Lint `paths`, or all files. Return each file's result, and those that ruff gave up on."""
    workspace, output = call.workspace, RuffOutput()

    def lint(targets: Sequence[str]) -> None:
        for names in call.spelt(targets):
            output.add(read_output(call.run([*ruff.arguments_of(call), *names]), call.locate))

    if paths is None:
        lint(call.targets)
    lint(_ignored_but_tracked(call, output.linted) if paths is None else paths)

    by_path = defaultdict(list)
    for issue in output.issues:
        by_path[issue.path].append(issue)
    tried = output.linted | output.given_up | by_path.keys()
    # A file that is no input is ignored, or was just written by a running test.
    results = {path: FileResult(by_path[path]) for path in workspace.files if path in tried}
    return results, results.keys() & output.given_up


def _ignored_but_tracked(call: Call, linted: set[str | None]) -> list[str]:
    """Return the committed files that ruff's walk skips because an ignore file names them."""
    rest = {p for p in call.files if p.endswith((".py", ".pyi")) and p not in linted}
    if rest and not linted:  # either its settings exclude them all, or its log has changed
        listing = ["check", *call.invocation.arguments, "--show-files", "."]
        if not rest.isdisjoint(map(call.locate, call.run(listing).stdout.splitlines())):
            raise ToolError("its log names no file, so there is no proof that it linted any")
    repository = call.workspace.original.repository
    if not (rest and repository):
        return []
    ignored = repository.listing("ls-files", "--cached", "--ignored", "--exclude-standard")
    return [path for path in ignored if path in rest]
