"""The session's one way to the rest of the package.

Each function imports what it needs, so that an xdist worker loads neither the engine nor pydantic.
Where we are installed apart from the project, `_engine` imports in a process of our own
interpreter. What is imported plainly here must need nothing but the standard library.
"""

import gc
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import pytest_verel
from pytest_verel.errors import VerelError
from pytest_verel.messages.foreign_tests import ForeignSuite
from pytest_verel.messages.pytest_session import PytestSession
from pytest_verel.session.exit_guard import pytest_is_the_program
from pytest_verel.system.interpreters import PROJECT_PYTHON, safe_python

if TYPE_CHECKING:
    from pytest_verel.bus.models import Issue
    from pytest_verel.engine.run import Run
    from pytest_verel.execution.connection_recorder import ConnectionRecorder
    from pytest_verel.memory.library import Memory
    from pytest_verel.messages.link import Link


def prepare(
    session: PytestSession, rootdir: Path, resources: ExitStack
) -> "tuple[Callable[[], Run], bool]":
    """Clear the last result, before any conftest loads.

    Return the function that starts the run, and whether the run records what its tests depend on.
    """
    if named := os.environ.get(PROJECT_PYTHON):  # whatever it names, the tests run here
        os.environ[PROJECT_PYTHON] = sys.executable
        resources.callback(os.environ.update, {PROJECT_PYTHON: named})
    theirs = _engine("contextlib").ExitStack()
    resources.callback(_close, theirs)
    with _gc_paused(resources):
        start = _engine("pytest_verel.engine.startup").prepare(session, rootdir, theirs)
        # Imported while the process for the tools starts up.
        run = partial(_engine("pytest_verel.engine.run").Run, session, start, theirs)
    return run, start.records is not None


@cache
def public(home: str, name: str) -> object:
    """Return what stands for one of the package's public names in the project's interpreter."""
    from pytest_verel.messages.link import COMMON_MODULES
    from pytest_verel.messages.remote_objects import RemoteName

    if (module := f"pytest_verel.{home}") in COMMON_MODULES:
        return getattr(import_module(module), name)
    members = {"__module__": "pytest_verel", "_find": lambda: getattr(_engine(module), name)}
    return RemoteName(name, (), members)


def masked(text: str, *environs: Mapping[str, str]) -> str:
    from pytest_verel.system.masking import Redactor

    return Redactor.of(*environs).text(text)


def masked_test_id(test: str, environ: Mapping[str, str]) -> str:
    from pytest_verel.system.masking import Redactor

    return Redactor.of(environ).test_id(test)


def line_masker() -> Callable[[str], str]:
    """Return the function itself, which may be needed while a test has mocked `open` or imports."""
    from pytest_verel.system import masking

    return masking.masked


def prepare_mutants(session: PytestSession, folder: Path) -> Callable[[], None]:
    chosen_mutants = _engine("pytest_verel.graders.mutation.chosen_mutants")
    return cast("Callable[[], None]", chosen_mutants.prepare(session, folder))


def is_named(test: str, name: str) -> bool:
    from pytest_verel.system.masking import ids

    return ids.is_named(test, name)


def tracked_files(folder: Path) -> set[Path]:
    """Return what git tracks in the repository around the folder, or without git, the inputs."""
    checkout = _engine("pytest_verel.system.inputs").Checkout.at(folder, dict(os.environ))
    root, repository = checkout.root, checkout.repository
    return {root / path for path in (repository.tracked() if repository else checkout.inputs())}


def fact_digest(*arguments: Any, **options: Any) -> str:
    from pytest_verel.bus import fact_words

    return fact_words.fact_digest(*arguments, **options)


def connection_recorder() -> "ConnectionRecorder":
    from pytest_verel.execution.connection_recorder import ConnectionRecorder

    return ConnectionRecorder()


def foreign_suite(fields: Mapping[str, Any], rootdir: Path) -> ForeignSuite:
    runner = _engine("pytest_verel.graders.suites.runner")
    return cast(ForeignSuite, runner.SuiteRunner(fields, rootdir))


def look_at(page: dict[str, Any], rootdir: Path) -> "tuple[list[Issue], list[dict[str, Any]]]":
    """Return what a browser finds wrong with the page, and all that it saw as plain data."""
    issues, looks = _engine("pytest_verel.engine.fixture_helpers").look_at_page(page, rootdir)
    return issues, looks


def scratch_memory(rootdir: Path, folder: Path) -> "Memory":
    helpers = _engine("pytest_verel.engine.fixture_helpers")
    return cast("Memory", helpers.scratch_memory(rootdir, folder))


def _engine(module: str) -> Any:
    if (python := pytest_verel._engine_python) is None:
        return import_module(module)
    return _link(python, os.getpid()).module(module)


@cache
def _link(python: str, pid: int) -> "Link":
    """A fork of this process gets an engine of its own."""
    from pytest_verel.session import engine_process

    return engine_process.start(safe_python(python))


def _close(resources: ExitStack) -> None:
    with suppress(VerelError):  # the engine has died, and all that it held has gone with it
        resources.close()


@contextmanager
def _gc_paused(resources: ExitStack) -> Iterator[None]:
    """Our imports double the live objects, and every full collection would walk them all."""
    if not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
        if not pytest_is_the_program():  # or else Python's last collections are spared them too
            resources.callback(gc.unfreeze)
