"""The gate's place in a pytest session.

It gates from a wrapper around `pytest_cmdline_main`, the last hook to return. Anything earlier
can be overruled: a conftest can reset the exit status, and pytest itself sets some statuses after
`pytest_sessionfinish`.
"""

import errno
import os
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import pytest

from pytest_verel.bus.prose import last_lines
from pytest_verel.errors import VerelError
from pytest_verel.outputs.artifacts import Artifacts
from pytest_verel.outputs.terminal import Screen
from pytest_verel.receipts.keyring import SECRET_VARIABLES, Keyring
from pytest_verel.session.observer import describe_exit_call
from pytest_verel.session.run import Run, StartingPoint
from pytest_verel.system.bytecode import drop_stale_bytecode
from pytest_verel.system.inputs import Checkout
from pytest_verel.system.paths import TEST_FOLDERS

#: Tells a pytest that the tests start which project is being gated around it.
_OUTER_RUN = "VEREL_OUTER_RUN"
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def prepare(config: pytest.Config, parser: pytest.Parser) -> "Gate | None":
    """Clear the way before any of the project's code runs. Returns None inside another gate."""
    rootdir = _rootdir(config)
    if _is_nested(config, rootdir):
        return None
    keyring = Keyring(dict(os.environ))
    config.add_cleanup(_veil(rootdir).close)
    with _as_usage_error():
        chosen = config.known_args_namespace.verel_dir
        artifacts = Artifacts.at(config.invocation_params.dir / chosen if chosen else None, rootdir)
        artifacts.clear()
        checkout = _checkout(rootdir)
        drop_stale_bytecode(checkout.root, set(checkout.inputs()))
    return Gate(config, StartingPoint(parser, checkout, artifacts, keyring, dict(os.environ)))


class Gate:
    def __init__(self, config: pytest.Config, start: StartingPoint) -> None:
        self._config, self._starting_point = config, start
        self._pid = os.getpid()
        self._resources = ExitStack()
        self._run: Run | None = None
        self._first_status = 0
        self._ended_by: str | None = None
        self._interrupted = False

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_cmdline_main(self) -> Generator[None, int, int]:
        if hasattr(self._config, "workerinput"):  # a remote xdist worker
            return (yield)
        with self._resources, _as_usage_error():
            try:
                status = yield
            except (SystemExit, pytest.exit.Exception) as call:
                status = self._note_exit(call)
            if os.getpid() != self._pid:  # a test's forked child, on its way out
                self._resources.pop_all()
                return status
            self._resources.enter_context(_veil(_rootdir(self._config)))  # for graders and hooks
            screen = Screen.of(self._config)
            try:
                if not self._interrupted:
                    run = self._run or self._start()
                    return run.conclude(self._first_status, status, self._ended_by, screen)
            except KeyboardInterrupt:
                self._starting_point.artifacts.clear()
            screen.interrupted()
            return status or pytest.ExitCode.INTERRUPTED

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        if not hasattr(self._config, "workerinput"):
            with _as_usage_error():
                self._start()

    def pytest_report_header(self) -> str | None:
        return self._run.header() if self._run else None

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[Any]) -> None:
        # Its subclasses are pytest's own way to stop, as after a collection error.
        self._interrupted |= excinfo.type is KeyboardInterrupt
        if isinstance(excinfo.value, pytest.exit.Exception):
            self._note_exit(excinfo.value)

    def pytest_internalerror(self, excrepr: object) -> None:
        self._ended_by = f"an internal error of pytest: {last_lines(str(excrepr), 1)}"

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> Generator[None]:
        self._first_status = int(exitstatus)
        if self._run:
            self._run.review_selection(session)
        try:
            yield
        except pytest.exit.Exception as call:
            self._note_exit(call)
            raise

    def _start(self) -> Run:
        self._run = Run(self._config, self._starting_point, self._resources)
        return self._run

    def _note_exit(self, call: BaseException) -> int:
        self._ended_by = describe_exit_call(call)
        status = getattr(call, "returncode", getattr(call, "code", None))
        return status if isinstance(status, int) else 1


def _veil(rootdir: Path) -> ExitStack:
    """Until it is closed, the environment holds no signing secret, and names this run."""
    veil = ExitStack()
    patch = veil.enter_context(pytest.MonkeyPatch.context())
    patch.setenv(_OUTER_RUN, str(rootdir))
    for name in SECRET_VARIABLES:
        patch.delenv(name, raising=False)
    return veil


@contextmanager
def _as_usage_error() -> Iterator[None]:
    try:
        yield
    except VerelError as error:
        raise pytest.UsageError(f"verel: {error}") from None
    except OSError as error:
        if error.errno not in _NO_ROOM:
            raise
        raise pytest.UsageError(
            f"verel: the disk is full, so there is no verdict: {error}"
        ) from None


def _rootdir(config: pytest.Config) -> Path:
    """`-c` moves the rootdir to that file's folder, even if it is `/dev`."""
    here, options = config.invocation_params.dir, config.known_args_namespace
    starts = [here, *(here / path for path in options.file_or_dir)]
    astray = not any(start.resolve().is_relative_to(config.rootpath.resolve()) for start in starts)
    return here if options.inifilename and not options.rootdir and astray else config.rootpath


def _checkout(rootdir: Path) -> Checkout:
    """A `pytest.ini` in `tests/` makes that the rootdir, but the project is the folder above."""
    checkout = Checkout.at(rootdir, os.environ)
    below_root = checkout.upwards()[:-1] if checkout.repository else [checkout.folder]
    for folder in below_root:
        if (folder / "pyproject.toml").exists():
            break
        if folder.name in TEST_FOLDERS:
            return Checkout.at(folder.parent, os.environ)
    return checkout


def _is_nested(config: pytest.Config, rootdir: Path) -> bool:
    """Whether a gate's tests started this pytest, on the same project or with its options."""
    outer = os.environ.get(_OUTER_RUN)
    if outer is None:
        return False
    own = [*map(str, config.invocation_params.args), *config.getini("addopts")]
    implying = ("--verel-stage", "--verel-mutate")
    asks = any(argument == "--verel" or argument.startswith(implying) for argument in own)
    return outer == str(rootdir) or not asks
