"""Paths as reports spell them, from the root and with forward slashes, and what their names say."""

import os
import re
from contextlib import suppress
from pathlib import Path, PurePosixPath

from pytest_verel.messages.patterns import lazy_pattern

TEST_FOLDERS = frozenset({"test", "tests", "testing"})
_NOT_SHIPPED = frozenset(
    {
        *("test", "tests", "example", "examples", "script", "scripts"),
        *("build", "dist", ".eggs"),
        *("env", "venv", ".env", "site-packages", "node_modules"),
    }
)
_MIGRATION = lazy_pattern(
    r"^class Migration\(.*Migration\b|^down_revision\b(?s:.*)^(async )?def upgrade", re.MULTILINE
)


def relative(path: Path, root: Path) -> str | None:
    """The path as reports spell it, or None if it lies outside `root`."""
    spelling, start = os.path.normpath(path), f"{root}{os.sep}"
    if spelling.startswith(start) and root.name:  # the usual case, and pathlib is slow at it
        return spelling.removeprefix(start).replace(os.sep, "/")
    # Tools resolve the links that lead to a project, but a link inside it is a name of its own.
    plain = Path(spelling)
    if not plain.is_relative_to(root):
        with suppress(ValueError):  # no file can have this name
            plain = Path(os.path.realpath(path.parent), path.name)
    return plain.relative_to(root).as_posix() if plain.is_relative_to(root) else None


def lies_in(path: str, folder: str) -> bool:
    """Whether `path` is `folder` or below it. The root is `.`."""
    return folder in (".", path) or path.startswith(folder + "/")


def is_source(path: str) -> bool:
    return path.endswith((".py", ".pyi", ".pyx", ".ipynb", ".pth"))


def is_test(path: str) -> bool:
    """Whether the file is named as tests usually are."""
    return bool(re.fullmatch(r"test_.*|.*_tests?|tests?|conftest", PurePosixPath(path).stem))


def is_shipped(path: str) -> bool:
    """Whether the file lies outside test, example, script, build and environment folders."""
    return _NOT_SHIPPED.isdisjoint(PurePosixPath(path).parts[:-1])


def is_migration(path: str, text: str) -> bool:
    """Whether the file is Django's or Alembic's, wherever it lies, or a numbered migration."""
    file = PurePosixPath(path)
    is_numbered = "migrations" in file.parts and file.stem[:1].isdigit()
    is_runner = file.name == "env.py" and "run_migrations(" in text
    return is_numbered or is_runner or bool(_MIGRATION.search(text))


def typed(path: str) -> Path:
    """Expand `~` in a path that a user typed. Unlike `Path.expanduser`, it never raises."""
    return Path(os.path.expanduser(path))  # noqa: PTH111
