"""Mutation testing by mutmut, of the changed lines only: would the tests notice a bug there?"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from pytest_verel.bus.mutation_types import Fate, MutantRecord
from pytest_verel.errors import ToolError
from pytest_verel.execution.confinement import Confinement
from pytest_verel.graders import mutant_reports as reporting
from pytest_verel.graders.context import GraderContext
from pytest_verel.graders.grader import Scan
from pytest_verel.graders.mutmut.mutants import MutmutMutant
from pytest_verel.graders.mutmut.runner import MutmutRunner
from pytest_verel.graders.mutmut.settings import MutmutSettings, read_settings
from pytest_verel.graders.tool import package_suite
from pytest_verel.graders.workspace import Workspace
from pytest_verel.messages.text import count, some_of
from pytest_verel.system.changed_lines import changed_lines
from pytest_verel.system.paths import is_test, lies_in

_BLIND_SPOT = "it sees a call only in the test process, and only to a module under `.` or `src`"


def prepare(name: str, context: GraderContext) -> dict[str, Any]:
    assert context.session
    return {"scan": partial(scan, context.session.confinement)}


def scan(confinement: Callable[[], Confinement], workspace: Workspace) -> Scan:
    settings = read_settings(workspace.folder)
    suite = package_suite("mutmut", ["run"], workspace.digests(settings.files), extra="mutmut")
    files = _targets(workspace, settings)
    if not files:
        return Scan([], [], [], suite, summary="no changed source file to mutate")

    written = changed_lines(workspace.checkout, workspace.since, files)
    lines = {path: each.lines for path, each in written.items()}
    runner = MutmutRunner(workspace, confinement(), settings, files)
    mutants = [m for m in runner.generate() if not lines[m.path].isdisjoint(m.lines)]
    fates = runner.test(mutants)
    untried = (name for name, fate in fates.items() if fate is Fate.UNTRIED)
    if unsettled := [name for name in untried if name not in runner.refused]:
        raise ToolError(
            f"mutmut reached no result for {count(len(unsettled), 'mutant')}, such as "
            f"{unsettled[0]}. The tests may not bear being run twice in one process."
        )

    ends = {(m.path, m.function): m.lines[-1] for m in sorted(mutants, key=lambda m: m.lines[-1])}
    records = [_record(m, fates[m.name], lines[m.path], ends[m.path, m.function]) for m in mutants]
    records = [replace(record, why=runner.refused.get(record.id, "")) for record in records]
    mutated = runner.mutated_files()
    notes = [_BLIND_SPOT] if Fate.UNREACHED in fates.values() else []
    if without_mutants := set(mutated).difference(mutant.path for mutant in mutants):
        notes.append(f"it can make no mutant of the changed lines of {some_of(without_mutants)}")
    return Scan(
        reporting.issues(records), mutated, mutated, suite, notes, reporting.summary(records)
    )


def _targets(workspace: Workspace, settings: MutmutSettings) -> list[str]:
    if settings.source_paths:
        return [path for path in workspace.changed if _is_source(workspace.local(path), settings)]
    product = reporting.product_code(workspace)
    return [path for path in workspace.changed if path in product]


def _is_source(path: str, settings: MutmutSettings) -> bool:
    is_named = any(lies_in(path, folder) for folder in settings.source_paths)
    return is_named and path.endswith(".py") and not is_test(path)


def _record(mutant: MutmutMutant, fate: Fate, changed: set[int], block_end: int) -> MutantRecord:
    line = min(changed.intersection(mutant.lines))
    before, after = mutant.edit() if fate is Fate.SURVIVED else ([], [])
    return MutantRecord(
        mutant.name, mutant.path, line, mutant.function, block_end, "mutmut", fate, before, after
    )
