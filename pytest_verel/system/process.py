"""The one way to run a tool: it never outlives us, and neither do its children."""

import os
import select
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from typing_extensions import Self

from pytest_verel.errors import ToolError
from pytest_verel.messages.text import last_lines
from pytest_verel.system import input_limits
from pytest_verel.system.files import remove_folder

SHELL = ["cmd", "/c"] if sys.platform == "win32" else ["/bin/sh", "-c"]
# After SIGKILL or os._exit() no code of ours runs, but the kernel still closes our pipes.
# This shell leads the child's process group, waits for that, and takes the group down.
_WATCHDOG = ["/bin/sh", "-c", "trap '' INT; read -r _; kill -s KILL 0"]
# The shell gives a background job no stdin, unless it is handed over by another number.
_ORPHANING = ["/bin/sh", "-c", 'exec 3<&0; "$@" <&3 3<&- &', "sh"]
# Twice, since a dying tool may still be writing there.
_SWEEPER = ["/bin/sh", "-c", 'read -r _ || { rm -rf -- "$1"; sleep 1; rm -rf -- "$1"; }', "sh"]


class Child:
    """A process that ends, with all that it started, when it is closed or when we die."""

    def __init__(
        self,
        command: Sequence[str],
        *,
        cwd: Path,
        env: Mapping[str, str],
        stdout: IO[bytes] | None,
        stderr: IO[bytes] | None,
        stdin: IO[bytes] | None = None,
        descriptors: Sequence[int] = (),
    ) -> None:
        self._watchdog = None if sys.platform == "win32" else _start_watchdog()
        try:
            self._process = subprocess.Popen(
                command,
                cwd=cwd,
                env=env,
                stdin=stdin or subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                pass_fds=descriptors,
                **(_in_group(self._watchdog.pid) if self._watchdog else {}),
            )
        except OSError as error:
            self._end_watchdog()
            raise ToolError(f"cannot start {command[0]}: {error.strerror}") from error

    @property
    def pid(self) -> int:
        return self._process.pid

    def wait(self, timeout: float | None) -> int | None:
        """The exit status, or None if the process is still running after `timeout` seconds."""
        if timeout is not None and self._process.returncode is None:
            timeout = 0 if _sleep_until_exit(self.pid, timeout) else timeout
        with suppress(subprocess.TimeoutExpired):
            return self._process.wait(timeout)
        return None

    def interrupt(self) -> None:
        """Pass on a Ctrl-C, which the terminal delivers to our process group only."""
        if self._watchdog:
            os.killpg(self._watchdog.pid, signal.SIGINT)

    def kill(self) -> None:
        """Kill the process group. Unlike `close`, it can be called from another thread."""
        with suppress(OSError):
            if leader := self._watchdog:
                os.killpg(leader.pid, signal.SIGKILL)
            self._process.kill()

    def close(self) -> None:
        self._end_watchdog()
        self._process.kill()
        self._process.wait()

    def _end_watchdog(self) -> None:
        watchdog, self._watchdog = self._watchdog, None
        if watchdog:
            with suppress(ProcessLookupError, PermissionError):  # the group is gone already
                os.killpg(watchdog.pid, signal.SIGKILL)
            watchdog.communicate()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class Orphan:
    """A process of ours that is not our child. It must end when dismissed, or its stdin closes."""

    def __init__(
        self, command: Sequence[str], cwd: Path, env: Mapping[str, str], log: IO[bytes] | int
    ) -> None:
        self._launcher = subprocess.Popen(
            command if sys.platform == "win32" else [*_ORPHANING, *command],
            cwd=cwd,
            env=env,
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            start_new_session=True,
        )
        if sys.platform != "win32":
            self._launcher.wait()

    def has_ended(self, within: float = 0) -> bool:
        if sys.platform == "win32":
            return self._launcher.poll() is not None
        assert self._launcher.stdout
        closing = select.poll()
        closing.register(self._launcher.stdout, select.POLLHUP)
        return bool(closing.poll(1000 * within))

    def nudge(self) -> None:
        assert self._launcher.stdin
        with suppress(OSError):
            self._launcher.stdin.write(b"\n")

    def dismiss(self) -> None:
        with suppress(OSError), self._launcher:
            self.nudge()
            self.has_ended(within=5)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A temporary folder that is removed even if we are killed."""
    # Not mkdtemp: the sweeper must know the name before there is anything to leave behind.
    folder = Path(tempfile.gettempdir()).resolve() / f"verel-{os.urandom(6).hex()}"
    with ExitStack() as stack:
        if sys.platform != "win32":
            env = {"PATH": os.environ.get("PATH", "") + os.pathsep + os.defpath}
            sweeper = Orphan([*_SWEEPER, str(folder)], Path("/"), env, subprocess.DEVNULL)
            stack.callback(sweeper.dismiss)
        folder.mkdir(0o700)
        stack.callback(remove_folder, folder)
        owner = os.getpid()
        try:
            yield folder
        finally:
            if os.getpid() != owner:  # a test's forked child, on its way out
                stack.pop_all()


def _sleep_until_exit(pid: int, timeout: float) -> bool:
    """Wait without polling, which is up to 50 ms late. Return False if the system cannot."""
    try:
        descriptor = os.pidfd_open(pid)
    except (AttributeError, OSError):
        return False
    try:
        ending = select.poll()
        ending.register(descriptor, select.POLLIN)
        ending.poll(min(max(1000 * timeout, 0), 2**31 - 1))
    finally:
        os.close(descriptor)
    return True


def _in_group(leader: int) -> dict[str, Any]:
    if sys.version_info >= (3, 11):
        return {"process_group": leader}
    return {"preexec_fn": lambda: os.setpgid(0, leader)}


def _start_watchdog() -> "subprocess.Popen[bytes]":
    quiet = subprocess.DEVNULL
    return subprocess.Popen(
        _WATCHDOG, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, cwd="/", **_in_group(0)
    )


def run(
    command: Sequence[str], *, cwd: Path, env: Mapping[str, str], timeout: float
) -> subprocess.CompletedProcess[str] | None:
    """Run a command to its end. Returns None if it had to be stopped after `timeout` seconds."""
    # Files, not pipes: a grandchild that holds a pipe open would keep us waiting.
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        with Child(command, cwd=cwd, env=env, stdout=stdout, stderr=stderr) as child:
            status = child.wait(timeout)
        if status is None:
            return None
        return subprocess.CompletedProcess(command, status, written(stdout), written(stderr))


def run_to_the_end(
    command: Sequence[str], *, cwd: Path, env: Mapping[str, str], given: bytes = b""
) -> tuple[int, str]:
    """Run a command that must not be left half done. It finishes even if we are killed."""
    with tempfile.TemporaryFile() as stdin, tempfile.TemporaryFile() as output:
        stdin.write(given)
        stdin.seek(0)
        process = subprocess.Popen(
            command,
            cwd=cwd,
            env=env,
            stdin=stdin,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        while process.returncode is None:
            with suppress(KeyboardInterrupt):  # it is too late, and the caller must learn that
                process.wait()
        return process.returncode, written(output).strip()


def written(output: IO[bytes]) -> str:
    """All that a child wrote to a file."""
    return input_limits.TOOL_OUTPUT.read_from(output, "its output").decode(
        "utf-8", "surrogateescape"
    )


def last_words(log: Path, lines: int = 10) -> str:
    """The end of a child's log, however long that is."""
    with suppress(FileNotFoundError), log.open("rb") as file:
        file.seek(max(log.stat().st_size - 20_000, 0))
        return last_lines(file.read().decode("utf-8", "replace"), lines)
    return ""


def describe_exit(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    return f"was killed by signal {-status} ({signal.strsignal(-status)})"
