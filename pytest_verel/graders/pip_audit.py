"""Known flaws in the Python packages that the change adds or moves, by pip-audit."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from itertools import zip_longest

from pydantic import BaseModel

from pytest_verel.bus.models import Issue, Suite
from pytest_verel.bus.unverified import NOT_RUN, unverified
from pytest_verel.bus.vocabulary import IssueKind
from pytest_verel.errors import ToolError
from pytest_verel.graders.dependencies import pins
from pytest_verel.graders.dependencies.changed_files import ChangedFiles
from pytest_verel.graders.external_programs import find
from pytest_verel.graders.grader import Scan
from pytest_verel.graders.tool import from_json, no_result
from pytest_verel.graders.workspace import Workspace
from pytest_verel.messages.text import clip, count, some_of
from pytest_verel.system import toml_files
from pytest_verel.system.interpreters import project_python, safe_python

#: Each version is given, so it installs nothing, and runs no package's code.
_ARGUMENTS = ("--no-deps", "--disable-pip", "--format=json", "--output=stdout", "--desc=on")
_INSTALLED = """
import importlib.metadata as m, json
print(json.dumps({each.name: each.version for each in m.distributions() if each.name}))
"""
#: A package's name, and what is asked of its version.
_Pin = tuple[str, str]


class _Flaw(BaseModel):
    id: str
    fix_versions: list[str]
    description: str = ""


class _Package(BaseModel):
    name: str
    version: str = ""
    vulns: list[_Flaw] = []
    skip_reason: str = ""


class _Audit(BaseModel):
    dependencies: list[_Package]


def scan(workspace: Workspace) -> Scan:
    files = ChangedFiles(workspace.checkout, workspace.inputs, workspace.since or "", ())
    paths = sorted(p for p in workspace.inputs if pins.holds_pins(p) and files.is_near(p))
    scanned = [path for path in paths if path in workspace.changed_inputs]
    suite = Suite(tool="pip-audit", arguments=[*_ARGUMENTS, *workspace.table.get("args", ())])
    now, before = (_pins(paths if scanned else [], read) for read in (files.now, files.before))
    changed = {pin: path for pin, path in now.items() if pin not in before}
    versions, unknown = _versions(changed, now, workspace)
    # A flaw that the replaced version had too is debt.
    names = {name for name, _ in versions}
    old = [(name, v[2:]) for name, v in before if name in names and _is_exact(v)]
    command = [find("pip-audit", workspace.folder, workspace.environ), *suite.arguments]
    try:
        packages = [*_audit(versions, command, workspace)]
        replaced = _audit(old if any(each.vulns for each in packages) else [], command, workspace)
        known = {(each.name, flaw.id) for each in replaced for flaw in each.vulns}
    except ToolError as error:
        undone = unverified(NOT_RUN, "the changed dependencies were not audited", str(error))
        return Scan([undone], (), (), suite, summary="it gave no answer")
    places = {name: path for (name, _), path in versions.items()}
    issues = [
        _issue(each, flaw, places[each.name], is_new=(each.name, flaw.id) not in known)
        for each in packages
        for flaw in {flaw.id: flaw for flaw in each.vulns}.values()
    ]
    if unknown := unknown | {each.name for each in packages if each.skip_reason}:
        issues.append(unverified("not-audited", f"no release is known of {some_of(unknown)}"))
    return Scan(issues, scanned, scanned, suite, summary=count(len(packages), "changed package"))


def _pins(paths: Iterable[str], read: Callable[[str], str]) -> dict[_Pin, str]:
    """Return each pin and its file, less the project's own packages."""
    found, own = {}, set()
    for path in paths:
        text = read(path)
        with suppress(ValueError, LookupError):
            own.add(pins.canonical(toml_files.loads(text)["project"]["name"]))
        for name, asked in pins.in_file(path, text):
            asked = re.sub(r"^(?=\d)", "==", asked.replace(" ", ""))
            # Tox's settings and a Dockerfile have words that only look like requirements.
            if path.endswith((".toml", ".lock", ".txt", ".in")) or asked.startswith("=="):
                found[pins.canonical(name), asked] = path
    return {pin: path for pin, path in found.items() if pin[0] not in own}


def _is_exact(asked: str) -> bool:
    return bool(re.fullmatch(r"==\d[\w.+!-]*", asked))


def _versions(
    changed: dict[_Pin, str], now: Collection[_Pin], workspace: Workspace
) -> tuple[dict[_Pin, str], set[str]]:
    """Return the releases to audit, and the packages that are neither pinned nor installed."""
    versions = {(name, v[2:]): path for (name, v), path in changed.items() if _is_exact(v)}
    pinned = {name for name, asked in now if _is_exact(asked)}
    loose = {name: path for (name, _), path in changed.items() if name not in pinned}
    if not loose:
        return versions, set()
    listed = workspace.run([*safe_python(project_python(workspace.environ)), "-c", _INSTALLED])
    installed = {pins.canonical(name): v for name, v in json.loads(listed.stdout).items()}
    versions |= {(name, installed[name]): loose[name] for name in loose.keys() & installed.keys()}
    return versions, loose.keys() - installed.keys()


def _audit(wanted: Iterable[_Pin], command: list[str], workspace: Workspace) -> Iterator[_Package]:
    by_name = defaultdict(list)
    for name, version in sorted(wanted):
        by_name[name].append(f"{name}=={version}\n")
    # One run takes one version of a package, and a lock may have one for each Python.
    for lines in zip_longest(*by_name.values(), fillvalue=""):
        file = workspace.scratch / "requirements.txt"
        file.write_text("".join(lines), encoding="utf-8")
        finished = workspace.run([*command, f"--cache-dir={workspace.scratch}", "-r", str(file)])
        audit = from_json(_Audit, finished.stdout)
        if audit is None or len(audit.dependencies) != len([*filter(None, lines)]):
            raise no_result(finished.returncode, finished.stderr.strip().rpartition("\n")[2])
        yield from audit.dependencies


def _issue(package: _Package, flaw: _Flaw, path: str, *, is_new: bool) -> Issue:
    fixes = " or ".join(flaw.fix_versions)
    remedy = f"upgrade {package.name} to {fixes}" if fixes else "no release fixes it yet"
    return Issue(
        kind=IssueKind.SECURITY,
        rule=flaw.id,
        message=f"{package.name} {package.version} has a known vulnerability",
        detail=f"{clip(flaw.description, 250)}\n{remedy}",
        path=path,
        new=is_new,
    )
