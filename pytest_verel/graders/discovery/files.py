"""The files of one version of a project, and a command that one of them holds."""

import posixpath
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path, PurePosixPath
from typing import Any

from pytest_verel.system import source, toml_files
from pytest_verel.system.inputs import Checkout

#: Stands for the file names that pre-commit adds to a command.
FILE_NAMES = "$@"


@dataclass(frozen=True)
class Hook:
    """What identifies the environment that pre-commit makes for a hook."""

    repo: str
    rev: str
    packages: tuple[str, ...]


@dataclass(frozen=True)
class Command:
    #: The file that holds it, after those that lead there.
    sources: tuple[str, ...]
    #: From the repository's root, as all paths here are.
    cwd: str
    words: tuple[str, ...] = ()
    variables: Mapping[str, str] = field(default_factory=dict)
    #: False if the project goes on when it fails.
    gates: bool = True
    file_names: tuple[str, ...] | None = None
    hook: Hook | None = None

    def path(self, spelling: str) -> str:
        return posixpath.normpath(posixpath.join(self.cwd, spelling))

    def folder(self, spelling: object) -> str:
        """Return where `cd` leads. A place that we cannot work out is taken to be this one."""
        is_known = isinstance(spelling, str) and spelling[:1] not in "/~" and "$" not in spelling
        return self.path(str(spelling)) if is_known else self.cwd


class Files:
    """A file that cannot be parsed is taken to be empty: its own tool will report that."""

    def __init__(self, names: Collection[str], read: Callable[[str], str], project: str) -> None:
        self.names, self._read, self.project = frozenset(names), read, project
        #: The project folder, then each parent up to the root.
        self.folders = [str(folder) for folder in PurePosixPath(project, "_").parents]
        self._texts: dict[str, str] = {}

    @classmethod
    def on_disk(cls, root: Path, names: Collection[str], project: str) -> "Files":
        return cls(names, lambda path: source.read_text(root / path), project)

    @classmethod
    def of(cls, checkout: Checkout, commit: str | None) -> "Files":
        """Return a commit's, or the working tree's. What git ignores is one person's own."""
        if not (commit and checkout.repository):
            return cls.on_disk(checkout.root, checkout.inputs(), checkout.prefix)
        names = checkout.repository.listing("ls-tree", "-r", "--name-only", commit)
        return cls(
            names, lambda p: source.decode(checkout.content_at(commit, p) or b""), checkout.prefix
        )

    @property
    def read(self) -> set[str]:
        return set(self._texts)

    @cached_property
    def paths(self) -> set[str]:
        """Each file and each folder."""
        found, level = set(), set(self.names)
        while level:
            found |= level
            level = {posixpath.dirname(path) or "." for path in level} - found
        return found

    @cached_property
    def beside_project(self) -> list[str]:
        """The files in the project folder and above it, and in a `requirements/` there."""
        homes = {*self.folders, *(posixpath.normpath(f"{up}/requirements") for up in self.folders)}
        return sorted(name for name in self.names if (name.rpartition("/")[0] or ".") in homes)

    def nearby(self, *names: str) -> Iterator[Command]:
        """Yield an empty command for each such file, in the project folder or above it."""
        for folder in self.folders:
            paths = (posixpath.normpath(f"{folder}/{name}") for name in names)
            yield from (Command((path,), folder) for path in paths if path in self.names)

    def text(self, path: str) -> str:
        if path in self.names and path not in self._texts:
            self._texts[path] = self._read(path)
        return self._texts.get(path, "")

    def toml(self, path: str, *keys: str) -> Any:
        return dig(_toml(self.text(path)), *keys)

    def yaml(self, path: str) -> Any:
        """Every scalar is a string."""
        return _yaml(self.text(path))


def dig(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def is_true(value: object) -> bool:
    return str(value).lower() in ("true", "yes")


@lru_cache(maxsize=32)
def _toml(text: str) -> Any:
    with suppress(ValueError):
        return toml_files.loads(text)
    return None


@lru_cache(maxsize=128)
def _yaml(text: str) -> Any:
    import yaml

    # This loader makes no objects, and unlike the safe one it accepts GitLab's own tags.
    with suppress(yaml.YAMLError, ValueError, RecursionError):
        return yaml.load(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader))  # nosec B506
    return None
