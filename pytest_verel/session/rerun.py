"""Start pytest's command again, in place of a process whose tests have run already."""

import atexit
import os
import subprocess
import sys
from pathlib import Path

from pytest_verel.messages.selection import ALL_TESTS, RERUN
from pytest_verel.session.exit_guard import pytest_is_the_program


class Rerun:
    def __init__(self, folder: Path) -> None:
        """Make it before any conftest loads, so that their exit handlers run before ours."""
        is_last = os.environ.get(RERUN) == ALL_TESTS
        self._folder, self._environ, self._pid = folder, dict(os.environ), os.getpid()
        self.is_possible = not is_last and _is_pytests_own_command()
        #: The value of `RERUN` for the next pytest, if there is to be one.
        self.wanted: str | None = None
        if self.is_possible:
            atexit.register(self._at_exit)

    def _at_exit(self) -> None:
        if self.wanted and os.getpid() == self._pid:
            sys.stdout.flush()
            os.chdir(self._folder)
            command = [sys.executable, *sys.orig_argv[1:]]
            environ = {**self._environ, RERUN: self.wanted}
            if os.name == "nt":  # where `exec` would lose the exit status
                os._exit(subprocess.call(command, env=environ))  # nosec B603
            os.execve(sys.executable, command, environ)  # nosec B606


def _is_pytests_own_command() -> bool:
    """A script of the user's is not run twice."""
    script = Path(sys.argv[0])
    is_pytests = script.name in ("pytest", "py.test") or script.parent.name == "pytest"
    return is_pytests and pytest_is_the_program()
