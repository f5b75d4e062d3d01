"""What a file that we share with others, such as `pyproject.toml`, says about the gate."""

import ast
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_verel.system import source, toml_files
from pytest_verel.system.paths import relative

if TYPE_CHECKING:
    from verel_hooks.actions.protected_paths import Home

_OUR_WORDS = re.compile(r"(--(no-)?|no:|tool\W+|pytest_)verel[\w-]*([= ][\w./-]+)?|verel-pre\w+")


def are_in_play(project: "Home", file: Path, said: str) -> bool:
    """Return whether the file has any, or a change of which only `said` is known names one."""
    return bool(_OUR_WORDS.search(said) or _policy_of(project, file.name, file))


def are_changed_by(
    project: "Home", name: str, file: Path, edit: Callable[[str], str | None]
) -> bool | None:
    """Return None if the edit's result cannot be told."""
    if (text := edit(_read(file).replace("\r\n", "\n"))) is None:
        return None
    return _policy_in(name, text) not in (None, _policy_of(project, name, file))


def slots_file_of(folder: Path) -> Path | None:
    """Return the file of memory's slots that this folder's `pyproject.toml` names."""
    with suppress(ValueError):
        match _our_table(_read(folder / "pyproject.toml")):
            case {"memory": {"slots_file": str(name)}}:
                return (folder / name).resolve()
    return None


def _policy_of(project: "Home", name: str, file: Path) -> list[object]:
    """Return the file's gate settings. If it is broken, use the committed ones."""
    if (said := _policy_in(name, _read(file))) is not None:
        return said
    path = relative(file, project.root)
    committed = source.decode((path and project.content_at("HEAD", path)) or b"")
    return _policy_in(name, committed) or []


def _policy_in(name: str, text: str) -> list[object] | None:
    """Return all that a file says about the gate, or None if it is broken and so fails it."""
    if name.endswith(".py"):
        module = source.parse(text)
        hooks = (n for n in ast.walk(module or ast.Pass()) if "pytest_verel" in _name_of(n))
        return None if module is None else [*map(ast.dump, hooks)]
    flags = [found[0] for found in _OUR_WORDS.finditer(re.sub(r"#.*", "", text))]
    if not name.endswith(".toml"):
        return [*flags]
    with suppress(ValueError):
        table = _our_table(text)
        return [*(flag for flag in flags if flag[0] in "-n"), *([table] if table else [])]
    return None


def _name_of(node: ast.AST) -> str:
    return str(getattr(node, "name", None) or getattr(node, "id", ""))


def _our_table(text: str) -> object:
    return toml_files.tool_table(toml_files.loads(text.removeprefix("\ufeff")), "verel")


def _read(file: Path) -> str:
    return source.read_text(file) if file.is_file() else ""
