"""Security, by bandit. An injection gates, as does medium severity with medium confidence."""

import io
import re
import sys
import tokenize
from collections.abc import Sequence
from importlib import import_module

from pytest_verel.bus.models import Issue
from pytest_verel.bus.vocabulary import IssueKind
from pytest_verel.graders.bandit.output import read_output
from pytest_verel.graders.bandit.settings import YAML_NAMES, BanditSettings, read_settings
from pytest_verel.graders.cache import FileResult, ResultCache, hits
from pytest_verel.graders.grader import Scan
from pytest_verel.graders.mutant_reports import product_code
from pytest_verel.graders.tool import SuppressionComment, ToolGrader, batches
from pytest_verel.graders.workspace import Workspace
from pytest_verel.messages.text import count
from pytest_verel.system.environment_digest import installed
from pytest_verel.system.paths import TEST_FOLDERS, is_test
from pytest_verel.system.process import written
from pytest_verel.system.project_interpreter import our_interpreter
from pytest_verel.system.source import read_text

_NOSEC = SuppressionComment(r"nosec(?=(?P<codes>[^#]*))")


class Bandit(ToolGrader):
    # We choose the files: bandit's own excludes match substrings, even of files that it is given.
    arguments = ("--exclude", "", "--quiet", "--format", "json")
    settings_files = ("pyproject.toml", ".bandit", *YAML_NAMES)
    include_setting = "configfile"
    suppression_comments = (_NOSEC,)
    narrow_suppression = "# nosec {}"

    def scan(self, workspace: Workspace) -> Scan:
        settings = read_settings(workspace)
        covered = (path for path in workspace.files if settings.covers(workspace.local(path)))
        scope = [*filter(product_code(workspace).ships, covered)]
        suite = self.suite(self.arguments, workspace.digests(settings.files))
        setup = [
            suite.version,
            sys.version,
            [p.name for p in installed(our_interpreter())],
            settings.meaning,
        ]
        cache = ResultCache(workspace, scope, setup)
        results = self._check(workspace, settings, cache.unknown)
        cache.keep({path: result for path, result in results.items() if _was_scanned(result)})
        results |= cache.known

        suppressed = sum(result.suppressed for result in results.values())
        notes = [f"{count(suppressed, 'finding')} suppressed by `# nosec`"] if suppressed else []
        return Scan(
            [issue for result in results.values() for issue in result.issues],
            [path for path, result in results.items() if _was_scanned(result)],
            scope,
            suite,
            notes + hits(len(cache.known)),
        )

    def rules_named(self, codes: str) -> list[str]:
        """Return the ids of the checks named. bandit ignores any other word in the comment."""
        try:
            checks = import_module("bandit.core.extension_loader").MANAGER
        except ImportError:  # which `scan` reports
            return []
        words = re.findall(r"\w+", codes)
        return [*filter(None, (w if checks.check_id(w) else checks.get_test_id(w) for w in words))]

    def _check(
        self, workspace: Workspace, settings: BanditSettings, paths: list[str]
    ) -> dict[str, FileResult]:
        results: dict[str, FileResult] = {}
        file = workspace.scratch / "result.json"  # on stdout, a progress bar may come first
        for targets in batches([workspace.local(path) for path in paths]):
            with file.open("w+b") as result:
                arguments = [*self.arguments, *settings.arguments, "--output", str(file), *targets]
                finished = self.run(workspace, arguments)
                results |= read_output(finished, written(result), workspace.root, workspace.locate)
        return {
            path: result._replace(issues=self._rated(workspace, settings, path, result.issues))
            for path, result in results.items()
        }

    def _rated(
        self, workspace: Workspace, settings: BanditSettings, path: str, issues: list[Issue]
    ) -> list[Issue]:
        # Late, since the session loads this module only for its suppression comments.
        from pytest_verel.graders.bandit.injection.rating import rated

        text = read_text(workspace.root / path)

        def is_silenced(rules: Sequence[str], lines: set[int]) -> bool:
            tokens = tokenize.generate_tokens(io.StringIO(text).readline)
            there = (t.string for t in tokens if t.type == tokenize.COMMENT and t.start[0] in lines)
            comments = (found for comment in there for found in _NOSEC.find(comment))
            named = [{*self.rules_named(comment["codes"])} for comment in comments]
            return not settings.runs(rules[0]) or any(not ids or ids & {*rules} for ids in named)

        is_for_tests = is_test(path) or not TEST_FOLDERS.isdisjoint(
            workspace.local(path).split("/")
        )
        return rated(path, text, issues, is_silenced, is_test=is_for_tests)


def _was_scanned(result: FileResult) -> bool:
    return all(issue.kind is IssueKind.SECURITY for issue in result.issues)
