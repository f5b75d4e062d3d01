"""Did the caller run less than the project's suite?

Whatever the project's own settings and conftest files select is its suite. The caller's options
make the run partial only if they really left something out, or set the project's own aside.
"""

import sys
from collections.abc import Collection, Iterator, Sequence
from functools import cache
from glob import iglob
from pathlib import Path

import pytest

from pytest_verel.bus.models import CIRCUMSTANCES, SELECTION, Shortfall
from pytest_verel.messages.text import count, some_of
from pytest_verel.session.observer import Observations
from pytest_verel.session.options import Options
from pytest_verel.system.inputs import Checkout
from pytest_verel.system.paths import lies_in
from pytest_verel.system.source import read_text

_DESELECTORS = {"keyword": "-k", "markexpr": "-m", "deselect": "--deselect"}
_BY_LAST_RUN = {"lf": "--lf", "stepwise": "--stepwise"}


def shortfalls(
    session: pytest.Session,
    options: Options,
    checkout: Checkout,
    inputs: Collection[str],
    seen: Observations,
) -> Iterator[Shortfall]:
    omissions = list(_deselections(session.config, options, seen))
    if picked := [path for path in options.caller.get("file_or_dir", ()) if "::" in path]:
        omissions.append(f"tests were picked by name: {some_of(picked, 3)}")
    elif missed := _uncollected(session, options, checkout, inputs):
        omissions.append(f"{count(len(missed), 'test file')} did not run: {some_of(missed, 3)}")
    yield from (Shortfall(about=SELECTION, text=omission) for omission in omissions)

    for how in options.overrides(checkout.folder):
        yield Shortfall(about=CIRCUMSTANCES, text=f"{how} overrides the project's settings")
    if names := seen["impostors"]:
        text = f"the tests imported an installed copy of {some_of(names, 3)}, which is out of date"
        yield Shortfall(about=CIRCUMSTANCES, text=f"{text}. Install the project with `-e`")
    if sys.flags.optimize and session.config.getoption("assertmode", None) == "plain":
        yield Shortfall(about=CIRCUMSTANCES, text="-O and --assert=plain turn every assert off")


def _deselections(config: pytest.Config, options: Options, seen: Observations) -> Iterator[str]:
    given = [flag for name, flag in _DESELECTORS.items() if name in options.caller]
    if given and seen["deselected"]:
        yield f"{' and '.join(given)} left out {count(seen['deselected'], 'test')}"
    if seen["dropped"] and (foreign := options.foreign_flags()):
        yield f"{some_of(foreign)} left out {count(seen['dropped'], 'test')}"
    for name, flag in _BY_LAST_RUN.items():
        if config.getoption(name, None):
            yield f"{flag} picks tests by the last run"


def _uncollected(
    session: pytest.Session, options: Options, checkout: Checkout, inputs: Collection[str]
) -> list[str]:
    """The test files that plain `pytest` in the project folder collects, and this run did not."""
    config = session.config
    asked = [(config.invocation_params.dir / path).resolve() for path in config.args]
    usual = _usual_paths(config, options) or [checkout.folder]
    steering = [*options.caller.keys() & {"ignore", "ignore_glob"}, *options.foreign]
    if not steering and all(any(map(path.is_relative_to, asked)) for path in usual):
        return []
    if config.getoption("pyargs") and "file_or_dir" not in options.caller:
        return []

    files = [checkout.root / path for path in inputs if lies_in(path, checkout.prefix)]
    left_out = set(files).difference(_reached(session, files, asked))
    with options.as_the_project_has_them(steering):
        missed = [
            file for file in _reached(session, left_out, usual) if _holds_tests(session, file)
        ]
    return [file.relative_to(checkout.root).as_posix() for file in missed]


def _usual_paths(config: pytest.Config, options: Options) -> list[Path]:
    rootdir = config.rootpath
    patterns = options.project.get("file_or_dir") or config.getini("testpaths")
    found = (name for p in patterns for name in iglob(p, root_dir=rootdir, recursive=True))  # noqa: PTH207
    return [(rootdir / name).resolve() for name in found]


def _reached(
    session: pytest.Session, files: Collection[Path], starts: Sequence[Path]
) -> list[Path]:
    """The files that pytest's walk comes to, from these paths."""

    @cache
    def reaches(path: Path) -> bool:
        if path in starts or path == path.parent:
            return path in starts
        hooks = session.gethookproxy(path.parent)
        return reaches(path.parent) and not hooks.pytest_ignore_collect(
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
