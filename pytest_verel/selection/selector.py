"""Decide which tests run and which files are collected, before a run."""

import posixpath
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from pytest_verel.messages import selection as keys
from pytest_verel.messages.test_run import TestOutcome
from pytest_verel.selection.fingerprints import Fingerprints
from pytest_verel.selection.impact import AffectsAllError, Impact
from pytest_verel.selection.outline import EMPTY
from pytest_verel.selection.record import Module, Record, RecordedTest
from pytest_verel.selection.refresh import read_module

REUSABLE = (TestOutcome.PASSED, TestOutcome.SKIPPED, TestOutcome.XFAILED)
_HOW_IT_CHANGED = {
    keys.KIND: "{} came or went",
    keys.FOLDER: "the listing of {} changed",
    keys.MODULE: "the module {} came or went",
    keys.VARIABLE: "the variable {} changed",
}


@dataclass
class Selection:
    #: What still holds of the record. Its tests are those whose results can be reused.
    kept: Record
    #: The modules as they are now, for as many as have been read.
    modules: Mapping[str, Module] = field(default_factory=dict)
    #: Why all tests run, or else why each recorded one does.
    why_all: str | None = None
    why: dict[str, str] = field(default_factory=dict)
    #: The files and folders that need not be collected.
    uncollected: Collection[str] = ()
    #: The collected files whose tests are as recorded, with those of them that run.
    trimmed: Mapping[str, list[str]] = field(default_factory=dict)
    #: The modules that have to be imported again before any result is reused.
    to_import: Collection[str] = ()
    #: The tests that run only for another's sake. With colder caches they seem to change more.
    helping: Collection[str] = ()
    #: Each test as it was last time.
    earlier: Mapping[str, RecordedTest] = field(default_factory=dict)
    #: The reasons of `why` that no commit holds, such as a variable.
    outside: Collection[str] = ()


def select(
    record: Record | None,
    conditions: Mapping[str, str],
    now: Fingerprints,
    lines_to_reach: Mapping[str, Collection[int]],
) -> Selection:
    """`lines_to_reach` count as changed, whatever the record says."""
    if record is None:
        return Selection(Record(conditions), why_all="there is no record of an earlier run")
    modules = dict(record.modules)
    try:
        for name, condition in conditions.items():
            if condition != record.conditions.get(name):
                raise AffectsAllError(f"{name} changed")
        impact = _impact(record, modules, now, lines_to_reach)
    except AffectsAllError as reason:
        return Selection(Record(conditions), modules, why_all=str(reason))
    return _Selector(record, modules, impact, now).selection()


def _impact(
    record: Record,
    modules: dict[str, Module],
    now: Fingerprints,
    lines_to_reach: Mapping[str, Collection[int]],
) -> Impact:
    edited = _read_changes(record, modules, now)
    impact = Impact(record, modules)
    for key, fingerprint in record.fingerprints.items():
        if now.of(key) != fingerprint:
            how, colon, subject = key.partition(":")
            words = _HOW_IT_CHANGED.get(how + colon, "{} changed")
            impact.changed(key, "a variable changed" if subject == "*" else words.format(subject))
    for key in record.dependencies():
        if key.startswith(keys.UNSEEN):
            impact.changed(key, key.removeprefix(keys.UNSEEN))
    for path in edited:
        impact.module_changed(path, record.outline(path), modules[path].outline)
    for path in _unread_changes(record, now):  # C code may have read it
        impact.attribute_changed(posixpath.basename(path), f"{path} changed")
    for path in lines_to_reach.keys() & modules.keys():
        for line in lines_to_reach[path]:
            impact.line_changed(path, line, f"it may reach the mutants of {path}")
    impact.settle()
    return impact


def _read_changes(record: Record, modules: dict[str, Module], now: Fingerprints) -> list[str]:
    """Bring `modules` up to date, with those that they newly import. Return what differs."""
    edited = [path for path, module in modules.items() if now.content(path) != module.sha256]
    for path in edited:
        old = modules[path]
        if not now.content(path):
            modules[path] = old._replace(sha256="", outline=EMPTY)
        elif new := read_module(path, old.name, old.importer, now):
            modules[path] = new
        else:
            raise AffectsAllError(f"{path} cannot be parsed")
        for name, file in _new_imports(old, modules[path], record, now):
            if file not in modules:
                modules[file] = Module("", EMPTY, name, old.importer)
                edited.append(file)
    return edited


def _new_imports(
    old: Module, new: Module, record: Record, now: Fingerprints
) -> Iterator[tuple[str, str]]:
    """Yield the name and the file of each input that may answer an import for the first time."""
    wanted = new.outline.imports - old.outline.imports
    wanted |= {name.rsplit(".", up)[0] for name in wanted for up in range(name.count(".") + 1)}
    for name in sorted(wanted.difference(record.loaded)):
        stem = "/" + name.replace(".", "/")
        endings = (f"{stem}.py", f"{stem}/__init__.py")
        yield from ((name, path) for path in now.hashes if f"/{path}".endswith(endings))


def _unread_changes(record: Record, now: Fingerprints) -> Iterator[str]:
    for path in record.other_files.keys() | now.hashes.keys():
        is_read = path.endswith(".py") or keys.FILE + path in record.fingerprints
        if not is_read and now.hashes.get(path, "")[:12] != record.other_files.get(path, ""):
            yield path


class _Selector:
    def __init__(
        self, record: Record, modules: dict[str, Module], impact: Impact, now: Fingerprints
    ) -> None:
        self._record, self._impact, self._now = record, impact, now
        self._modules = {path: module for path, module in modules.items() if module.sha256}
        self._why: dict[str, str] = {}
        self._files: set[str] = set()

    def selection(self) -> Selection:
        record, impact = self._record, self._impact
        why = cache(impact.why)
        for name, test in record.tests.items():
            if name in record.due:
                self._why[name] = record.due[name]
            elif test.outcome not in REUSABLE:
                past = "failed" if test.outcome is TestOutcome.FAILED else "did not finish"
                self._why[name] = f"it {past} last time"
            elif reason := why(test.dependencies):
                self._why[name] = reason
        affected = set(self._why)
        to_import = impact.to_import & self._modules.keys()
        for path in to_import:
            self._have_imported(path)
            self._modules[path] = self._modules[path]._replace(has_effects=None)
        self._add_those_that_prepare()
        self._files |= {record.tests[name].file for name in self._why}
        self._files.update(self._with_a_new_namesake())
        if self._why:  # in a full run, every file is imported before any test
            for module in (each for each in self._modules.values() if each.has_effects):
                if module.importer.startswith(keys.COLLECT):
                    self._files.add(module.importer.removeprefix(keys.COLLECT))
        kept = replace(
            record,
            tests={name: test for name, test in record.tests.items() if name not in self._why},
            scopes={n: each for n, each in record.scopes.items() if self._still_holds(n)},
            modules={path: each for path, each in self._modules.items() if path in record.modules},
        )
        return Selection(
            kept,
            self._modules,
            why=self._why,
            uncollected=() if record.collects_all else self._uncollected(kept),
            trimmed=self._trimmed(kept),
            to_import=to_import,
            helping=self._why.keys() - affected,
            earlier=record.tests,
            outside={why for key, why in impact.affected.items() if self._is_outside(key)},
        )

    def _is_outside(self, key: str) -> bool:
        subject = key.partition(":")[2]
        is_input = subject in self._now.hashes or subject in self._record.other_files
        is_listing = key.startswith((keys.FOLDER, keys.MODULE)) and not Path(subject).is_absolute()
        return key in self._record.fingerprints and not (is_input or is_listing)

    def _trimmed(self, kept: Record) -> dict[str, list[str]]:
        """Making a function's rows can take longer than to run all that we want of its file."""
        if kept.collects_all or not kept.is_in_path_order:
            return {}
        # Making a function's rows may be what imports a module.
        to_import = self._impact.to_import
        needed = (m for path, m in self._modules.items() if m.has_effects or path in to_import)
        files = self._files - {module.importer.removeprefix(keys.COLLECT) for module in needed}
        scopes = ((file, kept.scopes.get(keys.COLLECT + file)) for file in files)
        known = (file for file, scope in scopes if scope and keys.COLLECTED_WHOLE not in scope)
        wanted: dict[str, list[str]] = {file: [] for file in known}
        for name in self._why:
            wanted.get(self._record.tests[name].file, []).append(name)
        # A test whose id holds a secret is recorded by its file alone.
        return {file: tests for file, tests in wanted.items() if f"{file}::" not in tests}

    def _with_a_new_namesake(self) -> Iterator[str]:
        """pytest refuses a second test file of one name outside a package, if it sees both."""
        new = {posixpath.basename(path) for path in self._now.hashes.keys() - self._modules.keys()}
        for path, module in self._modules.items():
            if "." not in module.name and posixpath.basename(path) in new:
                yield path

    def _still_holds(self, scope: str) -> bool:
        """A reused test may yet rely on a cache, even if no test that runs now fills it."""
        return scope.startswith(keys.STATE) or scope not in self._impact.affected

    def _have_imported(self, path: str) -> None:
        importer = self._modules[path].importer
        how, colon, subject = importer.partition(":")
        if how + colon == keys.COLLECT:
            self._files.add(subject)
            return
        tests = self._record.tests
        users = (name for name, test in tests.items() if importer in test.dependencies)
        name = subject if how + colon == keys.TEST else next(users, "")
        if name in tests and importer != keys.START:
            self._why.setdefault(name, f"it imports {path}")

    def _add_those_that_prepare(self) -> None:
        """Add the tests that leave something behind which a chosen test reads."""
        record, setters = self._record, dict[str, list[str]]()
        for name, test in record.tests.items():
            for state in test.sets:
                setters.setdefault(state, []).append(name)
        readers = {state: self._readers(state) for state in setters} if self._why else {}
        chosen: Iterable[RecordedTest] = [record.tests[name] for name in self._why]
        while chosen and readers:
            used = frozenset().union(*{test.dependencies for test in chosen})
            needed = [state for state in readers if not used.isdisjoint(readers[state])]
            more = {n: state for state in needed for n in setters[state] if n not in self._why}
            self._why |= {n: f"another test may read the {s} that it sets" for n, s in more.items()}
            readers = {state: each for state, each in readers.items() if state not in needed}
            chosen = [record.tests[name] for name in more]

    def _readers(self, state: str) -> set[str]:
        having = self._impact.effects.having
        users = [*having("names", state), *having("attributes", state)]
        reading = (f"{path}::{unit.name}" for path, unit in users if state not in unit.unread)
        served = [keys.STATE + state] if state.startswith(keys.CACHED_BY) else []
        return {state, keys.NAME + state, *served, *(keys.FUNCTION + each for each in reading)}

    def _uncollected(self, kept: Record) -> set[str]:
        every = {
            s.removeprefix(keys.COLLECT) for s in self._record.scopes if s.startswith(keys.COLLECT)
        }
        files = {path for path in every - self._files if keys.COLLECT + path in kept.scopes}
        # A conftest may do something for all tests, so the way to each one stays open.
        needed = [
            *every - files,
            *(path for path in self._now.hashes if path.endswith("conftest.py")),
        ]
        needed += [path for path in kept.modules if path.endswith("conftest.py")]
        walked = kept.folders.items()
        needed += [f"{p}/" for p, was in walked if self._now.of(keys.FOLDER + p) != was]
        entered = {path[:end] for path in needed for end, c in enumerate(path) if c == "/"}
        return files | (kept.folders.keys() - entered - {"."})
