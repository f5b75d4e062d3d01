"""Known flaws in dependencies, by `npm audit`. It asks the project's registry."""

from collections.abc import Iterator

from pydantic import BaseModel

from pytest_verel.bus.models import Issue, Suite
from pytest_verel.bus.vocabulary import IssueKind, Severity
from pytest_verel.graders import external_programs
from pytest_verel.graders.grader import Scan
from pytest_verel.graders.tool import from_json, no_result
from pytest_verel.graders.workspace import Workspace
from pytest_verel.messages.text import clip, count

_LOCKS = ["package-lock.json", "npm-shrinkwrap.json"]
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


def scan(workspace: Workspace) -> Scan:
    arguments = ["audit", "--json", *workspace.terms.get("args", ())]
    issues: list[Issue] = []
    locks: dict[str, str] = {}
    for folder in external_programs.folders_with(workspace, _LOCKS):
        npm = external_programs.find("npm", folder, workspace.environ)
        finished = workspace.run([npm, *arguments], cwd=folder)
        audit = from_json(_Audit, finished.stdout)
        if not audit or (finished.returncode and not audit.vulnerabilities):
            said = f"{clip(finished.stdout)}\n{finished.stderr}"
            raise no_result(finished.returncode, said)
        locks |= (own := workspace.digests(folder / name for name in _LOCKS))
        issues += _issues(audit, min(own, default=None))
    suite = Suite(tool="npm", arguments=arguments, files=locks)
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
