"""On a developer's machine, find the branch that the work in hand will be merged into.

It is the shared branch that lacks the fewest of the commits here. So a hotfix goes to `main` and a
feature to `develop`, and an `upstream` that is stale or unrelated is passed over. A branch that
only holds the developer's own work is not shared, or pushing would turn findings into debt.
"""

from pytest_verel.system.ci import DEVELOPMENT_BRANCHES
from pytest_verel.system.git import Repository, hosted_name

USUAL_DEFAULTS = ("main", "master")
#: Nobody gives one of these names to a branch of their own, or to one for trial deployments.
_ESTABLISHED = ("HEAD", *USUAL_DEFAULTS, "develop")
_NAMES = tuple(dict.fromkeys([*_ESTABLISHED, *DEVELOPMENT_BRANCHES]))
_ORIGIN, _UPSTREAM = "refs/remotes/origin", "refs/remotes/upstream"


class SharedBranches:
    def __init__(self, git: Repository, tips: list[str], default: str | None) -> None:
        self._git, self._tips, self._default = git, tips, default
        self._branch = git.branch()

    def nearest(self) -> str | None:
        refs = self._candidates()
        if {*refs} <= {self._default}:
            return self._default
        forks = {ref: self._git.ask("merge-base", ref, *self._tips) for ref in refs}
        related = {ref: fork for ref, fork in forks.items() if fork}
        if self._default in related and len({*related.values()}) == 1:
            return self._default
        shared = [
            ref
            for ref, fork in related.items()
            if not (self._is_own_copy(ref, related) or self._has_only_tried(ref, fork))
        ]
        return min(shared, key=self._commits_lacking, default=None)

    def _candidates(self) -> list[str]:
        """The default branch comes first, and so wins a tie."""
        home = self._default.rpartition("/")[0] if self._default else _ORIGIN
        refs = [f"{where}/{name}" for where in (home, _UPSTREAM) for name in _NAMES]
        existing = (self._git.ask("for-each-ref", "--format=%(refname)", *refs) or "").splitlines()
        found = dict.fromkeys(filter(None, [self._default, *refs]))
        return [ref for ref in found if ref in existing and ref != self._branch]

    def _is_own_copy(self, ref: str, related: dict[str, str]) -> bool:
        """Whether this is where the developer pushes this branch, and nobody else adds to it."""
        own = (self._branch or "").removeprefix("refs/heads/")
        copy, head = f"{_ORIGIN}/{own}", f"{_ORIGIN}/HEAD"
        if ref not in (copy, head) or related.get(copy) != related[ref]:
            return False
        if own in _ESTABLISHED and not (f"{_UPSTREAM}/{own}" in related and self._is_fork()):
            return False
        others = [other for other in related if other not in (copy, head)]
        authors = self._git.ask("log", "--format=<%ae>", related[ref], "--not", *others) or ""
        identity = self._git.ask("var", "GIT_AUTHOR_IDENT")
        return not identity or all(author in identity for author in authors.splitlines())

    def _is_fork(self) -> bool:
        """A fork keeps its upstream's name. A project that was made from a template does not."""
        urls = (self._git.ask("remote", "get-url", name) for name in ("origin", "upstream"))
        ours, theirs = (hosted_name(url or "") for url in urls)
        return not (ours and theirs) or ours.split("/")[-1] == theirs.split("/")[-1]

    def _has_only_tried(self, ref: str, fork: str) -> bool:
        """Whether it has our commits from a merge, as for a trial before they are done."""
        if ref.rpartition("/")[2] in _ESTABLISHED:
            return False
        line = self._git.ask("rev-list", "--first-parent", ref, "--not", f"{fork}^@") or ""
        return fork not in line.split()

    def _commits_lacking(self, ref: str) -> int:
        return int(self._git.read("rev-list", "--count", *self._tips, "--not", ref, "--"))
