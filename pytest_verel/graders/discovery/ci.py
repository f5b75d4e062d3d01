"""The commands in CI files. The services differ in little but the names of their keys."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from pytest_verel.graders.discovery import shell
from pytest_verel.graders.discovery.files import Command, Files, dig, is_true, listed

_FILES = re.compile(
    r"(\.(github|gitea|forgejo)/(workflows|actions)/.+|\.(gitlab|circleci|buildkite|woodpecker)/.+"
    r"|\.gitlab-ci|\.travis|\.drone|\.woodpecker|(azure|bitbucket)-pipelines)\.ya?ml"
)
_SCRIPTS = ("run", "script", "before_script", "command", "commands", "bash")
_MAY_FAIL = ("continue-on-error", "allow_failure", "continueOnError", "soft_fail")
#: For each action that runs a tool: its command, and the inputs that make it, with their defaults.
_ACTIONS = {
    "astral-sh/ruff-action": ("ruff", {"args": "check", "src": ""}),
    "chartboost/ruff-action": ("ruff", {"args": "check", "src": ""}),
    "psf/black": ("black", {"options": "", "src": "."}),
    "py-actions/flake8": ("flake8", {"args": "", "path": "."}),
    "jakebailey/pyright-action": ("pyright", {"extra-args": ""}),
}
#: For each action that runs a scanner: its program, and the option that each input becomes.
_SCANNER_ACTIONS = {
    "bridgecrewio/checkov-action": (
        "checkov",
        {"external_checks_dirs": "--external-checks-dir"}
        | {
            name: f"--{name.replace('_', '-')}"
            for name in (
                *("directory", "file", "check", "skip_check", "framework", "skip_framework"),
                *("skip_path", "soft_fail", "soft_fail_on", "hard_fail_on", "config_file"),
                *("baseline", "var_file", "docker_image"),
            )
        },
    ),
    "aquasecurity/trivy-action": (
        "trivy",
        {
            "scan-type": "",
            "scan-ref": "",
            "trivy-config": "--config",
            "trivyignores": "--ignorefile",
        }
        | {
            name: f"--{name}"
            for name in (
                *("scanners", "severity", "exit-code", "skip-dirs", "skip-files", "tf-vars"),
                "ignore-policy",
            )
        },
    ),
}


def files_of(files: Files) -> list[str]:
    return sorted(filter(_FILES.fullmatch, files.names))


def commands(files: Files) -> Iterator[Command]:
    for path in files_of(files):
        yield from _walk(files.yaml(path), Command((path,), "."), set())


def _walk(node: Any, around: Command, seen: set[int]) -> Iterator[Command]:
    if not isinstance(node, dict | list) or id(node) in seen:  # an alias repeats a node
        return
    seen.add(id(node))
    if isinstance(node, dict):
        around = _within(node, around)
        yield from shell.parse(_script(node), around)
    for child in node.values() if isinstance(node, dict) else node:
        yield from _walk(child, around, seen)


def _within(node: dict[str, Any], around: Command) -> Command:
    """Apply what a workflow, job or step says of the commands in it."""
    if "uses" in node:  # a job's folder is only for its `run` steps
        around = replace(around, cwd=".")
    for place in (dig(node, "defaults", "run"), node, node.get("with")):
        if folder := dig(place, "working-directory") or dig(place, "workingDirectory"):
            around = replace(around, cwd=replace(around, cwd=".").folder(folder))
    given = node.get("env") or node.get("variables")
    variables = {k: str(v) for k, v in given.items()} if isinstance(given, dict) else {}
    may_fail = any(is_true(node.get(key)) for key in _MAY_FAIL) or node.get("if") == "false"
    return replace(
        around, variables={**around.variables, **variables}, gates=around.gates and not may_fail
    )


def _script(node: dict[str, Any]) -> str:
    uses = str(node.get("uses")).partition("@")[0].lower()
    if scanner := _SCANNER_ACTIONS.get(uses):
        words = (_as_option(flag, dig(node, "with", name)) for name, flag in scanner[1].items())
        return shlex.join([scanner[0], *filter(None, words)])
    if action := _ACTIONS.get(uses):
        program, inputs = action
        given = (str(dig(node, "with", name) or default) for name, default in inputs.items())
        return " ".join([program, *given]).replace("\n", " ")
    lines = (line for key in node if key in _SCRIPTS for line in listed(node[key]))
    text = "\n".join(line for line in lines if isinstance(line, str))
    return re.sub(r"\$\{\{\s*env\.(\w+)\s*\}\}", r"${\1}", text)


def _as_option(flag: str, value: object) -> str:
    if str(value or "false").lower() == "false":
        return ""
    return flag if is_true(value) else "=".join(filter(None, [flag, str(value).strip()]))
