"""Find the base: the accepted history that a change is measured against."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property

from pytest_verel.errors import SettingsError
from pytest_verel.system.ci import Pipeline, PullRequest, in_ci, read_pipeline
from pytest_verel.system.git import Repository
from pytest_verel.system.shared_branches import USUAL_DEFAULTS, SharedBranches

HOW_TO_DEEPEN = (
    "Set `fetch-depth: 0` on actions/checkout (`GIT_DEPTH: 0` on GitLab), or run "
    "`git fetch --unshallow origin '+refs/heads/*:refs/remotes/origin/*'`."
)
#: Before a ref, it asks for that very commit as the base, and not for the merge base with it.
EXACTLY = "exactly:"
#: Where a request can stand, even if git does not track the file yet. pip leaves copies in `build`.
_SETTINGS = ("*conftest.py", "*.toml", "*.ini", "*.cfg", ":!build")


@dataclass(frozen=True)
class Base:
    commit: str | None
    #: Where the commit came from, or why there is none.
    origin: str
    #: There is a base, but this clone lacks it.
    hidden: bool = False
    #: CI is grading commits that the accepted branch already has.
    is_merged: bool = False


_SHALLOW = Base(None, f"this shallow clone does not reach it. {HOW_TO_DEEPEN}", hidden=True)


def find_base(repository: Repository | None, requested: str | None) -> Base:
    """The first of: the ref asked for, what CI names, and the branch that work goes into."""
    if repository is None:
        if requested:
            raise SettingsError(f"the base {requested!r} needs git, and this is no repository")
        return Base(None, "this is no git repository")
    finder = _BaseFinder(repository)
    if finder.head is None and not requested:
        return Base(None, "there is no commit yet")
    base = finder.requested(requested) if requested else finder.inferred()
    push = finder.pipeline.push
    is_merged = bool(push and push.is_merge and push.after in (None, finder.head))
    is_merged = (base.is_merged or is_merged) and not finder.may_have_new_requests()
    return replace(base, is_merged=is_merged)


def accepted_tip(repository: Repository) -> str | None:
    """Return the last ancestor of HEAD on the default branch, or HEAD if there is none."""
    finder = _BaseFinder(repository)
    base = finder.head and finder.on_default_branch()
    return base.commit if base else finder.head


def _lacking(commit: str, what: str) -> Base:
    advice = f"Run `git fetch origin {commit}` first, or name a base with --verel-base."
    return Base(None, f"this clone lacks {what}. {advice}", hidden=True)


class _BaseFinder:
    def __init__(self, repository: Repository) -> None:
        self.git = repository
        self.head = repository.commit("HEAD")
        self.shallow = repository.ask("rev-parse", "--is-shallow-repository") == "true"
        self.pipeline = read_pipeline(repository.environ)
        self._branch = cache(repository.branch)

    @cached_property
    def tips(self) -> list[str]:
        """Halfway through a merge, the working tree already holds the other side's commits."""
        return ["HEAD", "MERGE_HEAD"] if self.git.commit("MERGE_HEAD") else ["HEAD"]

    def may_have_new_requests(self) -> bool:
        """As when an agent works in a CI job. What it wrote there was never merged."""
        return self._is_uncommitted("--", *_SETTINGS) or self._is_uncommitted("-uno", "--", "*.py")

    def requested(self, ref: str) -> Base:
        if ref.startswith(EXACTLY) and (commit := self.git.commit(ref.removeprefix(EXACTLY))):
            return Base(commit, "the commit that was named")
        # git would prefer a tag or a branch called `origin/main`, which anyone can push.
        remote = self.git.commit(f"refs/remotes/{ref}") if "/" in ref else None
        commit = remote or self.git.commit(ref)
        if commit is None:
            advice = f" This is a shallow clone. {HOW_TO_DEEPEN}" if self.shallow else ""
            raise SettingsError(f"the base {ref!r} is no branch, tag or commit here.{advice}")
        if not (fork := self._fork_point(commit)):
            return _SHALLOW if self.shallow else Base(commit, ref)
        base = Base(fork, ref if fork == commit else f"the merge base with {ref}")
        is_empty = fork == self.head and (remote or self._is_branch(ref))
        return self._unless_empty(base) if is_empty else base

    def inferred(self) -> Base:
        request, push = self.pipeline.pull_request, self.pipeline.push
        if request and (base := self._target_of(request)):
            return base
        if push and push.is_merge and push.before:
            return self._before_push(push.before)
        # In CI the author of the change may have pushed any branch but the default one.
        is_local = not in_ci(self.git.environ) and self.pipeline == Pipeline()
        base = self._on_nearest_shared_branch() if is_local else self.on_default_branch()
        if self.shallow and (base is None or base.commit == self.head):
            return _SHALLOW
        if base is None and self._needs_a_base():
            advice = "Fetch it, or name a base with --verel-base."
            return Base(None, f"this clone lacks the default branch. {advice}", hidden=True)
        if base is None:
            return Base(None, "there is no other `main` or `master`, here or fetched from a remote")
        return self._unless_empty(base) if base.commit == self.head else base

    def on_default_branch(self) -> Base | None:
        ref = self._default_branch()
        return self._on(ref) if ref != self._branch() else None

    def _on_nearest_shared_branch(self) -> Base | None:
        default = self._default_branch()
        if default and default == self._branch():
            return None
        return self._on(SharedBranches(self.git, self.tips, default).nearest())

    def _default_branch(self) -> str | None:
        named = [*filter(None, [self.pipeline.default_branch])]
        refs = [*self._on_remotes(named), *self._on_remotes(["HEAD", *USUAL_DEFAULTS])]
        refs += (f"refs/heads/{name}" for name in (*named, *USUAL_DEFAULTS))
        existing = (self.git.ask("for-each-ref", "--format=%(refname)", *refs) or "").splitlines()
        return next((ref for ref in refs if ref in existing), None)

    def _on(self, ref: str | None) -> Base | None:
        if ref and (fork := self._fork_point(ref)):
            return Base(fork, f"the merge base with {ref.split('/', 2)[2]}")
        return None

    def _unless_empty(self, base: Base) -> Base:
        """The branch holds HEAD already. In CI that must not pass for an empty change."""
        request, push = self.pipeline.pull_request, self.pipeline.push
        if not in_ci(self.git.environ) or self.pipeline.has_no_change:
            return base
        if request:
            why = "the target branch, as this clone has it, already holds the change"
            unknown = Base(None, f"{why}. Name a base with --verel-base.", hidden=True)
            return self._target_of(request) or unknown
        if push and push.before:
            base = self._before_push(push.before)
        elif self._is_making_the_change():
            return base
        elif parent := self.git.commit("HEAD^"):
            base = Base(parent, "the previous commit, since the branch already holds this one")
        return replace(base, is_merged=True)

    def _is_making_the_change(self) -> bool:
        """Whether the job has a new branch with uncommitted code. Other files may be its output."""
        is_new = self._branch() and not self._is_on_default_branch()
        return bool(is_new) and self._is_uncommitted("--", "*.py", *_SETTINGS)

    def _needs_a_base(self) -> bool:
        """In CI, a clone of the change's branch alone must not pass for an empty change."""
        is_asked = in_ci(self.git.environ) and not self.pipeline.has_no_change
        return is_asked and not self._is_on_default_branch() and bool(self.git.commit("HEAD^"))

    def _is_on_default_branch(self) -> bool:
        names = [self.pipeline.default_branch] if self.pipeline.default_branch else USUAL_DEFAULTS
        return self._branch() in [f"refs/heads/{name}" for name in names]

    def _is_uncommitted(self, *arguments: str) -> bool:
        return bool(self.git.ask("status", "--porcelain", *arguments))

    def _target_of(self, request: PullRequest) -> Base | None:
        """In a fork, the target's name is that of the fork's own branch, which proves nothing."""
        branches, commit = [*filter(None, [request.target_branch])], request.target_commit
        is_exact = commit and (request.is_exact or request.head_in_fork == self.head)
        for ref in [commit] if is_exact else [*self._on_remotes(branches), commit, *branches]:
            found = self.git.commit(ref) if ref else None
            fork = found and self._fork_point(found)
            if fork and (fork != self.head or ref == commit):
                return Base(fork, "the merge base with the pull request's target")
        if self.shallow:
            return _SHALLOW
        return _lacking(commit, "the pull request's target") if commit and is_exact else None

    def _before_push(self, before: str) -> Base:
        commit = self.git.commit(before)
        if fork := commit and self._fork_point(commit):
            where = "the commit before" if fork == commit else "the last commit that survived"
            return Base(fork, f"{where} the push")
        if self.shallow:
            return _SHALLOW
        replaced = "the history that the push replaced"
        return Base(commit, replaced) if commit else _lacking(before, replaced)

    def _is_branch(self, ref: str) -> bool:
        name = self.git.ask(
            "rev-parse", "--verify", "--symbolic-full-name", "--end-of-options", ref
        )
        return ref != "HEAD" and (name or "").startswith(("refs/heads/", "refs/remotes/"))

    @cached_property
    def _remotes(self) -> list[str]:
        return [*dict.fromkeys(["origin", *(self.git.ask("remote") or "").splitlines()])]

    def _on_remotes(self, branches: list[str]) -> Iterator[str]:
        for remote in self._remotes:
            yield from (f"refs/remotes/{remote}/{branch}" for branch in branches)

    def _fork_point(self, commit: str) -> str | None:
        return self.git.ask("merge-base", commit, *self.tips)
