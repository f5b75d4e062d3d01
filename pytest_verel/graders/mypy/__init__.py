"""Types, by mypy, with the project's own settings."""

import os
import sys
from collections.abc import Collection

from pytest_verel.bus.models import Issue, Suite
from pytest_verel.bus.vocabulary import IssueKind
from pytest_verel.errors import ToolRefusedError
from pytest_verel.graders.cache import FileResult, ResultCache, hits
from pytest_verel.graders.grader import Scan
from pytest_verel.graders.mypy.cache import fix_cached_paths, validated_cache
from pytest_verel.graders.mypy.layout import Batch, arrange, unnameable_folders
from pytest_verel.graders.mypy.output import MypyOutput, read_output
from pytest_verel.graders.mypy.settings import SETTINGS_FILES, MypySettings, read_settings
from pytest_verel.graders.tool import SuppressionComment, ToolGrader
from pytest_verel.graders.workspace import Workspace
from pytest_verel.messages.text import last_lines
from pytest_verel.system import source
from pytest_verel.system.environment_digest import ignored_code, surroundings

_READ_BY_MYPY = (".py", ".pyi", "py.typed", ".gitignore")
_WITHOUT_SETTINGS = ["--ignore-missing-imports", "--disable-error-code", "import-untyped"]


class Mypy(ToolGrader):
    arguments = (
        *("--output", "json"),
        "--verbose",  # the log alone says which files were checked
        *("--no-install-types", "--interactive"),  # else a setting could make it run pip
        *("--no-pretty", "--no-color-output"),  # what stops mypy early is still printed as text
    )
    settings_files = tuple(SETTINGS_FILES)
    neutral_settings = ("python_version", "plugins", "mypy_path", "explicit_package_bases")
    target_settings = ("files", "packages", "modules")
    dependency_rules = ("import-untyped", "import-not-found")
    prefers_stubs = True
    suppression_comments = (
        SuppressionComment(r"mypy:(?P<codes>[^#]*)", "file"),
        SuppressionComment(r"type:\s*ignore(?:\s*\[(?P<codes>[^\]]*)\])?", covers_file_at_top=True),
    )
    suppression_decorator = "no_type_check"
    narrow_suppression = "# type: ignore[{}]"

    def scan(self, workspace: Workspace) -> Scan:
        settings = read_settings(workspace)
        arguments = [*self.arguments, *([] if settings.file else _WITHOUT_SETTINGS)]
        suite = self.suite(arguments, workspace.digests([settings.file] if settings.file else []))
        # Any file can change any other's result, so the cache answers for all of them or for none.
        sources = [path for path in workspace.inputs if path.endswith(_READ_BY_MYPY)]
        cache = ResultCache(workspace, sources, _setup(workspace, settings, suite, sources))
        if cache.known and not cache.unknown:
            scanned = [path for path, result in cache.known.items() if result.in_scope]
            issues = [issue for result in cache.known.values() for issue in result.issues]
            return Scan(
                [*settings.complaints, *issues], scanned, scanned, suite, hits(len(scanned))
            )

        issues, scanned, scope = _MypyRunner(self, workspace, settings, arguments).scan()
        results = {path: FileResult([], path in scope) for path in sources}
        reported = {issue.path for issue in issues}
        if set(scanned) == scope and reported | scope <= results.keys():
            for issue in issues:
                results[issue.path or ""].issues.append(issue)
            cache.keep(results, all_or_none=True)
        return Scan([*settings.complaints, *issues], scanned, scope, suite)


def _setup(
    workspace: Workspace, settings: MypySettings, suite: Suite, sources: list[str]
) -> object:
    """Return the cache key's inputs, or None if mypy may read files that we cannot see."""
    options = settings.options
    elsewhere = [options.plugins, options.mypy_path, options.custom_typeshed_dir]
    if any(elsewhere) or options.python_executable not in (None, sys.executable):
        return None
    if any((workspace.root / path).is_dir() for path in workspace.inputs):  # a link hides files
        return None
    is_plain = not workspace.is_copy and "MYPYPATH" not in workspace.environ
    around = is_plain and surroundings(workspace.checkout, workspace.environ)
    return around and [
        suite.model_dump(),
        sorted(sources),
        around,
        ignored_code(workspace.checkout),
    ]


class _MypyRunner:
    def __init__(
        self, mypy: Mypy, workspace: Workspace, settings: MypySettings, arguments: list[str]
    ) -> None:
        self._mypy, self._workspace, self._settings = mypy, workspace, settings
        self._arguments = [*arguments, f"--config-file={settings.file or ''}"]
        self._arguments += [f"--cache-dir={validated_cache(workspace)}"]
        self._arguments += settings.reports_sent_to(workspace.scratch)

    def scan(self) -> tuple[list[Issue], list[str], set[str]]:
        """Return the issues, the files that were checked, and those that should have been."""
        workspace, settings = self._workspace, self._settings
        chosen = [] if settings.names_targets else _choose_files(workspace, settings)
        output = self._check(chosen)
        unparsable = _syntax_errors(workspace, chosen) if output.stopped else []
        if unparsable:  # one such file hides every other file's errors, so go on without them
            broken = {issue.path for issue in unparsable}
            output = self._check([path for path in chosen if path not in broken])
        if output.stopped:
            raise _refusal(output)

        silenced = {p for p, module in output.modules.items() if settings.silences(p, module)}
        checked = {*output.modules, *(issue.path for issue in output.issues if issue.path)}
        scanned = checked.intersection(workspace.inputs) - silenced
        scope = scanned.union(chosen) - silenced
        return [*unparsable, *output.issues], sorted(scanned), scope

    def _check(self, paths: Collection[str]) -> MypyOutput:
        files = [self._workspace.root / path for path in paths]
        if self._settings.names_targets:
            plan = [Batch([], [])]
        elif self._settings.places_modules:
            plan = [Batch(files, [])] if files else []
        else:
            plan = arrange(files, self._workspace.folder)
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
        finished = self._mypy.run(workspace, arguments, cwd=cwd, env=env)
        output = read_output(finished, lambda spelling: workspace.locate(spelling, cwd))
        fix_cached_paths(workspace, output)
        return output


def _choose_files(workspace: Workspace, settings: MypySettings) -> list[str]:
    """Return the files that `mypy .` would check. A stub replaces the module beside it."""
    files = [
        path
        for path in workspace.files
        if path.endswith((".py", ".pyi"))
        and f"{path}i" not in workspace.inputs
        and not settings.excludes(path)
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


def _refusal(output: MypyOutput) -> ToolRefusedError:
    unparsable = (issue for issue in output.issues if issue.kind is IssueKind.SYNTAX_ERROR)
    blocker = next(unparsable, output.issues[-1] if output.issues else None)
    if blocker is None:
        return ToolRefusedError(f"it stopped early: {last_lines(output.words)}")
    words = "\n".join(filter(None, [blocker.message, blocker.detail]))
    return ToolRefusedError(f"it stopped early: {words}", path=blocker.path, line=blocker.line)
