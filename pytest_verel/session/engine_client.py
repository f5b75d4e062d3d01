"""The session's one way to the rest of the package.

Each function imports what it needs, so that an xdist worker loads neither the engine nor pydantic.
"""

import gc
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pytest_verel.messages.foreign_tests import ForeignSuite
from pytest_verel.messages.pytest_session import PytestSession

if TYPE_CHECKING:
    from pytest_verel.bus.models import Issue
    from pytest_verel.engine.run import Run
    from pytest_verel.engine.startup import StartingPoint
    from pytest_verel.execution.connection_recorder import ConnectionRecorder
    from pytest_verel.memory.library import Memory


def prepare(session: PytestSession, rootdir: Path, resources: ExitStack) -> "Callable[[], Run]":
    """Clear the last result, before any conftest loads. Return the function that starts the run."""
    from pytest_verel.engine import startup

    start: StartingPoint = startup.prepare(session, rootdir, resources)
    with _gc_paused(resources):  # while the process for the tools starts up
        from pytest_verel.engine.run import Run
    return lambda: Run(session, start, resources)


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
    from pytest_verel.graders.mutation import chosen_mutants

    return chosen_mutants.prepare(session, folder)


def is_named(test: str, name: str) -> bool:
    from pytest_verel.system.masking import ids

    return ids.is_named(test, name)


def tracked_files(folder: Path) -> set[Path]:
    """Return what git tracks in the repository around the folder, or without git, the inputs."""
    from pytest_verel.system.inputs import Checkout

    checkout = Checkout.at(folder, os.environ)
    paths = checkout.repository.tracked() if checkout.repository else checkout.inputs()
    return {checkout.root / path for path in paths}


def fact_digest(*arguments: Any, **options: Any) -> str:
    from pytest_verel.bus import fact_words

    return fact_words.fact_digest(*arguments, **options)


def connection_recorder() -> "ConnectionRecorder":
    from pytest_verel.execution.connection_recorder import ConnectionRecorder

    return ConnectionRecorder()


def foreign_suite(fields: Mapping[str, Any], rootdir: Path) -> ForeignSuite:
    from pytest_verel.graders.suites.runner import SuiteRunner

    return SuiteRunner(fields, rootdir)


def look_at(page: dict[str, Any], rootdir: Path) -> "tuple[list[Issue], list[dict[str, Any]]]":
    """Return what a browser finds wrong with the page, and all that it saw as plain data."""
    from pytest_verel.engine import fixture_helpers

    return fixture_helpers.look_at_page(page, rootdir)


def scratch_memory(rootdir: Path, folder: Path) -> "Memory":
    from pytest_verel.engine import fixture_helpers

    return fixture_helpers.scratch_memory(rootdir, folder)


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
        resources.callback(gc.unfreeze)
