"""Make the next record, from what still holds of the last one and what this run saw."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from pytest_verel.bus.digests import sha256
from pytest_verel.messages import selection as keys
from pytest_verel.messages.selection import DependencyTrace, Observed, Place
from pytest_verel.messages.test_id import TestId
from pytest_verel.messages.test_run import TestOutcome
from pytest_verel.selection import outline as traits
from pytest_verel.selection.call_graph import CallGraph
from pytest_verel.selection.classes import Classes
from pytest_verel.selection.fingerprints import (
    CHANGED_DURING_RUN,
    OF_PATHS,
    OF_SURROUNDINGS,
    Fingerprints,
)
from pytest_verel.selection.import_effects import ImportEffects
from pytest_verel.selection.kept_state import KeptState
from pytest_verel.selection.known_names import REORDERING
from pytest_verel.selection.outline import Unit
from pytest_verel.selection.read_module import outline_of
from pytest_verel.selection.record import Dependencies, Module, Record, RecordedTest, function_of
from pytest_verel.system import source
from pytest_verel.system.environment_digest import is_incidental

_MARKS = (keys.PATCHED, keys.MOCKED)
_WITH_A_PATH = (*OF_PATHS, keys.IMPORT, keys.COLLECT)


class _Digest(NamedTuple):
    dependencies: Dependencies
    #: Long-lived objects: those that got something of its own, changed, or may have lost something.
    sets: frozenset[str] = frozenset()
    writes: frozenset[str] = frozenset()
    empties: frozenset[str] = frozenset()


def read_module(path: str, name: str, importer: str, now: Fingerprints) -> Module | None:
    """Return None if it cannot be parsed, or is no longer what the run began with."""
    try:
        data = (now.root / path).read_bytes()
    except OSError:
        return None
    package = name if path.endswith("__init__.py") else name.rpartition(".")[0]
    is_same = sha256(data) == now.content(path)
    outline = outline_of(source.decode(data), package) if is_same else None
    return Module(sha256(data), outline, name, importer) if outline else None


class Refresh:
    def __init__(self, kept: Record, known: Mapping[str, Module], now: Fingerprints) -> None:
        """`kept` is what still holds, and `known` are modules that need not be read again."""
        self._now, self._known = now, known
        self.record = replace(
            kept,
            tests=dict(kept.tests),
            scopes=dict(kept.scopes),
            modules=dict(kept.modules),
            folders=dict(kept.folders),
        )
        #: The modules that this run imported, and those that count only as whole files.
        self.imported: set[str] = set()
        #: The tests that this run collected, in their order.
        self.listed: list[str] = []
        #: The modules that could be imported before, and now could not.
        self.unimportable: set[str] = set()
        self._kept_constructors: set[str] = set()
        self._opaque: set[str] = set()
        self._ran: dict[str, _Digest] = {}
        self._key, self._functions = cache(self._local_key), cache(self._functions_at)
        self._digested, self._graph = cache(self._digest), CallGraph({}, {}, Classes({}))

    def take_in(self, traces: Iterable[DependencyTrace]) -> None:
        """Tests that were seen to run get their dependencies, and no outcome yet."""
        traces, record = list(traces), self.record
        for trace in traces:
            self._add_modules(trace)
            self.unimportable |= self._known.keys() & map(self._now.local, trace.failed_imports)
        places = (place for trace in traces for place in trace.constructors)
        self._kept_constructors = {key for place in places for key in self._functions(place)}
        self._graph = self._call_graph(traces)
        collected = {self._key(s) for t in traces for s in t.scopes if s.startswith(keys.COLLECT)}
        listed = {test: file for trace in traces for test, file in trace.tests.items()}
        self.listed = [*listed]
        whole = collected - {self._key(keys.COLLECT + f) for t in traces for f in t.trimmed}
        self._forget_importers(whole)
        functions = {TestId.parse(test).without_row for test in listed}
        for name in record.tests.keys() - listed.keys():
            is_whole = keys.COLLECT + record.tests[name].file in whole
            if is_whole or TestId.parse(name).without_row in functions:
                del record.tests[name]
        for name, file in listed.items():
            record.tests.setdefault(name, RecordedTest(TestOutcome.NOT_RUN, self._now.local(file)))
        self._ran = {}
        for trace in traces:
            for scope, seen in trace.scopes.items():
                self._add_scope(scope, seen)
            walked = map(self._now.local, trace.folders)
            record.folders |= {path: self._now.of(keys.FOLDER + path) for path in walked}
            order = [self._now.local(file).split("/") for file in trace.tests.values()]
            record.is_in_path_order &= order == sorted(order) and REORDERING.isdisjoint(
                trace.loaded
            )
            record.loaded = sorted({*record.loaded, *trace.loaded})
        self._note_writers()
        self._finish_modules()

    def finish(self) -> Record:
        record, now = self.record, self._now
        needed = (key for key in record.dependencies() if key.startswith(OF_SURROUNDINGS))
        record.fingerprints = {key: now.of(key) for key in needed}
        # What each run rewrites is no library's to keep. Whoever read it still depends on it.
        record.scopes[keys.LIBRARIES] = frozenset(
            key
            for key in record.scopes.get(keys.LIBRARIES, ())
            if record.fingerprints.get(key) != CHANGED_DURING_RUN
            if not _is_incidental_variable(key)
        )
        others = (item for item in now.hashes.items() if not item[0].endswith(".py"))
        record.other_files = {path: sha[:12] for path, sha in others}
        return record

    def _add_modules(self, trace: DependencyTrace) -> None:
        modules = self.record.modules
        for file, (name, importer) in trace.modules.items():
            path, importer = self._now.local(file), self._key(importer)
            if path in self.imported:
                continue
            self.imported.add(path)
            known = self._known.get(path)
            if not (known and (known.name, known.sha256) == (name, self._now.content(path))):
                known = read_module(path, name, importer, self._now)
            if known is None or (path not in self._now.hashes and self._now.was_written(path)):
                self._opaque.add(path)
                modules.pop(path, None)
            elif path not in modules or not modules[path].importer.startswith(keys.COLLECT):
                modules[path] = known._replace(importer=importer)
            elif importer.startswith(keys.COLLECT):  # the old one may no longer import it
                modules[path] = modules[path]._replace(importer=importer)

    def _call_graph(self, traces: Collection[DependencyTrace]) -> CallGraph:
        callees = defaultdict[str, set[str]](set)
        for caller, callee in (pair for trace in traces for pair in trace.call_pairs):
            for key in self._functions(caller):
                callees[key].update(self._functions(callee))
        places = set[Place]().union(*(s.calls for trace in traces for s in trace.scopes.values()))
        functions = {key: unit for at in places for key, unit in self._functions(at).items()}
        return CallGraph(functions, callees, Classes(self.record.modules))

    def _note_writers(self) -> None:
        """What one test sets, another may take away or build on."""
        tests, files = self.record.tests, defaultdict[str, set[str]](set)
        for test in tests.values():
            for state in test.sets:
                files[state].add(test.file)
        for name, seen in self._ran.items():
            sets = seen.sets | (files.keys() & seen.empties)
            test = tests[name] = tests[name]._replace(sets=sets)
            for state in sets | {each for each in seen.writes if test.file in files.get(each, ())}:
                self._merge(keys.STATE + state, self._shaping(name, test.file, test.dependencies))

    def _forget_importers(self, collected: Collection[str]) -> None:
        """A test file that was collected, or has gone, no longer leads to what we did not see."""
        for path, module in self.record.modules.items():
            if path in self.imported or not module.importer.startswith(keys.COLLECT):
                continue
            file = module.importer.removeprefix(keys.COLLECT)
            if module.importer in collected or not self._now.content(file):
                self.record.modules[path] = module._replace(importer="")

    def _finish_modules(self) -> None:
        record = self.record
        start = {keys.FILE + path for path in self._opaque}
        before_tests = (v for n, v in record.scopes.items() if n.startswith(keys.BEFORE_TESTS))
        effects = ImportEffects(record.modules, frozenset().union(*before_tests))
        test_files = {test.file for test in record.tests.values()}
        early = {path for path, module in record.modules.items() if module.importer == keys.START}
        for path in self.imported & record.modules.keys():
            module = record.modules[path]
            if module.has_effects is None and module.importer.startswith(keys.COLLECT):
                statements = module.outline.statements
                acting = (
                    s for s in statements if s.bases or s.traits & {traits.ACTION, traits.DECORATED}
                )
                found = (effects.of(path, each, in_tests=path in test_files) for each in acting)
                own = {name for each in statements for name in each.binds if not each.imports}
                has_effects = any(each.is_global or each.stores - own for each in found)
                has_effects |= path not in test_files and effects.is_relied_on_unimported(path)
                record.modules[path] = module._replace(has_effects=has_effects)
            if keys.IMPORT + path not in record.scopes:  # it was imported before we could watch
                reached = (
                    x for each in module.outline.statements for x in effects.reached(path, each)
                )
                loaded = ((at, unit.name) for at, unit in reached if unit.name and at in early)
                called = {f"{keys.FUNCTION}{at}::{name}" for at, name in loaded}
                record.scopes[keys.IMPORT + path] = frozenset(called)
                start |= {keys.ALL_VARIABLES} if "environ" in module.outline.text else set()
        self._merge(keys.START, frozenset(start))

    def _add_scope(self, scope: str, observed: Observed) -> None:
        seen = self._digested(observed, scope.startswith(keys.DURING_TESTS))
        if not scope.startswith(keys.TEST):
            self._merge(self._key(scope), seen.dependencies)
        elif test := self.record.tests.get(name := scope.removeprefix(keys.TEST)):
            earlier = test.dependencies if name in self._ran else ()  # on another worker
            dependencies = seen.dependencies.union([keys.COLLECT + test.file], earlier)
            self.record.tests[name] = RecordedTest(
                TestOutcome.NOT_RUN, test.file, dependencies, seen.sets
            )
            self._ran[name] = seen

    def _shaping(self, test: str, file: str, dependencies: Dependencies) -> Dependencies:
        """Return what in a test's own file can change what it does, or replace it."""
        own, collecting = f"{keys.FUNCTION}{file}::", keys.COLLECT + file
        functions = {key for key in dependencies if key.startswith(own)}
        if own + function_of(test) not in functions:  # a doctest, or one that is inherited
            return frozenset([collecting])
        fixtures = (key for key in dependencies if key.startswith(keys.NAME))
        top = function_of(test).partition(".")[0]
        others = self.record.scopes.get(collecting, frozenset()) - {keys.FILE + file}
        return others.union(functions, fixtures, [keys.AROUND + file, keys.NAME + top])

    def _merge(self, scope: str, dependencies: Dependencies) -> None:
        known = self.record.scopes.get(scope)
        if known is None or not dependencies <= known:
            self.record.scopes[scope] = dependencies | known if known else dependencies

    def _digest(self, seen: Observed, runs_tests: bool) -> _Digest:
        called: dict[str, Unit] = {}
        for place in seen.calls:
            called.update(self._functions(place))
        reads = [(self._key(key), place) for key, place in seen.reads if not key.startswith(_MARKS)]
        if any(key == keys.ALL_VARIABLES for key, _ in reads):  # which then reads each one
            reads = [each for each in reads if not _is_incidental_variable(each[0])]
        dependencies = {*called, *(key for key, _ in reads if key)}
        if building := self._kept_constructors.intersection(called):
            built_by = self._with_reads(self._graph.reached(building, called), reads)
            self._merge(
                keys.LIBRARIES, frozenset(k for k in built_by if not k.startswith(keys.UNSEEN))
            )
        kept = KeptState(called, self._graph)
        if not runs_tests:  # no object is watched until its module has been imported
            for name, (functions, is_set) in kept.sources(
                kept.perhaps_written() | seen.writes
            ).items():
                if not is_set:  # that is for `import_effects`
                    theirs = self._with_reads(functions or frozenset(called), reads)
                    self._merge(keys.STATE + name, theirs | {keys.FILLED_EARLY})
            return _Digest(frozenset(dependencies))
        sets: set[str] = set()
        misled = self._misled(seen, called) if seen.writes else set()
        for name, (functions, is_set) in kept.sources(seen.writes).items():
            # A cache that was filled from a test's variable or mock holds something of that test's.
            is_misled = name in seen.writes and not misled.isdisjoint(functions or misled)
            is_for_others = name.startswith((keys.VARIABLE, keys.CACHED_BY))
            sets.update([name] if is_set or is_misled or is_for_others else ())
            own = functions and not is_misled and self._with_reads(functions, reads)
            self._merge(keys.STATE + name, own or frozenset(dependencies))
        for name in (each for each in seen.writes if each.endswith(keys.IN_LIBRARY)):
            writers = kept.writers(name.removesuffix(keys.IN_LIBRARY)) or [""]
            dependencies.update(keys.CHANGED_IN + name + writer for writer in writers)
        if any(traits.READS_LINES in unit.traits for unit in called.values()):
            dependencies.update(keys.FILE + self._now.local(place[0]) for place in seen.calls)
        empties = frozenset(filter(kept.may_have_emptied, seen.writes))
        return _Digest(frozenset(dependencies), frozenset(sets), seen.writes, empties)

    def _misled(self, seen: Observed, called: Mapping[str, Unit]) -> set[str]:
        """Return the functions that may have used something which the test had replaced."""
        patched = (at for key, at in seen.reads if at and key == keys.PATCHED)
        marks = (key for key, _ in seen.reads if key.startswith(keys.MOCKED))
        mocked = {key.removeprefix(keys.MOCKED) for key in marks}
        return {function for at in patched for function in self._functions(at)} | {
            key
            for key, unit in called.items()
            if "*" in mocked or not mocked.isdisjoint(unit.names | unit.attributes)
        }

    def _with_reads(
        self, functions: frozenset[str], reads: list[tuple[str, Place | None]]
    ) -> frozenset[str]:
        theirs = (
            k for k, at in reads if k and at and not functions.isdisjoint(self._functions(at))
        )
        return functions.union(theirs)

    def _functions_at(self, place: Place) -> dict[str, Unit]:
        path = self._now.local(place[0])
        if path not in self.record.modules:
            return {keys.FILE + path: Unit()}
        outline = self.record.modules[path].outline
        names = outline.functions_at(*place[1:])
        return {f"{keys.FUNCTION}{path}::{n}": outline.functions.get(n) or Unit() for n in names}

    def _local_key(self, key: str) -> str:
        """Return nothing for one that cannot matter."""
        how, colon, subject = key.partition(":")
        if key.startswith(keys.GLOBALS):
            return key if subject in self._module_names() else ""
        if not key.startswith(_WITH_A_PATH):
            return key
        if key.startswith(keys.KIND) and self._now.root.is_relative_to(subject):
            return ""
        is_installed = key.startswith(keys.STAMP) and "-packages" in subject  # even in `.venv`
        return key if is_installed else how + colon + self._now.local(subject)

    def _module_names(self) -> set[str]:
        return {module.name for module in self.record.modules.values()}


def _is_incidental_variable(key: str) -> bool:
    return key.startswith(keys.VARIABLE) and is_incidental(key.removeprefix(keys.VARIABLE))
