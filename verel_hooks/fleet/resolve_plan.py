"""Resolve a plan into a `RunSpec`: which repositories it means, and where their work starts."""

import re
import secrets
import time
from pathlib import Path

from pytest_verel.bus.digests import digest
from pytest_verel.engine.settings import settings_at
from pytest_verel.errors import SettingsError, VerelError
from pytest_verel.messages.text import unknown
from pytest_verel.system.git import Repository
from pytest_verel.system.inputs import Checkout
from pytest_verel.system.paths import typed
from verel_hooks.fleet.clone import Clone, remotes_of
from verel_hooks.fleet.database import SHARED
from verel_hooks.fleet.messages import Repo, RunSpec
from verel_hooks.fleet.plan import Plan
from verel_hooks.fleet.push_fencing import Fence
from verel_hooks.project.locate import project_at, repository_of

_OLDEST_GIT = (2, 38)


def resolve(
    plan: Plan, file: Path, home: Checkout, *, shared: bool
) -> tuple[RunSpec, dict[str, Clone]]:
    """Resolve the plan, changing nothing. A task's `repo` is relative to the plan's folder."""
    projects: dict[Path, tuple[str, Checkout]] = {}
    names: dict[str | None, str] = {}
    for spelt in dict.fromkeys(task.repo for task in plan.task):
        project = project_at(file.parent / typed(spelt)) if spelt else home
        names[spelt], known = projects.setdefault(project.root, (spelt or ".", project))
        if known.folder != project.folder:
            raise SettingsError(f"a plan takes one project of {project.root}, and this names two")
    lands = _lands(plan, names)
    clones, repos = {}, {}
    for name, project in projects.values():
        clones[name], repos[name] = _settle(plan, name, project, lands.get(name))
    key = digest([plan.model_dump(), [[repo.url, repo.prefix] for repo in repos.values()]])
    words = re.findall(r"[a-z0-9]+", file.stem.lower()[:30]) or ["plan"]
    run = "-".join([*words, secrets.token_hex(3)])
    spec = RunSpec(
        run=run,
        key=key,
        file=str(file.resolve()),
        home=str(home.folder),
        queue=SHARED if shared else run,
        deadline=time.time() + plan.budget.seconds,
        attempts=plan.budget.attempts,
        stage=plan.stage,
        repos=repos,
        tasks=[task.model_copy(update={"repo": names[task.repo]}) for task in plan.task],
    )
    return spec, clones


def publish_starts(spec: RunSpec, clones: dict[str, Clone]) -> None:
    """Push what work starts from, for other machines. This also tests that pushes are taken."""
    for name, clone in clones.items():
        Fence(clone, spec.run, "_start", 0).deliver({}, spec.repos[name].start)
    # Under this run's name too, so that the refs of earlier runs can be deleted.
    for task in spec.tasks:
        if (reused := spec.reused.get(task.id)) and (commit := reused.result.commit):
            (clone := clones[task.repo or ""]).fetch(reused.result.evidence)
            fence = Fence(clone, spec.run, task.id, 0)
            fence.deliver({fence.branch: (None, commit)}, commit, reused.result.evidence)


def _lands(plan: Plan, names: dict[str | None, str]) -> dict[str, str]:
    if not isinstance(plan.land, dict):
        return dict.fromkeys(names.values(), plan.land) if plan.land else {}
    spellings = {spelt or ".": name for spelt, name in names.items()}
    if absent := sorted(plan.land.keys() - spellings.keys()):
        raise SettingsError(f"`land` has the {unknown('repository', absent[0], spellings)}")
    return {spellings[spelt]: branch for spelt, branch in plan.land.items()}


def _settle(plan: Plan, name: str, project: Checkout, land: str | None) -> tuple[Clone, Repo]:
    git = repository_of(project)
    _check_git(git)
    remotes, url = remotes_of(git), str(git.root)
    if plan.remote and not (url := remotes.get(plan.remote, "")):
        raise SettingsError(f"{git.root} has no remote named {plan.remote!r}")
    clone, start = Clone(project, url), git.commit(plan.base or "HEAD")
    if land:
        start = _tip_of(clone, land) or start
    if clone.refs("refs/heads/fleet"):
        raise SettingsError(f"{name} has a branch named `fleet`, and ours are named `fleet/...`")
    if start is None:
        raise SettingsError(f"{git.root} has no commit {plan.base or 'HEAD'!r} to start from")
    settings_at(project, start)  # if they are wrong, every task would fail
    # Workers bring their own credentials.
    url = re.sub(r"(?<=^https://)[^/]*@|(?<=^http://)[^/]*@", "", url)
    return clone, Repo(
        name=name, url=url, root=str(git.root), prefix=project.prefix, start=start, land=land
    )


def _tip_of(clone: Clone, branch: str) -> str | None:
    ref = f"refs/heads/{branch}"
    if clone.git.ask("check-ref-format", ref) is None or branch.split("/")[0] == "fleet":
        raise SettingsError(f"`land`: {branch!r} is no name for a branch to land on")
    if clone.has_checked_out(ref):
        raise SettingsError(
            f"{branch} is checked out in {clone.git.root}, and the fleet touches no checkout. "
            "Land on another branch, or on a `remote`"
        )
    clone.fetch(tip := clone.refs(ref).get(ref))
    return tip


def _check_git(git: Repository) -> None:
    version = tuple(map(int, re.findall(r"\d+", git.ask("version") or "")[:2]))
    if version < _OLDEST_GIT:
        raise VerelError("the fleet needs git {}.{} or newer".format(*_OLDEST_GIT))
