"""A repository for a copy of the project. It borrows the real one's objects.

`git worktree` would leave an entry behind in the real repository, and share its refs with tests.
"""

import os
import re
import shutil
from contextlib import suppress
from pathlib import Path

from pytest_verel.errors import GitError
from pytest_verel.execution.git_content import Content
from pytest_verel.system import lfs
from pytest_verel.system.git import Repository
from pytest_verel.system.inputs import is_environment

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


def like(real: Repository, root: Path) -> None:
    """Give a copy of the working tree the same HEAD and index."""
    head = real.commit("HEAD")
    if head:
        _create(real, root, head, real.branch(), head)
        with suppress(FileNotFoundError):
            shutil.copyfile(real.path("index"), root / ".git/index")


def holding(real: Repository, content: Content, root: Path) -> Repository:
    """Check the content out in a new repository."""
    common, git = real.common_folder(), root / ".git"
    copy = _create(real, root, content.tree, content.branch, content.head)
    if content.merging:
        (git / "MERGE_HEAD").write_text("".join(f"{c}\n" for c in content.merging), "ascii")
    if content.is_staged and (log := real.path("logs/HEAD")).exists():  # failure memory reads it
        (git / "logs").mkdir()
        shutil.copyfile(log, git / "logs/HEAD")
    with suppress(OSError):
        (common / "verel").mkdir(exist_ok=True)
    for name in (name for name in _SHARED if (common / name).is_dir()):
        with suppress(OSError):  # Windows withholds the privilege
            (git / name).symlink_to(common / name)
    offline = Repository(root, {**copy.environ, "GIT_LFS_SKIP_SMUDGE": "1"})
    offline.read("read-tree", "--reset", "-u", content.tree)
    if paths := copy.listing("ls-files", ":(attr:filter=lfs)"):
        _replace_pointers(copy, paths, lfs.store_of(real))
    return copy


def _replace_pointers(copy: Repository, paths: list[str], store: Path) -> None:
    """Check out those files of Git LFS that need no download."""
    files = {path: copy.root / path for path in paths if not (copy.root / path).is_symlink()}
    local = [path for path, file in files.items() if lfs.local_object(store, file.read_bytes())]
    for path in local:
        files[path].unlink()
    copy.read("config", "lfs.storage", str(store))
    copy.read("checkout-index", "--index", "-z", "--stdin", given=local)


def _create(
    real: Repository, root: Path, any_id: str, branch: str | None, head: str | None
) -> Repository:
    """Make a repository with the same history, refs and settings, and so the same base."""
    common, git = real.common_folder(), root / ".git"
    root.mkdir(parents=True, exist_ok=True)
    copy = Repository(root, {**real.environ, "GIT_DEFAULT_REF_FORMAT": "files"})
    hashing = "sha1" if len(any_id) == 40 else "sha256"
    copy.read("init", "--quiet", "--template=", f"--object-format={hashing}")

    quoted = re.sub(r'(["\\])', r"\\\1", str(common / "config"))
    files = {
        "config": (git / "config").read_text() + _CONFIG.format(real=quoted, nowhere=os.devnull),
        "objects/info/alternates": f"{common / 'objects'}\n",
        "packed-refs": os.fsdecode(real.read("for-each-ref", "--format=%(objectname) %(refname)")),
        "HEAD": f"ref: {branch}\n" if branch else f"{head}\n",
    }
    for name, text in files.items():
        (git / name).write_bytes(os.fsencode(text))
    (git / "info").mkdir(exist_ok=True)
    for name in _COPIED:
        with suppress(FileNotFoundError):
            shutil.copyfile(common / name, git / name)
    return copy


def still_ignored(real: Repository, copy: Repository, paths: list[str]) -> list[str]:
    """Keep the paths that the copy's own rules ignore, and virtual environments."""
    spelt = {f"./{path}" + "/" * (real.root / path).is_dir(): path for path in paths}
    ignored = []
    with suppress(GitError):  # its answer when there is none
        ignored = os.fsdecode(copy.read("check-ignore", "-z", "--stdin", given=spelt)).split("\0")
    return [p for name, p in spelt.items() if name in ignored or is_environment(real.root / p)]
