"""What GitHub Actions and GitLab CI say about the change under test."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

#: The usual names of the branch that work is merged into, where the default one holds releases.
DEVELOPMENT_BRANCHES = ("develop", "development", "devel", "dev", "next")


@dataclass(frozen=True)
class PullRequest:
    target_branch: str | None
    #: A commit of that branch, which serves where the branch was not fetched.
    target_commit: str | None
    #: Whether that commit is the very one that this job builds on, and not an older one.
    is_exact: bool = False
    #: The newest commit of a fork. A job that has it checked out may have the fork's branches too.
    head_in_fork: str | None = None


@dataclass(frozen=True)
class Push:
    #: To the default branch, or to a protected one that work is merged into.
    is_merge: bool
    #: Where the branch stood before. None for a new branch.
    before: str | None
    after: str | None


@dataclass(frozen=True)
class Pipeline:
    pull_request: PullRequest | None = None
    push: Push | None = None
    #: Whether CI says that no change started it, as for a schedule or a tag.
    has_no_change: bool = False
    default_branch: str | None = None


def in_ci(environ: Mapping[str, str]) -> bool:
    signs = (environ.get(name, "") for name in ("CI", "GITHUB_ACTIONS", "GITLAB_CI"))
    return any(sign.lower() not in ("", "0", "false") for sign in signs)


def run_url(environ: Mapping[str, str]) -> str | None:
    parts = [environ.get(f"GITHUB_{name}") for name in ("SERVER_URL", "REPOSITORY", "RUN_ID")]
    return "{}/{}/actions/runs/{}".format(*parts) if all(parts) else environ.get("CI_JOB_URL")


def actor(environ: Mapping[str, str]) -> str | None:
    """Return the account that started this job."""
    return environ.get("GITHUB_ACTOR") or environ.get("GITLAB_USER_LOGIN")


def read_pipeline(environ: Mapping[str, str]) -> Pipeline:
    if any(name in environ for name in ("GITHUB_BASE_REF", "GITHUB_EVENT_PATH")):
        return _github(environ)
    return _gitlab(environ)


def github_event(environ: Mapping[str, str]) -> dict[str, Any]:
    try:
        return dict(json.loads(Path(environ["GITHUB_EVENT_PATH"]).read_bytes()))
    except (KeyError, OSError, ValueError, TypeError):
        return {}


def _github(environ: Mapping[str, str]) -> Pipeline:
    said = partial(_text_at, github_event(environ))
    default, event = said("repository", "default_branch"), environ.get("GITHUB_EVENT_NAME")
    if queued := said("merge_group", "base_sha"):
        return Pipeline(PullRequest(None, queued, is_exact=True), default_branch=default)
    branch, commit = environ.get("GITHUB_BASE_REF") or None, said("pull_request", "base", "sha")
    if branch or commit:
        source, target = (
            said("pull_request", end, "repo", "full_name") for end in ("head", "base")
        )
        head = said("pull_request", "head", "sha") if source != target else None
        return Pipeline(PullRequest(branch, commit, head_in_fork=head), default_branch=default)
    ref = environ.get("GITHUB_REF") or said("ref") or ""
    if said("before") and not ref.startswith("refs/tags/"):
        protected = environ.get("GITHUB_REF_PROTECTED")
        is_merge = _is_accepted(ref.removeprefix("refs/heads/"), default, protected)
        push = Push(is_merge, _commit(said("before")), said("after"))
        return Pipeline(push=push, default_branch=default)
    is_unexplained = event in (None, "push") and not ref.startswith("refs/tags/")
    return Pipeline(has_no_change=not is_unexplained, default_branch=default)


def _gitlab(environ: Mapping[str, str]) -> Pipeline:
    def said(name: str) -> str | None:
        return environ.get(f"CI_{name}") or None

    default, source = said("DEFAULT_BRANCH"), said("PIPELINE_SOURCE")
    # The first is set for merged results only, where the second is too old.
    commit = said("MERGE_REQUEST_TARGET_BRANCH_SHA") or said("MERGE_REQUEST_DIFF_BASE_SHA")
    if (branch := said("MERGE_REQUEST_TARGET_BRANCH_NAME")) or commit:
        return Pipeline(PullRequest(branch, commit, bool(commit)), default_branch=default)
    if source in (None, "push") and (branch := said("COMMIT_BRANCH")):
        is_merge = _is_accepted(branch, default, said("COMMIT_REF_PROTECTED"))
        push = Push(is_merge, _commit(said("COMMIT_BEFORE_SHA")), said("COMMIT_SHA"))
        return Pipeline(push=push, default_branch=default)
    return Pipeline(has_no_change=source is not None, default_branch=default)


def _is_accepted(branch: str, default: str | None, protected: str | None) -> bool:
    """A name alone proves nothing, since anyone can push a branch called `dev`."""
    return branch == default or (branch in DEVELOPMENT_BRANCHES and protected == "true")


def _commit(name: str | None) -> str | None:
    """Both services write a row of zeros for no commit."""
    return name if name and name.strip("0") else None


def _text_at(data: Any, *keys: str) -> str | None:
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data if isinstance(data, str) else None
