"""What GitHub Actions and GitLab CI say about the change under test."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Pipeline:
    #: For a pull request: the branch that it targets.
    target_branch: str | None = None
    #: For a pull request: a commit of that branch, which serves where the branch was not fetched.
    target_commit: str | None = None
    #: For a push to the default branch: where the branch stood before.
    before_push: str | None = None
    default_branch: str | None = None


def in_ci(environ: Mapping[str, str]) -> bool:
    signs = (environ.get(name, "") for name in ("CI", "GITHUB_ACTIONS", "GITLAB_CI"))
    return any(sign.lower() not in ("", "0", "false") for sign in signs)


def run_url(environ: Mapping[str, str]) -> str | None:
    parts = [environ.get(f"GITHUB_{name}") for name in ("SERVER_URL", "REPOSITORY", "RUN_ID")]
    return "{}/{}/actions/runs/{}".format(*parts) if all(parts) else environ.get("CI_JOB_URL")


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
    event = github_event(environ)
    default = _text_at(event, "repository", "default_branch")
    pushed = environ.get("GITHUB_REF") or _text_at(event, "ref")
    on_default = default is not None and pushed == f"refs/heads/{default}"
    return Pipeline(
        target_branch=environ.get("GITHUB_BASE_REF") or None,
        target_commit=_text_at(event, "pull_request", "base", "sha")
        or _text_at(event, "merge_group", "base_sha"),
        before_push=_text_at(event, "before") if on_default else None,
        default_branch=default,
    )


def _gitlab(environ: Mapping[str, str]) -> Pipeline:
    default = environ.get("CI_DEFAULT_BRANCH") or None
    on_default = default is not None and environ.get("CI_COMMIT_BRANCH") == default
    return Pipeline(
        target_branch=environ.get("CI_MERGE_REQUEST_TARGET_BRANCH_NAME") or None,
        # The first is set for merged results only, where the second is too old.
        target_commit=environ.get("CI_MERGE_REQUEST_TARGET_BRANCH_SHA")
        or environ.get("CI_MERGE_REQUEST_DIFF_BASE_SHA")
        or None,
        before_push=environ.get("CI_COMMIT_BEFORE_SHA") if on_default else None,
        default_branch=default,
    )


def _text_at(data: Any, *keys: str) -> str | None:
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data if isinstance(data, str) else None
