"""Git operations on this machine's clone, and on the remote through which workers share work."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from pytest_verel.bus.digests import digest
from pytest_verel.errors import GitError, VerelError
from pytest_verel.messages.text import last_lines, some_of
from pytest_verel.receipts.secret_variables import without_secrets
from pytest_verel.system import process
from pytest_verel.system.files import cache_home, locked, remove_folder
from pytest_verel.system.git import Repository, hosted_name
from pytest_verel.system.inputs import Checkout
from pytest_verel.system.masking import redacted
from verel_hooks.fleet.messages import Repo
from verel_hooks.project.locate import repository_of

_NETWORK_SECONDS = 600
_NOBODY = {"NAME": "verel fleet", "EMAIL": "fleet@verel.invalid"}


class MergeConflictError(VerelError):
    def __init__(self, what: str, files: Sequence[str]) -> None:
        super().__init__(f"{what} conflicts in {some_of(files, 20)}")
        self.files = list(files)


class Clone:
    def __init__(self, project: Checkout, url: str) -> None:
        self.project, self._url = project, url
        git = repository_of(project)
        environ = {**git.environ, "GIT_TERMINAL_PROMPT": "0"}
        for role in ("AUTHOR", "COMMITTER"):
            if git.ask("var", f"GIT_{role}_IDENT") is None:
                environ |= {f"GIT_{role}_{part}": value for part, value in _NOBODY.items()}
        self.git = Repository(git.root, environ)

    @classmethod
    def of(cls, repo: Repo, checkouts: Iterable[Checkout]) -> "Clone":
        """Prefer the user's checkout: it has the ignored files, and the environment imports it."""
        environ = without_secrets(os.environ)
        if repo.url == repo.root:
            if not Path(repo.root).is_dir():
                raise VerelError(f"this worker cannot see {repo.root}: give the plan a `remote`")
            checkouts = [Checkout.at(Path(repo.root), environ)]
        for checkout in (checkout for checkout in checkouts if checkout.repository):
            urls = [str(checkout.root), *remotes_of(repository_of(checkout)).values()]
            if url := next((url for url in urls if _is_same(url, repo.url)), None):
                return cls(replace(checkout, folder=checkout.root / repo.prefix), url)
        checkout = Checkout.at(_cached_clone(repo.url, environ), environ)
        return cls(replace(checkout, folder=checkout.root / repo.prefix), repo.url)

    def refs(self, *names: str) -> dict[str, str]:
        listed = _over_network(self.git, "ls-remote", "--", self._url, *names).splitlines()
        found = {name: commit for commit, name in map(str.split, listed)}
        return {name: found[name] for name in names if name in found}

    def fetch(self, *commits: str | None) -> None:
        """Fetch commits without updating any ref, so that none of the user's moves."""
        absent = [c for c in commits if c and self.git.ask("cat-file", "-e", c) is None]
        if absent:
            quiet = ("--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")
            _over_network(self.git, "fetch", *quiet, "--", self._url, *absent)

    def push(self, updates: Mapping[str, tuple[str | None, str]]) -> None:
        """Move each ref from one commit to another: all of them, or none."""
        leases = [f"--force-with-lease={ref}:{old or ''}" for ref, (old, _) in updates.items()]
        moves = [f"{new}:{ref}" for ref, (_, new) in updates.items()]
        # The user's pre-push hook would gate it all over again.
        plain = ("--atomic", "--no-verify", "--no-follow-tags", "--recurse-submodules=no")
        _over_network(self.git, "push", "--quiet", *plain, *leases, "--", self._url, *moves)

    def has_checked_out(self, ref: str) -> bool:
        """Whether pushing to it could move a checkout of the user's."""
        is_local = self._url == str(self.git.root)
        listed = is_local and self.git.ask("worktree", "list", "--porcelain")
        return f"branch {ref}" in (listed or "").split("\n")

    def tree_of(self, commit: str) -> str:
        return self._line("rev-parse", f"{commit}^{{tree}}")

    def message_of(self, commit: str) -> str:
        return self._line("rev-list", "-1", "--no-commit-header", "--format=%B", commit)

    def changed_files(self, old: str, new: str) -> list[str]:
        listed = self.git.read("diff-tree", "-r", "--name-only", "-z", old, new)
        return os.fsdecode(listed).split("\0")[:-1]

    def holds(self, tip: str, commit: str) -> bool:
        return self.git.ask("merge-base", "--is-ancestor", commit, tip) is not None

    def commit(self, tree: str, parents: Iterable[str | None], message: str) -> str:
        after = [word for parent in dict.fromkeys(parents) if parent for word in ("-p", parent)]
        return self._line("commit-tree", *after, "-m", message, tree)

    def tree_with(self, files: Sequence[Path]) -> str:
        command = ("hash-object", "-w", "--no-filters", "--", *map(str, files))
        blobs = self._line(*command).split() if files else []
        rows = (f"100644 blob {blob}\t{file.name}" for blob, file in zip(blobs, files, strict=True))
        return self.git.read("mktree", "-z", given=rows).decode().strip()

    def merged_tree(self, ours: str, theirs: str, what: str) -> str:
        merge = ("merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ours, theirs)
        tree, *files = os.fsdecode(self.git.read(*merge, statuses=(0, 1))).split("\0")
        if not files:  # git before 2.38, or histories that share nothing
            raise GitError(f"git cannot merge {what}")
        if files := [*filter(None, files)]:
            raise MergeConflictError(what, files)
        return tree

    def tree_with_change(self, onto: str, old: str, new: str) -> str:
        """Apply the change from `old` to `new`, even if `onto` has had it before."""
        ours, theirs = (self.commit(self.tree_of(c), [old], "Scratch") for c in (onto, new))
        return self.merged_tree(ours, theirs, "the same change")

    def join(self, heads: Mapping[str, str]) -> str:
        """Merge the commits into one, skipping any that another already contains."""
        needed = self._line("merge-base", "--independent", *heads.values()).split()
        (joined, first), *rest = {c: name for name, c in heads.items() if c in needed}.items()
        names = [first]
        for commit, name in rest:
            tree = self.merged_tree(joined, commit, f"the work of {name} with {some_of(names)}")
            joined = self.commit(tree, [joined, commit], f"Join the task {name}")
            names.append(name)
        return joined

    def work_on(self, start: str, heads: Mapping[str, str]) -> str:
        """Join the tasks' work with the start, which a reused task's work may be older than."""
        return self.join({"the start": start, **heads}) if heads else start

    def _line(self, *arguments: str) -> str:
        return self.git.read(*arguments).decode().strip()


def remotes_of(git: Repository) -> dict[str, str]:
    """Return the URL of each remote by its name. A path is made absolute."""
    names = (git.ask("remote") or "").split()
    urls = ((name, git.ask("remote", "get-url", name) or "") for name in names)
    return {name: url if ":" in url else str((git.root / url).resolve()) for name, url in urls}


def _is_same(one: str, other: str) -> bool:
    return (hosted_name(one) or one) == (hosted_name(other) or other)


def _cached_clone(url: str, environ: Mapping[str, str]) -> Path:
    (home := cache_home(environ) / "verel/clones").mkdir(parents=True, exist_ok=True)
    with locked(home):
        if not (folder := home / digest(url)[:16] / (Path(url).stem or "root")).exists():
            remove_folder(draft := home / "draft")
            _over_network(Repository(home, environ), "clone", "--quiet", "--", url, str(draft))
            folder.parent.mkdir(exist_ok=True)
            draft.rename(folder)
    return folder


def _over_network(git: Repository, *arguments: str) -> str:
    """Run a git command that uses the network, with a time limit since it can hang."""
    done = process.run(["git", *arguments], cwd=git.root, env=git.environ, timeout=_NETWORK_SECONDS)
    if done is None or done.returncode:
        lines = done.stderr.splitlines() if done else ["it gave no answer"]
        of_its_hooks = [line for line in lines if line.startswith("remote:")]
        said = " ".join(last_lines("\n".join(of_its_hooks or lines), 4).split())
        raise GitError(redacted(f"git {arguments[0]} failed: {said}", git.environ))
    return done.stdout
