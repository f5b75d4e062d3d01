"""`Scanner`, the base of the adapters for checkov and trivy."""

import os
import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from pytest_verel.bus.models import Issue
from pytest_verel.bus.vocabulary import GraderKind, IssueKind, Severity
from pytest_verel.errors import ToolError, ToolRefusedError
from pytest_verel.graders.discovery.choose_tools import ChosenTools
from pytest_verel.graders.discovery.files import listed
from pytest_verel.graders.discovery.invocation import Invocation
from pytest_verel.graders.grader import Scan
from pytest_verel.graders.iac import manifests
from pytest_verel.graders.iac.changes import changed_texts
from pytest_verel.graders.project_tool import ProjectTool
from pytest_verel.graders.tool import ToolOutput
from pytest_verel.graders.tool_call import Call
from pytest_verel.graders.workspace import Workspace
from pytest_verel.system import text_files

#: No host can have an empty label, so a client gives up before it asks DNS or opens a socket.
_NOWHERE = "offline..invalid"
#: trivy downloads Terraform's modules, and checkov has Helm download charts. No option stops that.
NO_DOWNLOADS = {
    **dict.fromkeys(
        ["http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"], f"http://{_NOWHERE}"
    ),
    **dict.fromkeys(["no_proxy", "NO_PROXY"], ""),
    "GIT_ALLOW_PROTOCOL": "file",
    "GCE_METADATA_HOST": _NOWHERE,
    "AWS_EC2_METADATA_DISABLED": "true",
    # checkov asks kubectl for its version, and Google's kubectl then asks the cluster.
    "KUBECONFIG": os.devnull,
    "KUBERNETES_MASTER": f"http://{_NOWHERE}",
}
_IS_CODE = re.compile(r".*(\.(tf|tofu|hcl|ya?ml|json|bicep|template)|(Docker|Container)file[^/]*)")


class Scanner(ProjectTool):
    """An adapter implements `check_target` and `skips`, and sets what a `ProjectTool` does."""

    def check_target(self, call: Call, target: str | None) -> ToolOutput:
        """Scan one file or folder, spelt from `call.cwd`. None leaves it to the settings."""
        raise NotImplementedError

    def skips(self, call: Call, path: str) -> bool:
        """Whether the project's settings leave out that file, spelt from `call.cwd`."""
        raise NotImplementedError

    def invocations(self, chosen_tools: ChosenTools, project: str) -> Sequence[Invocation]:
        usage = chosen_tools.usage[self.name]
        is_configured = usage.invocations or self.is_settings_file(usage.settings or "")
        return (
            super().invocations(chosen_tools, project) if is_configured else [Invocation(project)]
        )

    def scan(self, workspace: Workspace) -> Scan:
        return replace(super().scan(workspace), never_debt=[*self._new_suppressions(workspace)])

    def scan_call(self, call: Call) -> Scan:
        outputs = [self.check_target(call, target) for target in self._targets(call)]
        # A module's resources are found in its own folder, which may lie outside the targets.
        files = set(call.files if call.invocation.is_listed else call.workspace.files)
        places = {None, ".", *files, *map(posixpath.dirname, files)}
        found = (issue for output in outputs for issue in output.issues if issue.path in places)
        issues = [*found, *self._broken_manifests(call)]
        checked = {path for output in outputs for path in output.checked if path}
        scanned = files & {*checked, *(issue.path or "" for issue in issues)}
        if not (issues or checked):
            raise ToolRefusedError("it found no infrastructure to check")
        summary = "" if scanned else "it names no file, and found nothing wrong"
        return Scan(issues, scanned, scanned, self.suite_of(call), summary=summary)

    def _targets(self, call: Call) -> list[str | None]:
        """A Terraform file means little without its folder, so a hook's files only filter."""
        invocation = call.invocation
        if invocation.is_listed or not invocation.targets:
            whole = replace(call, invocation=replace(invocation, targets=None)).targets[0]
            return [None if whole == invocation.cwd else call.relative(whole)]
        return [call.relative(target) for target in invocation.targets]

    def _broken_manifests(self, call: Call) -> Iterator[Issue]:
        """Both scanners pass over a manifest that is not valid YAML, without a word."""
        workspace = call.workspace
        for path in () if workspace.is_copy else call.files:
            is_new = path in workspace.changed_inputs or not workspace.since
            if (
                is_new
                and path.endswith(manifests.ENDINGS)
                and not self.skips(call, call.relative(path))
            ):
                file = workspace.root / path
                if file.is_file() and manifests.is_broken(file.read_bytes()):
                    yield unparsed(path)

    def _new_suppressions(self, workspace: Workspace) -> Iterator[Issue]:
        """Integrity reads only Python's comments."""
        texts = changed_texts(workspace, lambda path: bool(_IS_CODE.fullmatch(path)))
        had = {
            path: Counter(rule for _, rule in self._silenced(before))
            for path, (before, _) in texts.items()
        }
        old = sum(had.values(), Counter[str]())
        for path, (_, now) in texts.items():
            own = had[path]
            for line, rule in self._silenced(now):
                own[rule] -= 1
                old[rule] -= 1
                if own[rule] < 0 and old[rule] < 0:  # or it has only moved
                    yield Issue(
                        kind=IssueKind.SUPPRESSION,
                        rule="blanket-suppression" if rule == "*" else "narrow-suppression",
                        severity=Severity.ERROR if rule == "*" else Severity.WARNING,
                        message=f"this change silences {'every check' if rule == '*' else rule}",
                        path=path,
                        line=line,
                    )

    def _silenced(self, content: bytes) -> Iterator[tuple[int, str]]:
        for number, line in enumerate(text_files.decode(content).split("\n"), 1):
            for form in self.suppression_comments:
                yield from ((number, found["codes"]) for found in re.finditer(form.pattern, line))


def finding(rule: str, message: str, path: str | None, line: int | None, *, fails: bool) -> Issue:
    return Issue(
        kind=IssueKind.SECURITY,
        rule=rule,
        severity=Severity.ERROR if fails else Severity.WARNING,
        message=text_files.one_line(message),
        path=path,
        line=line if line and line > 0 else None,
        source=GraderKind.IAC,
    )


def unparsed(path: str | None) -> Issue:
    """The scanners' own messages quote the file."""
    message = "it cannot be parsed, so it was not checked"
    return Issue(kind=IssueKind.SYNTAX_ERROR, rule="unparsed", message=message, path=path)


def read_settings(file: Path) -> Mapping[str, Any]:
    try:
        settings = yaml.safe_load(text_files.read(file)) if file.is_file() else None
    except yaml.YAMLError:
        raise ToolRefusedError(f"{file.name} is not valid YAML") from None
    if not isinstance(settings or {}, dict):
        raise ToolError(f"{file.name} holds no table of settings")
    return settings or {}


def split_values(value: object) -> list[str]:
    """Both scanners take a list, or a string with commas."""
    return [word.strip() for each in listed(value) for word in str(each).split(",") if word.strip()]


def hook_words(words: Sequence[str]) -> list[str]:
    """Unwrap the `--args=` of pre-commit-terraform's hooks."""
    split = (w.removeprefix("--args=").split() if w.startswith("--args=") else [w] for w in words)
    return [word.replace("__GIT_WORKING_DIR__", ".") for each in split for word in each]
