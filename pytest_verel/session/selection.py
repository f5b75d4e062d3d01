"""Did the caller run less than the project's suite?

Whatever the project's own settings and conftest files select is its suite. The command line and
PYTEST_ADDOPTS are the caller's, and make the run partial only if they really left something out.
"""

import re
import shlex
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from glob import iglob
from itertools import pairwise
from pathlib import Path
from sys import flags as python_flags
from typing import Any

import pytest

from pytest_verel.bus.models import CIRCUMSTANCES, SELECTION, Shortfall
from pytest_verel.bus.prose import count, some_of
from pytest_verel.session.observer import Observations
from pytest_verel.system.inputs import Checkout
from pytest_verel.system.paths import TEST_FOLDERS, lies_in
from pytest_verel.system.source import read_text

_DESELECTORS = {"keyword": "-k", "markexpr": "-m", "deselect": "--deselect"}
_IGNORERS = ("ignore", "ignore_glob")
_BY_LAST_RUN = {"lf": "--lf", "stepwise": "--stepwise"}
_BYPASSES = {"noconftest": "--noconftest", "confcutdir": "--confcutdir"}
_COLLECTING_PLUGINS = ("no:python", "no:unittest", "no:doctest")
_SETTINGS_FILES = ("pyproject.toml", "pytest.toml", "pytest.ini", "tox.ini", "setup.cfg")
_HARMLESS_SETTING = re.compile(
    r"(cache_dir|console_output_style|timeout|(junit|log|verbosity|tmp_path|faulthandler)_\w+)="
)
_SECRET_FLAG = re.compile(r"--[\w-]*(token|secret|password|passwd|key)", re.IGNORECASE)
#: Option groups that we know to hold no sharder and no test picker.
_KNOWN_GROUPS = (
    *("general", "collect", "terminal reporting", "debugconfig", "logging", "pytest-warnings"),
    *("verel", "xdist", "cov", "rerunfailures", "timeout"),
)


class Selection:
    def __init__(
        self, config: pytest.Config, parser: pytest.Parser, environ: Mapping[str, str]
    ) -> None:
        self._config, self._parser = config, parser
        typed = map(str, config.invocation_params.args)
        self._arguments = [*shlex.split(environ.get("PYTEST_ADDOPTS", "")), *typed]
        self._project = vars(parser.parse_known_args(config.getini("addopts")))
        default = vars(parser.parse_known_args([]))
        #: The options by which the caller departs from the project.
        self._caller: dict[str, Any] = {
            name: value
            for name, value in vars(parser.parse_known_args(self._arguments)).items()
            if value != default.get(name, value) and not _repeats(value, self._project.get(name))
        }

    @property
    def arguments(self) -> list[str]:
        """The caller's arguments, fit to be published."""
        shown = []
        for previous, argument in pairwise(["", *self._arguments]):
            flag, has_value, _ = argument.partition("=")
            if _SECRET_FLAG.fullmatch(previous) and not argument.startswith("-"):
                shown.append("...")
            elif flag != "--verel-result-file":
                shown.append(
                    f"{flag}=..." if has_value and _SECRET_FLAG.fullmatch(flag) else argument
                )
        return shown

    def cuts(
        self,
        session: pytest.Session,
        checkout: Checkout,
        inputs: Collection[str],
        seen: Observations,
    ) -> Iterator[Shortfall]:
        """Each way in which the run fell short of the suite."""
        for how in self._omissions(session, checkout, inputs, seen):
            yield Shortfall(about=SELECTION, text=how)
        for how in self._overrides(checkout):
            yield Shortfall(about=CIRCUMSTANCES, text=f"{how} overrides the project's settings")
        if python_flags.optimize and self._config.getoption("assertmode", None) == "plain":
            yield Shortfall(about=CIRCUMSTANCES, text="-O and --assert=plain turn every assert off")

    def _omissions(
        self,
        session: pytest.Session,
        checkout: Checkout,
        inputs: Collection[str],
        seen: Observations,
    ) -> Iterator[str]:
        given = [flag for name, flag in _DESELECTORS.items() if name in self._caller]
        if given and seen["deselected"]:
            yield f"{' and '.join(given)} left out {count(seen['deselected'], 'test')}"
        if seen["dropped"] and (foreign := self._foreign_options()):
            yield f"{some_of(foreign)} left out {count(seen['dropped'], 'test')}"
        for name, flag in _BY_LAST_RUN.items():
            if self._config.getoption(name, None):
                yield f"{flag} picks tests by the last run"
        if picked := [path for path in self._caller.get("file_or_dir", ()) if "::" in path]:
            yield f"tests were picked by name: {some_of(picked, 3)}"
        elif missed := self._uncollected(session, checkout, inputs):
            yield f"{count(len(missed), 'test file')} did not run: {some_of(missed, 3)}"

    def _foreign_options(self) -> list[str]:
        groups = map(self._parser.getgroup, _KNOWN_GROUPS)
        known = {"file_or_dir"} | {option.dest for group in groups for option in group.options}
        foreign = [f"--{name.replace('_', '-')}" for name in self._caller.keys() - known]
        loaded = [name for name in self._caller.get("plugins", ()) if not name.startswith("no:")]
        return foreign + [f"-p {name}" for name in loaded if name != "verel"]

    def _overrides(self, checkout: Checkout) -> Iterator[str]:
        caller, file = self._caller, self._config.inipath
        yield from (flag for name, flag in _BYPASSES.items() if name in caller)
        yield from (
            f"-p {name}" for name in caller.get("plugins", ()) if name in _COLLECTING_PLUGINS
        )
        for setting in caller.get("override_ini", ()):
            if not (_HARMLESS_SETTING.match(setting) or setting.startswith("strict")):
                yield f"-o {setting.partition('=')[0]}"
        homes = [checkout.folder / name for name in (".", *TEST_FOLDERS)]
        is_the_projects = file and file.name in _SETTINGS_FILES and file.parent.resolve() in homes
        if "inifilename" in caller and not is_the_projects:
            yield f"-c {caller['inifilename']}"

    def _uncollected(
        self, session: pytest.Session, checkout: Checkout, inputs: Collection[str]
    ) -> list[str]:
        """The test files that plain `pytest` in the project folder collects, and this did not."""
        config = self._config
        here = config.invocation_params.dir
        asked = [(here / path).resolve() for path in config.args]
        usual = self._usual_paths(checkout.folder)
        ignores = any(name in self._caller for name in _IGNORERS)
        if not ignores and all(any(map(path.is_relative_to, asked)) for path in usual):
            return []
        if config.getoption("pyargs") and "file_or_dir" not in self._caller:
            return []

        files = [checkout.root / path for path in inputs if lies_in(path, checkout.prefix)]
        left_out = set(files).difference(_reached(session, files, asked))
        with self._only_the_projects_ignores():
            missed = [f for f in _reached(session, left_out, usual) if _holds_tests(session, f)]
        return [file.relative_to(checkout.root).as_posix() for file in missed]

    def _usual_paths(self, folder: Path) -> list[Path]:
        rootdir = self._config.rootpath
        patterns = self._project["file_or_dir"] or self._config.getini("testpaths")
        found = (name for p in patterns for name in iglob(p, root_dir=rootdir, recursive=True))  # noqa: PTH207
        return [(rootdir / name).resolve() for name in found] or [folder]

    @contextmanager
    def _only_the_projects_ignores(self) -> Iterator[None]:
        with pytest.MonkeyPatch.context() as patch:
            for name in _IGNORERS:
                added = set(self._caller.get(name, ())) - set(self._project[name] or ())
                kept = [path for path in self._config.getoption(name) or () if path not in added]
                patch.setattr(self._config.option, name, kept)
            yield


def _repeats(value: object, project: object) -> bool:
    if isinstance(value, list) and isinstance(project, list):
        return all(item in project for item in value)
    return value == project


def _reached(
    session: pytest.Session, files: Collection[Path], starts: Sequence[Path]
) -> list[Path]:
    """The files that pytest's walk comes to, from these paths."""

    @cache
    def reaches(path: Path) -> bool:
        if path in starts or path == path.parent:
            return path in starts
        return reaches(path.parent) and not session.gethookproxy(path.parent).pytest_ignore_collect(
            collection_path=path, config=session.config
        )

    return [file for file in files if reaches(file)]


def _holds_tests(session: pytest.Session, file: Path) -> bool:
    collectors = session.gethookproxy(file).pytest_collect_file(file_path=file, parent=session)
    # The doctest plugin offers to collect any module, and even `test-requirements.txt`.
    return any(
        not type(collector).__name__.startswith("Doctest") or ">>>" in read_text(file)
        for collector in collectors
    )
