"""The files that configure the gate. An agent may change them only with a person's approval."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from pathlib import Path

from pytest_verel.messages.patterns import lazy_pattern
from pytest_verel.system import pytest_settings
from pytest_verel.system.files import config_home
from pytest_verel.system.paths import relative

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Protocol

    from pytest_verel.system.git import Repository

    class Home(Protocol):
        """As much of a `Checkout` as it takes to judge a tool call."""

        @property
        def root(self) -> Path: ...
        @property
        def repository(self) -> Repository | None: ...
        def content_at(self, commit: str | None, path: str) -> bytes | None: ...


_WHOLE_FILES = lazy_pattern(
    r"""(?<![\w.-])(
        verel-waivers\.toml | \.verel(?![\w.-]) | \.git/(hooks|config|verel|info/exclude)\b
      | \.(claude|gemini)/settings(\.local)?\.json | \.(codex|cursor)/hooks\.json
      | \.codex/config\.toml | \.(claude|codex|cursor|gemini)/verel\b | verel-launch
      | \.github/hooks(?![\w.-]) | \.(github/)?copilot/settings(\.local)?\.json
      | verel_checks\b | verel_invariants\.\w+ | verel-syscalls\.json | (?-i:VERIFIER\.md)
    )""",
    re.VERBOSE | re.IGNORECASE,
)
_HOMES = lazy_pattern(r"\.(git|claude|codex|cursor|gemini)", re.IGNORECASE)
#: Only what these say about us is guarded.
_SHARED_FILES = (*pytest_settings.FILES, "conftest.py", ".pre-commit-config.yaml")


class ProtectedPaths:
    def __init__(self, project: Home) -> None:
        self.project = project

    def holds(self, path: Path) -> bool:
        """Return whether the whole file is protected."""
        keys = Path(os.path.realpath(config_home(os.environ) / "verel"))
        return any(
            _WHOLE_FILES.search(self._name(each))
            or _HOMES.fullmatch(each.name)
            or each.is_relative_to(keys)
            or self._declares_slots(each)
            for each in _spellings(path)
        )

    def may_hold(self, path: Path, said: str) -> bool:
        """Return whether a change may touch protected text, when only `said` is known of it."""
        if self.holds(path):
            return True
        if not (shared := [each for each in _spellings(path) if each.name in _SHARED_FILES]):
            return False
        from verel_hooks.actions import gate_settings  # late: it loads two parsers

        return any(gate_settings.are_in_play(self.project, file, said) for file in shared)

    def is_named_in(self, code: str, cwd: Path) -> bool:
        """Return whether inline code, as for `python -c`, names a protected file."""
        named = re.findall(r"[\w./-]+", code)
        files = {cwd / name for name in named if name.endswith(_SHARED_FILES)}
        return bool(_WHOLE_FILES.search(code)) or any(self.may_hold(file, code) for file in files)

    def is_changed_by(self, path: Path, edit: Callable[[str], str | None], said: str) -> bool:
        """Return whether an edit changes protected text. `edit` gives the new text, or None."""
        file = _spellings(path)[-1]
        name = next((each.name for each in _spellings(path) if each.name in _SHARED_FILES), None)
        if self.holds(path) or name is None:
            return self.holds(path)
        from verel_hooks.actions import gate_settings

        is_changed = gate_settings.are_changed_by(self.project, name, file, edit)
        return self.may_hold(path, said) if is_changed is None else is_changed

    def _declares_slots(self, file: Path) -> bool:
        """Return whether it is a `slots_file`, which says what only a person may change."""
        if file.suffix != ".toml" or file.name in _SHARED_FILES:
            return False
        from verel_hooks.actions import gate_settings

        homes = (each for each in file.parents if each.is_relative_to(self.project.root))
        return file.resolve() in map(gate_settings.slots_file_of, {self.project.root, *homes})

    def _name(self, path: Path) -> str:
        """Return the path from the root, since the root itself may be in `.claude/worktrees`."""
        return relative(path, self.project.root) or path.as_posix()


def _spellings(path: Path) -> list[Path]:
    return [Path(os.path.normpath(path)), Path(os.path.realpath(path))]
