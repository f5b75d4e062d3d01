"""The working tree as the agent last left it. What differs at the next prompt is the person's.

The pre-tool hook imports this module, so it must be quick to load.
"""

from __future__ import annotations

import os
from contextlib import suppress

from verel_hooks.agents.known_project import checksum


class LastSeen:
    """A file of its own, since the hooks of several tool calls run at once."""

    def __init__(self, state_folder: str, project_folder: str, agent: str, session: str) -> None:
        name = checksum(ascii([project_folder, agent, session]).encode())
        self.file = os.path.join(state_folder, "agents", f"{name}.seen")

    def forget(self) -> None:
        """Call it before a tool that may change files. If that is cut short, nothing is known."""
        with suppress(OSError):
            os.unlink(self.file)

    def read(self) -> tuple[str, str] | None:
        """Return the commit and the tree."""
        with suppress(OSError, ValueError), open(self.file, encoding="ascii") as file:
            head, tree = file.read().split()
            return head, tree
        return None

    def write(self, head: str, tree: str) -> None:
        from pathlib import Path

        from pytest_verel.system.files import PRIVATE, write_atomically

        (file := Path(self.file)).parent.mkdir(parents=True, exist_ok=True)
        write_atomically(file, f"{head} {tree}".encode(), mode=PRIVATE)
