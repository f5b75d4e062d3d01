"""Find the base: the accepted history that a change is measured against."""

from collections.abc import Iterator
from dataclasses import dataclass

from pytest_verel.errors import SettingsError
from pytest_verel.system.ci import Pipeline, read_pipeline
from pytest_verel.system.git import Repository

HOW_TO_DEEPEN = (
    "Set `fetch-depth: 0` on actions/checkout (`GIT_DEPTH: 0` on GitLab), or run "
    "`git fetch --unshallow origin '+refs/heads/*:refs/remotes/origin/*'`."
)


@dataclass(frozen=True)
class Base:
    commit: str | None
    #: Where the commit came from, or why there is none.
    origin: str
    #: There is a base, but this shallow clone does not reach it.
    hidden: bool = False


_HIDDEN = Base(None, "this shallow clone does not reach it", hidden=True)


def find_base(repository: Repository | None, requested: str | None) -> Base:
    """The first of: the ref asked for, what CI names, and the default branch."""
    if repository is None:
        if requested:
            raise SettingsError(f"the base {requested!r} needs git, and this is no repository")
        return Base(None, "this is no git repository")
    finder = _BaseFinder(repository)
    if requested:
        return finder.requested(requested)
    if finder.head is None:
        return Base(None, "there is no commit yet")
    pipeline = read_pipeline(repository.environ)
    base = finder.named_by(pipeline) or finder.on_default_branch(pipeline)
    if finder.shallow and (base is None or base.commit == finder.head):
        return _HIDDEN
    return base or Base(None, "there is no other `main` or `master`, here or fetched from a remote")


def accepted_tip(repository: Repository) -> str | None:
    """Return the last ancestor of HEAD on the default branch, or HEAD if there is none."""
    finder = _BaseFinder(repository)
    base = finder.head and finder.on_default_branch(read_pipeline(repository.environ))
    return base.commit if base else finder.head


class _BaseFinder:
    def __init__(self, repository: Repository) -> None:
        self.git = repository
        self.head = repository.commit("HEAD")
        self.shallow = repository.ask("rev-parse", "--is-shallow-repository") == "true"

    def requested(self, ref: str) -> Base:
        commit = self.git.commit(ref)
        if commit is None:
            advice = f" This is a shallow clone. {HOW_TO_DEEPEN}" if self.shallow else ""
            raise SettingsError(f"the base {ref!r} is no branch, tag or commit here.{advice}")
        if fork := self._fork_point(commit):
            return Base(fork, ref if fork == commit else f"the merge base with {ref}")
        return _HIDDEN if self.shallow else Base(commit, ref)

    def named_by(self, pipeline: Pipeline) -> Base | None:
        if pipeline.target_branch or pipeline.target_commit:
            branches = [pipeline.target_branch] if pipeline.target_branch else []
            refs = [*self._on_remotes(branches), pipeline.target_commit, *branches]
            for commit in (self.git.commit(ref) for ref in refs if ref):
                if commit and (fork := self._fork_point(commit)):
                    return Base(fork, "the merge base with the pull request's target")
            return _HIDDEN if self.shallow else None
        before = self.git.commit(pipeline.before_push) if pipeline.before_push else None
        if before and self._fork_point(before) == before:
            return Base(before, "the commit before the push")
        return None

    def on_default_branch(self, pipeline: Pipeline) -> Base | None:
        names = [name for name in (pipeline.default_branch, "main", "master") if name]
        refs = [*self._on_remotes(["HEAD", *names]), *(f"refs/heads/{name}" for name in names)]
        existing = (self.git.ask("for-each-ref", "--format=%(refname)", *refs) or "").splitlines()
        ref = next((ref for ref in refs if ref in existing), None)
        if ref is None or ref == self.git.branch():
            return None
        fork = self._fork_point(ref)
        return Base(fork, f"the merge base with {ref.split('/', 2)[2]}") if fork else None

    def _on_remotes(self, branches: list[str]) -> Iterator[str]:
        remotes = (self.git.ask("remote") or "").splitlines()
        for remote in dict.fromkeys(["origin", *remotes]):
            yield from (f"refs/remotes/{remote}/{branch}" for branch in branches)

    def _fork_point(self, commit: str) -> str | None:
        # Halfway through a merge, the working tree already holds the other side's commits.
        merging = ["MERGE_HEAD"] if self.git.commit("MERGE_HEAD") else []
        return self.git.ask("merge-base", commit, "HEAD", *merging)
