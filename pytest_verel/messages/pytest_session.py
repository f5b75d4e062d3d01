"""A pytest session as the engine sees it: plain data and callbacks."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from pytest_verel.messages.claims import ClaimResult


class Writer(Protocol):
    """The part of pytest's terminal writer that we use."""

    @property
    def width_of_current_line(self) -> int: ...

    def write(self, msg: str, *, flush: bool = False, **markup: bool) -> None: ...

    def line(self, s: str = "") -> None: ...

    def sep(self, sepchar: str, title: str, **markup: Any) -> None: ...

    def flush(self) -> None: ...


class PytestSession(Protocol):
    version: str
    #: Where it was started, and with what.
    here: Path
    arguments: Sequence[str]
    rootdir: Path
    inifile: Path | None
    #: As with `python -m pytest`, and unlike `pytest`.
    cwd_is_importable: bool
    #: The names of the hooks that we specify.
    known_hooks: Sequence[str]
    #: What Python was started with, such as `-O` or `-X dev`.
    interpreter_flags: str

    @property
    def options(self) -> dict[str, Any]:
        """The values of the options, by their `dest`."""

    def set_option(self, name: str, value: object) -> None: ...

    @property
    def writer(self) -> Writer: ...

    def ini(self, name: str) -> Any:
        """Return a setting of pytest's, or None if no plugin has one of that name."""

    def parse(self, arguments: Sequence[str]) -> dict[str, Any]:
        """Return the options that these arguments alone would give."""

    def options_in(self, groups: Iterable[str]) -> set[str]: ...

    def call_hook(self, name: str, **arguments: object) -> Any:
        """Call a `pytest_verel_` hook. It gets `config` as well."""

    def implemented_hooks(self) -> list[str]:
        """Return each `pytest_verel_` name that some plugin or conftest implements."""

    def hook_files(self) -> list[str]:
        """Return the files that implement them."""

    def remove_hooks(self, names: Iterable[str], is_unwanted: Callable[[Path], bool]) -> None:
        """Drop the implementations of these hooks that lie in an unwanted file."""

    def add_hooks(
        self, names: Collection[str], text: str, statements: Collection[int], file: Path, label: str
    ) -> list[str]:
        """Run those statements of a file's text, and add these hooks. Return the undefined ones."""

    def add_plugin(self, module: str, request: object) -> None:
        """Call the module's `register(config, request)`, here and in each xdist worker."""

    def plugin_files(self) -> list[Path]:
        """Return the files of the plugins that no installed package offers."""

    def plugin_names(self) -> list[str]:
        """Return the module of each plugin that a package offers."""

    def import_path(self) -> list[str]: ...

    def coverage_outputs(self) -> list[str | None]: ...

    def has_coverage_threshold(self) -> bool: ...

    def collected_paths(self) -> list[Path]:
        """Return the paths that collection started from."""

    def reaches(
        self, files: Collection[Path], starts: Sequence[Path], options: Mapping[str, Any]
    ) -> list[Path]:
        """Return the files that collection would come to from `starts`, with these options."""

    def holds_tests(self, file: Path) -> bool: ...

    def report_claims(
        self, grader: str, claims: Sequence[ClaimResult], failing: Collection[str], started: float
    ) -> None:
        """Show them as test items. `failing` holds the messages of the issues that gate."""
