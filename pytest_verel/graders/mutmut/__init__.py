"""Mutation testing by mutmut, of the changed lines only: would the tests notice a bug there?"""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath

from pytest_verel.bus.models import Issue
from pytest_verel.bus.prose import count, some_of
from pytest_verel.bus.vocabulary import GraderKind, IssueKind
from pytest_verel.errors import ToolError
from pytest_verel.graders.grader import Adapter, Scan
from pytest_verel.graders.mutmut.laboratory import MUTMUT, Laboratory
from pytest_verel.graders.mutmut.mutants import Fate, Mutant
from pytest_verel.graders.mutmut.settings import Settings, read_settings
from pytest_verel.graders.project import Workspace
from pytest_verel.system.lines import changed_lines
from pytest_verel.system.paths import is_shipped, is_test, lies_in

_TOOLING = frozenset({"setup.py", "noxfile.py", "docs", "doc", "benchmarks"})


def scan(workspace: Workspace) -> Scan:
    settings = read_settings(workspace.folder)
    suite = MUTMUT.suite(["run"], workspace.digests(settings.files))
    files = [path for path in workspace.changed if _is_target(workspace.local(path), settings)]
    if not files:
        return Scan([], [], [], suite, summary="no changed source file to mutate")

    lines = changed_lines(workspace.checkout, workspace.since, files)
    laboratory = Laboratory(workspace, settings, files)
    mutants = [m for m in laboratory.generate() if not lines[m.path].isdisjoint(m.lines)]
    fates = laboratory.test(mutants)
    if unsettled := [mutant.name for mutant in mutants if fates[mutant.name] is Fate.UNKNOWN]:
        raise ToolError(
            f"mutmut reached no result for {count(len(unsettled), 'mutant')}, such as "
            f"{unsettled[0]}. The tests may not bear being run twice in one process."
        )

    killed = sum(fate is Fate.KILLED for fate in fates.values())
    summary = f"{killed} of {count(len(mutants), 'mutant')} killed"
    mutated = laboratory.mutated_files()
    notes = []
    if barren := set(mutated).difference(mutant.path for mutant in mutants):
        notes.append(f"it can make no mutant of the changed lines of {some_of(barren)}")
    if laboratory.left_out:
        notes.append(f"its copy lacks {some_of(laboratory.left_out)}, ignored and too large")
    return Scan([*_issues(mutants, fates, lines)], mutated, mutated, suite, notes, summary)


def _is_target(path: str, settings: Settings) -> bool:
    if not path.endswith(".py") or is_test(path):
        return False
    if settings.source_paths:
        return any(lies_in(path, folder) for folder in settings.source_paths)
    return is_shipped(path) and PurePosixPath(path).parts[0] not in _TOOLING


def _issues(
    mutants: Sequence[Mutant], fates: Mapping[str, Fate], lines: Mapping[str, set[int]]
) -> Iterator[Issue]:
    untested = set()
    for mutant in mutants:
        line = min(lines[mutant.path].intersection(mutant.lines))
        if fates[mutant.name] is Fate.SURVIVED:
            before, after = mutant.edit()
            yield Issue(
                kind=IssueKind.SURVIVING_MUTANT,
                rule="survived",
                message=f"the tests still pass when `{_brief(before)}` becomes `{_brief(after)}`",
                detail="\n".join([*(f"- {b}" for b in before), *(f"+ {a}" for a in after)]),
                path=mutant.path,
                line=line,
            )
        elif fates[mutant.name] is Fate.UNTESTED and (mutant.path, mutant.function) not in untested:
            untested.add((mutant.path, mutant.function))
            yield Issue(
                kind=IssueKind.UNTESTED_CODE,
                rule="no-tests",
                message=f"no test calls {mutant.function}, which changed",
                detail=(
                    "mutmut sees a call only in the test process, and only to a module that is "
                    f"imported as {mutant.name.rpartition('.')[0]}."
                ),
                path=mutant.path,
                line=line,
            )


def _brief(lines: Sequence[str]) -> str:
    return " ".join(line.strip() for line in lines)


ADAPTER = Adapter("mutmut", GraderKind.MUTATION, scan, stages=(), mutates=True)
