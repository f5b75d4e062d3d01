"""Security, by bandit. Medium severity with medium confidence gates; the rest is advisory."""

import re
import sys
from importlib import import_module

from pytest_verel.bus.vocabulary import IssueKind
from pytest_verel.graders.bandit.output import read_output
from pytest_verel.graders.bandit.settings import YAML_NAMES, BanditSettings, read_settings
from pytest_verel.graders.cache import FileResult, ResultCache, hits
from pytest_verel.graders.grader import Scan
from pytest_verel.graders.tool import SuppressionComment, ToolGrader, batches
from pytest_verel.graders.workspace import Workspace
from pytest_verel.messages.text import count
from pytest_verel.system.environment_digest import installed
from pytest_verel.system.process import written


class Bandit(ToolGrader):
    # We choose the files: bandit's own excludes match substrings, even of files that it is given.
    arguments = ("--exclude", "", "--quiet", "--format", "json")
    settings_files = ("pyproject.toml", ".bandit", *YAML_NAMES)
    include_setting = "configfile"
    suppression_comments = (SuppressionComment(r"nosec(?=(?P<codes>[^#]*))"),)
    narrow_suppression = "# nosec {}"

    def scan(self, workspace: Workspace) -> Scan:
        settings = read_settings(workspace)
        scope = [path for path in workspace.files if settings.covers(workspace.local(path))]
        suite = self.suite(self.arguments, workspace.digests(settings.files))
        setup = [suite.version, sys.version, [p.name for p in installed()], settings.meaning]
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
        return results


def _was_scanned(result: FileResult) -> bool:
    return all(issue.kind is IssueKind.SECURITY for issue in result.issues)
