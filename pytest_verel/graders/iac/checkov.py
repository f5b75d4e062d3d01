"""Infrastructure as code, by the project's checkov."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from pytest_verel.bus.models import Issue
from pytest_verel.errors import ToolError, ToolRefusedError
from pytest_verel.graders.discovery.files import Command, Files, is_true, listed
from pytest_verel.graders.discovery.invocation import Invocation
from pytest_verel.graders.iac import scanner
from pytest_verel.graders.iac.scanner import Scanner, split_values
from pytest_verel.graders.installations import Installation
from pytest_verel.graders.tool import SuppressionComment, ToolOutput, from_json, no_result, refusal
from pytest_verel.graders.tool_call import Call

_TARGETS = ("-d", "--directory", "-f", "--file")
_TAKES_MANY = ("-f", "--file", "--framework", "--skip-framework")
_OTHER_JOBS = ("-l", "-v", "--list", "--show-config", "--create-baseline", "--docker-image")
#: Given a token, it would ask these services for the repository's settings.
_NO_SERVICES = {f"CKV_{it}_CONFIG_FETCH_DATA": "False" for it in ("GITHUB", "GITLAB", "BITBUCKET")}
#: On a busy machine its own limit would make a good file count as unparsed. The gate has one too.
_NO_PARSE_TIMEOUT = {"HCL_PARSE_TIMEOUT_SEC": "0"}


class _Check(BaseModel):
    check_id: str
    check_name: str | None = None
    resource: str | None = None
    file_abs_path: str
    file_line_range: list[int | None] | None = None


class _Results(BaseModel):
    failed_checks: list[_Check]
    passed_checks: list[_Check] = []
    skipped_checks: list[_Check] = []
    parsing_errors: list[str] = []


class _Summary(BaseModel):
    parsing_errors: int
    checkov_version: str


class _Report(BaseModel):
    check_type: str
    results: _Results
    summary: _Summary


class Checkov(Scanner):
    invoked_as = ("checkov",)
    signs = settings_files = (".checkov.yaml", ".checkov.yml")
    options_with_value = (
        r"-[co]|--((skip-)?(check|framework)|skip-path|(soft|hard)-fail-on|var-file|baseline|mask"
        r"|external-checks-dir|config-file|evaluate-variables|output(-file-path)?)"
    )
    kept_options = (
        rf"(?!-o|--output)({options_with_value}|-s|--(soft-fail|run-all-external-checks"
        r"|deep-analysis|enable-secret-scan-all-files|(secrets-scan-file-type|block-list-secret-scan)))"
    )
    arguments = (
        *("--output=json", "--compact"),
        *("--skip-download", "--skip-results-upload", "--download-external-modules=false"),
    )
    suppression_comments = (
        SuppressionComment(
            r"(?:checkov|bridgecrew|cortex)(?::skip\s*=|\.io/skip\d*\W+)\s*(?P<codes>\w+(?:,\w+)*)"
        ),
    )

    def in_plain_form(self, command: Command, files: Files) -> Command | None:
        """Give each option one value, and make the targets plain words."""
        words, option = list[str](), ""
        for word in scanner.hook_words(command.words[1:]):
            name, is_joined, value = word.partition("=") if word[:1] == "-" else ("", "", word)
            option = name or option
            if option not in (*_TARGETS, *_TAKES_MANY):
                words.append(word)
            elif is_joined or not name:
                words.append(value if option in _TARGETS else f"{option}={value}")
            is_made_later = option in ("-f", "--file") and value and "$" not in value
            if name in _OTHER_JOBS or (is_made_later and command.path(value) not in files.paths):
                return None  # such as a plan, which `iac` is for
        is_soft = {"-s", "--soft-fail"} & {*words} and "--hard-fail-on" not in " ".join(words)
        return replace(command, words=("checkov", *words), gates=command.gates and not is_soft)

    def installation(
        self, invocation: Invocation, folder: Path, environ: Mapping[str, str]
    ) -> Installation | None:
        found = super().installation(invocation, folder, environ)
        if found and "-m" in found.command:  # its package has no `__main__`
            return replace(found, command=[*found.command[:-1], "checkov.main"])
        return found

    def check_target(self, call: Call, target: str | None) -> ToolOutput:
        settings = self._settings(call, target)
        if settings.get("external-checks-git"):
            raise ToolRefusedError(
                "`external-checks-git` needs the network: use a folder of checks"
            )
        is_chosen = target is None and (settings.get("directory") or settings.get("file"))
        how = "--file" if (call.cwd / (target or ".")).is_file() else "--directory"
        where = [] if is_chosen else [how, f"./{target}" if target else "."]
        reports = self._reports(call, [*self.arguments_of(call), *where])
        issues, seen = list[Issue](), set[str]()
        for report in reports:  # each folder's report repeats those of the folders before it
            new = [check for check in report.results.failed_checks if repr(check) not in seen]
            seen.update(map(repr, new))
            issues += (
                _issue(call, check, report.check_type, fails=_fails(check.check_id, settings))
                for check in new
            )
        issues += map(scanner.unparsed, self._unparsed(call, reports))
        results = [report.results for report in reports]
        checks = (c for r in results for c in (*r.passed_checks, *r.skipped_checks))
        checked = {call.locate(check.file_abs_path) for check in checks}
        # With `quiet` it names no file that passed, and it never names one that has no secret.
        has_run = reports or split_values(settings.get("framework")) == ["secrets"]
        return ToolOutput(issues, {*checked, *(["."] if has_run else [])})

    def skips(self, call: Call, path: str) -> bool:
        with suppress(re.error):
            patterns = listed(self._settings(call, None).get("skip-path"))
            return any(re.search(str(pattern), f"./{path}") for pattern in patterns)
        return False

    def _settings(self, call: Call, target: str | None) -> dict[str, Any]:
        """Each file overrides those before it, and the command's options override them all."""
        files = [f for up in (call.cwd / (target or "."), call.cwd) for f in self.settings_of(up)]
        files += [call.cwd / name for name in call.invocation.values("--config-file")]
        settings = {k: v for file in files for k, v in scanner.read_settings(file).items()}
        for name in ("framework", "skip-path", "soft-fail-on", "hard-fail-on"):
            settings[name] = call.invocation.values(f"--{name}") or settings.get(name)
        is_soft = {"-s", "--soft-fail"} & {*call.invocation.arguments}
        return settings | {"soft-fail": is_soft or is_true(settings.get("soft-fail"))}

    def _reports(self, call: Call, arguments: list[str], cwd: Path | None = None) -> list[_Report]:
        workspace = copy(call.workspace)  # with a key, it would sign in to Prisma Cloud
        workspace.environ = {k: v for k, v in workspace.environ.items() if k != "BC_API_KEY"}
        env = scanner.NO_DOWNLOADS | _NO_SERVICES | _NO_PARSE_TIMEOUT
        arguments = [*arguments, f"--output-file-path={workspace.scratch}"]  # not the project's
        finished = replace(call, workspace=workspace).run(arguments, env, cwd=cwd)
        if cause := re.search(r"(?m)^\S+: error: (.*)", finished.stderr):
            raise refusal(cause[1])
        documents = _documents(finished.stdout)
        # With nothing to report, it prints a summary alone.
        full = [each for each in documents if from_json(_Summary, json.dumps(each)) is None]
        reports = from_json(list[_Report], json.dumps(full))
        if not documents or reports is None or finished.returncode not in (0, 1):
            raise no_result(finished.returncode, finished.stderr)
        if finished.returncode and not reports:
            raise no_result(finished.returncode, finished.stderr)
        return reports

    def _unparsed(self, call: Call, reports: Sequence[_Report]) -> list[str | None]:
        """With `quiet`, it only counts them. A run far from the project's settings names them."""
        if unnamed := [r.check_type for r in reports if _hides_errors(r)]:
            options = [f"--directory={call.cwd}", "--check=NONE", "--framework", *unnamed]
            reports = self._reports(call, [*self.arguments, *options], call.workspace.scratch)
            if not reports or any(map(_hides_errors, reports)):
                raise ToolError("it cannot parse a file, and with `quiet` does not say which")
        paths = {call.locate(name) for report in reports for name in report.results.parsing_errors}
        files = set(call.files)
        return [
            path
            for path in sorted(filter(None, paths))
            if not unnamed or (path in files and not self.skips(call, call.relative(path)))
        ]


def _hides_errors(report: _Report) -> bool:
    return bool(report.summary.parsing_errors and not report.results.parsing_errors)


def _documents(text: str) -> list[Any]:
    """It prints JSON for each folder: a report, or a list of them."""
    documents, decoder = [], json.JSONDecoder()
    try:
        for start in re.finditer(r"(?m)^[\[{]", text):
            documents += listed(decoder.raw_decode(text, start.start())[0])
    except ValueError:
        return []
    return documents


def _issue(call: Call, check: _Check, framework: str, *, fails: bool) -> Issue:
    path, lines = call.locate(check.file_abs_path), check.file_line_range
    line, about = next(iter(lines or ()), None), check.check_name or check.check_id
    if framework == "secrets":  # its `resource` is a plain hash of the secret
        issue = scanner.finding(check.check_id, about, path, line, fails=fails)
        return issue.model_copy(update={"source": None})  # so that it is known by its line
    return scanner.finding(check.check_id, f"{check.resource}: {about}", path, line, fails=fails)


def _fails(check: str, settings: Mapping[str, Any]) -> bool:
    """Whether checkov would exit with 1 for it."""
    soft, hard = (split_values(settings[f"{name}-fail-on"]) for name in ("soft", "hard"))
    if any(fnmatchcase(check, pattern) for pattern in hard):
        return True
    is_soft = any(fnmatchcase(check, pattern) for pattern in soft)
    return not (is_soft or settings["soft-fail"] or (hard and not soft))
