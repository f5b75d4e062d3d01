"""Tell the agent's commits from those that arrived by a pull, a rebase or a change of branch."""

import re
from collections.abc import Collection, Iterator, Sequence

from pytest_verel.system.git import Repository

#: How the reflog describes a commit that was made here, and one that a rebase copied unchanged.
_MADE_HERE = re.compile(
    r"(commit|revert|cherry-pick|am)\b|[^:]*(\((pick|continue|reword|squash|fixup|edit|merge)\):"
    r"|: Merge made by)"
)
_COPIED = re.compile(r"[^:]*\(pick\):")


def known_commits(git: Repository) -> list[str]:
    """Return commits whose history is all older than what the agent does next."""
    return sorted({*_lines(git, "rev-parse", "HEAD", "--branches"), *_made_here(git)})


def own_commits(
    git: Repository, head: str, own: Collection[str], known: Collection[str], since: int
) -> set[str]:
    """Add to `own` the commits that were made in this repository since `known` was listed."""
    made, me = _made_here(git), (git.ask("var", "GIT_COMMITTER_IDENT") or "").partition("<")[2]
    new = [head, *made.keys() - {*known}, *(f"^{commit}" for commit in known)]
    if not (rows := _lines(git, "log", "--format=%H %ct %ce", "--branches", revisions=new)):
        return {*own}
    # Some programs write no such reflog. If there is none at all, what was pushed counts too.
    unpushed = {*_lines(git, "rev-list", "--branches", "--not", "--remotes", revisions=new)}
    found = {
        commit
        for commit, time, email in (row.split(" ", 2) for row in rows)
        if commit in made
        or (me.startswith(f"{email}>") and int(time) >= since and (commit in unpushed or not made))
    }
    copies = {commit for commit in found if _COPIED.match(made.get(commit, ""))}
    written = _authorship(git, {*own, *found})
    originals = {about for commit, about in written.items() if commit not in copies}
    return {commit for commit, about in written.items() if about in originals}


def arrived(git: Repository, old: str, new: str, own: Collection[str]) -> Iterator[tuple[str, str]]:
    """Yield what others' commits changed on the way from `old` to `new`, as pairs of commits."""
    rows = _lines(git, "rev-list", "--parents", "--topo-order", "--reverse", new, f"^{old}")
    tips: dict[str, None] = {}
    on_top_of_own: dict[str, list[str]] = {}
    for commit, *parents in map(str.split, rows):
        if commit in own or not on_top_of_own.keys().isdisjoint(parents):
            on_top_of_own[commit] = parents
        else:
            tips = {tip: None for tip in [*tips, commit] if tip not in parents}
    for tip in tips:
        if fork := _fork_point(git, old, tip):
            yield fork, tip
    for commit, parents in on_top_of_own.items():
        if commit not in own and len(parents) == 1:
            yield parents[0], commit


def before_own(git: Repository, head: str, own: Collection[str]) -> str:
    """Return the last commit on this branch before the first of the agent's."""
    rows = _lines(git, "rev-list", "--first-parent", "--parents", head) if own else []
    starts = [parents[0] for commit, *parents in map(str.split, rows) if commit in own and parents]
    return starts[-1] if starts else head


def _fork_point(git: Repository, old: str, tip: str) -> str | None:
    """After a force push, only the remote branch's reflog knows which commits were replaced."""
    fork, fetched = git.ask("merge-base", old, tip), [f"--merged={tip}", f"--no-merged={old}"]
    refs = _lines(git, "for-each-ref", "--format=%(refname)", *fetched, "refs/remotes")
    replaced = (git.ask("merge-base", "--fork-point", ref, old) for ref in refs)
    return next(
        (each for each in replaced if each and git.ask("merge-base", each, tip) == fork), fork
    )


def _made_here(git: Repository) -> dict[str, str]:
    rows = _lines(git, "log", "--walk-reflogs", "--format=%H %gs", "HEAD", "--branches")
    entries = (row.partition(" ") for row in rows)
    return {commit: why for commit, _, why in entries if _MADE_HERE.match(why)}


def _authorship(git: Repository, commits: Collection[str]) -> dict[str, str]:
    """Return what a rebase keeps of each commit."""
    form = "--format=%H %at %ae %s"
    rows = _lines(git, "log", "--no-walk", form, revisions=[*commits]) if commits else []
    return {commit: about for commit, _, about in (row.partition(" ") for row in rows)}


def _lines(
    git: Repository, command: str, *arguments: str, revisions: Sequence[str] = ()
) -> list[str]:
    options = ["--no-show-signature"] * (command == "log")
    options += ["--ignore-missing", "--stdin"] if revisions else []
    said = git.read(command, *options, *arguments, given=revisions, separator=b"\n")
    return said.decode(errors="replace").split("\n")[:-1]
