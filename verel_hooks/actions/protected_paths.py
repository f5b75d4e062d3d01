"""The files that configure the gate. An agent may change them only with a person's approval."""

import ast
import os
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pytest_verel.system import pytest_settings, source, toml_files
from pytest_verel.system.files import config_home
from pytest_verel.system.inputs import Checkout
from pytest_verel.system.paths import relative

_WHOLE_FILES = re.compile(
    r"""(?<![\w.-])(
        verel-waivers\.toml | \.verel(?![\w.-]) | \.git/(hooks|config|verel|info/exclude)\b
      | \.(claude|gemini)/settings(\.local)?\.json | \.(codex|cursor)/hooks\.json
      | \.codex/config\.toml | \.(claude|codex|cursor|gemini)/verel\b | verel-launch
      | verel_checks\b | verel_invariants\.\w+ | verel-syscalls\.json | (?-i:VERIFIER\.md)
    )""",
    re.VERBOSE | re.IGNORECASE,
)
_HOMES = re.compile(r"\.(git|claude|codex|cursor|gemini)", re.IGNORECASE)
#: Only what these say about us is guarded.
_SHARED_FILES = (*pytest_settings.FILES, "conftest.py", ".pre-commit-config.yaml")
_OUR_WORDS = re.compile(r"(--(no-)?|no:|tool\W+|pytest_)verel[\w-]*([= ][\w./-]+)?|verel-pre\w+")


@dataclass(frozen=True)
class ProtectedPaths:
    project: Checkout

    def holds(self, path: Path) -> bool:
        """Return whether the whole file is protected."""
        keys = Path(os.path.realpath(config_home(os.environ) / "verel"))
        return any(
            _WHOLE_FILES.search(self._name(each))
            or _HOMES.fullmatch(each.name)
            or each.is_relative_to(keys)
            for each in _spellings(path)
        )

    def may_hold(self, path: Path, said: str) -> bool:
        """Return whether a change may touch protected text, when only `said` is known of it."""
        if self.holds(path):
            return True
        return any(
            each.name in _SHARED_FILES
            and (_OUR_WORDS.search(said) or self._policy_of(each.name, each))
            for each in _spellings(path)
        )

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
        if (text := edit(_read(file).replace("\r\n", "\n"))) is None:
            return self.may_hold(path, said)
        return policy_in(name, text) not in (None, self._policy_of(name, file))

    def _policy_of(self, name: str, file: Path) -> list[object]:
        """Return the file's gate settings. If it is broken, use the committed ones."""
        said = policy_in(name, _read(file))
        return (policy_in(name, self._committed(file)) or []) if said is None else said

    def _name(self, path: Path) -> str:
        """Return the path from the root, since the root itself may be in `.claude/worktrees`."""
        return relative(path, self.project.root) or path.as_posix()

    def _committed(self, file: Path) -> str:
        path = relative(file, self.project.root)
        return source.decode((path and self.project.content_at("HEAD", path)) or b"")


def policy_in(name: str, text: str) -> list[object] | None:
    """Return all that a file says about the gate, or None if it is broken and so fails it."""
    if name.endswith(".py"):
        module = source.parse(text)
        hooks = (n for n in ast.walk(module or ast.Pass()) if "pytest_verel" in _name_of(n))
        return None if module is None else [*map(ast.dump, hooks)]
    flags = [found[0] for found in _OUR_WORDS.finditer(re.sub(r"#.*", "", text))]
    if not name.endswith(".toml"):
        return [*flags]
    with suppress(ValueError):
        table = toml_files.tool_table(toml_files.loads(text.removeprefix("\ufeff")), "verel")
        return [*(flag for flag in flags if flag[0] in "-n"), *([table] if table else [])]
    return None


def _name_of(node: ast.AST) -> str:
    return str(getattr(node, "name", None) or getattr(node, "id", ""))


def _spellings(path: Path) -> list[Path]:
    return [Path(os.path.normpath(path)), Path(os.path.realpath(path))]


def _read(file: Path) -> str:
    return source.read_text(file) if file.is_file() else ""
