"""Write the record that `known_project.py` reads."""

import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from pytest_verel.errors import VerelError
from pytest_verel.system.files import PRIVATE, write_atomically
from pytest_verel.system.inputs import Checkout
from verel_hooks.agents.known_project import Record, first_line, git_folders, stamp
from verel_hooks.agents.project import AgentProject
from verel_hooks.project.locate import SIGNS, repository_of

#: They decide which repository and project a folder belongs to, and hold the settings.
_IN_EACH_FOLDER = (".git", ".gitignore", "pyproject.toml", *SIGNS)
_IN_GITS_FOLDERS = (
    *("commondir", "config", "config.worktree", "info/exclude"),
    *("packed-refs", "reftable/tables.list"),
)
_MOST_SYMBOLIC_REFS = 5  # as in git


def remember(
    repo: Path | None, cwd: str, project: AgentProject, locate: Callable[[], Checkout]
) -> None:
    """Call it before the policy is first read. A write in between then only spoils the record."""
    checkout = project.checkout
    with suppress(OSError, ValueError, VerelError):
        record = Record(repo, cwd)
        if not (record.file and checkout.repository and Path(cwd).is_dir()) or record.recall():
            return
        folders = {Path(record.home), Path(record.cwd), checkout.folder}
        stamps = {str(path): stamp(str(path)) for each in folders for path in _sources(each)}
        if locate() != checkout or str(checkout.state_folder()) != record.state_folder:
            return
        if git_folders(str(checkout.folder)) != _as_git_says(checkout):
            return
        stored = {
            "key": record.key,
            "time": time.time(),
            "stamps": stamps,
            "root": os.fspath(checkout.root),
            "folder": os.fspath(checkout.folder),
            "deny": project.policy.deny,
            "overrides": project.policy.overrides,
        }
        (file := Path(record.file)).parent.mkdir(parents=True, exist_ok=True)
        write_atomically(file, json.dumps(stored).encode(), mode=PRIVATE)


def _as_git_says(checkout: Checkout) -> tuple[str, str]:
    git = repository_of(checkout)
    return str(git.path("HEAD").parent.resolve()), str(git.common_folder())


def _sources(folder: Path) -> Iterator[Path]:
    """Yield each file, there or not, that bears on a folder's project or on its HEAD."""
    yield folder
    for up in (folder, *folder.parents):
        yield from (up / name for name in _IN_EACH_FOLDER)
        if os.path.lexists(up / ".git"):
            break
    if git := [*map(Path, git_folders(str(folder)) or ())]:
        yield from (each / name for each in git for name in _IN_GITS_FOLDERS)
        refs = [git[0] / "HEAD"]
        for _ in range(_MOST_SYMBOLIC_REFS):
            yield from refs
            lines = (line for line in map(first_line, refs) if line.startswith("ref: "))
            refs = [each / line.removeprefix("ref: ") for line in lines for each in {*git}]
