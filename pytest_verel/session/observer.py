"""Watches from inside whichever process collects and runs tests: this one, or an xdist worker.

The xdist controller has no items and no exceptions, so what only they can tell is noted here.
"""

import inspect
import os
from collections.abc import Generator, Mapping, Sequence
from typing import Any, TypedDict

import pytest

from pytest_verel.bus.facts import fact_digest
from pytest_verel.execution.connection_recorder import ConnectionRecorder
from pytest_verel.graders import notes
from pytest_verel.graders.crashes import attach_crash
from pytest_verel.graders.tests import is_named
from pytest_verel.session.stale_installs import imported_instead

_FACTS = pytest.StashKey[list[str]]()


class Observations(TypedDict):
    #: Tests that pytest's own options left out, and that anything else did.
    deselected: int
    dropped: int
    #: The files that implement one of our hooks, now that every conftest is loaded.
    hook_files: list[str]
    #: The `pytest.exit()` that ended the session, if one did.
    exit_call: str | None
    #: The changed modules of which the tests imported another version.
    impostors: list[str]
    #: The servers that the tests connected to, where that was recorded.
    connections: list[str]


def nothing_observed() -> Observations:
    return Observations(
        deselected=0, dropped=0, hook_files=[], exit_call=None, impostors=[], connections=[]
    )


class _Variables:
    """The environment as a test had it, whose secrets its failing teardown may quote."""

    def __init__(self) -> None:
        self._raw: dict[Any, Any] = {}

    def keep(self) -> None:
        # Undecoded, since `os.environ.copy()` would take as long as a quick test.
        self._raw = dict(getattr(os.environ, "_data", os.environ))

    def __call__(self) -> dict[str, str]:
        return {os.fsdecode(name): os.fsdecode(value) for name, value in self._raw.items()}


class Observer:
    def __init__(
        self,
        config: pytest.Config,
        *,
        canaries_only: bool,
        quarantined: Mapping[str, str] = {},
        changed: Mapping[str, str] = {},
        readers: Sequence[str] = (),
        suites: Sequence[Mapping[str, Any]] = (),
        records_connections: bool = False,
    ) -> None:
        """`quarantined` gives the reason for each such test, by its id from pytest's rootdir."""
        self._quarantined, self._changed = quarantined, changed
        self._config = config
        self._canaries_only = canaries_only
        self.seen = nothing_observed()
        config.stash[notes.READERS] = [*readers]
        self._suites = suites
        self._variables = _Variables()
        self._connections = ConnectionRecorder() if records_connections else None
        if hasattr(config, "workeroutput"):
            config.workeroutput["verel"] = self.seen

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self) -> None:
        """Registered after us, it adds its items before we count them."""
        if self._suites:
            from pytest_verel.graders.suites.collector import Collector

            self._config.pluginmanager.register(Collector(self._suites), "verel-suites")

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None]:
        if self._canaries_only:
            self._keep_canaries(items)
        before = len(items)
        yield
        self.seen["dropped"] = max(before - len(items) - self.seen["deselected"], 0)

    def pytest_deselected(self, items: Sequence[pytest.Item]) -> None:
        if _hook_caller().startswith("_pytest."):
            self.seen["deselected"] += len(items)

    def pytest_collection_finish(self) -> None:
        self.seen["hook_files"] = hook_files(self._config)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_make_collect_report(
        self,
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        attach_crash(report, getattr(report, "call", None))
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        item.stash[_FACTS] = [*map(_fact_of, item.iter_markers("verel_fact"))]

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        notes.attach(item, report)
        attach_crash(report, call, self._variables() if report.failed else {})
        if call.when != "teardown":
            self._variables.keep()
        if facts := item.stash.get(_FACTS, None):
            report.verel_facts = facts  # type: ignore[attr-defined]
        # The teardown of a shared fixture is charged to whichever test happens to run last.
        is_its_own_failure = report.failed and report.when != "teardown"
        for name, reason in self._quarantined.items() if is_its_own_failure else ():
            if is_named(report.nodeid, name):
                report.outcome, report.wasxfail = "skipped", f"in quarantine: {reason}"
                report.verel_quarantined = True  # type: ignore[attr-defined]
        return report

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self) -> Generator[None, object, object]:
        try:
            return (yield)
        finally:
            self.seen["impostors"] += imported_instead(self._changed)
            if self._connections:
                self.seen["connections"] += self._connections.stop()

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[Any]) -> None:
        if isinstance(excinfo.value, pytest.exit.Exception):
            self.seen["exit_call"] = describe_exit_call(excinfo.value)

    def _keep_canaries(self, items: list[pytest.Item]) -> None:
        canaries = [item for item in items if item.get_closest_marker("verel_canary")]
        if canaries:
            others = [item for item in items if not item.get_closest_marker("verel_canary")]
            self._config.hook.pytest_deselected(items=others)
            items[:] = canaries


def _fact_of(marker: pytest.Mark) -> str:
    try:
        return fact_digest(*marker.args, **marker.kwargs)
    except (TypeError, AttributeError):
        pytest.fail("verel_fact takes a subject, a predicate and a text", pytrace=False)


def describe_exit_call(call: BaseException) -> str:
    if isinstance(call, pytest.exit.Exception):
        return f"pytest.exit({call.msg!r}, returncode={call.returncode})"
    return f"sys.exit({getattr(call, 'code', '')!r})"


def our_hooks(holder: object) -> list[str]:
    return [name for name in dir(holder) if name.startswith("pytest_verel_")]


def hook_files(config: pytest.Config) -> list[str]:
    implementations = (
        implementation
        for name in our_hooks(config.pluginmanager.hook)
        for implementation in getattr(config.pluginmanager.hook, name).get_hookimpls()
    )
    return sorted({inspect.getfile(inspect.unwrap(each.function)) for each in implementations})


def _hook_caller() -> str:
    """The module that called the running hook."""
    frame = inspect.currentframe()
    for _ in range(2):  # this function, and the hook
        frame = frame and frame.f_back
    while frame and frame.f_globals.get("__name__", "").startswith("pluggy."):
        frame = frame.f_back
    return str(frame.f_globals.get("__name__")) if frame else ""
