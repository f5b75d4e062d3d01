"""A stand-in for pytest's terminal writer, for a command that has no session."""

import os
import shutil
import sys
from typing import Any

_STYLES = {"bold": 1, "light": 2, "red": 31, "green": 32, "yellow": 33}


class StdoutWriter:
    width_of_current_line = 0

    def __init__(self) -> None:
        is_wanted = sys.stdout.isatty() or os.environ.get("FORCE_COLOR")
        self._has_colour = is_wanted and not os.environ.get("NO_COLOR")

    def write(self, msg: str, *, flush: bool = False, **markup: bool) -> None:
        codes = ";".join(str(_STYLES[style]) for style, is_on in markup.items() if is_on)
        text = f"\x1b[{codes}m{msg}\x1b[0m" if codes and self._has_colour else msg
        encoding = sys.stdout.encoding or "utf-8"
        print(text.encode(encoding, "backslashreplace").decode(encoding), end="", flush=flush)

    def line(self, s: str = "") -> None:
        self.write(f"{s}\n")

    def sep(self, sepchar: str, title: str, **markup: Any) -> None:
        self.write(
            f"{sepchar} {title} {sepchar}".center(shutil.get_terminal_size().columns, sepchar),
            **markup,
        )
        self.line()

    def flush(self) -> None:
        sys.stdout.flush()
