"""The change: the working tree, untracked files included, against its base."""

from collections.abc import Collection
from dataclasses import dataclass

from pytest_verel.system.base_commit import Base, find_base
from pytest_verel.system.git import Repository
from pytest_verel.system.inputs import Checkout


@dataclass(frozen=True)
class Change:
    base: Base
    #: The base, or else HEAD. None without a commit, when all code is new.
    since: str | None
    #: The inputs that were added or edited.
    files: frozenset[str]
    #: What else differs: deleted files, and submodules.
    others: frozenset[str] = frozenset()

    @property
    def size(self) -> int:
        return len(self.files) + len(self.others)


def find_change(checkout: Checkout, inputs: Collection[str], requested_base: str | None) -> Change:
    repository = checkout.repository
    base = find_base(repository, requested_base)
    since = base.commit or (repository.commit("HEAD") if repository else None)
    if repository is None or since is None:
        return Change(base, None, frozenset(inputs))
    return Change(base, since, *differences(checkout, inputs, since))


def differences(
    checkout: Checkout, inputs: Collection[str], since: str
) -> tuple[frozenset[str], frozenset[str]]:
    """How the working tree differs from a commit or a tree: as `Change.files` and `.others`."""
    repository = checkout.repository
    assert repository
    differing = {
        *repository.listing(
            "diff", "--name-only", "--no-renames", "--ignore-submodules=none", since, "--"
        ),
        *_hidden_edits(repository, since),
    }
    untracked = repository.listing("ls-files", "--others", "--exclude-standard")
    clones = tuple(path for path in untracked if path.endswith("/"))
    new = {*untracked, *(path for path in inputs if path.startswith(clones))}
    files = frozenset(inputs) & (differing | new)
    return files, frozenset(filter(checkout.counts, differing - files))


def _hidden_edits(repository: Repository, since: str) -> list[str]:
    """Edits that `git diff` overlooks, because of assume-unchanged or skip-worktree."""
    return [
        path
        for path in repository.unwatched()
        if (repository.root / path).is_file()
        and repository.ask("hash-object", "--", path)
        != repository.ask("rev-parse", f"{since}:{path}")
    ]
