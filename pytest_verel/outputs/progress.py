"""Show progress while the gate waits for a slow grader."""

import sys
from collections.abc import Mapping

from pytest_verel.messages.pytest_session import Writer

_DELAY_SECONDS = 1
_LOG_EVERY_SECONDS = 15
_REDRAW_SECONDS = 0.2
_BAR_WIDTH = 20


class Progress:
    """On a terminal, one line that is redrawn. In a log, a new line now and then."""

    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._live = sys.stdout.isatty()
        self._shown = ""
        self._due: float = _DELAY_SECONDS

    def show(self, graders: Mapping[str, tuple[int, int] | None], waited: float) -> None:
        """Show the pending graders, each with its steps done and in total, if it knows them."""
        if waited < self._due:
            return
        self._due += _REDRAW_SECONDS if self._live else _LOG_EVERY_SECONDS
        if not self._shown and self._writer.width_of_current_line:  # pytest's last dots
            self._writer.line()
        names = (f"{name} {_bar(*steps)}" if steps else name for name, steps in graders.items())
        text = f"verel: waiting for {', '.join(names)} ({waited:.0f}s)"
        self._writer.write(
            f"\r{text:{len(self._shown)}}" if self._live else f"{text}\n", flush=True
        )
        self._shown = text

    def clear(self) -> None:
        if self._live and self._shown:
            self._writer.write(f"\r{' ' * len(self._shown)}\r", flush=True)
        self._shown, self._due = "", _DELAY_SECONDS


def _bar(done: int, total: int) -> str:
    return f"[{'#' * (_BAR_WIDTH * done // max(total, 1)):{_BAR_WIDTH}}] {done}/{total}"
