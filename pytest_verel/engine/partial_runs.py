"""Did the caller run less than the project's suite?

Whatever the project's own settings and conftest files select is its suite. The caller's options
make the run partial only if they really left something out, or set the project's own aside.
So does a plugin that may have picked tests by earlier runs or by the diff.
"""

import sys
from collections.abc import Collection, Iterator
from glob import iglob
from pathlib import Path

from pytest_verel.bus.models import CIRCUMSTANCES, SELECTION, Shortfall
from pytest_verel.messages.pytest_session import PytestSession
from pytest_verel.messages.test_run import Observations
from pytest_verel.messages.text import count, some_of
from pytest_verel.system.inputs import Checkout
from pytest_verel.system.paths import lies_in
from pytest_verel.system.pytest_options import PytestOptions

DESELECTORS = {"keyword": "-k", "markexpr": "-m", "deselect": "--deselect"}
_BY_LAST_RUN = {"lf": "--lf", "stepwise": "--stepwise"}


def shortfalls(
    session: PytestSession,
    options: PytestOptions,
    checkout: Checkout,
    inputs: Collection[str],
    seen: Observations,
) -> Iterator[Shortfall]:
    omissions = list(_deselections(session, options, seen))
    if picked := [path for path in options.caller.get("file_or_dir", ()) if "::" in path]:
        omissions.append(f"tests were picked by name: {some_of(picked, 3)}")
    elif missed := _uncollected(session, options, checkout, inputs):
        omissions.append(f"{count(len(missed), 'test file')} did not run: {some_of(missed, 3)}")
    yield from (Shortfall(about=SELECTION, text=omission) for omission in omissions)

    for how in options.overrides(checkout.folder):
        yield Shortfall(about=CIRCUMSTANCES, text=f"{how} overrides the project's settings")
    if names := seen["stale_installs"]:
        text = f"the tests imported an installed copy of {some_of(names, 3)}, which is out of date"
        yield Shortfall(about=CIRCUMSTANCES, text=f"{text}. Install the project with `-e`")
    if sys.flags.optimize and session.options.get("assertmode") == "plain":
        yield Shortfall(about=CIRCUMSTANCES, text="-O and --assert=plain turn every assert off")


def _deselections(
    session: PytestSession, options: PytestOptions, seen: Observations
) -> Iterator[str]:
    given = [flag for name, flag in DESELECTORS.items() if name in options.caller]
    if given and seen["deselected"]:
        yield f"{' and '.join(given)} left out {count(seen['deselected'], 'test')}"
    if seen["dropped"] and (foreign := options.foreign_flags()):
        yield f"{some_of(foreign)} left out {count(seen['dropped'], 'test')}"
    elif deselectors := ["/".join(Path(file).parts[-2:]) for file in seen["deselectors"]]:
        yield (
            f"the plugin {some_of(deselectors, 3)} left tests out, perhaps by earlier runs or by "
            "the diff. Switch it off for the gate, or select tests by a marker"
        )
    for name, flag in _BY_LAST_RUN.items():
        if session.options.get(name):
            yield f"{flag} picks tests by the last run"


def _uncollected(
    session: PytestSession, options: PytestOptions, checkout: Checkout, inputs: Collection[str]
) -> list[str]:
    """The test files that plain `pytest` in the project folder collects, and this run did not."""
    asked = session.collected_paths()
    usual = _usual_paths(session, options) or [checkout.folder]
    steering = [*options.caller.keys() & {"ignore", "ignore_glob"}, *options.foreign]
    if not steering and all(any(map(path.is_relative_to, asked)) for path in usual):
        return []
    if session.options["pyargs"] and "file_or_dir" not in options.caller:
        return []

    files = [checkout.root / path for path in inputs if lies_in(path, checkout.prefix)]
    left_out = set(files).difference(session.reaches(files, asked, {}))
    missed = filter(
        session.holds_tests, session.reaches(left_out, usual, options.the_projects(steering))
    )
    return [file.relative_to(checkout.root).as_posix() for file in missed]


def importable_modules(checkout: Checkout, paths: Collection[str]) -> dict[str, str]:
    """Return each file by the name that it would be installed under, in a flat or `src` layout."""

    def name(path: str) -> str:
        local = path.removeprefix(f"{checkout.prefix}/").removeprefix("src/")
        return local.removesuffix(".py").removesuffix("/__init__").replace("/", ".")

    modules = (path for path in paths if path.endswith(".py") and lies_in(path, checkout.prefix))
    return {name(path): str(checkout.root / path) for path in modules}


def _usual_paths(session: PytestSession, options: PytestOptions) -> list[Path]:
    rootdir = session.rootdir
    patterns = options.project.get("file_or_dir") or session.ini("testpaths")
    found = (name for p in patterns for name in iglob(p, root_dir=rootdir, recursive=True))  # noqa: PTH207
    return [(rootdir / name).resolve() for name in found]
