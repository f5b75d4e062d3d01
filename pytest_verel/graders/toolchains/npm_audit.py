"""Known flaws in dependencies, by `npm audit`. It asks the project's registry."""

from collections.abc import Iterator

from pydantic import BaseModel

from pytest_verel.bus.models import Issue
from pytest_verel.bus.vocabulary import IssueKind, Severity
from pytest_verel.graders.grader import Scan
from pytest_verel.graders.tool import from_json, no_result
from pytest_verel.graders.toolchains.base import ToolchainGrader
from pytest_verel.graders.workspace import Workspace
from pytest_verel.messages.text import clip, count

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
            if not audit or (finished.returncode and not audit.vulnerabilities):
                raise no_result(finished.returncode, f"{clip(finished.stdout)}\n{finished.stderr}")
            locks |= (own := workspace.digests(self.settings_of(folder)))
            issues += _issues(audit, min(own, default=None))
        suite = self.suite(arguments, locks)
        return Scan(issues, locks, locks, suite, summary=count(len(locks), "lock file"))


def _issues(audit: _Audit, lock: str | None) -> Iterator[Issue]:
    for name, package in audit.vulnerabilities.items():
        for advisory in (each for each in package.via if isinstance(each, _Advisory)):
            yield Issue(
                kind=IssueKind.SECURITY,
                rule=advisory.url.rpartition("/")[2] or None,
                severity=_SEVERITIES.get(advisory.severity, Severity.ERROR),
                message=f"{name}: {advisory.title}",
                detail=f"{advisory.severity}, in {advisory.range}: {advisory.url}",
                path=lock,
            )
