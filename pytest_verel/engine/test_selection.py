"""Test selection in one run: whether it applies, what it leaves out, and its record."""

import gc
import os
import re
import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import NamedTuple

from pytest_verel import __version__
from pytest_verel.bus.digests import digest
from pytest_verel.bus.fingerprints import normalize
from pytest_verel.engine.partial_runs import DESELECTORS
from pytest_verel.engine.startup import StartingPoint
from pytest_verel.engine.verdict_inputs import RunSetup
from pytest_verel.execution.child.redirect import MOVES
from pytest_verel.messages.pytest_session import PytestSession
from pytest_verel.messages.selection import (
    ALL_TESTS,
    FUNCTION,
    MORE_TESTS,
    RERUN,
    DependencyTrace,
    SelectionRequest,
)
from pytest_verel.messages.test_id import without_group
from pytest_verel.messages.test_run import TestOutcome, TestRun
from pytest_verel.messages.text import count, some_of
from pytest_verel.selection.fingerprints import Fingerprints
from pytest_verel.selection.order_dependence import OrderDependence, RunAlone, may_lack_an_import
from pytest_verel.selection.outline import LOOSE_CODE
from pytest_verel.selection.record import Record, RecordedTest, RecordStore
from pytest_verel.selection.refresh import Refresh
from pytest_verel.selection.second_round import overturned
from pytest_verel.selection.selector import REUSABLE, Selection, select
from pytest_verel.system import pytest_settings
from pytest_verel.system.environment_digest import installed
from pytest_verel.system.project_interpreter import project_interpreter
from pytest_verel.system.source import read_text

#: Options that change which tests run first or where, or what is shown, but no test's outcome.
_HARMLESS_GROUPS = ("verel", "terminal reporting", "xdist", "cov")
_HARMLESS = re.compile(r"maxfail|failedfirst|newfirst|random\w*|xmlpath|cacheclear|basetemp")
#: Python or a library in C reads these, out of our sight.
_NATIVE_VARIABLES = re.compile(
    r"PYTHON(?!PATH|DONTWRITE|UNBUFFERED|PYCACHE|IOENC)\w+|(DY)?LD_\w+|TZ|LANG|LC_(?!CTYPE)\w+"
    r"|PG\w+|PYTEST_(PLUGINS|DISABLE\w+)|SSL_\w+|OMP_\w+"
)
_NEW = "it is new"


class NextRound(NamedTuple):
    #: `MORE_TESTS` or `ALL_TESTS`.
    tests: str
    why: str


@contextmanager
def _without_gc() -> Iterator[None]:
    """We make many objects and no cycles, and each collection would walk all of the tests' too."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _is_ours(folder: Path) -> bool:
    """Whether a copy or a launcher has put it on the import path."""
    return (folder / MOVES).exists() or folder.name == "importable"


def _without_our_folders(environ: Mapping[str, str]) -> dict[str, str]:
    """A copy's has a new name each time, and a library of settings may read every variable."""
    entries = environ.get("PYTHONPATH", "").split(os.pathsep)
    own = (entry for entry in entries if not _is_ours(Path(entry)))
    return {**environ, "PYTHONPATH": os.pathsep.join(own)}


class TestSelection:
    __test__ = False

    @_without_gc()
    def __init__(
        self,
        session: PytestSession,
        setup: RunSetup,
        start: StartingPoint,
        lines_to_reach: Mapping[str, Collection[int]],
    ) -> None:
        self._session, self._setup, self._folder = session, setup, start.scratch / "selection"
        self._folder.mkdir()
        checkout, home = setup.checkout, start.records
        assert home
        salt = self._salt = digest([str(home), checkout.prefix])
        variables = _without_our_folders(start.environ)
        self._now = Fingerprints(
            checkout.root, setup.snapshot.digests, variables, salt, start.started_ns
        )
        branch = setup.hook.branch or checkout.branch()
        self._store = RecordStore(home, [salt, *self._way_of_running()], branch)
        conditions = self._conditions(start.environ)
        self._reuses, self._rerun = setup.plan.reuses_results, start.environ.get(RERUN)
        last = self._store.load()
        self._choice = select(last, conditions, self._now, lines_to_reach if self._reuses else {})
        self._head = checkout.repository.commit("HEAD") if checkout.repository else None
        self._order = OrderDependence(last or Record(), self._now, self._head)
        #: What a run with selection would have reused.
        self._reusable = self._choice.kept.tests
        if why_all := self._why_all():
            self._choice = Selection(Record(conditions), self._choice.modules, why_all)
        self._refresh: Refresh | None = None
        #: The tests that were left out, and are affected by what the others did.
        self._late: list[str] = []

    @property
    def reuses_some(self) -> bool:
        return bool(self._choice.kept.tests)

    def request(self) -> SelectionRequest:
        choice = self._choice
        return SelectionRequest(
            folder=str(self._folder),
            uncollected=[self._spelt(path) for path in choice.uncollected],
            reused=[*choice.kept.tests],
            trimmed={self._spelt(path): tests for path, tests in choice.trimmed.items()},
        )

    @_without_gc()
    def completed(self, run: TestRun) -> TestRun:
        """Return the run with the reused results in it."""
        is_broken = run.stopped_by or any(failure.phase == "collect" for failure in run.failures)
        if is_broken or not any(self._folder.iterdir()):
            return run
        self._refresh = Refresh(self._choice.kept, self._choice.modules, self._now)
        self._refresh.take_in(DependencyTrace.load_all(self._folder))
        late = overturned(self._choice, self._refresh) if self.reuses_some else {}
        ran = {without_group(test): outcome for test, outcome in run.outcomes.items()}
        record = self._refresh.record
        tests = record.tests
        for name in ran.keys() & tests.keys():
            if tests[name].dependencies:  # a worker that crashed has told us nothing
                tests[name] = tests[name]._replace(outcome=ran[name])
        for name in (without_group(each.nodeid) for each in [*run.quarantined, *run.flaky]):
            if name in tests:
                tests[name] = tests[name]._replace(outcome=TestOutcome.FAILED)
        # Or the next run would not notice that it is partial.
        is_narrowed = run.seen["deselected"] and self._setup.options.caller.keys() & DESELECTORS
        record.collects_all |= bool(is_narrowed or run.seen["dropped"] or run.seen["deselectors"])
        self._late = sorted(late.keys() & tests.keys())
        # What a test leaves behind is there for the others only if they all run in one session.
        together = {**dict.fromkeys(ran, _NEW), **self._choice.why, **late} if self._late else {}
        record.due = {name: why for name, why in together.items() if name in tests}
        still = self._choice.kept.tests.keys() - ran.keys() - late.keys()
        reused = {name: test.outcome for name, test in tests.items() if name in still}
        record.seconds = max(record.seconds, run.elapsed_ms / 1000)
        record.slowest_test = max(record.slowest_test, run.slowest_test)
        self._order.note_passes([test for test in ran if ran[test] in REUSABLE])
        return replace(
            run,
            outcomes={**run.outcomes, **reused, **dict.fromkeys(self._late, TestOutcome.NOT_RUN)},
            reused=[*reused],
            unrelated=self._unrelated(record, reused),
            missed=self._missed(run),
            full_run_ms=round(1000 * record.seconds),
            slowest_test=record.slowest_test,
        )

    def next_round(self, run: TestRun, run_alone: RunAlone) -> NextRound | None:
        """Return what is still to run, if this run cannot be judged by itself."""
        if self._late:
            why = f"what ran also affects {some_of(self._late, 3)}"
            return NextRound(ALL_TESTS if self._rerun else MORE_TESTS, why)
        if run.reused and self._refresh and (modules := sorted(self._refresh.unimportable)):
            why = f"{modules[0]} failed to import, perhaps for want of a file that was left out"
            return NextRound(ALL_TESTS, why)
        if doubts := self._examine_failures(run, run_alone):
            why = f"{some_of(doubts, 3)} may have failed for want of a test that was left out"
            return NextRound(ALL_TESTS, why)
        return None

    def _examine_failures(self, run: TestRun, run_alone: RunAlone) -> list[str]:
        """Return those that only a run of all tests can judge."""
        loaded = self._choice.kept.loaded
        imports = {
            without_group(each.nodeid)
            for each in run.failures
            if may_lack_an_import(each.crash["message"], loaded)
        }
        if self._refresh is None:
            return sorted(imports) if self._choice.uncollected else []
        failures = {
            without_group(each.nodeid): digest([self._salt, normalize(each.crash["message"])])[:8]
            for each in reversed(run.failures)
        }
        if not run.reused:
            self._order.note_failures_among_all(failures)
            return []
        self._order.doubt({test: failures[test] for test in imports})
        self._order.try_alone(failures, self._choice, run_alone)
        return self._order.wanting_all(failures)

    def _unrelated(self, record: Record, reused: Collection[str]) -> list[str]:
        changed = self._setup.change.files & record.modules.keys()
        outlines = {path: record.modules[path].outline for path in changed}
        near = {
            f"{FUNCTION}{p}::{n}" for p in outlines for n in [LOOSE_CODE, *outlines[p].functions]
        }
        near |= {scope for scope, needs in record.scopes.items() if not near.isdisjoint(needs)}
        return [name for name in reused if near.isdisjoint(record.tests[name].dependencies)]

    @_without_gc()
    def save(self) -> list[str]:
        """Return what went wrong, if anything did."""
        if self._refresh is None:
            return []
        record, redactor = self._refresh.finish(), self._setup.redactor()
        for name in [n for n in record.tests.keys() - self._reusable if redactor.test_id(n) != n]:
            file = record.tests.pop(name).file  # so its file is collected, and it seems new
            record.tests[f"{file}::"] = RecordedTest(TestOutcome.NOT_RUN, file)
        record.order_dependence = {t: m for t, m in self._order.marks.items() if t in record.tests}
        record.due = {
            test: redactor.text(why) for test, why in record.due.items() if test in record.tests
        }
        record.commit = self._order.last_commit if self._late else self._head
        try:
            self._store.save(record)
        except OSError as error:
            return [f"the record for selection could not be saved: {error.strerror}"]
        return []

    def notes(self, run: TestRun) -> Iterator[str]:
        if self._reuses and self._choice.why_all:
            yield f"all tests ran, since {self._choice.why_all}"
        if missed := run.missed:
            number = count(len(missed), "failure")
            yield f"selection would have missed {number}: {some_of(missed, 3)}"

    def _missed(self, run: TestRun) -> list[str]:
        """Return the failures of a full run that would have been reused as passes."""
        failed = (test for test, outcome in run.outcomes.items() if outcome is TestOutcome.FAILED)
        return [] if self._reuses else [t for t in failed if without_group(t) in self._reusable]

    def reasons(self, run: TestRun) -> Iterator[str]:
        """Say why each test ran."""
        choice, reused, redactor = self._choice, set(run.reused), self._setup.redactor()
        for test in run.outcomes if self._reuses else ():
            if test not in reused:
                why = choice.why_all or choice.why.get(without_group(test), _NEW)
                yield f"{redactor.test_id(test)}: {redactor.text(why)}"

    def _why_all(self) -> str | None:
        if not self._reuses:
            return "this stage runs every test"
        if self._session.has_coverage_threshold():
            return "coverage has a threshold"
        again = "pytest was started again" if self._rerun == ALL_TESTS else None
        return self._order.why_all(self._choice.why) or again

    def _spelt(self, path: str) -> str:
        """Return it as pytest has it, which may be through a link."""
        rootdir, file = self._session.rootdir, self._now.absolute(path)
        real = rootdir.resolve()
        return file if real == rootdir else os.path.normpath(rootdir / os.path.relpath(file, real))

    def _way_of_running(self) -> list[object]:
        session, interpreter, local = self._session, project_interpreter(), self._now.local
        harmless = session.options_in(_HARMLESS_GROUPS)
        options = {
            name: str(value).replace(str(self._now.root), "")
            for name, value in self._setup.options.caller.items()
            if name not in harmless and not _HARMLESS.fullmatch(name)
        }
        places = [local(str(place)) for place in (session.here, session.rootdir)]
        return [interpreter.prefix, sys.platform, options, places, self._import_path()]

    def _import_path(self) -> list[str]:
        """Return its folders of source. A copy's or a launcher's own would differ for no reason."""
        interpreter = project_interpreter()
        pythons = (interpreter.prefix, interpreter.base_prefix, *interpreter.site_folders)
        folders = (self._session.here / entry for entry in self._session.import_path())
        own = (
            self._now.local(str(folder))
            for folder in folders
            if folder.is_dir() and not _is_ours(folder)
            if folder.is_relative_to(self._now.root) or not any(map(folder.is_relative_to, pythons))
        )
        return [*dict.fromkeys(p for p in own if not p.endswith(("-packages", "/bin", "/Scripts")))]

    def _conditions(self, environ: Mapping[str, str]) -> dict[str, str]:
        session, packages = self._session, []
        for folder in installed():
            with suppress(OSError):
                packages.append([folder.name, folder.stat().st_mtime_ns])
        file = session.inifile
        settings = file and pytest_settings.read(file.name, read_text(file))
        native = {
            name: value for name, value in environ.items() if _NATIVE_VARIABLES.fullmatch(name)
        }
        return {
            "the interpreter": digest([project_interpreter().build, session.interpreter_flags]),
            "an installed package": digest([__version__, packages, session.plugin_names()]),
            "a setting of pytest": digest([file and file.name, str(settings)]),
            "a variable": digest([self._salt, native]),
            "the date": date.today().isoformat(),
        }
