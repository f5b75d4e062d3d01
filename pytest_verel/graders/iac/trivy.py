"""Infrastructure as code, by the project's `trivy config`."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from pytest_verel.bus.models import Issue
from pytest_verel.bus.vocabulary import GraderKind, Severity
from pytest_verel.graders.discovery.files import Command, Files, dig
from pytest_verel.graders.discovery.invocation import Invocation
from pytest_verel.graders.iac import scanner
from pytest_verel.graders.iac.scanner import Scanner, split_values
from pytest_verel.graders.installations import Installation, on_path
from pytest_verel.graders.tool import (
    Locate,
    SuppressionComment,
    ToolOutput,
    from_json,
    no_result,
    refusal,
)
from pytest_verel.graders.tool_call import Call
from pytest_verel.system.inputs import is_environment

_MISCONFIGURATION = re.compile(r"(?im)^[\s-]*(id:\W*)?(AVD-|(AWS|AZU|GCP|KSV|KCV|DS)-?\d)")
_UNPARSED = re.compile(r'(?m)^\S+\t(?:ERROR|WARN)\t.*?\bfile_path="(.+?)".*\berr=')
_UNLOADED = re.compile(r'Failed to load module.*\bloc="(.+?):(\d+)')


class _Lines(BaseModel):
    StartLine: int | None = None


class _Caller(BaseModel):
    Filename: str
    Location: _Lines


class _Cause(_Lines):
    Resource: str = ""
    Occurrences: list[_Caller] = []


class _Finding(BaseModel):
    ID: str
    Title: str = ""
    Message: str = ""
    Severity: str
    Status: str
    CauseMetadata: _Cause = _Cause()


class _Result(BaseModel):
    Target: str
    Type: str = ""
    Misconfigurations: list[_Finding] = []


class _Report(BaseModel):
    SchemaVersion: int
    Results: list[_Result] = []


class Trivy(Scanner):
    invoked_as = ("trivy", "config")
    signs = ("trivy.yaml", ".trivyignore", ".trivyignore.yaml")
    settings_files = (*signs, ".trivyignore.yml")
    install_with = "brew install trivy"
    kept_options = (
        r"-[cs]|--(config(-check|-data|-policy)?|severity|exit-code|ignorefile|ignore-policy"
        r"|skip-(dirs|files)|file-patterns|tf-[\w-]+|helm-[\w-]+|cf-params|misconfig-scanners"
        r"|(check-|policy-)?namespaces|include-deprecated-checks|k8s-version)"
    )
    options_with_value = rf"(?!--tf-exclude|--include)({kept_options})|-[fot]|--(output|cache-dir)"
    arguments = ("--format=json", "--exit-code=0", "--quiet=false", "--skip-check-update")
    suppression_comments = (SuppressionComment(r"(?:trivy|tfsec):ignore:(?P<codes>[\w*-]+)"),)

    def is_sign(self, files: Files, path: str) -> bool:
        """Many projects have trivy only for the vulnerabilities of their images."""
        if path.endswith("trivy.yaml"):
            return "config" in str(dig(files.yaml(path), "scan", "scanners") or "misconfig")
        return bool(_MISCONFIGURATION.search(files.text(path)))

    def in_plain_form(self, command: Command, files: Files) -> Command | None:
        """Spell each command that looks for misconfigurations as `trivy config`."""
        words = scanner.hook_words(command.words[1:])
        text = " ".join(words)
        wanted = ["config", "conf"]
        if re.search(r"--(scanners|security-checks)[= ]\S*config", text):
            wanted += ["fs", "filesystem", "repo", "repository"]
        if (name := next((word for word in words if word in wanted), None)) is None:
            return None
        words.remove(name)
        gates = command.gates and not re.search(r"--exit-code[= ]0\b", text)
        return replace(command, words=(*self.invoked_as, *words), gates=gates)

    def installation(
        self, invocation: Invocation, folder: Path, environ: Mapping[str, str]
    ) -> Installation | None:
        return on_path("trivy", folder, environ)

    def check_target(self, call: Call, target: str | None) -> ToolOutput:
        place, file = call.cwd / (target or "."), call.workspace.scratch / "report.json"
        folder = place if place.is_dir() else place.parent
        # It would read every file of a virtual environment. This option replaces the setting.
        foreign = [f.name for f in folder.iterdir() if is_environment(f)]
        skipped = [*self._skipped(call, "dirs"), *foreign, "**/node_modules"]
        ours = [f"--output={file}", f"--skip-dirs={','.join(skipped)}", f"./{target or '.'}"]
        file.unlink(missing_ok=True)
        finished = call.run([*self.arguments_of(call), *ours], scanner.NO_DOWNLOADS)
        if cause := re.search(r"FATAL\t.*(flag|config file|ignore file).*", finished.stderr):
            raise refusal(cause[0])
        text = file.read_text(encoding="utf-8") if file.exists() else ""
        if (report := from_json(_Report, text)) is None or finished.returncode:
            raise no_result(finished.returncode, "\n".join(re.findall("FATAL.*", finished.stderr)))

        def locate(name: str) -> str | None:
            return call.workspace.locate(name, folder)

        issues = [*self._findings(call, report, locate), *_unchecked(finished.stderr, locate)]
        checked = {locate(result.Target) for result in report.Results}
        # For Terraform it names a module's folder, and only those files that have a finding.
        modules = {locate(r.Target) for r in report.Results if r.Type == "terraform"}
        files = (path for path in call.files if path.endswith((".tf", ".tf.json", ".tofu")))
        checked |= {path for path in files if (posixpath.dirname(path) or ".") in modules}
        return ToolOutput(issues, checked)

    def skips(self, call: Call, path: str) -> bool:
        folders = (f"{each.rstrip('/')}/*" for each in self._skipped(call, "dirs"))
        patterns = [*folders, *self._skipped(call, "files")]
        return any(fnmatchcase(path, "*" + each.lstrip("./*")) for each in patterns)

    def _settings(self, call: Call) -> Mapping[str, Any]:
        *_, name = "trivy.yaml", *call.invocation.values("-c", "--config")
        return scanner.read_settings(call.cwd / name)

    def _skipped(self, call: Call, what: str) -> list[str]:
        given = call.invocation.values(f"--skip-{what}")
        return split_values(given or dig(self._settings(call), "scan", f"skip-{what}"))

    def _findings(self, call: Call, report: _Report, locate: Locate) -> Iterator[Issue]:
        """If the project has not said what fails, only what is high or critical does."""
        settings, given = self._settings(call), call.invocation.values
        has_chosen = given("-s", "--severity", "--exit-code") or any(
            settings.get(name) for name in ("severity", "exit-code")
        )
        for result in report.Results:
            for each in (each for each in result.Misconfigurations if each.Status == "FAIL"):
                cause = each.CauseMetadata
                places = [(locate(result.Target), cause.StartLine)]
                # One in a downloaded module is put where the project calls that module.
                places += [(locate(it.Filename), it.Location.StartLine) for it in cause.Occurrences]
                ours = (place for place in places if place[0] in call.workspace.inputs)
                message = ": ".join(filter(None, [cause.Resource, each.Message or each.Title]))
                fails = bool(has_chosen) or each.Severity in ("HIGH", "CRITICAL")
                yield scanner.finding(each.ID, message, *next(ours, places[0]), fails=fails)


def _unchecked(log: str, locate: Locate) -> Iterator[Issue]:
    """It says only in its log what it has left out."""
    yield from (scanner.unparsed(locate(name)) for name in sorted({*_UNPARSED.findall(log)}))
    for name, line in sorted({*_UNLOADED.findall(log)}):
        yield Issue(
            rule="module-not-checked",
            severity=Severity.WARNING,
            message="this module was not checked: run `terraform init`, which downloads it",
            path=locate(name),
            line=int(line),
            source=GraderKind.IAC,
        )
