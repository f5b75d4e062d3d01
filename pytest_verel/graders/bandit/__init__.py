"""Security, by bandit. Medium severity with medium confidence gates; the rest is advisory."""

import sys

from pytest_verel.bus.vocabulary import IssueKind
from pytest_verel.graders.bandit.output import read_output
from pytest_verel.graders.bandit.settings import Settings, read_settings
from pytest_verel.graders.cache import FileResult, ResultCache, hits
from pytest_verel.graders.grader import Scan
from pytest_verel.graders.tool import Tool, batches
from pytest_verel.graders.workspace import Workspace
from pytest_verel.messages.text import count
from pytest_verel.system.environment import installed
from pytest_verel.system.process import written

BANDIT = Tool("bandit")
# We choose the files: bandit's own excludes match substrings, even of files that it is given.
_ARGUMENTS = ["--exclude", "", "--quiet", "--format", "json"]


def scan(workspace: Workspace) -> Scan:
    settings = read_settings(workspace)
    scope = [path for path in workspace.files if settings.covers(workspace.local(path))]
    setup = [BANDIT.version, sys.version, [p.name for p in installed()], settings.meaning]
    cache = ResultCache(workspace, scope, setup)
    results = _check(workspace, settings, cache.unknown)
    cache.keep({path: result for path, result in results.items() if _was_scanned(result)})
    results |= cache.known

    suppressed = sum(result.suppressed for result in results.values())
    notes = [f"{count(suppressed, 'finding')} suppressed by `# nosec`"] if suppressed else []
    return Scan(
        [issue for result in results.values() for issue in result.issues],
        [path for path, result in results.items() if _was_scanned(result)],
        scope,
        BANDIT.suite(_ARGUMENTS, workspace.digests(settings.files)),
        notes + hits(len(cache.known)),
    )


def _check(workspace: Workspace, settings: Settings, paths: list[str]) -> dict[str, FileResult]:
    results: dict[str, FileResult] = {}
    file = workspace.scratch / "result.json"  # on stdout, a progress bar may come first
    for targets in batches([workspace.local(path) for path in paths]):
        with file.open("w+b") as result:
            arguments = [*_ARGUMENTS, *settings.arguments, "--output", str(file), *targets]
            finished = BANDIT.run(workspace, arguments)
            results |= read_output(finished, written(result), workspace.root, workspace.locate)
    return results


def _was_scanned(result: FileResult) -> bool:
    return all(issue.kind is IssueKind.SECURITY for issue in result.issues)
