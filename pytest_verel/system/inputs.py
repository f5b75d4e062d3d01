"""Which files a verdict is about, and what they held.

The inputs are the tracked and unignored files, or the whole project folder without git. Caches,
virtual environments and the outputs of pytest, coverage and Verel never count.
"""

import hashlib
import os
import re
import stat
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from pytest_verel.errors import VerelError
from pytest_verel.system import input_limits
from pytest_verel.system.git import Repository
from pytest_verel.system.paths import lies_in

#: Receipts record this. Changing what counts needs a new number, and the old rules kept.
RULES_VERSION = 1

_NEVER_INPUTS = re.compile(
    r"""(^|/)(
        __pycache__ | \.git | \.verel | \.venv | \.tox | \.nox | \.hypothesis | \.benchmarks
      | \.(pytest|mypy|ruff|import_linter)_cache | pytest-cache-files-[^/]+ | [^/]+\.egg-info
      | \.coverage(\.(?!toml$)[^/]+)? | \.DS_Store | [^/]+\.verel-draft | [^/]+\.py,cover
    )(/|$)""",
    re.VERBOSE,
)
# These count further down, where they are a test's data.
_COVERAGE_REPORTS = re.compile(r"coverage\.(xml|json|lcov)|htmlcov/.*(?<!\.py)")
_ENVIRONMENT_MARKERS = ("pyvenv.cfg", "conda-meta/history")
_ENVIRONMENT_PARTS = frozenset(
    {"bin", "conda-meta", "etc", "include", "lib", "lib64", "pyvenv.cfg", "scripts", "share"}
)

#: File times are coarse, so a file this young may change again without its times showing it.
_SETTLED_NS = 2_000_000_000


class FileState(NamedTuple):
    sha256: str
    size: int
    modified_ns: int
    changed_ns: int


@dataclass(frozen=True)
class Snapshot:
    """Every input as it was at one moment, by its path from the root."""

    files: Mapping[str, FileState]
    taken_ns: int

    @property
    def digests(self) -> dict[str, str]:
        return {path: state.sha256 for path, state in self.files.items()}

    @property
    def settled(self) -> dict[str, FileState]:
        """The files that cannot change again without their times showing it."""
        horizon = self.taken_ns - _SETTLED_NS
        return {path: state for path, state in self.files.items() if state.changed_ns < horizon}


@dataclass(frozen=True)
class Checkout:
    """A project on disk, and the repository around it if there is one."""

    root: Path
    folder: Path
    repository: Repository | None
    #: Files and folders that this run writes, such as its `--junitxml`.
    outputs: Collection[str] = ()

    @classmethod
    def at(cls, folder: Path, environ: Mapping[str, str]) -> "Checkout":
        folder = folder.resolve()
        repository = Repository.containing(folder, environ)
        return cls(repository.root if repository else folder, folder, repository)

    @cached_property
    def prefix(self) -> str:
        """The project folder, from the root."""
        return self.folder.relative_to(self.root).as_posix()

    def upwards(self) -> list[Path]:
        """Where settings are looked for: the project folder, then each parent up to the root."""
        return [up for up in (self.folder, *self.folder.parents) if up.is_relative_to(self.root)]

    def state_folder(self) -> Path:
        """Where the gate keeps its past: with git, one for all worktrees, safe from `git clean`."""
        repository = self.repository
        return repository.common_folder() / "verel" if repository else self.folder / ".verel"

    def branch(self) -> str | None:
        return self.repository.branch() if self.repository else None

    def records_folder(self) -> Path:
        """Where test selection keeps its records. Each worktree has its own."""
        return (
            self.repository.path("verel/selection")
            if self.repository
            else self.state_folder() / "selection"
        )

    def content_at(self, commit: str | None, path: str) -> bytes | None:
        """Return a file's content in a commit, or None if the file, commit or git is missing."""
        return self.repository.content(commit, path) if self.repository and commit else None

    def inputs(self) -> list[str]:
        if self.repository:
            tracked, untracked = _git_files(self.repository)
        else:
            tracked, untracked = set(), set(_walk(self.root))
        paths = {path for path in tracked | untracked if self.counts(path)}
        for environment in _environments(paths):
            whole = not lies_in(self.prefix, environment)
            inside = {path for path in paths if lies_in(path, environment)}
            paths -= {path for path in inside - tracked if whole or _is_part_of(path, environment)}
            # A marker file is easily planted, so it hides no other file that is committed.
            paths -= {path for path in inside if "site-packages" in path.split("/")}
        input_limits.check_number_of_inputs(len(paths))
        bytecode = (path for path in tracked if path.endswith(".pyc"))
        return sorted(paths.union(p for p in bytecode if _overrules_its_source(self.root / p)))

    def counts(self, path: str) -> bool:
        """Whether the path's name alone lets it be an input."""
        return not (
            _NEVER_INPUTS.search(path)
            or _COVERAGE_REPORTS.fullmatch(path.removeprefix(self.prefix + "/"))
            or any(lies_in(path, output) for output in self.outputs)
        )

    def snapshot(self, earlier: Snapshot | None = None) -> Snapshot:
        """Hash the bytes on disk: git's own ids can differ from them, or be out of date."""
        taken_ns = time.time_ns()
        known = {} if earlier is None else earlier.settled
        paths = self.inputs()
        if earlier is None:
            input_limits.check_size_of_inputs(dict(_sizes(self.root, paths)))
        states = {path: file_state(f"{self.root}/{path}", known.get(path)) for path in paths}
        return Snapshot({path: state for path, state in states.items() if state}, taken_ns)


def file_state(path: Path | str, known: FileState | None = None) -> FileState | None:
    """Hash a file. A link to a file is followed, and any other link is hashed as its text.

    It takes a string too, since making a `Path` takes longer than asking about the file.
    """
    try:
        status = os.lstat(path)
        if stat.S_ISLNK(status.st_mode) and Path(path).is_file():
            status = Path(path).stat()
        times = (status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        if known and known[1:] == times:
            return known
        if stat.S_ISLNK(status.st_mode):
            text = os.fsencode(Path(path).readlink())
            return FileState(hashlib.sha256(text).hexdigest(), *times)
        if not stat.S_ISREG(status.st_mode):
            return None
        digest = hashlib.sha256()
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            while block := file.read(2**16):  # `file_digest` clears 256 kB for each small file
                digest.update(block)
        return FileState(digest.hexdigest(), *times)
    except (FileNotFoundError, NotADirectoryError):  # git still lists a deleted file
        return None
    except OSError as error:
        raise VerelError(
            f"cannot read {path}: {error.strerror}. Make it readable, or have git ignore it."
        ) from error


def is_environment(folder: Path) -> bool:
    return any((folder / marker).exists() for marker in _ENVIRONMENT_MARKERS)


def _sizes(root: Path, paths: Collection[str]) -> Iterator[tuple[str, int]]:
    for path in paths:
        with suppress(OSError):  # which hashing it will explain
            yield path, os.stat(f"{root}/{path}").st_size  # noqa: PTH116


def _overrules_its_source(path: Path) -> bool:
    """Whether it is bytecode that Python runs without checking the source."""
    with suppress(OSError), path.open("rb") as file:
        return file.read(8)[4:] == b"\1\0\0\0"  # "unchecked", in PEP 552
    return False


def _git_files(repository: Repository) -> tuple[set[str], set[str]]:
    """The tracked and the untracked files, those of submodules included."""
    tracked: set[str] = set()
    untracked: set[str] = set()
    for row in repository.listing("ls-files", "-t", "--cached", "--others", "--exclude-standard"):
        tag, path = row.split(" ", 1)
        if tag != "?":
            tracked.add(path)
        elif not path.endswith("/"):
            untracked.add(path)
        elif (repository.root / path / ".git").is_dir():  # a clone, and not another worktree
            untracked |= _nested_files(repository, path.rstrip("/"))
    if ".gitmodules" in tracked:
        for path in [path for path in tracked if (repository.root / path / ".git").exists()]:
            tracked |= _nested_files(repository, path)
    return tracked, untracked


def _nested_files(repository: Repository, folder: str) -> set[str]:
    tracked, untracked = _git_files(Repository(repository.root / folder, repository.environ))
    return {f"{folder}/{name}" for name in tracked | untracked}


def _walk(root: Path) -> Iterator[str]:
    for folder, subfolders, names in os.walk(root):
        here = Path(folder)
        links = [name for name in subfolders if (here / name).is_symlink()]
        subfolders[:] = [name for name in subfolders if not _NEVER_INPUTS.search(name)]
        yield from ((here / name).relative_to(root).as_posix() for name in names + links)


def _environments(paths: Collection[str]) -> list[str]:
    return [
        path.removesuffix(marker).rstrip("/") or "."
        for marker in _ENVIRONMENT_MARKERS
        for path in paths
        if path == marker or path.endswith("/" + marker)
    ]


def _is_part_of(path: str, environment: str) -> bool:
    return PurePosixPath(path).relative_to(environment).parts[0].lower() in _ENVIRONMENT_PARTS
