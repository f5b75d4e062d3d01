"""Watches from inside whichever process collects and runs tests: this one, or an xdist worker.

The xdist controller has no items and no exceptions, so what only they can tell is noted here.
"""

import inspect
import os
import sys
from collections.abc import Generator, Sequence
from typing import Any

import pytest

from pytest_verel.messages.test_run import WatchRequest, nothing_observed
from pytest_verel.session import engine_client, hooks, notes
from pytest_verel.session.crashes import attach_crash
from pytest_verel.session.stale_installs import imported_instead
from pytest_verel.tracing.loaded_modules import module_namespaces

_FACTS = pytest.StashKey[list[str]]()


def register(config: pytest.Config, request: WatchRequest) -> "Observer":
    if "VEREL_CONFINED" in os.environ:  # as the gate of `heal` is
        config.pluginmanager.import_plugin("pytest_verel.session.plugins.fail_skips_after_refusal")
    config.pluginmanager.register(observer := Observer(config, request), "verel-observer")
    return observer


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
    def __init__(self, config: pytest.Config, request: WatchRequest) -> None:
        self._config, self._request = config, request
        self.seen = nothing_observed()
        config.stash[notes.READERS] = [*request.get("graders", ())]
        self._variables = _Variables()
        #: A mutant's fork turns this off. Nobody reads its failures, and masking them is slow.
        self.describes_failures = True
        records = request.get("records_connections")
        self._connections = engine_client.connection_recorder() if records else None
        if hasattr(config, "workeroutput"):
            config.workeroutput["verel"] = self.seen

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None]:
        if self._request.get("canaries_only"):
            self._keep_canaries(items)
        before = len(items)
        yield
        self.seen["dropped"] = max(before - len(items) - self.seen["deselected"], 0)

    def pytest_deselected(self, items: Sequence[pytest.Item]) -> None:
        if _hook_caller().startswith("_pytest."):
            self.seen["deselected"] += len(items)

    def pytest_collection_finish(self) -> None:
        self.seen["hook_files"] = hooks.files(self._config)
        if "freezegun" in sys.modules:
            _hide_our_names()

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
        if self.describes_failures:
            attach_crash(report, call, self._variables() if report.failed else {})
            if call.when != "teardown":
                self._variables.keep()
        if facts := item.stash.get(_FACTS, None):
            report.verel_facts = facts  # type: ignore[attr-defined]
        # The teardown of a shared fixture is charged to whichever test happens to run last.
        is_its_own_failure = report.failed and report.when != "teardown"
        for name, reason in (
            self._request.get("quarantined", {}).items() if is_its_own_failure else ()
        ):
            if engine_client.is_named(report.nodeid, name):
                report.outcome, report.wasxfail = "skipped", f"in quarantine: {reason}"
                report.verel_quarantined = True  # type: ignore[attr-defined]
        return report

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self) -> Generator[None, object, object]:
        try:
            return (yield)
        finally:
            self.seen["stale_installs"] += imported_instead(
                self._request.get("changed_modules", {})
            )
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


def _hide_our_names() -> None:
    """freezegun goes through `dir` of every module on each use, and we bring hundreds."""
    for name, names in module_namespaces().items():
        if name.startswith("pytest_verel."):
            names["__dir__"] = list


def _fact_of(marker: pytest.Mark) -> str:
    try:
        return engine_client.fact_digest(*marker.args, **marker.kwargs)
    except (TypeError, AttributeError):
        pytest.fail("verel_fact takes a subject, a predicate and a text", pytrace=False)


def describe_exit_call(call: BaseException) -> str:
    if isinstance(call, pytest.exit.Exception):
        return f"pytest.exit({call.msg!r}, returncode={call.returncode})"
    return f"sys.exit({getattr(call, 'code', '')!r})"


def _hook_caller() -> str:
    """The module that called the running hook."""
    frame = inspect.currentframe()
    for _ in range(2):  # this function, and the hook
        frame = frame and frame.f_back
    while frame and frame.f_globals.get("__name__", "").startswith("pluggy."):
        frame = frame.f_back
    return str(frame.f_globals.get("__name__")) if frame else ""
