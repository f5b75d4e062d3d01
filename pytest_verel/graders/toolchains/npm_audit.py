"""Known flaws in dependencies, by `npm audit`. It asks the project's registry."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from pydantic import BaseModel

from pytest_verel.bus.models import Issue
from pytest_verel.bus.vocabulary import IssueKind, Severity
from pytest_verel.graders.grader import Scan
from pytest_verel.graders.tool import from_json, no_result
from pytest_verel.graders.toolchains.base import ToolchainGrader
from pytest_verel.graders.workspace import Workspace
from pytest_verel.messages.text import clip, count
from pytest_verel.system.source import read_text

_LEVELS = ("info", "low", "moderate", "high", "critical", "none")
_SEVERITIES = {
    "critical": Severity.CRITICAL,
    "moderate": Severity.WARNING,
    "low": Severity.INFO,
    "info": Severity.INFO,
}


class _Advisory(BaseModel):
    title: str
    severity: str
    url: str = ""
    range: str = ""


class _Package(BaseModel):
    #: A string names a dependency, which has an entry of its own.
    via: list[_Advisory | str]


class _Audit(BaseModel):
    auditReportVersion: int
    vulnerabilities: dict[str, _Package]


class NpmAudit(ToolchainGrader):
    program = "npm"
    arguments = ("audit", "--json")
    project_files = ("package-lock.json", "npm-shrinkwrap.json")
    settings_files = (".npmrc",)

    def scan(self, workspace: Workspace) -> Scan:
        arguments, issues, locks = self.all_arguments(workspace), list[Issue](), dict[str, str]()
        for folder in self.projects(workspace):
            finished = self.run(workspace, arguments, cwd=folder)
            audit = from_json(_Audit, finished.stdout)
            locks |= (own := workspace.digests(self.settings_of(folder)))
            level = _audit_level(arguments, workspace.environ, folder)
            found = [*_issues(audit, min(own, default=None), level)] if audit else []
            if not audit or (finished.returncode and not found):
                raise no_result(finished.returncode, f"{clip(finished.stdout)}\n{finished.stderr}")
            issues += found
        suite = self.suite(arguments, locks)
        return Scan(issues, locks, locks, suite, summary=count(len(locks), "lock file"))


def _audit_level(arguments: Sequence[str], environ: Mapping[str, str], folder: Path) -> str | None:
    """Return the level from which the project has npm fail, if it chose one."""
    variables = (f"{k}={v}" for k, v in environ.items() if k.lower() == "npm_config_audit_level")
    settings = "\n".join([read_text(folder / ".npmrc"), *variables, " ".join(arguments)])
    chosen = re.findall(rf"(?im)^[^#;\n]*audit[-_]level[ =\"']+({'|'.join(_LEVELS)})\b", settings)
    return chosen[-1].lower() if chosen else None


def _severity(rating: str, level: str | None) -> Severity:
    usual = _SEVERITIES.get(rating, Severity.ERROR)
    if level is None or rating not in _LEVELS:
        return usual
    if _LEVELS.index(rating) >= _LEVELS.index(level):
        return usual if usual is Severity.CRITICAL else Severity.ERROR
    return usual if usual is Severity.INFO else Severity.WARNING


def _issues(audit: _Audit, lock: str | None, level: str | None) -> Iterator[Issue]:
    for name, package in audit.vulnerabilities.items():
        for advisory in (each for each in package.via if isinstance(each, _Advisory)):
            yield Issue(
                kind=IssueKind.SECURITY,
                rule=advisory.url.rpartition("/")[2] or None,
                severity=_severity(advisory.severity, level),
                message=f"{name}: {advisory.title}",
                detail=f"{advisory.severity}, in {advisory.range}: {advisory.url}",
                path=lock,
            )
