"""What git is about to commit or push."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from pytest_verel.errors import GitError, VerelError
from pytest_verel.system.git import Repository
from pytest_verel.system.paths import lies_in

#: Where the launcher keeps `GIT_INDEX_FILE`, out of the sight of a command such as `uv run`.
INDEX_FILE = "VEREL_INDEX_FILE"


@dataclass(frozen=True)
class Content:
    is_staged: bool
    tree: str
    #: The commit that it is, or follows. None before the first.
    head: str | None
    branch: str | None
    #: The commits that are being merged in.
    merging: Sequence[str] = ()

    def __str__(self) -> str:
        return "what is staged" if self.is_staged else f"the commit {self.head:.8}"


def staged(repository: Repository, environ: Mapping[str, str]) -> Content:
    """Return what is staged. `git commit --all` and `git commit PATH` use their own index."""
    index = environ.get(INDEX_FILE) or environ.get("GIT_INDEX_FILE")
    try:
        tree = repository.staged_tree(repository.root / index if index else None)
    except GitError:
        if repository.listing("ls-files", "--unmerged"):
            raise VerelError("there are conflicts. Resolve and stage them first.") from None
        raise
    # A merge without conflicts has not written MERGE_HEAD yet, and names its commits this way.
    announced = [name.removeprefix("GITHEAD_") for name in environ if name.startswith("GITHEAD_")]
    merging = announced or merge_heads(repository)
    return Content(True, tree, repository.commit("HEAD"), repository.branch(), merging)


def committed(repository: Repository, ref: str, alias: str | None = None) -> Content:
    """Return a commit's content. `alias` is another name for it, which may be a branch."""
    name, commit = alias or ref, repository.commit(ref)
    if commit is None:
        raise VerelError(f"{ref!r} is no branch, tag or commit here")
    full = repository.ask("rev-parse", "--verify", "--symbolic-full-name", "--end-of-options", name)
    is_branch = full and full.startswith("refs/heads/") and repository.commit(full) == commit
    tree = repository.read("rev-parse", f"{commit}^{{tree}}").decode().strip()
    return Content(False, tree, commit, full if is_branch else None)


def pushed(repository: Repository, updates: Iterable[tuple[str, str]]) -> Iterator[Content]:
    """Each commit once, from pairs of a local ref and the object that is pushed for it."""
    seen = set()
    for ref, object_id in updates:
        commit = repository.commit(object_id)
        if object_id.strip("0") and repository.ask("cat-file", "-e", "--", object_id) is None:
            raise VerelError(f"{object_id!r} is no branch, tag or commit here")
        # A deletion has no commit, and nor has the tag of a blob.
        if commit and commit not in seen and _publishes_code(repository, ref, commit):
            seen.add(commit)
            yield committed(repository, commit, ref)


def holds_project(repository: Repository, content: Content, folder: str) -> bool:
    """Whether the content has the project, unlike `gh-pages`. One that deletes it all counts."""
    paths = (entry.path for entry in repository.tree(content.tree) if lies_in(entry.path, folder))
    if any(path.endswith((".py", "pyproject.toml")) for path in paths):
        return True
    past = folder == "." and content.head
    return bool(past and repository.ask("rev-list", "-1", past, "--", "*.py"))


def parse_updates(lines: str) -> list[tuple[str, str]]:
    """Parse a pre-push hook's lines of `LOCAL_REF LOCAL_ID REMOTE_REF REMOTE_ID`."""
    rows = [line.rsplit(maxsplit=3) for line in lines.splitlines() if line.strip()]
    if any(len(row) != 4 for row in rows):
        raise VerelError("stdin does not hold the lines that git gives a pre-push hook")
    return [(ref, object_id) for ref, object_id, _, _ in rows]


def default_updates(environ: Mapping[str, str]) -> list[tuple[str, str]]:
    """Return the update that pre-commit names, or else HEAD. It does not pass git's lines on."""
    ref = environ.get("PRE_COMMIT_LOCAL_BRANCH") or "HEAD"
    return [(ref, environ.get("PRE_COMMIT_TO_REF") or ref)]


def merge_heads(repository: Repository) -> list[str]:
    file = repository.path("MERGE_HEAD")
    return file.read_text("ascii").split() if file.exists() else []


def _publishes_code(repository: Repository, ref: str, commit: str) -> bool:
    """Whether a push publishes code. Notes do not, nor does a tag on a commit already pushed."""
    if ref.startswith("refs/tags/"):
        return repository.ask("rev-list", "-1", commit, "--not", "--remotes") != ""
    return not ref.startswith("refs/notes/")
