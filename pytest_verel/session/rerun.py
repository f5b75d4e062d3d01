"""Start pytest's command again, in place of a process whose tests have run already."""

import atexit
import os
import sys
from pathlib import Path

from pytest_verel.messages.selection import RERUN
from pytest_verel.session.exit_guard import pytest_is_the_program


class Rerun:
    def __init__(self, folder: Path) -> None:
        """Make it before any conftest loads, so that their exit handlers run before ours."""
        is_first = RERUN not in os.environ
        self._folder, self._environ, self._pid = folder, dict(os.environ), os.getpid()
        # A script of the user's is not run twice. On Windows, `exec` would lose the exit status.
        self.is_possible = is_first and os.name == "posix" and _is_pytests_own_command()
        self.is_wanted = False
        if self.is_possible:
            atexit.register(self._at_exit)

    def _at_exit(self) -> None:
        if self.is_wanted and os.getpid() == self._pid:
            sys.stdout.flush()
            os.chdir(self._folder)
            command = [sys.executable, *sys.orig_argv[1:]]
            os.execve(sys.executable, command, {**self._environ, RERUN: "1"})  # nosec B606


def _is_pytests_own_command() -> bool:
    script = Path(sys.argv[0])
    is_pytests = script.name in ("pytest", "py.test") or script.parent.name == "pytest"
    return is_pytests and pytest_is_the_program()
