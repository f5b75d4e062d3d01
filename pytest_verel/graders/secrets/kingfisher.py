"""Run Kingfisher, which has the rules of Betterleaks and Veles, on some texts."""

from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath

from pydantic import BaseModel

from pytest_verel.graders.secrets.secret import Secret
from pytest_verel.graders.tool import from_json, no_result
from pytest_verel.graders.workspace import Workspace
from pytest_verel.system.interpreters import safe_python

PACKAGE = "kingfisher-bin"
ARGUMENTS = (
    # Left to itself, it tries each secret at its provider, and looks for a new version.
    *("--no-validate", "--no-update-check"),
    *("--no-ignore", "--no-dedup", "--git-history=none", "--format=json"),
)
_CLEAN, _FOUND_SOME = 0, 200


class _Rule(BaseModel):
    id: str


class _Place(BaseModel):
    path: str
    line: int
    snippet: str


class _Finding(BaseModel):
    rule: _Rule
    finding: _Place


class _Output(BaseModel):
    findings: list[_Finding]


def find(texts: Mapping[str, str], workspace: Workspace) -> Iterator[Secret]:
    # It passes over some folders by name, so each file gets a numbered one.
    paths, folder = [*texts], workspace.scratch / "files"
    for number, path in enumerate(paths):
        file = folder / str(number) / PurePosixPath(path).name
        file.parent.mkdir(parents=True)
        file.write_bytes(texts[path].encode())
    # Compiling the rules takes seconds.
    cache = workspace.environ.get("KF_RULE_CACHE_DIR") or workspace.cache / "rules"
    command = [*safe_python(), "-m", "kingfisher", "scan", folder.name, *ARGUMENTS]
    finished = workspace.run([*command, f"--rule-cache-dir={cache}"], cwd=workspace.scratch)
    output = from_json(_Output, finished.stdout.partition("\n")[0])  # a summary follows
    if output is None or finished.returncode not in (_CLEAN, _FOUND_SOME):
        raise no_result(finished.returncode, finished.stderr)  # stdout has the secrets
    for each in output.findings:
        path = paths[int(Path(each.finding.path).parent.name)]
        rule = each.rule.id.partition(".")[2].removeprefix("secrets/")
        yield Secret(path, each.finding.line, rule, each.finding.snippet)
