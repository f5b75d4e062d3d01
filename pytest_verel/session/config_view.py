"""Turn `pytest.Config` into the plain data and callbacks that the engine works with."""

import argparse
import sys
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import pytest
from _pytest._io import TerminalWriter

from pytest_verel import hookspecs
from pytest_verel.messages.claims import ClaimResult
from pytest_verel.messages.pytest_session import Writer
from pytest_verel.session import base_hooks, claim_items, hooks

_COVERAGE_SETTINGS = ("run:data_file", "html:directory", "xml:output", "json:output", "lcov:output")


def options_given(parser: pytest.Parser, arguments: Sequence[str]) -> dict[str, Any]:
    namespace = argparse.Namespace()
    with suppress(pytest.UsageError):  # a required option is missing; the rest has been read
        parser.parse_known_args(arguments, namespace)
    return vars(namespace)


class SessionView:
    """It implements `messages.pytest_session.PytestSession`, which describes each part."""

    def __init__(self, config: pytest.Config, parser: pytest.Parser) -> None:
        self._config, self._parser = config, parser
        self.version = pytest.__version__
        self.here, self.rootdir = config.invocation_params.dir, config.rootpath
        self.arguments: Sequence[str] = [*map(str, config.invocation_params.args)]
        self.inifile = config.inipath
        self.known_hooks: Sequence[str] = hooks.names_in(hookspecs)
        self.cwd_is_importable = bool({"", str(self.here)} & set(sys.path))
        flags = sys.flags.optimize, sys.flags.dev_mode, sys.flags.bytes_warning
        self.interpreter_flags = str([flags, sys.warnoptions, sys._xoptions])
        #: None until it starts. Before that, only some options have been parsed.
        self.session: pytest.Session | None = None
        self._for_workers = _ForWorkers()

    def start(self, session: pytest.Session) -> None:
        self.session = session
        self.cwd_is_importable = bool({"", str(self.here)} & set(sys.path))
        self._config.pluginmanager.register(self._for_workers)

    @property
    def options(self) -> dict[str, Any]:
        return vars(self._config.option if self.session else self._config.known_args_namespace)

    def set_option(self, name: str, value: object) -> None:
        self.options[name] = value

    @property
    def writer(self) -> Writer:
        # There is no reporter if the session ended while it was being configured.
        has_reporter = self._config.pluginmanager.has_plugin("terminalreporter")
        return self._config.get_terminal_writer() if has_reporter else TerminalWriter()

    def ini(self, name: str) -> Any:
        with suppress(ValueError):
            return self._config.getini(name)
        return None

    def parse(self, arguments: Sequence[str]) -> dict[str, Any]:
        return options_given(self._parser, arguments)

    def options_in(self, groups: Iterable[str]) -> set[str]:
        return {option.dest for name in groups for option in self._parser.getgroup(name).options}

    def call_hook(self, name: str, **arguments: object) -> Any:
        return getattr(self._config.hook, name)(config=self._config, **arguments)

    def implemented_hooks(self) -> list[str]:
        return [*hooks.implementations(self._config)]

    def hook_files(self) -> list[str]:
        return hooks.files(self._config)

    def remove_hooks(self, names: Iterable[str], is_unwanted: Callable[[Path], bool]) -> None:
        for hook in (getattr(self._config.pluginmanager.hook, name) for name in names):
            for implementation in hook.get_hookimpls():
                if is_unwanted(Path(hooks.file_of(implementation))):
                    hook._remove_plugin(implementation.plugin)

    def add_hooks(
        self, names: Collection[str], text: str, statements: Collection[int], file: Path, label: str
    ) -> list[str]:
        module = base_hooks.load(text, statements, file, label)
        found = {name: value for name, value in vars(module).items() if name in names}
        self._config.pluginmanager.register(type("Hooks", (), found), module.__name__)
        return [name for name in names if name not in found]

    def add_plugin(self, module: str, request: object) -> None:
        import_module(module).register(self._config, request)
        self.add_to_workers(module, request)

    def add_to_workers(self, module: str, request: object) -> None:
        self._for_workers.plugins.append((module, request))

    def plugin_files(self) -> list[Path]:
        manager = self._config.pluginmanager
        installed = {plugin for plugin, _ in manager.list_plugin_distinfo()}
        return [
            Path(file)
            for plugin in manager.get_plugins() - installed
            if isinstance(plugin, ModuleType)
            if not plugin.__name__.startswith(("pytest_", "_pytest"))
            if (file := getattr(plugin, "__file__", None))
        ]

    def plugin_names(self) -> list[str]:
        plugins = self._config.pluginmanager.list_plugin_distinfo()
        return sorted({str(getattr(plugin, "__name__", "")) for plugin, _ in plugins})

    def import_path(self) -> list[str]:
        return [*map(str, sys.path)]

    def has_coverage_threshold(self) -> bool:
        is_measuring = getattr(
            self._config.pluginmanager.get_plugin("_cov"), "cov_controller", None
        )
        options = self.options
        return bool(
            is_measuring and (options["cov_fail_under"] or is_measuring.cov.config.fail_under)
        )

    def coverage_outputs(self) -> list[str | None]:
        measuring = getattr(self._config.pluginmanager.get_plugin("_cov"), "cov_controller", None)
        if not measuring:
            return []
        reports = (to for to in self.options["cov_report"].values() if to != "skip-covered")
        return [*reports, *map(measuring.cov.get_option, _COVERAGE_SETTINGS)]

    def collected_paths(self) -> list[Path]:
        return [(self.here / path).resolve() for path in self._config.args]

    def reaches(
        self, files: Collection[Path], starts: Sequence[Path], options: Mapping[str, Any]
    ) -> list[Path]:
        @cache
        def is_reached(path: Path) -> bool:
            if path in starts or path == path.parent:
                return path in starts
            return is_reached(path.parent) and not self._hooks_at(
                path.parent
            ).pytest_ignore_collect(collection_path=path, config=self._config)

        with pytest.MonkeyPatch.context() as patch:
            for name, value in options.items():
                patch.setattr(self._config.option, name, value)
            return [file for file in files if is_reached(file)]

    def holds_tests(self, file: Path) -> bool:
        collectors = self._hooks_at(file).pytest_collect_file(file_path=file, parent=self.session)
        # The doctest plugin offers to collect any module, and even `test-requirements.txt`.
        return any(
            not type(collector).__name__.startswith("Doctest") or b">>>" in file.read_bytes()
            for collector in collectors
        )

    def report_claims(
        self, grader: str, claims: Sequence[ClaimResult], failing: Collection[str], started: float
    ) -> None:
        assert self.session
        claim_items.run_as_items(self.session, grader, claims, failing, started)

    def _hooks_at(self, path: Path) -> Any:
        assert self.session
        return self.session.gethookproxy(path)


class _ForWorkers:
    """`plugin.py` registers these in each worker."""

    def __init__(self) -> None:
        self.plugins: list[tuple[str, object]] = []

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["verel"] = self.plugins
