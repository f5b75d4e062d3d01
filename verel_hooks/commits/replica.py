"""A scratch repository that has some content checked out, and borrows the real one's objects.

Nothing is stashed, and the real index and working tree are only read, so a kill loses nothing.
`git worktree` would leave an entry behind in the real repository, and share its refs with tests.
"""

import os
import re
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from pytest_verel.errors import GitError
from pytest_verel.memory.database import copy_memory
from pytest_verel.system.copies import ignored_paths, lend_ignored
from pytest_verel.system.git import SUBMODULE, Repository
from pytest_verel.system.inputs import Checkout, is_environment
from pytest_verel.system.process import scratch_folder
from verel_hooks.commits.content import Content, committed
from verel_hooks.projects import repository_of

_MOST_NEIGHBOURS = 2000
_COPIED = ("shallow", "info/attributes", "info/exclude")
#: Our own memory and caches, and what two common filters need to check a file out.
_SHARED = ("verel", "lfs", "git-crypt")
_CONFIG = """
[include]
    path = "{real}"
[core]
    bare = false
    hooksPath = {nowhere}
    sparseCheckout = false
    splitIndex = false
    fsmonitor = false
[submodule]
    recurse = false
"""


@contextmanager
def scratch_replica(
    project: Checkout, content: Content, differing: Collection[str] = ()
) -> Iterator[Checkout]:
    with scratch_folder() as scratch:
        # The same name, since that can be the name of a package.
        replica = replicate(project, content, scratch / (project.root.name or "root"), differing)
        _link_neighbours(project.root, scratch)
        yield replica


@contextmanager
def experiment(
    project: Checkout, content: Content, differing: Collection[str] = ()
) -> Iterator[Checkout]:
    """A replica for code that may never be kept. It starts with our memory, and adds none to it."""
    with scratch_replica(project, content, differing) as replica:
        real, own = project.state_folder(), replica.root / ".git/verel"
        own.unlink(missing_ok=True)
        own.mkdir()
        with suppress(OSError):
            (real / "cache").mkdir(exist_ok=True)
            (own / "cache").symlink_to(real / "cache")
        copy_memory(project, replica)
        yield replica


def replicate(
    checkout: Checkout, content: Content, root: Path, differing: Collection[str] = ()
) -> Checkout:
    """`differing` are the paths at which the working tree is not the content."""
    real = repository_of(checkout)
    copy = _empty_twin(real, content, root)
    copy.read("read-tree", "--reset", "-u", content.tree)
    for entry in real.tree(content.tree) if (root / ".gitmodules").exists() else ():
        if entry.mode == SUBMODULE and (real.root / entry.path / ".git").exists():
            inner = Checkout.at(real.root / entry.path, real.environ)
            replicate(inner, committed(repository_of(inner), entry.object_id), root / entry.path)

    lent = ignored_paths(checkout)
    if any(Path(path).name == ".gitignore" for path in differing):
        lent = _still_ignored(real, copy, lent)
    lend_ignored(checkout, lent, root)
    # A rule for a folder does not match a link to one.
    patterns = (re.sub(r"([\\*?\[ ])", r"\\\1", path) for path in lent)
    with (root / ".git/info/exclude").open("ab") as exclude:
        exclude.writelines(b"\n/" + os.fsencode(pattern) for pattern in patterns)
    return replace(checkout, root=root, folder=root / checkout.prefix, repository=copy)


def _empty_twin(real: Repository, content: Content, root: Path) -> Repository:
    """The same history, refs and settings, so that the gate finds the same base."""
    common, git = real.common_folder(), root / ".git"
    root.mkdir(parents=True, exist_ok=True)
    copy = Repository(root, {**real.environ, "GIT_DEFAULT_REF_FORMAT": "files"})
    hashing = "sha1" if len(content.tree) == 40 else "sha256"
    copy.read("init", "--quiet", "--template=", f"--object-format={hashing}")

    quoted = re.sub(r'(["\\])', r"\\\1", str(common / "config"))
    files = {
        "config": (git / "config").read_text() + _CONFIG.format(real=quoted, nowhere=os.devnull),
        "objects/info/alternates": f"{common / 'objects'}\n",
        "packed-refs": os.fsdecode(real.read("for-each-ref", "--format=%(objectname) %(refname)")),
        "HEAD": f"ref: {content.branch}\n" if content.branch else f"{content.head}\n",
    }
    if content.merging:
        files["MERGE_HEAD"] = "".join(f"{commit}\n" for commit in content.merging)
    for name, text in files.items():
        (git / name).write_bytes(os.fsencode(text))

    (git / "info").mkdir(exist_ok=True)
    for name in _COPIED:
        with suppress(FileNotFoundError):
            shutil.copyfile(common / name, git / name)
    if content.is_staged and (log := real.path("logs/HEAD")).exists():  # failure memory reads it
        (git / "logs").mkdir()
        shutil.copyfile(log, git / "logs/HEAD")
    with suppress(OSError):
        (common / "verel").mkdir(exist_ok=True)
    for name in (name for name in _SHARED if (common / name).is_dir()):
        with suppress(OSError):  # Windows withholds the privilege
            (git / name).symlink_to(common / name)
    return copy


def _still_ignored(real: Repository, copy: Repository, paths: list[str]) -> list[str]:
    """A rule that is not part of the content must not smuggle a file in."""
    spelt = {f"./{path}" + "/" * (real.root / path).is_dir(): path for path in paths}
    ignored = []
    with suppress(GitError):  # its answer when there is none
        ignored = os.fsdecode(copy.read("check-ignore", "-z", "--stdin", given=spelt)).split("\0")
    return [p for name, p in spelt.items() if name in ignored or is_environment(real.root / p)]


def _link_neighbours(root: Path, scratch: Path) -> None:
    """So that a setting such as `pythonpath = ["../common"]` leads where it does by hand."""
    with suppress(OSError):
        for neighbour in islice(root.parent.iterdir(), _MOST_NEIGHBOURS):
            if neighbour != root and not scratch.is_relative_to(neighbour):
                (scratch / neighbour.name).symlink_to(neighbour)
