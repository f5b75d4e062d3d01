"""The one way to copy a project: its working tree, a commit, or what is about to be committed."""

import os
import re
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path, PurePosixPath

from typing_extensions import Self

from pytest_verel.errors import GitError
from pytest_verel.execution import scratch_repository
from pytest_verel.execution.child.copy_on_write import replace_link
from pytest_verel.execution.git_content import Content, committed
from pytest_verel.execution.ignored_files import Use, add_ignored, link, link_like
from pytest_verel.system.committed_files import CommittedFiles, FileContent
from pytest_verel.system.git import SUBMODULE, SYMLINK, Repository, TreeEntry
from pytest_verel.system.ignored import ignored_paths
from pytest_verel.system.inputs import Checkout
from pytest_verel.system.paths import relative
from pytest_verel.system.process import scratch_folder
from pytest_verel.system.threads import in_background

#: For each folder above the root that a copy has too, the most entries that are linked there.
_MAX_NEIGHBOURS = (2000, 200, 200)


class ProjectCopy:
    """A scratch copy of the project. Making one only reads the original."""

    def __init__(self, original: Checkout, home: Path) -> None:
        self.original = original
        #: The scratch folder that holds the copy.
        self.home = home
        # The same names, since the root's can be that of a package.
        names = original.root.parts[1:][-len(_MAX_NEIGHBOURS) :] or ["root"]
        self.root = home.joinpath("tree", *names)
        self.root.mkdir(parents=True)
        self.checkout = Checkout(self.root, self.root / original.prefix, None)
        #: The inputs that it was made with, unless it is of some `Content`.
        self.files: Collection[str] = ()

    @classmethod
    def of_working_tree(
        cls, original: Checkout, inputs: Collection[str], home: Path, use: Use = Use.TESTS
    ) -> Self:
        """Copy the inputs. A copy for tests gets a repository, since some tests call git."""
        copy, real = cls(original, home), original.repository
        ignored = in_background(lambda: ignored_paths(original))
        git = None
        if real and use is Use.TESTS:
            git = in_background(lambda: scratch_repository.like(real, copy.root))
        for path in inputs:
            with suppress(PermissionError, FileNotFoundError):
                copy._copy_input(path)
        copy.files = inputs
        if git:
            git.result()
        copy._add_surroundings(ignored.result(), use)
        return copy

    @classmethod
    def of_commit(cls, original: Checkout, commit: str, home: Path, use: Use) -> Self:
        """Copy a commit, with no `.git`. It reads blobs, since `git archive` leaves some out."""
        assert original.repository
        copy = cls(original, home)
        paths = copy._export(original.repository, commit, "", use)
        copy.files = [*filter(original.counts, paths)]
        copy._add_surroundings(ignored_paths(original), use)
        return copy

    @classmethod
    @contextmanager
    def of_content(
        cls, original: Checkout, content: Content, use: Use, differing: Collection[str] = ()
    ) -> Iterator[Self]:
        """Check the content out in a new repository. The working tree differs at `differing`."""
        with scratch_folder() as home:
            copy = cls(original, home)
            repository = _check_out(original, content, copy.root, use, differing)
            copy.checkout = replace(copy.checkout, repository=repository, outputs=original.outputs)
            copy._add_surroundings([], use)
            yield copy

    def add_bytecode(self, paths: Collection[str]) -> None:
        """Copy that of these modules. pytest's own is left, since it may name the original file."""
        for folder in {PurePosixPath(path).parent for path in paths if path.endswith(".py")}:
            for file in (self.original.root / folder).glob("__pycache__/*.pyc"):
                source = folder / f"{file.name.partition('.')[0]}.py"
                if str(source) in paths and "-pytest-" not in file.name:
                    with suppress(OSError):  # another run has replaced it
                        self.write(f"{folder}/__pycache__/{file.name}", file.read_bytes())

    def write(self, path: str, content: bytes, mode: int | None = None) -> None:
        file = self.place(path)
        if mode is None and file.is_file():
            mode = file.stat().st_mode
        file.unlink(missing_ok=True)  # never through a link
        file.write_bytes(content)
        if mode is not None:
            file.chmod(mode)

    def write_entry(
        self, entry: TreeEntry, content: FileContent, folder: str = "", use: Use = Use.TESTS
    ) -> None:
        """Write a file or a link of a commit, where the copy has none."""
        path, mode = folder + entry.path, int(entry.mode[-3:], 8)
        if isinstance(content, bytes) and entry.mode == SYMLINK:
            link(self.place(path), Path(os.fsdecode(content)))
        elif isinstance(content, bytes):
            self.write(path, content, mode)
        elif use is not Use.COMMANDS and content.stat().st_size > use.value[0]:
            link(self.place(path), content)
        else:
            self.write(path, b"", mode)
            shutil.copyfile(content, self.place(path))

    def remove(self, path: str) -> None:
        """Remove a file, and the folders left empty, which would still be namespace packages."""
        with suppress(OSError):
            try:
                self.place(path).unlink(missing_ok=True)
            finally:
                for folder in PurePosixPath(path).parents[:-1]:
                    (self.root / folder).rmdir()

    def place(self, path: str) -> Path:
        """Return the file at this path, after making its folders. None of them leads outside."""
        for name in reversed(PurePosixPath(path).parents[:-1]):
            folder = self.root / name
            if folder.is_symlink() and not relative(folder.resolve(), self.root):
                replace_link(str(folder))
            if not folder.is_dir():
                folder.unlink(missing_ok=True)
                folder.mkdir()
        return self.root / path

    def _copy_input(self, path: str) -> None:
        source, root = self.original.root / path, self.original.root
        is_plain = not source.is_symlink()
        # A link to an outside file stands for that file's bytes, as in a receipt.
        if source.is_file() and (is_plain or relative(source.resolve(), root) is None):
            if source.stat().st_size > Use.TESTS.value[0]:
                link(self.place(path), source)
            else:
                shutil.copy2(source, self.place(path))
        elif not is_plain:
            link_like(source, self.place(path), root, self.root)

    def _export(self, repository: Repository, commit: str, folder: str, use: Use) -> list[str]:
        tree, paths = repository.tree(commit), []
        if any(".." in entry.path.split("/") for entry in tree):
            raise GitError(f"the commit {commit} names a path outside the repository")
        for entry, inner in _submodules(repository, tree):
            paths += self._export(inner, entry.object_id, f"{folder}{entry.path}/", use)
        files = [entry for entry in tree if entry.mode != SUBMODULE]
        for entry, content in CommittedFiles(repository, commit, files).read(files):
            self.write_entry(entry, content, folder, use)
        return paths + [folder + entry.path for entry in files]

    def _add_surroundings(self, ignored: Collection[str], use: Use) -> None:
        """Add ignored files, and links to the root's neighbours, for paths like `../common`."""
        root = self.original.root
        add_ignored(root, ignored, self.root, use)
        for real, own, most in zip(root.parents, self.root.parents, _MAX_NEIGHBOURS, strict=False):
            with suppress(OSError):
                for neighbour in islice(real.iterdir(), most):
                    if neighbour.name != ".git" and not self.home.is_relative_to(neighbour):
                        link(own / neighbour.name, neighbour)


def _check_out(
    original: Checkout, content: Content, root: Path, use: Use, differing: Collection[str] = ()
) -> Repository:
    assert original.repository
    real = original.repository
    copy = scratch_repository.holding(real, content, root)
    tree = real.tree(content.tree) if (root / ".gitmodules").exists() else []
    for entry, inner in _submodules(real, tree):
        submodule = Checkout(inner.root, inner.root, inner)
        _check_out(submodule, committed(inner, entry.object_id), root / entry.path, use)

    ignored = ignored_paths(original)
    if any(Path(path).name == ".gitignore" for path in differing):
        ignored = scratch_repository.still_ignored(real, copy, ignored)
    add_ignored(original.root, ignored, root, use)
    # A rule for a folder does not match a link to one.
    patterns = (re.sub(r"([\\*?\[ ])", r"\\\1", path) for path in ignored)
    with (root / ".git/info/exclude").open("ab") as exclude:
        exclude.writelines(b"\n/" + os.fsencode(pattern) for pattern in patterns)
    return copy


def _submodules(
    repository: Repository, tree: Collection[TreeEntry]
) -> Iterator[tuple[TreeEntry, Repository]]:
    """Yield the submodules that are checked out."""
    for entry in tree:
        if entry.mode == SUBMODULE and (repository.root / entry.path / ".git").exists():
            yield entry, Repository(repository.root / entry.path, repository.environ)
