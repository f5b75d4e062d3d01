"""Notice the plugins that leave tests out by earlier runs or by the diff, or overrule them.

The gate's own session only notices: it has the user's rights, and a test may have been left out for
a good reason. The deselectors that we know are switched off there instead.
"""

import dataclasses
import inspect
from collections.abc import Callable, Collection, Generator
from contextlib import suppress
from copy import copy
from functools import partial
from pathlib import Path
from typing import Any

import pytest

from pytest_verel.messages.child_options import NO_DESELECTORS
from pytest_verel.session import hooks
from pytest_verel.session.config_view import options_given
from pytest_verel.session.deselection_evidence import Evidence
from pytest_verel.session.hook_steps import Step, run_each_step_in

__tracebackhide__ = True
_ABOUT_THE_SESSION = (
    *("pytest_configure", "pytest_sessionstart", "pytest_collection"),
    *("pytest_collection_modifyitems", "pytest_collection_finish"),
)
_SELECTING_OPTIONS = ("keyword", "deselect", "ignore", "ignore_glob")
_TRUSTED = ("_pytest", "pytest_verel", "xdist", "__channelexec__")


def switch_off_unless_typed(config: pytest.Config) -> None:
    """Whoever types `--lf` wants a partial run. The project's settings do not get to make one."""
    if not (given := [name for name in NO_DESELECTORS if getattr(config.option, name, None)]):
        return
    typed = options_given(config._parser, config.invocation_params.args)
    for name in given:
        setattr(config.option, name, typed.get(name) or NO_DESELECTORS[name])


class DeselectorWatch:
    """A plugin. Register it before `pytest_configure`."""

    def __init__(self, config: pytest.Config, *, overrules: bool = False) -> None:
        self._config, self._overrules, self._evidence = config, overrules, Evidence(config)
        #: The files of the deselectors that left something out.
        self.found: set[str] = set()
        self._session: pytest.Session | None = None
        #: What the running hook is about.
        self._path = config.rootpath
        self._report: pytest.CollectReport | None = None
        self._tests: list[pytest.Item] = []

    def pytest_plugin_registered(self, plugin: object) -> None:
        watchers: dict[str, Callable[[Path, Step], Any]] = {
            **dict.fromkeys(_ABOUT_THE_SESSION, self._watch_session),
            "pytest_ignore_collect": self._watch_path,
            "pytest_make_collect_report": self._watch_collector,
            "pytest_runtest_setup": self._watch_setup,
        }
        for hook in self._config.pluginmanager.get_hookcallers(plugin) or ():
            for each in hook.get_hookimpls() if hook.name in watchers else ():
                if hook.name == "pytest_runtest_setup" and (each.wrapper or each.hookwrapper):
                    continue  # the skips of others pass through it
                package = getattr(inspect.unwrap(each.function), "__module__", None) or ""
                if each.plugin is plugin and package.partition(".")[0] not in _TRUSTED:
                    with suppress(TypeError):  # it is not written in Python
                        file = Path(hooks.file_of(each))
                        run_each_step_in(partial(watchers[hook.name], file), each)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> Generator[None, object, object]:
        self._session = session
        return (yield)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Path) -> Generator[None, object, object]:
        self._path = collection_path
        return (yield)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, Any]:
        self._path, self._report = collector.path, None
        self._report = yield
        return self._report

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None]:
        self._tests = [item]
        yield

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self) -> None:
        """Workers read the options anew, before anything that we could send them."""
        if not self._overrules:
            started = self._config.invocation_params
            arguments = ("-p", "pytest_verel.session.plugins.watch_deselection", *started.args)
            self._config.invocation_params = dataclasses.replace(started, args=arguments)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        self.found.update(getattr(node, "workeroutput", {}).get("verel_deselectors", ()))

    def _watch_session(self, plugin: Path, step: Step) -> Any:
        config, paths, options = self._config, [*self._config.args], self._selecting_options()
        marks = {test: len(test.own_markers) for test in getattr(self._session, "items", ())}
        try:
            return self._run(plugin, step)
        finally:
            # In the gate's own session, `partial_runs` finds the files that other paths miss.
            if self._overrules and config.args != paths and self._evidence.picks(plugin):
                config.args = paths
            if self._selecting_options() != options and self._is_overruled(plugin):
                vars(config.option).update(options)
            if self._session:
                self._check_dropped(plugin, [*marks], self._session.items)
            self._check_skips(plugin, marks)

    def _watch_path(self, plugin: Path, step: Step) -> Any:
        answer = self._run(plugin, step)
        is_ignored = answer is True and self._holds_tests(self._path)
        return None if is_ignored and self._is_overruled(plugin) else answer

    def _watch_collector(self, plugin: Path, step: Step) -> Any:
        before = [*self._report.result] if self._report else []
        try:
            answer = self._run(plugin, step)
        finally:
            self._check_dropped(plugin, before, self._report.result if self._report else [])
        is_emptied = isinstance(answer, pytest.CollectReport) and not (
            answer.failed or answer.result
        )
        is_ignored = is_emptied and self._holds_tests(self._path)
        return None if is_ignored and self._is_overruled(plugin) else answer

    def _watch_setup(self, plugin: Path, step: Step) -> Any:
        try:
            return self._run(plugin, step)
        except pytest.skip.Exception:
            if not self._skip_is_overruled(plugin, self._tests):
                raise
        return None

    def _run(self, plugin: Path, step: Step) -> Any:
        with self._evidence.gathered_on(plugin):
            return step()

    def _check_dropped(self, plugin: Path, before: list[Any], now: list[Any]) -> None:
        """By their number, since a plugin may put other items in a test's place."""
        if len(now) < len(before) and self._is_overruled(plugin, set(before) - set(now)):
            now[:] = before

    def _check_skips(self, plugin: Path, marks_before: dict[pytest.Item, int]) -> None:
        skipped = [
            test
            for test, number in marks_before.items()
            if any(mark.name == "skip" for mark in test.own_markers[number:])
        ]
        for test in skipped if skipped and self._skip_is_overruled(plugin, skipped) else ():
            del test.own_markers[marks_before[test] :]

    def _is_overruled(self, plugin: Path, dropped: Collection[pytest.Item] = ()) -> bool:
        return self._evidence.picks(plugin, dropped) and self._note(plugin)

    def _skip_is_overruled(self, plugin: Path, skipped: Collection[pytest.Item]) -> bool:
        return self._evidence.picks_by_skipping(plugin, skipped) and self._note(plugin)

    def _note(self, plugin: Path) -> bool:
        self.found.add(str(plugin))
        return self._overrules

    def _selecting_options(self) -> dict[str, Any]:
        return {name: copy(getattr(self._config.option, name)) for name in _SELECTING_OPTIONS}

    def _holds_tests(self, path: Path) -> bool:
        patterns = self._config.getini("python_files")
        if not path.is_dir():
            return any(map(path.match, patterns))
        is_passed_over = any(map(path.match, self._config.getini("norecursedirs")))
        return not is_passed_over and any(any(path.rglob(pattern)) for pattern in patterns)
