"""VeriPy's `veripy-failures/1` payload, as issues."""

import json
import re
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path

from pydantic import BaseModel

from pytest_verel.bus.models import Issue
from pytest_verel.bus.unverified import NOT_RUN, unverified
from pytest_verel.bus.vocabulary import Action, IssueKind
from pytest_verel.errors import ToolError
from pytest_verel.graders.tool import from_json, no_result
from pytest_verel.graders.workspace import Workspace
from pytest_verel.messages.text import clip
from pytest_verel.system.interpreters import safe_python

SPECIFICATION = re.compile(r"(?m)^\s*#@ ")
#: Its early releases had the second name.
_PACKAGES = ("veripy", "lemmapy")
_SCHEMAS = [f"{package}-failures/1" for package in _PACKAGES]
_TAXONOMY = 1
_UNPROVEN = (
    *("assertion", "bounds", "call-precondition", "division", "invariant", "postcondition"),
    *("resolution", "termination", "axiom-footprint"),
)
_REFUSED = ("conformance", "spec", "syntax", "type")
#: These say nothing of the program, and a timeout is no disproof.
_UNDECIDED = ("timeout", "engine", "freeze")
_VERDICTS = ("failed", "spec-error", "encode-error", "gate-error")
_VERIFY = """\
import importlib, json, pathlib, sys
api = importlib.import_module(sys.argv[1] + ".api")
print(json.dumps(api.verify(*map(pathlib.Path, sys.argv[2:]))))
"""


class _VeriPyFailure(BaseModel):
    kind: str
    message: str = ""
    function: str | None = None
    region: str | None = None
    py_line: int | None = None
    rule: str | None = None


class _Sidecar(BaseModel):
    path: str | None = None


class VeriPyResult(BaseModel):
    status: str
    toolchain: dict[str, object]
    failures: Sequence[_VeriPyFailure] = ()
    sidecar: _Sidecar | None = None
    error: str | None = None

    @property
    def provenance(self) -> str:
        versions = ", ".join(f"{name} {version}" for name, version in self.toolchain.items())
        is_known = self.toolchain.get("taxonomy_version") == _TAXONOMY
        return f"VeriPy ran with {versions}" + ("" if is_known else ", whose kinds we may not know")


def installed() -> str | None:
    """Return VeriPy's package, if installed. Another `veripy` on PyPI has no `api`."""
    specs = filter(None, map(find_spec, _PACKAGES))
    homes = (
        (spec.name, Path(at)) for spec in specs for at in spec.submodule_search_locations or ()
    )
    return next((name for name, home in homes if any(home.glob("api*"))), None)


def verify(package: str, path: str, workspace: Workspace) -> VeriPyResult:
    """Run VeriPy on a file. It runs none of the code, so it needs no sandbox."""
    places = [str(workspace.root / path), str(workspace.scratch / "veripy")]
    finished = workspace.run([*safe_python(), "-c", _VERIFY, package, *places])
    document = from_json(dict[str, object], finished.stdout) or {}
    if document and document.get("schema") not in _SCHEMAS:
        raise ToolError(f"VeriPy wrote {document.get('schema')!r}, and we read only {_SCHEMAS[0]}")
    if not (payload := from_json(VeriPyResult, json.dumps(document))):
        raise no_result(finished.returncode, finished.stderr)
    return payload


def issues(payload: VeriPyResult, path: str, workspace: Workspace) -> Iterator[Issue]:
    if payload.status not in ("ok", *_VERDICTS):
        said = payload.error or " ".join(failure.message for failure in payload.failures)
        issue = unverified(
            NOT_RUN, f"VeriPy decided nothing ({payload.status})", clip(said) or None
        )
        yield issue.model_copy(update={"path": path, "action": Action.RETRY})
    elif payload.status != "ok":
        sidecar = payload.sidecar.path if payload.sidecar else None
        places = {"source": path, "sidecar": sidecar and workspace.locate(sidecar)}
        nameless = _VeriPyFailure(kind="unknown", message=payload.error or payload.status)
        for failure in payload.failures or [nameless]:
            # A file that was refused has no region, and is the source all the same.
            region = failure.region or ("source" if failure.kind in _REFUSED else "")
            issue = _issue(failure, path, is_in_source=region == "source")
            issue.path = places.get(region)
            yield issue


def _issue(failure: _VeriPyFailure, path: str, *, is_in_source: bool) -> Issue:
    kind = failure.kind if failure.kind in (*_UNPROVEN, *_REFUSED, *_UNDECIDED) else "unknown"
    subject = (is_in_source and failure.function) or path
    if kind in _UNDECIDED:
        issue = unverified(kind, f"{subject}: {clip(failure.message)}")
    else:
        advice = "the proof is incomplete: mend it in the .proofs.dfy file"
        issue = Issue(
            kind=IssueKind.BROKEN_CONTRACT,
            rule=failure.rule or kind,
            message=f"{subject} is not proven: {clip(failure.message)}",
            detail=advice if kind in _UNPROVEN else None,
        )
    issue.line = failure.py_line if is_in_source else None
    return issue
