"""Tell the caller's pytest options from the project's own.

The command line and PYTEST_ADDOPTS are the caller's. `addopts` and all else are the project's.
"""

import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pytest_verel.errors import SettingsError
from pytest_verel.messages.pytest_session import PytestSession
from pytest_verel.system import pytest_settings
from pytest_verel.system.inputs import Checkout
from pytest_verel.system.masking import Redactor
from pytest_verel.system.paths import TEST_FOLDERS, relative
from pytest_verel.system.source import decode, read_text

#: The flags with which `addopts` can set the policy.
POLICY_FLAGS = [f"verel_{name}" for name in ("stage", "base", "strict", "all", "with", "skip")]
_BYPASSES = {"noconftest": "--noconftest", "confcutdir": "--confcutdir"}
_COLLECTING_PLUGINS = ("no:python", "no:unittest", "no:doctest")
_HARMLESS_SETTING = re.compile(
    r"(cache_dir|console_output_style|timeout|(junit|log|verbosity|tmp_path|faulthandler)_\w+)=.*"
    r"|(strict\w*|xfail_strict)=(true|True|1)"
)
#: Options that make no run easier to pass, as long as it is complete.
_NO_EASIER = {
    *("verel", "verel_stage", "verel_strict", "verel_all", "verel_with", "verel_result_file"),
    *("verel_affected", "verel_mutate", "verel_spec", "verel_sight"),
    *("file_or_dir", "verbose", "color", "tbstyle", "reportchars", "maxfail", "numprocesses"),
}
_DESELECTORS = (
    *("keyword", "deselect", "ignore", "ignore_glob", "pyargs", "lf", "failedfirst", "stepwise"),
    *("inifilename", "rootdir"),
)
#: Option groups that we know to hold no sharder and no test deselector.
_KNOWN_GROUPS = (
    *("general", "collect", "terminal reporting", "debugconfig", "logging", "pytest-warnings"),
    *("verel", "xdist", "cov", "rerunfailures", "timeout"),
)


class PytestOptions:
    def __init__(self, session: PytestSession, environ: Mapping[str, str]) -> None:
        self._session = session
        self._arguments = [*shlex.split(environ.get("PYTEST_ADDOPTS", "")), *session.arguments]
        self.project = session.parse(session.ini("addopts"))
        default: dict[str, Any] = session.parse([]) | {"file_or_dir": []}
        self.typed = session.parse(self._arguments)
        #: The options by which the caller departs from the project.
        self.caller = {
            name: value
            for name, value in self.typed.items()
            if value != default.get(name, value) and not _repeats(value, self.project.get(name))
        }
        known = {"file_or_dir"} | session.options_in(_KNOWN_GROUPS)
        #: Those of them that belong to a conftest or plugin, and so could do anything.
        self.foreign = sorted(self.caller.keys() - known)

    @property
    def arguments(self) -> list[str]:
        """The caller's, less the files by which a parent process talks to the session."""
        own = ("--verel-result-file", "--verel-hook-context")
        return [each for each in self._arguments if each.partition("=")[0] not in own]

    def redactor(self, environ: Mapping[str, str]) -> Redactor:
        """For the secrets of the arguments, of that environment, and of the present one."""
        arguments = [*self._session.ini("addopts"), *self._arguments]
        return Redactor.of(environ, os.environ, arguments=arguments)

    @property
    def are_plain(self) -> bool:
        """Whether a pass with them is as good as one without."""
        return self.caller.keys() <= _NO_EASIER

    @property
    def mutant_shard(self) -> tuple[int, int]:
        given = self._session.options["verel_mutate_shard"]
        found = re.fullmatch(r"(\d{1,6})/(\d{1,6})", "1/1" if given is None else given.strip())
        if not (found and 0 < int(found[1]) <= int(found[2])):
            raise SettingsError(
                f"--verel-mutate-shard takes I/N, from 1/N to N/N, and not {given!r}"
            )
        return int(found[1]), int(found[2])

    def for_whole_suite(self, *, is_sharded: bool) -> list[str]:
        """The caller's arguments, less those that pick tests. `-m` stays: it says what may run."""
        unwanted = {*_DESELECTORS, *(self.foreign if is_sharded else ())}
        default, kept, rest = self._session.parse([]), [], list(self._arguments)
        while rest:
            pair = self._session.parse(rest[:2])
            has_value = (
                rest[1:] and rest[0][:1] == "-" != rest[1][:1] and not pair.get("file_or_dir")
            )
            option, rest = (rest[:2], rest[2:]) if has_value else (rest[:1], rest[1:])
            given = self._session.parse(option)
            names = {name for name, value in given.items() if value and value != default.get(name)}
            if option[0][:1] == "-" and not (names & unwanted or option[0].startswith("--verel")):
                kept += option
        return kept

    def project_at(self, checkout: Checkout, commit: str) -> dict[str, Any]:
        """As `project`, but from a commit."""
        assert checkout.repository
        folders = [self._session.rootdir.resolve(), *checkout.upwards()]
        files = (folder / name for folder in folders for name in pytest_settings.FILES)
        for path in filter(None, (relative(file, checkout.root) for file in files)):
            content = checkout.repository.content(commit, path)
            table = None if content is None else pytest_settings.read(path, decode(content))
            if isinstance(table, dict):
                addopts = table.get("addopts", [])
                with suppress(ValueError):  # an open quote
                    words = shlex.split(addopts) if isinstance(addopts, str) else addopts
                    return self._session.parse(words)
        return self._session.parse([])

    def foreign_flags(self) -> list[str]:
        loaded = [name for name in self._given("plugins") if not re.match("no:|verel$", name)]
        flags = [f"--{name.replace('_', '-')}" for name in self.foreign]
        return flags + [f"-p {name}" for name in loaded]

    def overrides(self, project_folder: Path) -> Iterator[str]:
        """The caller's options that set the project's own aside."""
        yield from (flag for name, flag in _BYPASSES.items() if name in self.caller)
        yield from (f"-p {name}" for name in self._given("plugins") if name in _COLLECTING_PLUGINS)
        for setting in self._given("override_ini"):
            if not _HARMLESS_SETTING.fullmatch(setting):
                yield f"-o {setting.partition('=')[0]}"
        file = self._session.inifile and self._session.inifile.resolve()
        if "inifilename" in self.caller and file != _usual_file(project_folder):
            yield f"-c {self.caller['inifilename']}"
        if self.project.get("cov_fail_under") and {"no_cov", "cov_fail_under"} & self.caller.keys():
            yield "a coverage option"
        filters = [*self._session.ini("filterwarnings"), *(self.project["pythonwarnings"] or ())]
        if any(entry.startswith("error") for entry in filters):
            yield from (
                f"-W {w}" for w in self._given("pythonwarnings") if not w.startswith("error")
            )
            yield from (f"-p {name}" for name in self._given("plugins") if name == "no:warnings")

    def the_projects(self, names: Sequence[str]) -> dict[str, Any]:
        """Return the project's own value for each of these options that the caller has set."""
        return {name: self.project.get(name) for name in self.caller.keys() & names}

    def _given(self, name: str) -> list[str]:
        return [
            item for item in self.caller.get(name, ()) if item not in (self.project[name] or ())
        ]


def _repeats(value: object, project: object) -> bool:
    if isinstance(value, list) and isinstance(project, list):
        return all(item in project for item in value)
    return value == project


def _usual_file(project_folder: Path) -> Path | None:
    """The settings that pytest would find without being told."""
    for folder in (project_folder / name for name in (".", *sorted(TEST_FOLDERS))):
        for name, sign in pytest_settings.FILES.items():
            if (folder / name).is_file() and sign in read_text(folder / name):
                return folder / name
    return None
