"""Types, by mypy, with the project's own settings."""

import os
import re
import sys
from collections.abc import Collection
from functools import lru_cache, partial

from pytest_verel.bus.digests import digest
from pytest_verel.bus.models import Issue, Suite
from pytest_verel.bus.vocabulary import IssueKind
from pytest_verel.errors import ToolRefusedError
from pytest_verel.graders.cache import FileResult, ResultCache, hits
from pytest_verel.graders.file_facts import FileFacts
from pytest_verel.graders.grader import Scan
from pytest_verel.graders.mypy.cache import Stoppers, fix_cached_paths, validated_cache
from pytest_verel.graders.mypy.layout import Batch, arrange, imports_of, unnameable_folders
from pytest_verel.graders.mypy.output import MypyOutput, read_output
from pytest_verel.graders.mypy.settings import SETTINGS_FILES, MypySettings, read_settings
from pytest_verel.graders.mypy.unconfigured import UNASKED_SETTINGS, softened
from pytest_verel.graders.project_tool import ProjectTool
from pytest_verel.graders.tool import TYPE_IGNORE, SuppressionComment
from pytest_verel.graders.tool_call import Call
from pytest_verel.graders.workspace import Workspace
from pytest_verel.messages.text import last_lines
from pytest_verel.system import source
from pytest_verel.system.environment_digest import ignored_code, surroundings
from pytest_verel.system.project_interpreter import project_interpreter

_READ_BY_MYPY = (".py", ".pyi", "py.typed", ".gitignore")
_NAME_MODULES = ("-p", "--package", "-m", "--module")


class Mypy(ProjectTool):
    invoked_as = ("mypy",)
    signs = ("mypy.ini", ".mypy.ini", "pyproject.toml:tool.mypy", "setup.cfg:mypy")
    kept_options = (
        r"(?!-[Ovn]+\d*$|--(output|verbose|num-workers|install-types|non-interactive|junit-\w+"
        r"|[\w-]+-report|cache-dir|no-incremental|python-executable|hide-error-codes)$).+"
    )
    options_with_value = (
        r"-[pmOn]|--(package|module|config(-file)?|exclude|python-\w+|platform|cache-dir|output"
        r"|[\w-]+-(report|error-code)|junit-\w+|follow-imports|always-\w+|custom-typeshed-dir)"
    )
    is_brought = True
    arguments = (
        "--verbose",  # the log alone says which files were checked
        *("--no-install-types", "--interactive"),  # else a setting could make it run pip
        *("--no-pretty", "--no-color-output"),  # what stops mypy early is still printed as text
    )
    settings_files = tuple(SETTINGS_FILES)
    neutral_settings = ("python_version", "plugins", "mypy_path", "explicit_package_bases")
    target_settings = ("files", "packages", "modules")
    dependency_rules = ("import-untyped", "import-not-found")
    prefers_stubs = True
    shows_erasures = True
    suppression_comments = (
        SuppressionComment(r"mypy:(?P<codes>[^#]*)", "file"),
        TYPE_IGNORE,
    )
    suppression_decorator = "no_type_check"
    narrow_suppression = "# type: ignore[{}]"

    def arguments_of(self, call: Call) -> list[str]:
        is_old = call.installation.is_older_than(1, 11)  # then its text is read
        return [
            *super().arguments_of(call),
            *(["--show-error-codes"] if is_old else ["--output", "json"]),
        ]

    def scan_call(self, call: Call) -> Scan:
        settings = read_settings(call)
        with FileFacts(call.workspace, "sources") as facts:
            scan = self._scan(call, settings, facts)
            return softened(scan, call.workspace.root, facts) if settings.is_unasked else scan

    def _scan(self, call: Call, settings: MypySettings, facts: FileFacts) -> Scan:
        workspace = call.workspace
        suite = self.suite_of(call, [settings.file] if settings.file else [])
        # Any file can change any other's result, so the cache answers for all of them or for none.
        sources = [path for path in workspace.inputs if path.endswith(_READ_BY_MYPY)]
        cache = ResultCache(workspace, sources, _setup(call, settings, suite, sources))
        if cache.known and not cache.unknown:
            scanned = [path for path, result in cache.known.items() if result.in_scope]
            issues = [issue for result in cache.known.values() for issue in result.issues]
            return Scan(
                [*settings.complaints, *issues], scanned, scanned, suite, hits(len(scanned))
            )

        runner = _MypyRunner(call, settings, self.arguments_of(call), facts)
        issues, scanned, scope = runner.scan(digest(suite.model_dump()))
        results = {path: FileResult([], path in scope) for path in sources}
        reported = {issue.path for issue in issues}
        if set(scanned) == scope and reported | scope <= results.keys():
            for issue in issues:
                results[issue.path or ""].issues.append(issue)
            cache.keep(results, all_or_none=True)
        return Scan([*settings.complaints, *issues], scanned, scope, suite)


def _setup(call: Call, settings: MypySettings, suite: Suite, sources: list[str]) -> object:
    """Return the cache key's inputs, or None if mypy may read files that we cannot see."""
    workspace, options = call.workspace, settings.options
    elsewhere = [options.plugins, options.mypy_path, options.custom_typeshed_dir]
    if any(elsewhere) or options.python_executable not in (None, sys.executable):
        return None
    if any(os.path.isdir(f"{workspace.root}/{p}") for p in workspace.inputs):  # noqa: PTH112
        return None  # a link hides files
    is_plain = not workspace.is_copy and "MYPYPATH" not in workspace.environ
    around = is_plain and surroundings(workspace.checkout, workspace.environ)
    return around and [
        suite.model_dump(),
        [call.invocation.cwd, call.invocation.targets, call.installation.packages],
        sorted(sources),
        around,
        ignored_code(workspace.checkout),
    ]


def _for_the_projects_python(call: Call, settings: MypySettings) -> list[str]:
    """Unless it is told otherwise, mypy takes the packages and the version of its own Python."""
    theirs = project_interpreter(call.workspace.environ)
    if theirs.is_ours or not call.installation.is_ours:
        return []
    said = " ".join(
        [source.read_text(settings.file) if settings.file else "", *call.invocation.arguments]
    )
    facts = {"executable": theirs.executable, "version": "{}.{}".format(*theirs.version_info)}
    unset = (name for name in facts if not re.search(rf"\bpython[_-]{name}\b", said))
    return [f"--python-{name}={facts[name]}" for name in unset]


class _MypyRunner:
    def __init__(
        self, call: Call, settings: MypySettings, arguments: list[str], facts: FileFacts
    ) -> None:
        self._facts = facts
        self._call, self._workspace, self._settings = call, call.workspace, settings
        invocation = call.invocation
        #: Whether its settings or options choose the files, and not we.
        self._finds_files = bool(invocation.values(*_NAME_MODULES)) or (
            settings.names_targets and not invocation.targets
        )
        file = UNASKED_SETTINGS if settings.is_unasked else settings.file
        self._arguments = [*arguments, f"--config-file={file or ''}"]
        self._arguments += [f"--cache-dir={validated_cache(call.workspace)}"]
        self._arguments += settings.reports_sent_to(call.workspace.scratch)
        self._arguments += _for_the_projects_python(call, settings)

    def scan(self, suite: str) -> tuple[list[Issue], list[str], set[str]]:
        """Return the issues, the files that were checked, and those that should have been."""
        workspace, settings = self._workspace, self._settings
        chosen = [] if self._finds_files else _choose_files(self._call, settings)
        # One file that cannot be parsed hides every other file's errors, so go on without them.
        stoppers = Stoppers(workspace, suite)
        unparsable = _syntax_errors(workspace, stoppers.recall(chosen))
        output = self._check(_without(chosen, unparsable))
        if output.stopped and (found := _syntax_errors(workspace, chosen)) != unparsable:
            output = self._check(_without(chosen, unparsable := found))
            stoppers.keep([] if output.stopped else [issue.path or "" for issue in found])
        if output.stopped:
            raise _refusal(output)

        modules = output.modules.items()
        silenced = {
            path for path, module in modules if settings.silences(path, module, self._facts)
        }
        checked = {*output.modules, *(issue.path for issue in output.issues if issue.path)}
        scanned = checked.intersection(workspace.inputs) - silenced
        scope = scanned.union(chosen) - silenced
        return [*unparsable, *output.issues], sorted(scanned), scope

    def _check(self, paths: Collection[str]) -> MypyOutput:
        files = [self._workspace.root / path for path in paths]
        invocation = self._call.invocation
        if self._finds_files:
            plan = [Batch([], [])]
        elif self._settings.places_modules or (invocation.targets and not invocation.is_listed):
            plan = [Batch(files, [])] if files else []
        else:
            imports = {
                file: {*self._facts.about(path, "imports", partial(imports_of, file))}
                for path, file in zip(paths, files, strict=True)
            }
            plan = arrange(imports, self._workspace.folder)
        output = MypyOutput()
        for batch in plan:
            output.add(self._run(batch))
        return output

    def _run(self, batch: Batch) -> MypyOutput:
        workspace, cwd = self._workspace, self._settings.cwd
        listing = workspace.scratch / "files.txt"
        # The "./" keeps a name from being read as an option.
        names = (f"./{os.path.relpath(file, cwd)}" for file in batch.files)
        listing.write_bytes(os.fsencode("\n".join(names)))
        arguments = [*self._arguments, f"@{listing}"]
        env = {}
        if batch.bases:
            arguments += ["--explicit-package-bases", "--namespace-packages"]
            inherited = workspace.environ.get("MYPYPATH")
            env["MYPYPATH"] = os.pathsep.join(filter(None, [inherited, *map(str, batch.bases)]))
        finished = self._call.run(arguments, env, cwd=cwd)
        output = read_output(finished, lru_cache(None)(partial(workspace.locate, cwd=cwd)))
        fix_cached_paths(workspace, output)
        return output


def _choose_files(call: Call, settings: MypySettings) -> list[str]:
    """Return the files that mypy would find in the targets. A stub replaces its module."""
    workspace = call.workspace
    named = () if call.invocation.is_listed else call.targets
    files = [
        path
        for path in call.files
        if path.endswith((".py", ".pyi"))
        and f"{path}i" not in workspace.inputs
        and (path in named or not settings.excludes(path))
    ]
    unnameable = unnameable_folders([workspace.root / path for path in files], workspace.folder)
    return [path for path in files if (workspace.root / path).parent not in unnameable]


def _syntax_errors(workspace: Workspace, files: Collection[str]) -> list[Issue]:
    errors = ((path, source.syntax_error(workspace.root / path)) for path in files)
    return [
        Issue(
            kind=IssueKind.SYNTAX_ERROR,
            rule="syntax",
            message=error.msg,
            path=path,
            line=error.lineno or None,
        )
        for path, error in errors
        if error
    ]


def _without(paths: Collection[str], issues: Collection[Issue]) -> list[str]:
    broken = {issue.path for issue in issues}
    return [path for path in paths if path not in broken]


def _refusal(output: MypyOutput) -> ToolRefusedError:
    unparsable = (issue for issue in output.issues if issue.kind is IssueKind.SYNTAX_ERROR)
    blocker = next(unparsable, output.issues[-1] if output.issues else None)
    if blocker is None:
        return ToolRefusedError(f"it stopped early: {last_lines(output.words)}")
    words = "\n".join(filter(None, [blocker.message, blocker.detail]))
    return ToolRefusedError(f"it stopped early: {words}", path=blocker.path, line=blocker.line)
